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
	session *session
	starts  sync.Once
	sup     *supervisor // nil if the server could not be started
	failure error
	running bool
	shared  bool // by callers without a session
	modern  bool // the server has shown that it speaks the modern revision
	failed  bool // its latest reply in JSON was an error
	broken  bool // a fault ended the server, so the client is left to cope with that
	routes
	history
}

func (p *Proxy) newBridge(s *session) {
	b := &bridge{p: p, session: s, running: true}
	b.init()
	b.standalone.name = "get"
	s.bridge, s.toServer = b, b
	s.kill = func(faults []string) {
		if b.sup != nil {
			b.broken = true
			b.sup.kill(faults)
		}
	}
}

// vetBridged refuses what an HTTP server must refuse. The session is nil if the request would open one.
func (p *Proxy) vetBridged(x *exchange, s *session) *refusal {
	r, path := x.r, x.r.URL.Path
	id, version := r.Header.Get(wire.SessionHeader), wire.Revision(r.Header.Get(wire.VersionHeader))
	switch {
	case path == bridgeSSEPath && x.mayBeOldSSE():
		return nil
	case path == bridgeSSEPath:
		return &refusal{status: http.StatusMethodNotAllowed, text: "HTTP+SSE begins with a GET; Streamable HTTP is at " + bridgePath}
	case path != bridgePath && path != bridgePath+"/" && path != bridgePostPath:
		return &refusal{status: http.StatusNotFound, text: "the server is at " + bridgePath + " and " + bridgeSSEPath}
	case s == nil && id != "" || path == bridgePostPath && (s == nil || !s.oldSSE):
		return &refusal{status: http.StatusNotFound, code: -32001, text: "no such session; initialize again"}
	case id != "" && version != "" && !version.Known() && version != s.Revision:
		return &refusal{status: http.StatusBadRequest, text: "unknown " + wire.VersionHeader}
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
		return &refusal{status: http.StatusBadRequest, text: "no " + wire.SessionHeader + "; initialize first"}
	case m.Kind != wire.Request:
		return nil
	case m.Revision() == "":
		return &refusal{status: http.StatusBadRequest, code: -32602, text: "params._meta lacks io.modelcontextprotocol/protocolVersion"}
	default:
		return vetMirrors(m, r.Header, s)
	}
}

func vetMirrors(m *wire.Message, h http.Header, s *session) *refusal {
	wrong, tool := "", ""
	if s != nil {
		tool = s.Tool(m.Tool())
	}
	for _, mirrored := range wire.Mirrors(m, tool) {
		if !mirrored.Agrees(h) {
			wrong = mirrored.Header
		}
	}
	if h.Get(wire.VersionHeader) != string(m.Revision()) {
		wrong = wire.VersionHeader
	}
	if wrong == "" {
		return nil
	}
	return &refusal{status: http.StatusBadRequest, code: -32020, text: wrong + " is missing or differs from the body"}
}

// start starts the server unless that has been done. It releases the lock meanwhile.
func (b *bridge) start() *refusal {
	p, s := b.p, b.session
	if b.sup == nil {
		p.unlock()
		b.starts.Do(func() {
			sup, err := p.startServer(s, nil)
			p.lock()
			defer p.unlock()
			b.sup, b.failure = sup, err
			if err != nil {
				p.notice(s, "%v", err)
				b.running = false
				p.closeHTTP(s, wire.ReasonShutdown)
				return
			}
			if s.closing != "" {
				sup.abandon()
			}
			p.workers.Go(b.run)
		})
		p.lock()
	}
	switch {
	case b.failure != nil:
		return &refusal{status: http.StatusBadGateway, text: b.failure.Error()}
	case s.closing != "":
		return &refusal{status: http.StatusBadGateway, text: "the server has ended"}
	}
	return nil
}

func (b *bridge) run() {
	p, s := b.p, b.session
	b.sup.runServer(func() {
		p.apply(p.engine.End(&s.Link, time.Now()), nil)
		p.closeHTTP(s, wire.ReasonEnd)
	})
	p.lock()
	defer p.unlock()
	b.running = false
	p.closeHTTP(s, wire.ReasonEnd)
}

// serve handles a request that has been vetted, and returns the writeQueue that its handler should write.
func (b *bridge) serve(x *exchange) *writeQueue {
	switch s := b.session; {
	case x.r.Method == http.MethodDelete:
		x.respond(http.StatusOK, http.Header{}, "", nil)
		b.p.closeHTTP(s, wire.ReasonDeleted)
	case x.r.URL.Path == bridgeSSEPath:
		endpoint := &url.URL{Path: bridgePostPath, RawQuery: "sessionId=" + rand.Text()}
		b.p.bindEndpoint(x, endpoint)
		b.listen(x)
		b.putEvent(x, wire.SSE{Name: "endpoint", Data: endpoint.String()})
	case x.r.Method == http.MethodGet:
		b.resume(x)
	default:
		b.shared = b.shared || s.ID == "" && !s.oldSSE && !x.initializes()
		x.submit()
		return b.sup.server.writes()
	}
	return nil
}

// send gives the server a message, and makes its exchange ready for the answers.
func (b *bridge) send(pk *mutate.Packet) (string, bool) {
	if b.sup == nil {
		return "", false
	}
	x, stream := b.session.exchanges[pk.Stream], ""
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
	_, ok := b.sup.server.send(pk)
	return stream, ok
}

func (b *bridge) waitTaken() { b.sup.server.waitTaken() }

func (b *bridge) cut(pk *mutate.Packet, abrupt bool) {
	if b.sup != nil {
		b.broken = true
		b.sup.server.cut(pk, abrupt)
		b.sup.closeInput()
	}
}

// receive takes a message of the server's to the exchange that it belongs on.
func (b *bridge) receive(o *mutate.Origin) {
	p, s, e := b.p, b.session, &o.Event
	if kind := e.Message.Kind; kind == wire.Unread {
		p.recordOnly(s, p.identify(s, o), false)
		b.failOpen("a message of the server's was too large or too deep to pass the bridge")
		return
	} else if kind == wire.Blank {
		return
	}
	ln := b.inbound(o)
	if ln == nil {
		pk := p.identify(s, o)
		if pk.Call != nil && pk.Call.Stream == "" && e.Message.Kind == wire.Response {
			p.submit(s, pk) // the answer to a request that a fault made up is that fault's business
		} else {
			p.recordOnly(s, pk, false)
		}
		return
	}
	b.modern = b.modern || b.shared && showsModern(&e.Message)
	b.frame(o, ln)
	x := ln.x
	if x == nil {
		e.Stream = ln.name
		p.submit(s, p.identify(s, o))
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
	p, s := b.p, b.session
	h := http.Header{"Content-Type": {kind}}
	if kind == sseType {
		h.Set("Cache-Control", "no-cache")
	}
	if x.initializes() && !b.failed {
		s.ID = rand.Text()
		p.bind(s, x.key("id", s.ID))
		h.Set(wire.SessionHeader, s.ID)
	}
	x.head, x.ender = &head{status: status, header: h, sse: kind == sseType}, wire.Proxy
	p.emit(s, &wire.Event{Type: wire.EventHTTPResponse, From: wire.Proxy, Stream: x.stream, Status: status, Header: h.Clone()})
	x.touch()
}

// discoverFailed reports whether an exchange showed that the server has no use for callers without a session. The client
// will open one, and this process should not take up a place beside it.
func (b *bridge) discoverFailed(x *exchange) bool {
	return b.shared && !b.modern && x.call != nil && x.call.Method == "server/discover"
}

// putEvent writes an event of the bridge's own.
func (b *bridge) putEvent(x *exchange, e wire.SSE) {
	b.p.noteEvent(b.session, x.stream, wire.Proxy, e)
	x.pending = append(x.pending, pendingWrite{raw: e.String()})
	x.touch()
}

// close ends the session: what is pending is cancelled, every stream ends, and the server's input is closed.
func (b *bridge) close(reason wire.Reason) {
	if b.sup == nil {
		return
	}
	const unanswered = "mcpmitm: the session ended before the server answered"
	for _, r := range b.pending() {
		switch ln := r.lane; {
		case reason != wire.ReasonEnd:
			b.cancel(r, "the session has ended")
		case ln.x != nil && ln.x.head != nil && !ln.x.ended && !b.broken:
			b.p.sendOwn(b.session, wire.Client, ln.x.stream, wire.BuildError(cmp.Or(r.ownID, r.id), -32603, unanswered, ""))
		}
	}
	for _, x := range b.session.exchanges {
		if x.head == nil && !x.ended {
			x.respond(http.StatusBadGateway, http.Header{"Content-Type": {jsonType}}, wire.BuildError(x.requestID(), -32603, unanswered, ""), nil)
		}
		x.served, x.withheld = true, nil
		x.touch()
	}
	b.session.owed = 0
	b.sup.abandon()
}
