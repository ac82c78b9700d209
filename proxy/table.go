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
	return x.request != nil && x.request.Event.Message.Method == "initialize" && x.r.Header.Get(wire.SessionHeader) == ""
}

// mayBeOldSSE reports whether the exchange could be the stream that opens an HTTP+SSE session.
func (x *exchange) mayBeOldSSE() bool {
	h := x.r.Header
	return x.r.Method == http.MethodGet && h.Get(wire.SessionHeader) == "" && h.Get(resumeHeader) == "" && (x.atEndpoint() || asksForSSE(x.r))
}

// join puts an exchange in its session, opening one if need be. An exchange that is not MCP has none.
func (p *Proxy) join(x *exchange) *refusal {
	p.exchanges[x] = struct{}{}
	if p.closed {
		return &refusal{status: http.StatusServiceUnavailable, text: "shutting down"}
	}
	r, id, key := x.r, x.r.Header.Get(wire.SessionHeader), ""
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
	s := p.keys[key]
	if p.opts.Target.transport() != wire.HTTP {
		if refused := p.vetBridged(x, s); refused != nil {
			if s != nil {
				x.attach(s)
			}
			return refused
		}
	}
	if s == nil {
		if !p.makeRoom() {
			text := fmt.Sprintf("all %d sessions are in use (--max-sessions)", p.opts.MaxSessions)
			return &refusal{status: http.StatusServiceUnavailable, text: text}
		}
		s = p.openHTTP(x)
		s.ID = strings.Clone(id)
		if key != "" {
			p.bind(s, key)
		}
	}
	x.attach(s)
	return nil
}

func (p *Proxy) openHTTP(x *exchange) *session {
	s := p.openSession(wire.HTTP, x.own)
	s.exchanges, s.Readable = map[string]*exchange{}, s.readable
	s.Remote, s.UserAgent = x.r.RemoteAddr, human.Clip(x.r.UserAgent(), 200)
	s.toClient, s.toServer = clientPort{s}, upstreamPort{p, s}
	s.kill = func(faults []string) {
		for _, x := range s.exchanges {
			x.cutOff(true, faults)
		}
	}
	if s.Server != wire.HTTP {
		p.newBridge(s)
	}
	if p.janitor == nil {
		p.janitor = time.AfterFunc(p.opts.IdleTimeout, p.expire)
	}
	return s
}

func (x *exchange) attach(s *session) {
	x.session, s.exchanges[x.stream], x.p.exchanges[x] = s, x, struct{}{}
	s.LastActive = time.Now()
	if x.w != nil {
		s.Streams = append(s.Streams, x.stream)
	}
	if x.request != nil && x.w != nil {
		s.lastPost = x.caller
	}
}

func (p *Proxy) bind(s *session, key string) {
	p.keys[key] = s
	s.keys = append(s.keys, key)
}

// learn draws from a response's head what it says about the session.
func (p *Proxy) learn(x *exchange) {
	s, status := x.session, x.head.status
	if status == http.StatusUnauthorized && x.reversed() {
		p.noteChallenge(s, x.head.header, "signing in through a reverse proxy usually fails, because OAuth ties a token to the server's real URL. Use --intercept "+x.origin.Host+", or give a token with --bearer")
	}
	switch id := x.head.header.Get(wire.SessionHeader); {
	case s == nil || s.oldSSE:
	case status/100 == 2 && x.initializes() && id != "":
		s.ID = strings.Clone(id)
		p.bind(s, x.key("id", id))
	case status/100 == 2 && x.initializes():
		p.bindCaller(x)
	case status/100 == 2 && x.r.Method == http.MethodDelete:
		p.closeHTTP(s, wire.ReasonDeleted)
	case status == http.StatusNotFound && s.ID != "" && x.r.Method != http.MethodGet && x.atEndpointOrUnknown():
		p.closeHTTP(s, wire.ReasonEnd)
	}
}

// bindCaller follows a handshake that gave no session id. After a second one with the same credentials, nothing tells
// the clients apart, so they go on in a session that has no handshake by which to misjudge them.
func (p *Proxy) bindCaller(x *exchange) {
	key := x.callerKey()
	switch first := p.keys[key]; {
	case first == nil:
		x.session.didHandshake = true
		p.bind(x.session, key)
	case first.didHandshake:
		p.closeHTTP(first, wire.ReasonEvicted)
		p.bind(p.openHTTP(x), key)
	}
}

func (x *exchange) atEndpointOrUnknown() bool { return x.p.upstream.url == nil || x.atEndpoint() }

func (p *Proxy) noteChallenge(s *session, h http.Header, advice string) {
	if strings.Contains(strings.Join(h.Values("Www-Authenticate"), ","), "resource_metadata") {
		p.noticeOnce(s, "the server wants an OAuth sign-in (401 with resource metadata): %s", advice)
	}
}

// adoptEndpoint makes the exchange's session one of HTTP+SSE, and returns the endpoint event as the client should get it.
func (x *exchange) adoptEndpoint(e sseEvent) string {
	p, s, stated := x.p, x.session, strings.TrimSpace(e.Data)
	u, err := x.r.URL.Parse(stated)
	if err != nil {
		return e.text
	}
	p.bindEndpoint(x, u)
	p.apply(p.engine.StreamOpened(&s.Link, x.stream, time.Now()), nil)
	return strings.Replace(e.text, stated, x.onProxy(stated), 1)
}

func (p *Proxy) bindEndpoint(x *exchange, u *url.URL) {
	x.session.oldSSE, x.session.HasEndpoint = true, true
	p.endpoints++
	p.bind(x.session, x.endpointKey(u))
}

// leave takes a finished exchange out of its session, and ends a session that nothing can find again.
func (p *Proxy) leave(x *exchange) {
	delete(p.exchanges, x)
	s := x.session
	if s == nil {
		return
	}
	delete(s.exchanges, x.stream)
	s.LastActive = time.Now()
	switch {
	case s.closing != "":
		p.closeHTTP(s, s.closing)
	case len(s.exchanges) == 0 && (len(s.keys) == 0 || s.bridge != nil && s.bridge.discoverFailed(x)), s.oldSSE && x.r.Method == http.MethodGet:
		p.closeHTTP(s, wire.ReasonEnd)
	}
}

// closeHTTP ends a session. Its session stays until its exchanges and its server have finished.
func (p *Proxy) closeHTTP(s *session, reason wire.Reason) {
	if s.closing == "" {
		s.closing, s.State = reason, "closing"
		for _, key := range s.keys {
			if p.keys[key] == s {
				delete(p.keys, key)
			}
		}
		if s.oldSSE {
			p.endpoints--
		}
		p.apply(p.engine.Drain(&s.Link, wire.Server, time.Now()), nil)
		if s.bridge != nil {
			s.bridge.close(reason)
		}
	}
	if len(s.exchanges) == 0 && (s.bridge == nil || !s.bridge.running) {
		p.endSession(s, s.closing)
	}
}

// makeRoom reports whether one more session fits. A reverse proxy only forgets a session; it refuses nobody.
func (p *Proxy) makeRoom() bool {
	if len(p.sessions) < p.opts.MaxSessions {
		return true
	}
	var oldest *session
	open := 0
	for _, s := range p.sessions {
		if s.closing != "" || s.Client != wire.HTTP {
			continue
		}
		open++
		if len(s.exchanges) == 0 && (oldest == nil || s.LastActive.Before(oldest.LastActive)) {
			oldest = s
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
	defer p.unlock()
	now, next := time.Now(), p.opts.IdleTimeout
	for _, s := range p.sessions {
		if left := p.opts.IdleTimeout - s.Idle(now); s.Client != wire.HTTP || s.closing != "" {
			continue
		} else if left > 0 {
			next = min(next, left)
		} else {
			p.closeHTTP(s, wire.ReasonExpired)
		}
	}
	if !p.closed {
		p.janitor.Reset(max(next, p.opts.IdleTimeout/20))
	}
}
