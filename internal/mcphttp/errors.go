package mcphttp

import (
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// HTTP fails a message in one of four ways: with a RefusedError, an UnreachableError, a DroppedError or ErrTooLarge. Their
// texts are for users, and never hold the server's URL, which may have credentials in it.

// ErrTooLarge is an answer that could not be read within the limit.
var ErrTooLarge = errors.New("a message of the server's is over --max-message")

// RefusedError is a response with a status of 300 or more.
type RefusedError struct {
	Status     int
	StatusText string // as in "404 Not Found"
	Header     http.Header
	Body       wire.Message // decoded; it need not be JSON
	InSession  bool         // the request carried a session id, and nothing shows that the session lives
	Answered   bool         // Body is the response to the request, and so was received like any other

	forgotten bool // the session is known to have ended, whatever the status
	secrets   *secret.Set
}

func (e *RefusedError) Error() string {
	text := "the server answered HTTP " + e.StatusText
	if location := e.Header.Get("Location"); location != "" {
		text += " and redirects to " + secret.MaskURL(location) + "; give that as --url"
	} else if e.SessionEnded() {
		text += ": the session has ended; initialize again"
	}
	if own := e.RPCError(); own.Exists() {
		return text + ": " + e.secrets.Clip(own.Get("message").Str, 200)
	}
	if body := strings.TrimSpace(e.Body.Raw); body != "" {
		return text + ": " + e.secrets.Clip(body, 200)
	}
	return text
}

// RPCError returns the JSON-RPC error object in the body. It does not exist if the body has none.
func (e *RefusedError) RPCError() gjson.Result {
	own := gjson.Parse(e.Body.Error)
	if !IsRPC(&e.Body) || !own.IsObject() {
		return gjson.Result{}
	}
	return own
}

// SessionEnded reports whether the server no longer knows the session.
func (e *RefusedError) SessionEnded() bool {
	return e.forgotten || e.Status == http.StatusNotFound && e.InSession
}

// RetryAfter returns the header of that name.
func (e *RefusedError) RetryAfter() string { return e.Header.Get("Retry-After") }

// Busy reports whether a status asks the client to come back later.
func Busy(status int) bool {
	return status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
}

// UnreachableError is a request that got no response at all.
type UnreachableError struct{ Cause error }

func (e *UnreachableError) Error() string { return "cannot reach the server: " + e.Reason() }
func (e *UnreachableError) Unwrap() error { return e.Cause }

// Reason says why, with the remedy if one is known.
func (e *UnreachableError) Reason() string { return describe(e.Cause) }

// BadCertificate reports whether the server's TLS certificate was not accepted, which trying again will not change.
func (e *UnreachableError) BadCertificate() bool { return isBadCertificate(e.Cause) }

// DroppedError is a request that the server accepted, and then left without an answer.
type DroppedError struct {
	Cause  error // nil if the response ended in good order
	OldSSE bool  // what ended is the one stream of an HTTP+SSE session
}

func (e *DroppedError) Error() string {
	text := "the server's reply ended without an answer"
	if e.OldSSE {
		text = "the server closed its event stream without an answer"
	}
	if e.Cause != nil {
		text += ": " + describe(e.Cause)
	}
	return text
}

func (e *DroppedError) Unwrap() error { return e.Cause }

func describe(cause error) string {
	cause = withoutURL(cause)
	if isBadCertificate(cause) {
		return cause.Error() + "; trust its certificate with --ca FILE, or skip the check with --insecure"
	}
	return cause.Error()
}

func withoutURL(cause error) error {
	if withURL, ok := errors.AsType[*url.Error](cause); ok {
		return withURL.Err
	}
	return cause
}

// HungUp reports whether a request failed because the server closed or reset a connection that it had accepted.
func HungUp(err error) bool {
	signs := []error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE}
	return slices.ContainsFunc(signs, func(sign error) bool { return errors.Is(err, sign) })
}

func isBadCertificate(cause error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](cause)
	return ok
}
