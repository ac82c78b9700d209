package mcphttp

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/mcpmitm/mcpmitm/internal/httpbody"
	"github.com/mcpmitm/mcpmitm/internal/loopback"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	// ResumeHeader names the last event that the client has of a stream, spelt as http.Header keeps it.
	ResumeHeader = "Last-Event-Id"
	// AcceptBoth is the Accept header of a POST.
	AcceptBoth = httpbody.JSON + ", " + httpbody.SSE
)

// Session is what a request says about the conversation that it belongs to. Either field may be empty.
type Session struct {
	ID       string
	Revision wire.Revision
}

// SetHeaders sets the headers that a request with this HTTP method needs, apart from those of wire.Mirror.
func (s Session) SetHeaders(h http.Header, method string) {
	if method == http.MethodPost {
		h.Set("Accept", AcceptBoth)
		h.Set("Content-Type", httpbody.JSON)
	} else {
		h.Set("Accept", httpbody.SSE)
	}
	if s.ID != "" {
		h.Set(wire.SessionHeader, s.ID)
	}
	setVersion(h, s.Revision)
}

// setVersion leaves out a revision that no header can hold. It is a peer's text, and would fail the whole request.
func setVersion(h http.Header, revision wire.Revision) {
	if revision != "" && httpguts.ValidHeaderFieldValue(string(revision)) {
		h.Set(wire.VersionHeader, string(revision))
	}
}

// Do makes one request exactly as given, for callers that test a server's HTTP and so must conduct it themselves. It follows
// no redirect, and returns a response of any status. If none comes, the error is an UnreachableError.
func Do(ctx context.Context, transport http.RoundTripper, method, url string, h http.Header, body string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return nil, &UnreachableError{Cause: err}
	}
	req.Header = h
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, &UnreachableError{Cause: err}
	}
	return resp, nil
}

// MayBeOldSSE reports whether a status is one with which the address of an HTTP+SSE server refuses a POST.
func MayBeOldSSE(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed
}

// SameOrigin takes all loopback names for one host, since servers call themselves by any of them.
func SameOrigin(a, b *url.URL) bool {
	sameHost := strings.EqualFold(a.Hostname(), b.Hostname()) || loopback.IsHost(a.Hostname()) && loopback.IsHost(b.Hostname())
	return a.Scheme == b.Scheme && sameHost && Port(a) == Port(b)
}

// Port returns the port of an http or https URL, even if it is left to its default.
func Port(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}
