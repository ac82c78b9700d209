package proxy

import (
	"net/http"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/httpbody"
	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	jsonType = httpbody.JSON
	formType = "application/x-www-form-urlencoded"
	textType = "text/plain; charset=utf-8"
	sseType  = httpbody.SSE
)

// ServeHTTP serves HTTP clients. For a URL it is a reverse proxy that keeps paths, and for a Handler it is middleware.
// For a Command or Open it is a bridge, with Streamable HTTP at /mcp and HTTP+SSE at /sse.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if len(p.opts.Target.Intercept) > 0 {
		http.Error(w, "mcpmitm: this is a forward proxy; name it in HTTP_PROXY and HTTPS_PROXY", http.StatusBadRequest)
		return
	}
	if p.opts.Target.Handler == nil && (p.refuseLoop(w, r) || !p.admit(w, r)) {
		return
	}
	p.serve(w, caller{r: r, serverURL: p.upstream.url})
}

// RoundTrip sends an HTTP request of a client in this process to the target, through the same path as ServeHTTP. Only
// the path and query of its URL count. Its headers beat the target's, and it is never judged. If the server gives no
// response, the error says why.
func (p *Proxy) RoundTrip(r *http.Request) (*http.Response, error) {
	own := *r
	own.Header = withHeaders(p.upstream.header, r.Header)
	failure := make(chan error, 1)
	resp, err := handlerTransport{http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.serve(w, caller{r: r, serverURL: p.upstream.url, own: true, failure: failure})
	})}.RoundTrip(&own)
	if err != nil && len(failure) > 0 {
		return nil, <-failure
	}
	return resp, err
}

// Path returns the path at which ServeHTTP expects its clients.
func (p *Proxy) Path() string {
	if p.upstream.url != nil {
		return p.upstream.url.EscapedPath()
	}
	return bridgePath
}

// serve runs one exchange.
func (p *Proxy) serve(w http.ResponseWriter, from caller) {
	if p.enter() != nil {
		http.Error(w, "mcpmitm: shutting down", http.StatusServiceUnavailable)
		return
	}
	defer p.workers.Done()
	r := from.r
	if !p.bridged && r.Header.Get("Upgrade") != "" && r.Method == http.MethodGet && !asksForSSE(r) {
		p.passThrough(w, from)
		return
	}
	ctx, conn := r.Context(), p.pairedHTTP1(from)
	var halfClosed chan struct{}
	if conn != nil {
		ctx, halfClosed = conn.ctx, conn.halfClosed
	}
	if conn != nil && r.TLS != nil {
		defer conn.watchTLS(r)()
	}
	x := p.newExchange(ctx, w, from)
	x.conn, x.halfClosed = conn, halfClosed
	defer x.cancel()
	err := x.readBody()
	if err == nil {
		err = x.findStep()
	}
	if err != nil {
		panic(http.ErrAbortHandler) // the client went away in the middle of its request
	}
	x.learnChallenge()
	x.begin()
	x.run()
}

// begin is the first step of an exchange: it finds the session, and sends the request on its way or answers it.
func (x *exchange) begin() {
	p := x.p
	opened := x.requestEvent(wire.Client, x.r.Header)
	if x.request != nil {
		x.request.Event.Stream = x.stream
	}
	if x.aimed != nil {
		x.aimed.request = opened
	}
	p.lock()
	defer p.unlock()
	p.events.waitForRoom(nil)
	x.restoreCursor()
	refused := p.join(x)
	p.emit(x.session, opened)
	x.tapRequest()
	// Faults never see what a session refuses. Outside one they come first, so that they can serve paths of their own.
	if x.request == nil && (refused == nil || x.session == nil) {
		x.stepFaults(opened)
	}
	switch {
	case x.ended():
	case refused != nil:
		x.refuse(refused)
	case x.session == nil:
		x.sendOn(nil)
	default:
		x.session.backend.waitServed(x)
	}
}

// stepFaults shows the faults a request that carries no message. One of them may answer it.
func (x *exchange) stepFaults(request *wire.Event) {
	p := x.p
	if p.engine.Idle() {
		return
	}
	shown := mutate.Exchange{Request: request, Bearer: x.bearer()}
	if x.session != nil {
		shown.Link = &x.session.Link
	}
	actions := p.engine.Exchange(shown, time.Now())
	last := actions[len(actions)-1]
	if len(actions) > 1 {
		p.apply(actions[:len(actions)-1], nil)
	}
	if last.Verb == mutate.Answer {
		x.answer(&last)
	}
}

// readBody reads a body that may be a message, and leaves any other to be streamed.
func (x *exchange) readBody() error {
	r, limit := x.r, x.p.opts.MaxMessage
	if r.Body == nil || r.Body == http.NoBody {
		return nil
	}
	kind := httpbody.MediaType(r.Header)
	certain := x.atEndpoint() || r.Header.Get(wire.SessionHeader) != "" && kind != formType
	likely := certain || r.Header.Get(wire.VersionHeader) != "" || asksForSSE(r)
	if r.Method != http.MethodPost || !likely && kind != jsonType && kind != "" {
		x.rest = r.Body
		return nil
	}
	var err error
	x.body, x.rest, err = httpbody.ReadUpTo(r.Body, r.ContentLength, limit)
	if err != nil {
		return err
	}
	o := decodeMessage(wire.Client, x.body, x.rest != nil, r.ContentLength, r.Header, limit)
	// A client may send MCP's headers to a sign-in or another API too. JSON that is not JSON-RPC, or a body that does not
	// claim to be JSON, is then theirs, and not a malformed message.
	m := &o.Event.Message
	foreign := m.Kind == wire.Other || kind != jsonType && (m.Kind == wire.Invalid || m.Kind == wire.Blank)
	if certain || mcphttp.IsRPC(m) || likely && !foreign {
		x.request = o
	}
	if x.p.bridged && x.rest != nil {
		return x.readOutline()
	}
	return nil
}

// atEndpoint reports whether the request is for the path at which the server is known to speak MCP.
func (x *exchange) atEndpoint() bool {
	if u := x.p.upstream.url; u != nil {
		return strings.TrimSuffix(x.r.URL.Path, "/") == strings.TrimSuffix(u.Path, "/")
	}
	return x.p.bridged
}

// decodeMessage reads a body as a message. One that is too large, or in an unknown coding, is unread.
func decodeMessage(from wire.Side, body string, more bool, length int64, h http.Header, limit int64) *mutate.Origin {
	payload, unreadSize := httpbody.Content(body, more, length, h, limit)
	if unreadSize > 0 {
		return unread(from, unreadSize)
	}
	return newOrigin(from, payload, "")
}

func (x *exchange) requestEvent(from wire.Side, h http.Header) *wire.Event {
	h = h.Clone()
	h["Host"] = []string{x.r.Host}
	return &wire.Event{
		Type: wire.EventHTTPRequest, From: from, Stream: x.stream, Method: x.r.Method, URL: x.r.URL.RequestURI(),
		Header: h, Remote: x.r.RemoteAddr,
	}
}
