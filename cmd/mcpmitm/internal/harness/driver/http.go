package driver

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
)

// httpConn is a connection that may have HTTP behind it, as a proxy's client does. Each failure of HTTP arrives as an error
// response, the server's or the proxy's, and HTTPError gives the mcphttp error behind it.
type httpConn interface {
	HTTPError(id string) error
}

// closedError is one of the ways in which an HTTP server's connection ends. It matches ErrClosed.
type closedError string

func (e closedError) Error() string      { return string(e) }
func (closedError) Is(target error) bool { return target == ErrClosed }

// The kinds of ErrClosed on HTTP.
const (
	ErrUnreachable = closedError("cannot reach the server")
	ErrDropped     = closedError("the reply ended without an answer")
)

// unreachableError is an ErrUnreachable that keeps its cause.
type unreachableError struct{ cause *mcphttp.UnreachableError }

func (e unreachableError) Error() string   { return e.cause.Error() }
func (e unreachableError) Unwrap() []error { return []error{ErrUnreachable, e.cause} }

// Status returns the HTTP status with which the request was refused, or 0.
func (r Reply) Status() int {
	if refusal, ok := errors.AsType[*mcphttp.RefusedError](r.httpErr); ok {
		return refusal.Status
	}
	return 0
}

// refusedError is an ErrRefused that keeps its HTTP refusal, if it had one.
type refusedError struct {
	text    string
	httpErr error
}

func (e refusedError) Error() string { return ErrRefused.Error() + ": " + e.text }
func (e refusedError) Unwrap() error { return ErrRefused }

// StatusOf returns the HTTP status with which a handshake or a listing was refused, or 0.
func StatusOf(err error) int {
	return cmp.Or(RefusalOf(err), &mcphttp.RefusedError{}).Status
}

// RefusalOf returns the whole of that refusal, or nil.
func RefusalOf(err error) *mcphttp.RefusedError {
	refused, _ := errors.AsType[refusedError](err)
	refusal, _ := errors.AsType[*mcphttp.RefusedError](refused.httpErr)
	return refusal
}

// RetryAfter returns the Retry-After header of a refusal.
func (r Reply) RetryAfter() string {
	if refusal, ok := errors.AsType[*mcphttp.RefusedError](r.httpErr); ok {
		return refusal.RetryAfter()
	}
	return ""
}

// replyError returns the Err of a reply that has a failure of HTTP behind it. It is nil for the failures that count as an
// answer: a message that was too large, and a refusal by a server that is not just busy.
func replyError(httpErr error) error {
	if refusal, ok := errors.AsType[*mcphttp.RefusedError](httpErr); ok && mcphttp.Busy(refusal.Status) {
		return fmt.Errorf("%w (status %d)", ErrBusy, refusal.Status)
	}
	if unreachable, ok := errors.AsType[*mcphttp.UnreachableError](httpErr); ok {
		return unreachableError{unreachable}
	}
	if _, ok := errors.AsType[*mcphttp.DroppedError](httpErr); ok {
		return ErrDropped
	}
	return nil
}

// refusalText says why a reply is an error response: in the server's words, or in HTTP's if the proxy had to write it.
func (r Reply) refusalText() string {
	refusal, refused := errors.AsType[*mcphttp.RefusedError](r.httpErr)
	if r.httpErr == nil || refused && refusal.Answered {
		return r.Text()
	}
	return r.httpErr.Error()
}

// Unanswered returns why a reply is not the server's own answer to its request, or nil. Beside Err, that is a failure of HTTP
// which the proxy had to word, and a refusal of the caller's credentials.
func (r Reply) Unanswered() error {
	refusal, refused := errors.AsType[*mcphttp.RefusedError](r.httpErr)
	if refused && refusal.Answered && refusal.Status != http.StatusUnauthorized && refusal.Status != http.StatusForbidden {
		return r.Err
	}
	return cmp.Or(r.Err, r.httpErr)
}
