package proxy

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	resumeHeader = "Last-Event-Id"
	jsonType     = "application/json"
	formType     = "application/x-www-form-urlencoded"
	sseType      = "text/event-stream"

	// The paths of a bridge.
	bridgePath     = "/mcp"
	bridgeSSEPath  = "/sse"
	bridgePostPath = "/message"
)

// ServeHTTP serves HTTP clients. For a URL it is a reverse proxy that keeps paths, and for a Handler it is middleware.
// For a Command or Open it is a bridge, with Streamable HTTP at /mcp and HTTP+SSE at /sse.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if len(p.opts.Target.Intercept) > 0 {
		http.Error(w, "mcpmitm: this is a forward proxy; name it in HTTP_PROXY and HTTPS_PROXY", http.StatusBadRequest)
		return
	}
	if p.opts.Target.Handler == nil && !p.admit(w, r) {
		return
	}
	p.serve(w, r, p.upstream.url, false)
}

// RoundTrip sends an HTTP request of a client in this process to the target, through the same path as ServeHTTP. Only
// the path and query of its URL count. Its headers beat the target's, and it is never judged.
func (p *Proxy) RoundTrip(r *http.Request) (*http.Response, error) {
	own := *r
	own.Header = withHeaders(p.upstream.header, r.Header)
	return handlerTransport{http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.serve(w, r, p.upstream.url, true)
	})}.RoundTrip(&own)
}

// Path returns the path at which ServeHTTP expects its clients.
func (p *Proxy) Path() string {
	if p.upstream.url != nil {
		return p.upstream.url.EscapedPath()
	}
	return bridgePath
}

// serve runs one exchange. The server is at the scheme and host of origin, if it is reached over the network.
func (p *Proxy) serve(w http.ResponseWriter, r *http.Request, origin *url.URL, own bool) {
	if p.enter() != nil {
		http.Error(w, "mcpmitm: shutting down", http.StatusServiceUnavailable)
		return
	}
	defer p.workers.Done()
	bridged := p.opts.Target.transport() != wire.HTTP
	if !bridged && r.Header.Get("Upgrade") != "" && r.Method == http.MethodGet && !asksForSSE(r) {
		p.passThrough(origin).ServeHTTP(w, r)
		return
	}
	x := p.newExchange(r.Context(), w, caller{r, origin, own})
	defer x.cancel()
	if err := x.readBody(); err != nil {
		panic(http.ErrAbortHandler) // the client went away in the middle of its request
	}
	opened := x.requestEvent(wire.Client, r.Header)
	if x.request != nil {
		x.request.Event.Stream = x.stream
	}

	p.lock()
	p.events.waitForRoom()
	refusal := p.join(x)
	p.emit(x.session, opened)
	if x.session != nil && x.session.bridge != nil && refusal == nil {
		refusal = x.session.bridge.start()
	}
	var toServer *writeQueue
	switch s := x.session; {
	case refusal != nil:
		x.refuse(refusal)
	case s != nil && x.request == nil && p.engine.Expired(&s.Link):
		x.respond(http.StatusNotFound, http.Header{}, "", []string{"expire-session"})
	case bridged:
		toServer = s.bridge.serve(x)
	case x.request != nil && x.rest == nil:
		x.submit()
	default:
		x.forward <- x.outgoing(nil)
	}
	p.unlockAfter(toServer)
	x.run()
}

// readBody reads a body that may be a message, and leaves any other to be streamed.
func (x *exchange) readBody() error {
	r, limit := x.r, x.p.opts.MaxMessage
	if r.Body == nil || r.Body == http.NoBody {
		return nil
	}
	kind := mediaType(r.Header)
	certain := x.atEndpoint() || r.Header.Get(wire.SessionHeader) != "" && kind != formType
	likely := certain || r.Header.Get(wire.VersionHeader) != "" || asksForSSE(r)
	if r.Method != http.MethodPost || !likely && kind != jsonType && kind != "" {
		x.rest = r.Body
		return nil
	}
	var err error
	x.body, x.rest, err = readUpTo(r.Body, r.ContentLength, limit)
	if err != nil {
		return err
	}
	o := decodeMessage(wire.Client, x.body, x.rest != nil, r.ContentLength, r.Header, limit)
	// Sign-ins and other APIs on the same host may share MCP's headers, but their bodies are sound in their own way.
	m := &o.Event.Message
	foreign := m.Kind == wire.Other || kind != jsonType && (m.Kind == wire.Invalid || m.Kind == wire.Blank)
	if certain || isRPC(m) || likely && !foreign {
		x.request = o
	}
	return nil
}

// atEndpoint reports whether the request is for the path at which the server is known to speak MCP.
func (x *exchange) atEndpoint() bool {
	if u := x.p.upstream.url; u != nil {
		return strings.TrimSuffix(x.r.URL.Path, "/") == strings.TrimSuffix(u.Path, "/")
	}
	return x.p.opts.Target.transport() != wire.HTTP
}

// readUpTo reads a body of the declared length (-1 if unknown). If it is over the limit, rest is what remains of it.
func readUpTo(body io.Reader, length, limit int64) (text string, rest io.Reader, err error) {
	if length > limit {
		return "", body, nil
	}
	var b strings.Builder
	b.Grow(int(min(max(length, 0), 4<<20)))
	buf := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buf)
	for err == nil && int64(b.Len()) <= limit {
		var n int
		n, err = body.Read(buf[:])
		b.Grow(n)
		b.Write(buf[:n])
	}
	switch {
	case err != nil && err != io.EOF:
		return b.String(), nil, err
	case int64(b.Len()) > limit:
		return b.String(), body, nil
	}
	return b.String(), nil, nil
}

// decodeMessage reads a body as a message. One that is too large, or in an unknown coding, is unread.
func decodeMessage(from wire.Side, body string, more bool, length int64, h http.Header, limit int64) *mutate.Origin {
	if more {
		return unread(from, max(length, int64(len(body))))
	}
	payload, size := inflate(body, h, limit)
	if size != int64(len(payload)) {
		return unread(from, size)
	}
	return newOrigin(from, payload, "")
}

// isRPC reports whether a body that was not expected to be a message is one all the same.
func isRPC(m *wire.Message) bool {
	if m.Kind == wire.Batch && len(m.Items) > 0 {
		m = &m.Items[0]
	}
	return m.JSONRPC != ""
}

func (x *exchange) requestEvent(from wire.Side, h http.Header) *wire.Event {
	h = h.Clone()
	h["Host"] = []string{x.r.Host}
	return &wire.Event{
		Type: wire.EventHTTPRequest, From: from, Stream: x.stream, Method: x.r.Method, URL: x.r.URL.RequestURI(),
		Header: h, Remote: x.r.RemoteAddr,
	}
}

// submit takes the exchange's message through the pipeline.
func (x *exchange) submit() {
	p, s := x.p, x.session
	pk := p.identify(s, x.request)
	for _, m := range pk.Message.Parts() {
		if m.Kind == wire.Request && !s.oldSSE {
			x.call = pk.Call
		}
	}
	x.undecided = x.call != nil && p.engine.MayMatch(&s.Link, x.call)
	p.submit(s, pk)
	x.touch()
}

// refusal is an answer that the proxy gives for itself.
type refusal struct {
	status int
	code   int // of JSON-RPC
	text   string
}

func (x *exchange) requestID() wire.ID {
	if x.request != nil && x.request.Event.Message.Kind == wire.Request {
		return x.request.Event.Message.ID
	}
	return "null"
}

func (x *exchange) refuse(r *refusal) {
	if o := x.request; o != nil && x.session != nil {
		x.p.recordOnly(x.session, mutate.Packet{Message: o.Event.Message, From: wire.Client, Link: &x.session.Link, Origin: o}, false)
	}
	h := http.Header{"Content-Type": {jsonType}}
	switch r.status {
	case http.StatusServiceUnavailable:
		h.Set("Retry-After", "1")
	case http.StatusMethodNotAllowed:
		h.Set("Allow", http.MethodPost)
	}
	x.respond(r.status, h, wire.BuildError(x.requestID(), cmp.Or(r.code, -32000), "mcpmitm: "+r.text, ""), nil)
}

// run waits, in the handler's goroutine, for the exchange to end, and talks to the server when its turn comes.
func (x *exchange) run() {
	p := x.p
	select {
	case out := <-x.forward:
		x.relay(out)
	case <-x.ctx.Done():
	}
	<-x.ctx.Done()

	p.lock()
	x.close()
	p.waitWritten(x.out)
	abort := x.abrupt
	p.leave(x)
	p.unlock()
	if abort && x.w != nil {
		panic(http.ErrAbortHandler)
	}
}
