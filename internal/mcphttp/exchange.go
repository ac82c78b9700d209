package mcphttp

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const maxRedirects = 5

// newRequest makes a request with the session's headers.
func (c *Client) newRequest(ctx context.Context, method string, u *url.URL, body string) *http.Request {
	req, _ := http.NewRequestWithContext(ctx, method, "/", strings.NewReader(body)) // no argument can be invalid
	req.URL = u
	req.Host = c.config.Header.Get("Host")
	maps.Copy(req.Header, c.config.Header)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session.SetHeaders(req.Header, method)
	return req
}

// newPost makes the request that carries a message.
func (c *Client) newPost(ctx context.Context, m *wire.Message, stateless bool) *http.Request {
	req := c.newRequest(ctx, http.MethodPost, cmp.Or(c.oldSSEEndpoint(), c.config.URL), m.Raw)
	switch {
	case m.Method == "initialize":
		req.Header.Del(wire.SessionHeader)
		req.Header.Del(wire.VersionHeader)
	case stateless && m.Method != "":
		req.Header.Del(wire.SessionHeader)
		setVersion(req.Header, m.Revision())
		wire.Mirror(req.Header, m, c.listing(m.Tool()))
	}
	return req
}

// roundTrip is the way by which every request leaves. It follows only the redirects that keep both the method and the origin,
// so that credentials go nowhere else.
func (c *Client) roundTrip(req *http.Request) (*http.Response, error) {
	client := http.Client{Transport: c.config.Transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects || next.Method != req.Method || !SameOrigin(next.URL, req.URL) {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	return client.Do(req)
}

// do makes a request that the Observer is told about. If there is a response, the caller must finish it.
func (c *Client) do(req *http.Request, stream string) (*http.Response, error) {
	c.noteRequest(req, stream)
	resp, err := c.roundTrip(req)
	c.noteOutcome(req, stream, resp, err)
	return resp, err
}

// finish closes a response. Err is what ended the reading of it, or nil.
func (c *Client) finish(stream string, resp *http.Response, err error) {
	resp.Body.Close()
	c.noteClose(resp.Request.Context(), stream, wire.Server, err)
}

func (c *Client) noteRequest(req *http.Request, stream string) {
	c.config.Observer.Note(requestEvent(wire.EventHTTPRequest, req, stream))
}

func requestEvent(kind wire.EventType, req *http.Request, stream string) *wire.Event {
	h := req.Header.Clone()
	h.Set("Host", cmp.Or(req.Host, req.URL.Host))
	return &wire.Event{Type: kind, From: wire.Proxy, Stream: stream, Method: req.Method, URL: req.URL.RequestURI(), Header: h}
}

func responseEvent(kind wire.EventType, resp *http.Response, stream string) *wire.Event {
	return &wire.Event{Type: kind, From: wire.Server, Stream: stream, Status: resp.StatusCode, Header: resp.Header.Clone()}
}

func (c *Client) noteOutcome(req *http.Request, stream string, resp *http.Response, err error) {
	if err != nil {
		c.noteClose(req.Context(), stream, wire.Proxy, err)
		return
	}
	c.config.Observer.Note(responseEvent(wire.EventHTTPResponse, resp, stream))
}

// noteClose says who ended an exchange. That is from, unless the session was aborted or the request was cancelled.
func (c *Client) noteClose(requestContext context.Context, stream string, from wire.Side, err error) {
	e := &wire.Event{Type: wire.EventStreamClose, Stream: stream, From: from, Reason: wire.ReasonEnd}
	switch {
	case err == nil:
	case c.ctx.Err() != nil:
		e.From, e.Reason = wire.Proxy, wire.ReasonShutdown
	case requestContext.Err() != nil:
		e.From, e.Reason = wire.Client, wire.ReasonCut
	default:
		e.Reason, e.Text = wire.ReasonCut, withoutURL(err).Error()
		if HungUp(err) {
			e.From = wire.Server
		}
	}
	c.config.Observer.Note(e)
}

func (c *Client) notice(text string) {
	c.config.Observer.Note(&wire.Event{Type: wire.EventNotice, Text: text})
}
