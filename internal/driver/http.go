package driver

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// A Conn has only messages, so the proxy turns each failure of HTTP into an error response of its own. This file reads them.

// closure is one of the ways in which an HTTP server's connection ends. It matches ErrClosed.
type closure string

func (c closure) Error() string      { return string(c) }
func (closure) Is(target error) bool { return target == ErrClosed }

// The kinds of ErrClosed on HTTP.
const (
	ErrUnreachable = closure("cannot reach the server")
	ErrDropped     = closure("the reply ended without an answer")
)

func (r Reply) proxySays() string {
	if text, found := strings.CutPrefix(gjson.Get(r.Message.Error, "message").Str, "mcpmitm: "); found {
		return text
	}
	return ""
}

// Status returns the HTTP status with which the request was refused, or 0. It is also 0 if the refusal was a JSON-RPC
// response to the request, which is then the reply.
func (r Reply) Status() int {
	rest, _ := strings.CutPrefix(r.proxySays(), "the server answered HTTP ")
	status, _ := strconv.Atoi(rest[:min(3, len(rest))]) // anything else has no status
	return status
}

func (r Reply) transportError() error {
	says := r.proxySays()
	switch status := r.Status(); {
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable:
		return fmt.Errorf("%w (status %d)", ErrBusy, status)
	case strings.HasPrefix(says, string(ErrUnreachable)):
		return fmt.Errorf("%w%s", ErrUnreachable, strings.TrimPrefix(says, string(ErrUnreachable)))
	case strings.HasPrefix(says, "the server") && status == 0 && strings.Contains(says, "without an answer") && !strings.Contains(says, "--max-message"):
		return ErrDropped
	}
	return nil
}
