package proxy

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file keeps the table of HTTP sessions. A request finds its session by one of three keys: the session id, the
// endpoint that an HTTP+SSE stream named, or, where there are no sessions, the caller's credentials.

func (x *exchange) key(kind, value string) string {
	if x.serverURL != nil {
		return kind + " " + x.serverURL.Host + " " + value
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
	isNew := h.Get(wire.SessionHeader) == "" && h.Get(mcphttp.ResumeHeader) == ""
	return x.r.Method == http.MethodGet && isNew && (x.atEndpoint() || asksForSSE(x.r))
}

// backend answers the HTTP clients of a session: an upstreamPort or a bridge. Its methods need the proxy's lock.
type backend interface {
	// waitServed takes a request that has not been refused, and returns once that is on its way or answered.
	waitServed(x *exchange)
	// detach is told that an exchange is over.
	detach(x *exchange)
	// uselessAfter reports whether an exchange showed that no more requests will come for the session.
	uselessAfter(x *exchange) bool
	// close is told that the session is over.
	close(reason wire.Reason)
	// running reports whether a server of the session's own has yet to end.
	running() bool
}

// sessionKey returns the key of the exchange's session. It is empty if the exchange opens a session, or is not MCP.
func (x *exchange) sessionKey() (key string, isMCP bool) {
	p, r := x.p, x.r
	id := r.Header.Get(wire.SessionHeader)
	switch {
	case x.request != nil && p.endpoints > 0 && p.keys[x.endpointKey(r.URL)] != nil:
		return x.endpointKey(r.URL), true
	case id != "" && r.Method != http.MethodOptions:
		return x.key("id", id), true
	case x.initializes() || x.mayBeOldSSE():
		return "", true
	case x.request != nil || r.Header.Get(mcphttp.ResumeHeader) != "" && asksForSSE(r):
		return x.callerKey(), true
	}
	return "", false
}

// join puts an exchange in its session, opening one if need be. An exchange that is not MCP has none.
func (p *Proxy) join(x *exchange) *refusal {
	p.exchanges[x] = struct{}{}
	if p.closed {
		return &refusal{status: http.StatusServiceUnavailable, text: "shutting down"}
	}
	key, isMCP := x.sessionKey()
	s := p.sessionAt(key)
	var refused *refusal
	if p.bridged {
		refused = bridgeRefusal(x, s)
	}
	if s == nil && refused == nil && isMCP {
		if !p.makeRoom() {
			text := fmt.Sprintf("all %d sessions are in use (--max-sessions)", p.opts.MaxSessions)
			return &refusal{status: http.StatusServiceUnavailable, text: text}
		}
		s = p.openHTTP(x)
		s.ID = strings.Clone(x.r.Header.Get(wire.SessionHeader))
		if key != "" {
			p.bind(s, key)
		}
	}
	if s != nil {
		x.attach(s)
	}
	return refused
}

func (p *Proxy) openHTTP(x *exchange) *session {
	s := p.openSession(wire.HTTP, x.own)
	s.exchanges, s.Readable = map[string]*exchange{}, s.oldestReadable
	s.Remote, s.UserAgent = x.r.RemoteAddr, human.Clip(x.r.UserAgent(), 200)
	if p.bridged {
		p.newBridge(s, x)
	} else {
		p.newUpstreamPort(s)
	}
	if p.idleTimer == nil {
		p.idleTimer = time.AfterFunc(p.opts.IdleTimeout, p.closeIdle)
	}
	return s
}

func (x *exchange) attach(s *session) {
	x.session = s
	s.exchanges[x.stream] = x
	x.p.exchanges[x] = struct{}{}
	s.LastActive = time.Now()
	if x.w != nil {
		s.Streams = append(s.Streams, x.stream)
	}
	if x.request != nil && x.w != nil {
		s.lastPost = x.caller
	}
}

func (p *Proxy) bind(s *session, key string) {
	p.endForgotten(key) // the key now means another session
	p.keys[key] = s
	s.keys = append(s.keys, key)
}

func (p *Proxy) unbind(s *session) {
	for _, key := range s.keys {
		if p.keys[key] == s {
			delete(p.keys, key)
		}
	}
}

// noteSessionChange acts on a response's head that begins or ends a session.
func (p *Proxy) noteSessionChange(x *exchange) {
	s, status := x.session, x.head.status
	if status == http.StatusUnauthorized && s != nil {
		p.engine.SawChallenge(x.serverName(), x.head.header)
	}
	if status == http.StatusUnauthorized && x.reversed() && p.opts.Target.SignIn == nil {
		advice := "signing in through a reverse proxy usually fails, because OAuth ties a token to the server's real URL. " +
			"Use --intercept " + x.serverURL.Host + ", give a token with --bearer, or have mcpmitm sign in with --sign-in browser"
		p.noteChallenge(s, x.head.header, advice)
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
	case x.altered: // the server may have refused what a fault made of the request, and still have the session
	case status == http.StatusNotFound && s.ID != "" && x.r.Method != http.MethodGet && x.atEndpointOrUnknown():
		p.closeHTTP(s, wire.ReasonEnd)
	}
}

// bindCaller files a session under its caller's credentials, after a handshake that gave it no id. If a second client does
// the same with the same credentials, nothing tells the two apart. Both then go on in a new session, so that neither is
// judged by the other's handshake.
func (p *Proxy) bindCaller(x *exchange) {
	key := x.callerKey()
	switch first := p.sessionAt(key); {
	case first == nil:
		x.session.didHandshake = true
		p.bind(x.session, key)
	case first.didHandshake:
		p.closeHTTP(first, wire.ReasonEvicted)
		p.bind(p.openHTTP(x), key)
	}
}

// atEndpointOrUnknown is true for any path if the proxy was given no URL.
func (x *exchange) atEndpointOrUnknown() bool { return x.p.upstream.url == nil || x.atEndpoint() }

func (p *Proxy) noteChallenge(s *session, h http.Header, advice string) {
	if strings.Contains(strings.Join(h.Values("Www-Authenticate"), ","), "resource_metadata") {
		p.noticeOnce(s, "the server wants an OAuth sign-in (401 with resource metadata): %s", advice)
	}
}

// adoptEndpoint makes the exchange's session one of HTTP+SSE, and returns the endpoint event as the client should get it.
func (x *exchange) adoptEndpoint(e sseEvent) string {
	p, stated := x.p, strings.TrimSpace(e.Data)
	u, err := x.r.URL.Parse(stated)
	if err != nil {
		return e.Text
	}
	p.bindEndpoint(x, u)
	p.streamOpened(x)
	return strings.Replace(e.Text, stated, x.onProxy(stated), 1)
}

// streamOpened tells the faults that the client can now be given messages on an exchange.
func (p *Proxy) streamOpened(x *exchange) {
	p.apply(p.engine.StreamOpened(&x.session.Link, x.stream, time.Now()), nil)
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
	case len(s.exchanges) == 0 && (len(s.keys) == 0 || s.backend.uselessAfter(x)):
		p.closeHTTP(s, wire.ReasonEnd)
	case s.oldSSE && x.r.Method == http.MethodGet: // such a session lives as long as its stream
		p.closeHTTP(s, wire.ReasonEnd)
	}
}

// closeHTTP takes a session out of the table. It ends once its exchanges and its server have finished.
func (p *Proxy) closeHTTP(s *session, reason wire.Reason) {
	if s.closing == "" {
		s.closing, s.State = reason, "closing"
		p.unbind(s)
		if s.oldSSE {
			p.endpoints--
		}
		p.apply(p.engine.Drain(&s.Link, wire.Server, time.Now()), nil)
		s.backend.close(reason)
	}
	if len(s.exchanges) == 0 && !s.backend.running() {
		p.endSession(s, s.closing)
	}
}
