package driver

import (
	"fmt"
	"net/http"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// carrier is a connection that may have HTTP behind it, as a proxy's client does. Each failure of HTTP arrives as an error
// response, the server's or the proxy's, and the carrier tells which kind it was.
type carrier interface {
	Failure(id string) wire.Failure
}

// closure is one of the ways in which an HTTP server's connection ends. It matches ErrClosed.
type closure string

func (c closure) Error() string      { return string(c) }
func (closure) Is(target error) bool { return target == ErrClosed }

// The kinds of ErrClosed on HTTP.
const (
	ErrUnreachable = closure("cannot reach the server")
	ErrDropped     = closure("the reply ended without an answer")
)

// Status returns the HTTP status with which the request was refused, or 0.
func (r Reply) Status() int { return r.http.Status }

// RetryAfter returns the Retry-After header of a refusal.
func (r Reply) RetryAfter() string { return r.http.RetryAfter }

func transportError(f wire.Failure) error {
	switch {
	case f.Status == http.StatusTooManyRequests || f.Status == http.StatusServiceUnavailable:
		return fmt.Errorf("%w (status %d)", ErrBusy, f.Status)
	case f.Unreached != "":
		return fmt.Errorf("%w: %s", ErrUnreachable, f.Unreached)
	case f.Dropped:
		return ErrDropped
	}
	return nil
}
