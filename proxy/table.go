package proxy

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file keeps the table of HTTP sessions. A request finds its session by one of three keys: the session id, the
// endpoint that an HTTP+SSE stream named, or, where there are no sessions, the caller's credentials.

func (x *exchange) key(kind, value string) string {
	if x.origin != nil {
		return kind + " " + x.origin.Host + " " + value
	}
	return kind + " " + value
}

func (x *exchange) endpointKey(u *url.URL) string {
	return x.key("endpoint", u.Path+"?"+u.Query().Encode())
}

func (x *exchange) callerKey() string { return x.key("caller", x.p.masker.Caller(x.r.Header, x.r.URL)) }

func (x *exchange) initializes() bool {
	return x.request != nil && x.request.Event.Message.Method == "initialize" && x.r.Header.Get(sessionHeader) == ""
}

// mayBeOldSSE reports whether the exchange could be the stream that opens an HTTP+SSE session.
func (x *exchange) mayBeOldSSE() bool {
	h := x.r.Header
	return x.r.Method == http.MethodGet && h.Get(sessionHeader) == "" && h.Get(resumeHeader) == "" && (x.atEndpoint() || asksForSSE(x.r))
}

// join puts an exchange in its session, opening one if need be. An exchange that is not MCP has none.
func (p *Proxy) join(x *exchange) *refusal {
	p.exchanges[x] = struct{}{}
	if p.closed {
		return &refusal{status: http.StatusServiceUnavailable, text: "shutting down"}
	}
	r, id, key := x.r, x.r.Header.Get(sessionHeader), ""
	switch {
	case x.request != nil && p.endpoints > 0 && p.keys[x.endpointKey(r.URL)] != nil:
		key = x.endpointKey(r.URL)
	case id != "" && r.Method != http.MethodOptions:
		key = x.key("id", id)
	case x.initializes() || x.mayBeOldSSE():
	case x.request != nil || r.Header.Get(resumeHeader) != "" && asksForSSE(r):
		key = x.callerKey()
	case p.opts.Target.transport() == wire.HTTP:
		return nil
	}
	l := p.keys[key]
	if p.opts.Target.transport() != wire.HTTP {
		if refused := p.vetBridged(x, l); refused != nil {
			if l != nil {
				x.attach(l)
			}
			return refused
		}
	}
	if l == nil {
		if !p.makeRoom() {
			text := fmt.Sprintf("all %d sessions are in use (--max-sessions)", p.opts.MaxSessions)
			return &refusal{status: http.StatusServiceUnavailable, text: text}
		}
		l = p.openHTTP(x)
		l.ID = strings.Clone(id)
		if key != "" {
			p.bind(l, key)
		}
	}
	x.attach(l)
	return nil
}

func (p *Proxy) openHTTP(x *exchange) *link {
	l := p.openLink(wire.HTTP, x.own)
	l.exchanges, l.Readable = map[string]*exchange{}, l.readable
	l.Remote, l.UserAgent = x.r.RemoteAddr, human.Clip(x.r.UserAgent(), 200)
	l.toClient, l.toServer = clientPort{l}, upstreamPort{p, l}
	l.kill = func(faults []string) {
		for _, x := range l.exchanges {
			x.cutOff(true, faults)
		}
	}
	if l.Server != wire.HTTP {
		p.newBridge(l)
	}
	if p.janitor == nil {
		p.janitor = time.AfterFunc(p.opts.IdleTimeout, p.expire)
	}
	return l
}

func (x *exchange) attach(l *link) {
	x.link, l.exchanges[x.stream], x.p.exchanges[x] = l, x, struct{}{}
	l.LastActive = time.Now()
	if x.w != nil {
		l.Streams = append(l.Streams, x.stream)
	}
	if x.request != nil && x.w != nil {
		l.lastPost = x.caller
	}
}

func (p *Proxy) bind(l *link, key string) {
	p.keys[key] = l
	l.keys = append(l.keys, key)
}

// learn draws from a response's head what it says about the session.
func (p *Proxy) learn(x *exchange) {
	l, status := x.link, x.head.status
	if status == http.StatusUnauthorized && x.reversed() {
		p.noteChallenge(l, x.head.header, "signing in through a reverse proxy usually fails, because OAuth ties a token to the server's real URL. Use --intercept "+x.origin.Host+", or give a token with --bearer")
	}
	switch id := x.head.header.Get(sessionHeader); {
	case l == nil || l.oldSSE:
	case status/100 == 2 && x.initializes() && id != "":
		l.ID = strings.Clone(id)
		p.bind(l, x.key("id", id))
	case status/100 == 2 && x.initializes():
		p.bindCaller(x)
	case status/100 == 2 && x.r.Method == http.MethodDelete:
		p.closeHTTP(l, wire.ReasonDeleted)
	case status == http.StatusNotFound && l.ID != "" && x.r.Method != http.MethodGet && x.atEndpointOrUnknown():
		p.closeHTTP(l, wire.ReasonEnd)
	}
}

// bindCaller follows a handshake that gave no session id. After a second one with the same credentials, nothing tells
// the clients apart, so they go on in a session that has no handshake by which to misjudge them.
func (p *Proxy) bindCaller(x *exchange) {
	key := x.callerKey()
	switch first := p.keys[key]; {
	case first == nil:
		x.link.greeted = true
		p.bind(x.link, key)
	case first.greeted:
		p.closeHTTP(first, wire.ReasonEvicted)
		p.bind(p.openHTTP(x), key)
	}
}

func (x *exchange) atEndpointOrUnknown() bool { return x.p.upstream.url == nil || x.atEndpoint() }

func (p *Proxy) noteChallenge(l *link, h http.Header, advice string) {
	if strings.Contains(strings.Join(h.Values("Www-Authenticate"), ","), "resource_metadata") {
		p.noticeOnce(l, "the server wants an OAuth sign-in (401 with resource metadata): %s", advice)
	}
}

// adoptEndpoint makes the exchange's session one of HTTP+SSE, and returns the endpoint event as the client should get it.
func (x *exchange) adoptEndpoint(e sseEvent) string {
	p, l, stated := x.p, x.link, strings.TrimSpace(e.Data)
	u, err := x.r.URL.Parse(stated)
	if err != nil {
		return e.text
	}
	p.bindEndpoint(x, u)
	p.apply(p.engine.StreamOpened(&l.Link, x.stream, time.Now()), nil)
	return strings.Replace(e.text, stated, x.onProxy(stated), 1)
}

func (p *Proxy) bindEndpoint(x *exchange, u *url.URL) {
	x.link.oldSSE, x.link.HasEndpoint = true, true
	p.endpoints++
	p.bind(x.link, x.endpointKey(u))
}

// leave takes a finished exchange out of its session, and ends a session that nothing can find again.
func (p *Proxy) leave(x *exchange) {
	delete(p.exchanges, x)
	l := x.link
	if l == nil {
		return
	}
	delete(l.exchanges, x.stream)
	l.LastActive = time.Now()
	switch {
	case l.closing != "":
		p.closeHTTP(l, l.closing)
	case len(l.exchanges) == 0 && (len(l.keys) == 0 || l.bridge != nil && l.bridge.probedInVain(x)), l.oldSSE && x.r.Method == http.MethodGet:
		p.closeHTTP(l, wire.ReasonEnd)
	}
}

// closeHTTP ends a session. Its link stays until its exchanges and its server have finished.
func (p *Proxy) closeHTTP(l *link, reason wire.Reason) {
	if l.closing == "" {
		l.closing, l.State = reason, "closing"
		for _, key := range l.keys {
			if p.keys[key] == l {
				delete(p.keys, key)
			}
		}
		if l.oldSSE {
			p.endpoints--
		}
		p.apply(p.engine.Drain(&l.Link, wire.Server, time.Now()), nil)
		if l.bridge != nil {
			l.bridge.close(reason)
		}
	}
	if len(l.exchanges) == 0 && (l.bridge == nil || !l.bridge.running) {
		p.endLink(l, l.closing)
	}
}

// makeRoom reports whether one more session fits. A reverse proxy only forgets a session; it refuses nobody.
func (p *Proxy) makeRoom() bool {
	if len(p.links) < p.opts.MaxSessions {
		return true
	}
	var oldest *link
	open := 0
	for _, l := range p.links {
		if l.closing != "" || l.Client != wire.HTTP {
			continue
		}
		open++
		if len(l.exchanges) == 0 && (oldest == nil || l.LastActive.Before(oldest.LastActive)) {
			oldest = l
		}
	}
	if open < p.opts.MaxSessions {
		return true
	}
	if p.opts.Target.transport() != wire.HTTP {
		return false
	}
	if oldest != nil {
		p.closeHTTP(oldest, wire.ReasonEvicted)
	}
	return true
}

func (p *Proxy) expire() {
	p.lock()
	defer p.unlock(nil)
	now, next := time.Now(), p.opts.IdleTimeout
	for _, l := range p.links {
		if left := p.opts.IdleTimeout - l.Idle(now); l.Client != wire.HTTP || l.closing != "" {
			continue
		} else if left > 0 {
			next = min(next, left)
		} else {
			p.closeHTTP(l, wire.ReasonExpired)
		}
	}
	if !p.closed {
		p.janitor.Reset(max(next, p.opts.IdleTimeout/20))
	}
}
