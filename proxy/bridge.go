package proxy

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// bridge is the HTTP server of one session whose real server has a single connection. It is the port to that server, and
// it finds the exchange for each message that comes back. Callers without a session share one bridge for each set of
// credentials. Its methods need the proxy's lock.
type bridge struct {
	p       *Proxy
	link    *link
	starts  sync.Once
	conv    *conversation // nil if the server could not be started
	failure error
	running bool
	shared  bool // by callers without a session
	modern  bool // the server has shown that it speaks the modern revision
	failed  bool // its latest reply in JSON was an error
	broken  bool // a fault ended the server, so the client is left to cope with that
	routes
	history
}

func (p *Proxy) newBridge(l *link) {
	b := &bridge{p: p, link: l, running: true}
	b.init()
	b.standalone.name = "get"
	l.bridge, l.toServer = b, b
	l.kill = func(faults []string) {
		if b.conv != nil {
			b.broken = true
			b.conv.kill(faults)
		}
	}
}

// vetBridged refuses what an HTTP server must refuse. The session is nil if the request would open one.
func (p *Proxy) vetBridged(x *exchange, l *link) *refusal {
	r, path := x.r, x.r.URL.Path
	id, version := r.Header.Get(sessionHeader), wire.Revision(r.Header.Get(versionHeader))
	switch {
	case path == bridgeSSEPath && x.mayBeOldSSE():
		return nil
	case path == bridgeSSEPath:
		return &refusal{status: http.StatusMethodNotAllowed, text: "HTTP+SSE begins with a GET; Streamable HTTP is at " + bridgePath}
	case path != bridgePath && path != bridgePath+"/" && path != bridgePostPath:
		return &refusal{status: http.StatusNotFound, text: "the server is at " + bridgePath + " and " + bridgeSSEPath}
	case l == nil && id != "" || path == bridgePostPath && (l == nil || !l.oldSSE):
		return &refusal{status: http.StatusNotFound, code: -32001, text: "no such session; initialize again"}
	case id != "" && version != "" && !version.Known() && version != l.Revision:
		return &refusal{status: http.StatusBadRequest, text: "unknown " + versionHeader}
	case id != "" && (r.Method == http.MethodGet || r.Method == http.MethodDelete):
		return nil
	case r.Method != http.MethodPost:
		return &refusal{status: http.StatusMethodNotAllowed, text: "without a session, only POST is served"}
	case x.request == nil:
		return &refusal{status: http.StatusBadRequest, code: -32700, text: "the body is empty"}
	}
	switch m := &x.request.Event.Message; {
	case x.request.Event.Size > 0:
		return &refusal{status: http.StatusRequestEntityTooLarge, text: "the body is over --max-message, or in an unknown coding"}
	case m.Kind == wire.Invalid || m.Kind == wire.Blank || m.Kind == wire.Unread:
		return &refusal{status: http.StatusBadRequest, code: -32700, text: "the body is not JSON, or is nested too deeply"}
	case m.Kind == wire.Other || m.Kind == wire.Batch && len(m.Items) == 0:
		return &refusal{status: http.StatusBadRequest, code: -32600, text: "the body is not a JSON-RPC message"}
	case id != "" || path == bridgePostPath || x.initializes():
		return nil
	case m.Revision() == "" && version < wire.Jul26:
		return &refusal{status: http.StatusBadRequest, text: "no " + sessionHeader + "; initialize first"}
	case m.Kind != wire.Request:
		return nil
	case m.Revision() == "":
		return &refusal{status: http.StatusBadRequest, code: -32602, text: "params._meta lacks io.modelcontextprotocol/protocolVersion"}
	default:
		return vetMirrors(m, r.Header, l)
	}
}

func vetMirrors(m *wire.Message, h http.Header, l *link) *refusal {
	wrong, tool := "", ""
	if l != nil {
		tool = l.Tool(m.Tool())
	}
	for _, mirrored := range wire.Mirrors(m, tool) {
		if !mirrored.Agrees(h) {
			wrong = mirrored.Header
		}
	}
	if h.Get(versionHeader) != string(m.Revision()) {
		wrong = versionHeader
	}
	if wrong == "" {
		return nil
	}
	return &refusal{status: http.StatusBadRequest, code: -32020, text: wrong + " is missing or differs from the body"}
}

// start starts the server unless that has been done. It releases the lock meanwhile.
func (b *bridge) start() *refusal {
	p, l := b.p, b.link
	if b.conv == nil {
		p.unlock(nil)
		b.starts.Do(func() {
			conv, err := p.converse(l, nil)
			p.lock()
			defer p.unlock(nil)
			b.conv, b.failure = conv, err
			if err != nil {
				p.notice(l, "%v", err)
				b.running = false
				p.closeHTTP(l, wire.ReasonShutdown)
				return
			}
			if l.closing != "" {
				conv.abandon()
			}
			p.workers.Go(b.run)
		})
		p.lock()
	}
	switch {
	case b.failure != nil:
		return &refusal{status: http.StatusBadGateway, text: b.failure.Error()}
	case l.closing != "":
		return &refusal{status: http.StatusBadGateway, text: "the server has ended"}
	}
	return nil
}

func (b *bridge) run() {
	p, l := b.p, b.link
	b.conv.runServer(func() {
		p.apply(p.engine.End(&l.Link, time.Now()), nil)
		p.closeHTTP(l, wire.ReasonEnd)
	})
	p.lock()
	defer p.unlock(nil)
	b.running = false
	p.closeHTTP(l, wire.ReasonEnd)
}

// serve handles a request that has been vetted, and returns the outlet that its handler should write.
func (b *bridge) serve(x *exchange) *outlet {
	switch l := b.link; {
	case x.r.Method == http.MethodDelete:
		x.respond(http.StatusOK, http.Header{}, "", nil)
		b.p.closeHTTP(l, wire.ReasonDeleted)
	case x.r.URL.Path == bridgeSSEPath:
		endpoint := &url.URL{Path: bridgePostPath, RawQuery: "sessionId=" + rand.Text()}
		b.p.bindEndpoint(x, endpoint)
		b.listen(x)
		b.putEvent(x, wire.SSE{Name: "endpoint", Data: endpoint.String()})
	case x.r.Method == http.MethodGet:
		b.resume(x)
	default:
		b.shared = b.shared || l.ID == "" && !l.oldSSE && !x.initializes()
		x.submit()
		return b.conv.server.outlet()
	}
	return nil
}

// send gives the server a message, and makes its exchange ready for the answers.
func (b *bridge) send(pk *mutate.Packet) (string, bool) {
	if b.conv == nil {
		return "", false
	}
	x, stream := b.link.exchanges[pk.Stream], ""
	if x != nil && (x.forwarded || x.ended || x.request == nil) {
		x = nil
	}
	var ln *lane
	if x != nil {
		x.forwarded, stream = true, x.stream
		if x.call != nil {
			ln = b.openLane(x)
		} else {
			x.respond(http.StatusAccepted, http.Header{}, "", nil)
		}
	}
	pk = b.outbound(pk, ln)
	if pk == nil {
		return stream, false
	}
	_, ok := b.conv.server.send(pk)
	return stream, ok
}

func (b *bridge) cut(pk *mutate.Packet, abrupt bool) {
	if b.conv != nil {
		b.broken = true
		b.conv.server.cut(pk, abrupt)
		b.conv.closeInput()
	}
}

// receive takes a message of the server's to the exchange that it belongs on.
func (b *bridge) receive(o *mutate.Origin) {
	p, l, e := b.p, b.link, &o.Event
	if kind := e.Message.Kind; kind == wire.Unread {
		p.witness(l, p.route(l, o), false)
		b.failOpen("a message of the server's was too large or too deep to pass the bridge")
		return
	} else if kind == wire.Blank {
		return
	}
	ln := b.inbound(o)
	if ln == nil {
		pk := p.route(l, o)
		if pk.Call != nil && pk.Call.Stream == "" && e.Message.Kind == wire.Response {
			p.submit(l, pk) // the answer to a request that a fault made up is that fault's business
		} else {
			p.witness(l, pk, false)
		}
		return
	}
	b.modern = b.modern || b.shared && showsModern(&e.Message)
	b.frame(o, ln)
	x := ln.x
	if x == nil {
		e.Stream = ln.name
		p.submit(l, p.route(l, o))
		b.finishIfAnswered(ln)
		return
	}
	if x.head == nil {
		b.chooseHead(x, o, ln)
	}
	x.receive(o)
	b.finishIfAnswered(ln)
}

// chooseHead answers with JSON if the server's first word on an exchange is also its last, and else with a stream.
func (b *bridge) chooseHead(x *exchange, o *mutate.Origin, ln *lane) {
	m := &o.Event.Message
	if ln.open > 0 && accepts(x.r, sseType) {
		b.setHead(x, http.StatusOK, sseType)
		return
	}
	if ln.open > 0 && m.Kind != wire.Response {
		return
	}
	status := http.StatusOK
	switch code := errorCode(m); {
	case !b.shared:
	case code <= -32020 && code >= -32022, code == -32602 && !hasCapabilities(&x.request.Event.Message):
		status = http.StatusBadRequest
	case code == -32601 && b.modern: // from a legacy server, a 404 would tell a probing client that it is modern
		status = http.StatusNotFound
	}
	b.failed = m.Error != ""
	b.setHead(x, status, jsonType)
	x.head.body, x.head.reply = m.Raw, o
	x.head.header.Set("Content-Length", fmt.Sprint(len(m.Raw)))
	ln.open = 0
}

func (b *bridge) setHead(x *exchange, status int, kind string) {
	p, l := b.p, b.link
	h := http.Header{"Content-Type": {kind}}
	if kind == sseType {
		h.Set("Cache-Control", "no-cache")
	}
	if x.initializes() && !b.failed {
		l.ID = rand.Text()
		p.bind(l, x.key("id", l.ID))
		h.Set(sessionHeader, l.ID)
	}
	x.head, x.ender = &head{status: status, header: h, sse: kind == sseType}, wire.Proxy
	p.emit(l, &wire.Event{Type: wire.EventHTTPResponse, From: wire.Proxy, Stream: x.stream, Status: status, Header: h.Clone()})
	x.touch()
}

// probedInVain reports whether an exchange showed that the server has no use for callers without a session. The client
// will open one, and this process should not take up a place beside it.
func (b *bridge) probedInVain(x *exchange) bool {
	return b.shared && !b.modern && x.call != nil && x.call.Method == "server/discover"
}

// putEvent writes an event of the bridge's own.
func (b *bridge) putEvent(x *exchange, e wire.SSE) {
	b.p.noteEvent(b.link, x.stream, wire.Proxy, e)
	x.parcels = append(x.parcels, parcel{raw: e.String()})
	x.touch()
}

// close ends the session: what is pending is cancelled, every stream ends, and the server's input is closed.
func (b *bridge) close(reason wire.Reason) {
	if b.conv == nil {
		return
	}
	const unanswered = "mcpmitm: the session ended before the server answered"
	for _, r := range b.pending() {
		switch ln := r.lane; {
		case reason != wire.ReasonEnd:
			b.cancel(r, "the session has ended")
		case ln.x != nil && ln.x.head != nil && !ln.x.ended && !b.broken:
			b.p.invent(b.link, wire.Client, ln.x.stream, errorResponse(cmp.Or(r.ownID, r.id), -32603, unanswered, ""))
		}
	}
	for _, x := range b.link.exchanges {
		if x.head == nil && !x.ended {
			x.respond(http.StatusBadGateway, http.Header{"Content-Type": {jsonType}}, errorResponse(x.requestID(), -32603, unanswered, ""), nil)
		}
		x.served, x.withheld = true, nil
		x.touch()
	}
	b.link.owed = 0
	b.conv.abandon()
}
