package proxy

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/framing"
	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/proxy/internal/routing"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// A stream whose reader is this far behind, and stays so for this long, is broken off.
const (
	maxBacklog  = 4 << 20
	backlogWait = 5 * time.Second
)

// bridge is the backend of a session whose server has a single connection: it is that server's HTTP side. Its router decides
// where each message goes, and the bridge carries that out. Callers without a session share one bridge for each set of
// credentials. Its methods need the proxy's lock.
type bridge struct {
	p       *Proxy
	session *session
	router  *routing.Router

	startOnce    sync.Once
	sup          *supervisor // nil until the server has been started
	startErr     error
	serverGone   bool
	endedByFault bool // so the client is left to cope without an error message

	keepAliveTimer *time.Timer
	eraTest        eraTest
}

// newBridge makes a bridge the backend of the session that an exchange has opened.
func (p *Proxy) newBridge(s *session, first *exchange) {
	mode := routing.Shared
	if first.initializes() {
		mode = routing.Session
	} else if first.r.URL.Path == bridgeSSEPath {
		mode = routing.OldSSE
	}
	b := &bridge{p: p, session: s, router: routing.New(mode, p.opts.NoResume)}
	b.router.WaitsForServer = p.opts.Target.Bridge
	s.backend, s.toServer = b, b
	s.toClient = bridgeClients{clientPort{s}, b}
	s.receive, s.kill = b.receive, b.kill
}

// waitStarted starts the server unless that has been done, and returns the reason if it cannot serve.
func (b *bridge) waitStarted() *refusal {
	if b.sup == nil {
		b.p.unlock()
		b.startOnce.Do(b.start)
		b.p.lock()
	}
	switch {
	case b.startErr != nil:
		return &refusal{status: http.StatusBadGateway, text: b.startErr.Error()}
	case b.session.closing != "":
		return &refusal{status: http.StatusBadGateway, text: "the server has ended"}
	}
	return nil
}

// start is called without the lock.
func (b *bridge) start() {
	p, s := b.p, b.session
	sup, err := p.startServer(s, nil)
	p.lock()
	defer p.unlock()
	b.sup, b.startErr = sup, err
	if err != nil {
		p.notice(s, "%v", err)
		b.serverGone = true
		p.closeHTTP(s, wire.ReasonShutdown)
		return
	}
	if s.closing != "" {
		sup.abandon()
	}
	b.keepAliveTimer = time.AfterFunc(keepAliveEvery, b.keepAlive)
	p.workers.Go(b.run)
}

// run lasts as long as the server, and is called without the lock.
func (b *bridge) run() {
	p, s := b.p, b.session
	b.sup.runServer(func() {
		p.apply(p.engine.End(&s.Link, time.Now()), nil)
		p.closeHTTP(s, wire.ReasonEnd)
	})
	p.lock()
	defer p.unlock()
	b.serverGone = true
	b.keepAliveTimer.Stop()
	p.closeHTTP(s, wire.ReasonEnd)
}

func (b *bridge) running() bool { return !b.serverGone }

func (b *bridge) waitServed(x *exchange) {
	refused := b.waitStarted()
	switch {
	case refused != nil:
		x.refuse(refused)
	case x.r.Method == http.MethodDelete:
		x.respond(http.StatusOK, http.Header{}, "", nil)
		b.p.closeHTTP(b.session, wire.ReasonDeleted)
	case x.r.URL.Path == bridgeSSEPath:
		endpoint := &url.URL{Path: bridgePostPath, RawQuery: "sessionId=" + rand.Text()}
		b.p.bindEndpoint(x, endpoint)
		b.carryOut(b.router.Listen(describe(x)))
		b.putEvent(x, wire.SSE{Name: "endpoint", Data: endpoint.String()})
	case x.r.Method == http.MethodGet:
		b.carryOut(b.router.Get(describe(x), x.r.Header.Get(mcphttp.ResumeHeader)))
	default:
		x.submit()
		b.waitTaken()
	}
}

// describe tells the router of an exchange.
func describe(x *exchange) *routing.Exchange {
	described := &routing.Exchange{
		Name: x.stream, AcceptsSSE: accepts(x.r, sseType), Begun: x.head != nil, Revision: x.session.Revision,
	}
	if x.request != nil {
		described.Request = &x.request.Event.Message
	}
	return described
}

// send gives the server a message, and makes its exchange ready for the answers.
func (b *bridge) send(pk *mutate.Packet) (stream string, ok bool) {
	if b.sup == nil {
		return "", false
	}
	var awaiting *routing.Exchange
	if x := b.session.exchanges[pk.Stream]; x != nil && x.carriesRequest() {
		stream = x.stream
		x.markForwarded()
		if x.call != nil {
			awaiting = describe(x)
			b.watchProbe(x, 0)
		} else {
			x.respond(http.StatusAccepted, http.Header{}, "", nil)
		}
	}
	for _, a := range b.router.Send(pk, awaiting) {
		if a.Verb == routing.Forward {
			ok = b.forward(pk, a.Text)
		} else {
			b.do(&a)
		}
	}
	return stream, ok
}

// forward gives the server a packet with raw as its message, and reports whether there was a way.
func (b *bridge) forward(pk *mutate.Packet, raw string) bool {
	if raw != pk.Message.Raw {
		renamed := *pk
		renamed.Message.Raw = raw
		pk = &renamed
	}
	_, ok := b.sup.server.send(pk)
	return ok
}

func (b *bridge) waitTaken() { b.sup.server.waitTaken() }

func (b *bridge) cut(pk *mutate.Packet, abrupt bool) {
	if b.sup != nil {
		b.endedByFault = true
		b.sup.server.cut(pk, abrupt)
		b.sup.closeInput()
	}
}

func (b *bridge) kill(faults []string) {
	if b.sup != nil {
		b.endedByFault = true
		b.sup.kill(faults)
	}
}

// receive takes a message of the server's to the exchange that it belongs on.
func (b *bridge) receive(o *mutate.Origin) {
	switch m := &o.Event.Message; {
	case m.Kind == wire.Blank:
	case m.Kind == wire.Response && m.ID != "" && m.ID == b.eraTest.id:
		b.takeEraTest(o)
	case m.Kind == wire.Unread:
		b.p.dropUnread(b.session, o, framing.Outline(m.Raw))
	case m.Kind == wire.Invalid && o.Event.Unterminated: // the server died in mid-line, and its end will fail the request
		b.p.recordOnly(b.session, b.p.identify(b.session, o), false)
	default:
		b.carryOut(b.router.Receive(o))
	}
}

func (b *bridge) detach(x *exchange) { b.carryOut(b.router.Closed(x.stream)) }

// uselessAfter is true once a caller's server/discover has failed. The caller will open a session with initialize, and this
// process should not take up a place beside that one's.
func (b *bridge) uselessAfter(x *exchange) bool {
	return b.router.NeedsHandshake() && x.call != nil && x.call.Method == "server/discover"
}

// expire ends the session because the far server has forgotten its own. A 404 tells the client to open a new one.
func (b *bridge) expire(status int) {
	s := b.session
	if s.closing != "" {
		return
	}
	b.p.notice(s, "the server no longer knows its session (HTTP %d), so the client's session is ended too", status)
	for _, x := range s.exchanges {
		if x.head == nil {
			x.respondWithError(noSuchSession)
		}
	}
	b.p.closeHTTP(s, wire.ReasonEnd)
}

// close cancels or fails what is pending, ends every stream, and closes the server's input.
func (b *bridge) close(reason wire.Reason) {
	if b.sup == nil {
		return
	}
	const unanswered = "the session ended before the server answered"
	s := b.session
	if reason != wire.ReasonEnd {
		b.carryOut(b.router.CancelAll("the session has ended"))
	} else if !b.endedByFault {
		failures := b.router.ServerEnded("mcpmitm: " + unanswered)
		b.carryOut(slices.DeleteFunc(failures, func(a routing.Action) bool { return s.exchanges[a.Exchange].ended() }))
	}
	for _, x := range s.exchanges {
		if x.head == nil {
			x.respondWithError(&refusal{status: http.StatusBadGateway, code: wire.CodeInternalError, text: unanswered})
		} else if x.call != nil && x.carriesRequest() && !x.served() { // a fault kept it, so the router does not know of it
			failure := wire.BuildError(x.call.ID, wire.CodeInternalError, "mcpmitm: "+unanswered, "")
			b.p.receive(s, ownMessage(wire.Client, x.stream, failure))
		}
		x.stopWaiting()
	}
	s.owed.clear()
	b.sup.abandon()
}

// bridgeClients is the port to a bridge's clients. Unlike a reverse proxy, a bridge must itself keep messages for a client
// that is away, and must itself slow the server down.
type bridgeClients struct {
	clientPort
	b *bridge
}

func (c bridgeClients) send(pk *mutate.Packet) (string, bool) {
	stream, ok := c.clientPort.send(pk)
	return stream, ok || c.b.router.Keep(pk)
}

// waitTaken breaks off a stream that nobody is reading, rather than wait for ever.
func (c bridgeClients) waitTaken() {
	p, s := c.b.p, c.session
	p.startWrites()
	if p.backlog <= maxBacklog {
		return // no stream can be behind, and there may be thousands to look at
	}
	for _, stream := range slices.Clone(s.Streams) {
		x := s.exchanges[stream]
		if x == nil || x.ended() || x.out.backlog <= maxBacklog {
			continue
		}
		caughtUp := waitFor(&x.out.changed, backlogWait, func() bool { return x.out.backlog <= maxBacklog })
		if !caughtUp && !x.ended() {
			p.notice(s, "stream %s was broken off, because its client does not read it", x.stream)
			x.failWritesAfter(0)
			x.cutOff(true, nil)
		}
	}
}
