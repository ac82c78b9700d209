package invariant

import (
	"cmp"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	metaPrefix = "io.modelcontextprotocol/"
	refusable  = 64 << 10 // the size above which a peer may fairly refuse a message without reading its id
)

// message is one JSON-RPC message, read once for both views and all checks. It is reused for the next.
type message struct {
	*wire.Message
	event                *wire.Event
	x                    *exchange // nil unless it is on HTTP
	scope                string    // as in sessions.Entry
	params, meta, result members   // meta is the _meta of params
	id, token            wire.ID   // keys; token is the one that a request offers
	name                 string    // of the tool, prompt or resource that a request is about
	own                  wire.Revision
	flaw                 *Check // what is wrong with its envelope
	why                  string

	// These belong to the view that is being updated.
	peer     *peer
	revision wire.Revision
	blamed   bool
}

func (m *message) read(part *wire.Message) {
	m.Message, m.id, m.token, m.name, m.own = part, keyOf(part.ID), "", "", ""
	m.params, m.result = m.params[:0].read(part.Params), m.result[:0].read(part.Result)
	m.meta = m.meta[:0].read(m.params.get("_meta"))
	m.flaw, m.why = flawOf(m)
	if m.Kind != wire.Request {
		return
	}
	if token := m.meta.get("progressToken"); isSet(token) {
		m.token = ownKey(token)
	}
	m.name = short(cmp.Or(m.params.text("name"), m.params.text("uri"), m.params.text("taskId")))
	if m.Method != "initialize" {
		m.own = revisionNamed(m.meta.text(metaPrefix + "protocolVersion"))
	}
}

func (m *message) place() place { return place{m.peer.session.seq, m.Raw} }

// blame charges the sender with a breach in this message, and reports whether the check applies.
func (m *message) blame(check *Check, format string, args ...any) bool {
	return m.blameFor(check, "", format, args...)
}

// blameFor is blame for a check that can have several causes.
func (m *message) blameFor(check *Check, cause, format string, args ...any) bool {
	return m.charge(charge{check: check, cause: cause}, format, args...)
}

func (m *message) charge(ch charge, format string, args ...any) bool {
	ch.against, ch.revision, ch.place = m.peer, cmp.Or(ch.revision, m.revision), m.place()
	applies := m.peer.session.report(ch, format, args...)
	m.blamed = m.blamed || applies
	return applies
}

// fromServer reports whether the message is the server's, or appears to be.
func (m *message) fromServer() bool { return m.event.From == wire.Server || m.event.To == wire.Client }

// stream returns the name of the message's exchange, or "".
func (m *message) stream() string {
	if m.x == nil {
		return ""
	}
	return m.x.name
}

// lane names the sequence within which the sender's messages have an order.
func (m *message) lane() string {
	if p := m.peer; p.transport != wire.HTTP || p.session.sse && p.side == wire.Server {
		return ""
	}
	return m.stream()
}

// sawAllRequests reports whether every request that the message could refer to has been seen.
func (m *message) sawAllRequests() bool {
	s := m.peer.session
	if m.scope != "" {
		return m.peer.side == wire.Server && m.peer.transport == wire.HTTP && len(m.x.given) > 0 && s.seenSince(m.x.seq)
	}
	return s.whole() && !s.perPost
}

func (s *session) onMessage(e *wire.Event) {
	sender, receiver := s.peer(e.From), s.peer(e.Delivered())
	if e.Type == wire.EventDelivery {
		sender = nil
	}
	m := &s.scratch
	m.event, m.x = e, s.exchange(e.Stream)
	defer m.forget()
	if e.Message.Kind == wire.Unread || e.Size > 0 {
		s.hole = s.seq
		return
	}
	if sender == &s.server && m.x != nil {
		sent, delivered := s.replayed(e, m.x)
		if delivered {
			return
		} else if sent {
			sender = nil
		}
	}
	if e.Message.Kind == wire.Batch && holdsMessages(&e.Message) {
		for i := range e.Message.Items {
			s.onPart(m, &e.Message.Items[i], sender, receiver)
		}
		s.onBatch(m, sender, receiver)
	} else {
		s.onPart(m, &e.Message, sender, receiver)
	}
}

// forget lets go of the event's memory.
func (m *message) forget() {
	clear(m.params)
	clear(m.meta)
	clear(m.result)
	m.Message, m.event, m.x, m.peer = nil, nil, nil, nil
}

func (s *session) onPart(m *message, part *wire.Message, sender, receiver *peer) {
	m.read(part)
	if m.Kind == wire.Request {
		s.started = s.started || m.Method == "initialize" || !s.spoken && !s.opened && sender == &s.client && opensTalk(m)
		if !s.spoken && sender == &s.client {
			s.firstID = m.id
		}
		s.spoken = true
	}
	m.scope = s.scopeOf(m)
	if m.event.From == wire.Proxy {
		s.noteBridgeError(m)
	}
	if sender != nil {
		sender.view(m)
		sender.sends(m)
	}
	if receiver != nil {
		receiver.view(m)
		receiver.gets(m)
	}
}

// opensTalk reports whether the first request in a recording shows that none came before it.
func opensTalk(m *message) bool {
	return m.Method == "server/discover" || m.id == "0" || m.id == "1"
}

// view turns the message over to a peer's view, and works out its revision there. That of a response is its request's.
func (p *peer) view(m *message) {
	m.peer, m.blamed = p, false
	switch {
	case m.own != "":
		m.revision = m.own
	case m.Method == "initialize":
		m.revision = revisionNamed(m.params.text("protocolVersion"))
	case m.x != nil && m.x.modern != "":
		m.revision = p.ServerRevision(m.x.modern)
	case m.x != nil && p.Offered == "" && !p.session.sse:
		m.revision = m.x.headOf(p).version
		if m.fromServer() {
			m.revision = p.ServerRevision(m.revision)
		}
	case m.Kind == wire.Request && p.Agreed != "":
		m.revision = p.Agreed
	case p.Agreed == "" && p.Offered.KnownToHave(wire.Handshake) && !m.fromServer():
		m.revision = p.Offered // a client that does not wait for the result can only mean what it offered
	default:
		m.revision = p.Revision()
	}
}

// revisionFor returns the revision of what the peer sends for a request, which may have come before the handshake's result.
func (p *peer) revisionFor(r *request) wire.Revision {
	if !r.Note.named && p.Offered != "" && r.Note.method != "initialize" {
		return p.Agreed
	}
	return p.ServerRevision(r.Note.revision)
}

// sends judges what the peer sent, and enters it in the peer's view.
func (p *peer) sends(m *message) {
	var r *request
	switch {
	case m.Kind == wire.Blank:
	case !m.isMessage():
		p.sendsGarbage(m)
	case m.Kind == wire.Request:
		p.asks(m)
	case m.Kind == wire.Response:
		r = p.pairAnswer(m)
		if r != nil {
			p.answers(m, r)
		}
	default:
		p.notifies(m)
	}
	if p.side == wire.Server && p.session.tracer.active {
		p.session.traceSaid(m, r)
	}
}

// gets enters in the peer's view what it was delivered.
func (p *peer) gets(m *message) {
	if p.side == wire.Server && p.session.tracer.active {
		p.session.traceSent(m)
	}
	if m.flaw != nil || m.Kind == wire.Blank {
		p.unreadable++
		p.garbled = true
	} else if len(m.Raw) > refusable {
		p.unreadable++
	}
	switch {
	case m.Kind == wire.Blank:
	case !m.isMessage():
		p.getsGarbage(m)
	case m.Kind == wire.Request:
		p.isAsked(m)
	case m.Kind == wire.Response:
		if r := p.pairReply(m); r != nil {
			p.isAnswered(m, r)
		}
	default:
		p.isNotified(m)
	}
}

// isMessage reports whether the frame can be treated as a request, a notification or a response, flawed or not.
func (m *message) isMessage() bool {
	if m.event.Unterminated && m.event.Type == wire.EventDelivery {
		return false
	}
	if m.flaw == noise {
		_, known := wire.LookupMethod(m.Method)
		return known && m.Kind == wire.Notification
	}
	return m.Kind == wire.Request || m.Kind == wire.Notification || m.Kind == wire.Response
}

// describe names a request for a person.
func describe(r *request) string {
	return "request " + string(r.ID) + " (" + strings.TrimSpace(r.Note.method+" "+r.Note.name) + ")"
}
