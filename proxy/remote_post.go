package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// failedCode is the error code of a request that HTTP could not carry.
const failedCode = -32000

var errTooLarge = errors.New("it is over --max-message")

// request makes a request with the session's headers. It needs the lock.
func (r *remote) request(ctx context.Context, method string, u *url.URL, body string) *http.Request {
	req, _ := http.NewRequestWithContext(ctx, method, "/", strings.NewReader(body)) // no argument can be invalid
	req.URL, req.Host, req.Header = u, r.header.Get("Host"), r.header.Clone()
	h := req.Header
	if h.Get("User-Agent") == "" {
		h.Set("User-Agent", "mcpmitm/"+cmp.Or(r.p.opts.Version, "devel"))
	}
	h.Set("Accept", sseType)
	if method == http.MethodPost {
		h.Set("Accept", jsonType+", "+sseType)
		h.Set("Content-Type", jsonType)
	}
	if r.session.ID != "" {
		h.Set(wire.SessionHeader, r.session.ID)
	}
	if revision := string(r.session.Revision); revision != "" && httpguts.ValidHeaderFieldValue(revision) {
		h.Set(wire.VersionHeader, revision)
	}
	return req
}

// postRequest makes the request that carries a message. It needs the lock.
func (r *remote) postRequest(ctx context.Context, m *wire.Message, modern bool) *http.Request {
	req := r.request(ctx, http.MethodPost, cmp.Or(r.endpoint, r.url), m.Raw)
	switch h := req.Header; {
	case m.Method == "initialize":
		h.Del(wire.SessionHeader)
		h.Del(wire.VersionHeader)
	case modern && m.Method != "":
		h.Del(wire.SessionHeader)
		if revision := string(m.Revision()); revision != "" && httpguts.ValidHeaderFieldValue(revision) {
			h.Set(wire.VersionHeader, revision)
		}
		wire.Mirror(h, m, cmp.Or(r.session.Tool(m.Tool()), r.tools[m.Tool()]))
	}
	return req
}

// roundTrip follows the redirects that keep both the method and the origin, and so the credentials.
func (r *remote) roundTrip(req *http.Request) (*http.Response, error) {
	client := http.Client{Transport: r.p.upstream.transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > 5 || next.Method != req.Method || !sameOrigin(next.URL, req.URL) {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	return client.Do(req)
}

// do makes a request as a recorded exchange, which the caller must finish if it got a response.
func (r *remote) do(req *http.Request, stream string) (*http.Response, error) {
	r.noteRequest(req, stream)
	resp, err := r.roundTrip(req)
	r.noteResponse(req, stream, resp, err)
	return resp, err
}

func (r *remote) noteRequest(req *http.Request, stream string) {
	h := req.Header.Clone()
	h.Set("Host", cmp.Or(req.Host, req.URL.Host))
	r.p.note(r.session, &wire.Event{
		Type: wire.EventHTTPRequest, From: wire.Proxy, Stream: stream, Method: req.Method, URL: req.URL.RequestURI(), Header: h,
	})
}

func (r *remote) noteResponse(req *http.Request, stream string, resp *http.Response, err error) {
	if err != nil {
		r.noteClose(req.Context(), stream, wire.Proxy, err)
		return
	}
	r.step(func() {
		r.p.emit(r.session, &wire.Event{
			Type: wire.EventHTTPResponse, From: wire.Server, Stream: stream, Status: resp.StatusCode, Header: resp.Header.Clone(),
		})
		if resp.StatusCode == http.StatusUnauthorized {
			r.p.noteChallenge(r.session, resp.Header, "a bridge cannot sign in, so give a token with --bearer")
		}
	})
}

func (r *remote) finish(stream string, resp *http.Response, err error) {
	resp.Body.Close()
	r.noteClose(resp.Request.Context(), stream, wire.Server, err)
}

func (r *remote) noteClose(ctx context.Context, stream string, from wire.Side, err error) {
	e := &wire.Event{Type: wire.EventStreamClose, Stream: stream, From: from, Reason: wire.ReasonEnd}
	switch {
	case err == nil:
	case r.ctx.Err() != nil:
		e.From, e.Reason = wire.Proxy, wire.ReasonShutdown
	case ctx.Err() != nil:
		e.From, e.Reason = wire.Client, wire.ReasonCut
	default:
		e.Reason = wire.ReasonCut
	}
	r.p.note(r.session, e)
}

// post carries one message to the server, and what comes of it to the client.
func (r *remote) post(po *post) {
	m := &po.packet.Message
	if po.modern && m.Method == "tools/call" {
		r.learnTool(po)
	}
	ctx := po.ctx
	if m.Kind == wire.Request && m.Method != "initialize" {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { po.next() }})
		if r.p.opts.Target.Handler != nil {
			po.next()
		}
	}
	resp, err := r.postDetecting(ctx, po)
	if err != nil {
		r.step(func() {
			r.blame(po, Failure{Unreached: causeOf(err)})
			r.fail(po, failedCode, "mcpmitm: cannot reach the server: "+causeOf(err), "")
		})
		return
	}
	if resp.StatusCode >= 300 {
		r.refused(po, resp)
		return
	}
	switch m.Method {
	case "initialize":
		r.step(func() { r.session.ID = resp.Header.Get(wire.SessionHeader) })
	case "notifications/initialized":
		r.listen()
	}
	if mediaType(resp.Header) == sseType {
		if m.Method != "initialize" {
			po.next()
		}
		err = r.follow(po, po.stream, resp)
	} else {
		err = r.readReply(po, resp)
	}
	r.step(func() {
		if len(po.open) == 0 || r.endpoint != nil {
			return
		}
		why := "the server's reply ended without an answer"
		if err != nil {
			why += ": " + causeOf(err)
		}
		r.blame(po, Failure{Dropped: !errors.Is(err, errTooLarge)})
		r.fail(po, failedCode, "mcpmitm: "+why, "")
	})
}

// postDetecting sends a POST. If that shows the server to be one of HTTP+SSE, it connects that way and sends it again.
func (r *remote) postDetecting(ctx context.Context, po *post) (*http.Response, error) {
	r.p.lock()
	req, detecting := r.postRequest(ctx, &po.packet.Message, po.modern), po.packet.Message.Method == "initialize" && r.endpoint == nil
	if style := po.packet.Style; style.Partial || style.Split || style.Rate > 0 {
		req.Body, req.GetBody = r.p.paced(ctx, po.packet.Message.Raw, style), nil
	}
	editHeaders(req.Header, po.packet.Style.Headers)
	r.p.unlock()
	if !detecting {
		return r.do(req, po.stream)
	}
	resp, err := r.roundTrip(req)
	if err == nil && (resp.StatusCode == http.StatusBadRequest || resp.StatusCode == http.StatusNotFound ||
		resp.StatusCode == http.StatusMethodNotAllowed) && r.connectOldSSE() {
		resp.Body.Close()
		return r.postDetecting(ctx, po)
	}
	r.noteRequest(req, po.stream)
	r.noteResponse(req, po.stream, resp, err)
	return resp, err
}

func (r *remote) readReply(po *post, resp *http.Response) error {
	limit := r.p.opts.MaxMessage
	body, rest, err := readUpTo(resp.Body, resp.ContentLength, limit)
	o := decodeMessage(wire.Server, body, rest != nil, resp.ContentLength, resp.Header, limit)
	o.Event.Unterminated = err != nil
	if m := &o.Event.Message; isRPC(m) || mediaType(resp.Header) == jsonType && m.Kind != wire.Blank {
		r.step(func() {
			if len(po.open) > 0 || isRPC(m) {
				r.receive(po.stream, o, po)
			}
		})
	}
	r.finish(po.stream, resp, err)
	if o.Event.Size > limit {
		return errTooLarge
	}
	return err
}

// refused turns an HTTP error into errors for the requests. The server's own JSON-RPC error is used where there is one.
func (r *remote) refused(po *post, resp *http.Response) {
	body, _, err := readUpTo(resp.Body, -1, 1<<20)
	o := decodeMessage(wire.Server, body, false, -1, resp.Header, 1<<20)
	m := &o.Event.Message
	code, data := failedCode, fmt.Sprintf(`{"status":%d}`, resp.StatusCode)
	message := "mcpmitm: the server answered HTTP " + resp.Status
	if location := resp.Header.Get("Location"); location != "" {
		message += " and redirects to " + secret.MaskURL(location) + "; give that as --url"
	} else if resp.StatusCode == http.StatusNotFound && resp.Request.Header.Get(wire.SessionHeader) != "" {
		message += ": the session has ended; initialize again"
	}
	if after := resp.Header.Get("Retry-After"); after != "" {
		data = fmt.Sprintf(`{"status":%d,"retryAfter":%s}`, resp.StatusCode, wire.Quote(after))
	}
	r.step(func() {
		r.blame(po, Failure{Status: resp.StatusCode, RetryAfter: resp.Header.Get("Retry-After")})
		switch theirs := gjson.Parse(m.Error); {
		case !isRPC(m) || !theirs.IsObject():
			if text := strings.TrimSpace(m.Raw); text != "" {
				message += ": " + human.Clip(text, 200)
			}
		case len(po.open) == 1 && m.ID.Key() == po.open[0].Key():
			r.receive(po.stream, o, po)
			return
		default:
			o.Event.Stream = po.stream
			r.p.recordOnly(r.session, r.p.identify(r.session, o), false)
			code, data = cmp.Or(int(theirs.Get("code").Int()), code), cmp.Or(theirs.Get("data").Raw, data)
			message += ": " + human.Clip(theirs.Get("message").Str, 200)
		}
		r.fail(po, code, message, data)
	})
	r.finish(po.stream, resp, err)
}
