package invariant

import (
	"cmp"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// refusableSize is the size above which a peer may fairly refuse a message without reading its id.
const refusableSize = 64 << 10

// message is one JSON-RPC message, read once for both views and all checks. It is reused for the next.
type message struct {
	*wire.Message
	event                *wire.Event
	exchange             *exchange     // nil unless it is on HTTP
	scope                string        // as in sessions.Entry
	params, meta, result members       // meta is the _meta of params
	id, token            wire.ID       // as keyOf spells them; token is the progress token of a request
	name                 string        // of the tool, prompt, resource or task that a request is about
	named                wire.Revision // the revision that a request names in its _meta
	coreMethod           wire.Method   // zero unless the protocol defines its method
	flaw                 *Check        // the check that its envelope breaks
	flawText             string

	// These belong to the view that is being updated.
	peer     *peer
	revision wire.Revision
	reported bool
}

func (m *message) read(part *wire.Message) {
	m.Message = part
	m.id = keyOf(part.ID)
	m.params = m.params[:0].readPart(part.Params)
	m.result = m.result[:0].readPart(part.Result)
	m.meta = m.meta[:0].readPart(m.params.get("_meta"))
	m.coreMethod = wire.Method{}
	if m.Method != "" {
		m.coreMethod, _ = wire.LookupMethod(m.Method)
	}
	m.flaw, m.flawText = flawOf(m)
	m.token = ""
	m.name = ""
	m.named = ""
	if m.Kind != wire.Request {
		return
	}
	if token := m.metaValue(wire.MetaProgressToken); isSet(token) {
		m.token = copyKey(token)
	}
	m.name = short(cmp.Or(m.params.text("name"), m.params.text("uri"), m.params.text("taskId")))
	if m.Method != "initialize" {
		m.named = revisionNamed(text(m.metaValue(wire.MetaVersion)))
	}
}

// release lets go of the event's memory.
func (m *message) release() {
	clear(m.params)
	clear(m.meta)
	clear(m.result)
	m.Message = nil
	m.event = nil
	m.exchange = nil
	m.peer = nil
}

// metaValue returns the raw value of a member of the _meta of params, or "".
func (m *message) metaValue(key wire.MetaKey) string { return m.meta.get(string(key)) }

// isCore reports whether some revision defines the message's method.
func (m *message) isCore() bool { return m.coreMethod.Name != "" }

// code returns the code of an error response, or zero.
func (m *message) code() int {
	if m.Error == "" {
		return 0
	}
	code, _ := number(dig(m.Error, "code"))
	return int(max(-1e9, min(code, 1e9)))
}

func (m *message) place() place { return place{m.peer.session.seq, m.Raw} }

// fromServer reports whether the message is the server's, or appears to be.
func (m *message) fromServer() bool { return m.event.From == wire.Server || m.event.To == wire.Client }

// isMessage reports whether the frame can be treated as a request, a notification or a response, flawed or not.
func (m *message) isMessage() bool {
	if m.event.Unterminated && m.event.Type == wire.EventDelivery {
		return false
	}
	if m.flaw == noise {
		return m.isCore() && m.Kind == wire.Notification
	}
	return m.Kind == wire.Request || m.Kind == wire.Notification || m.Kind == wire.Response
}

// stream returns the name of the message's exchange, or "".
func (m *message) stream() string {
	if m.exchange == nil {
		return ""
	}
	return m.exchange.name
}

// ownStream is stream where the peer itself writes to several streams, so that only its messages on the same one have an
// order. It is "" on stdio, also behind a bridge, and for a server on HTTP+SSE.
func (m *message) ownStream() string {
	if p := m.peer; p.transport != wire.HTTP || p.session.http.oldSSE && p.side == wire.Server {
		return ""
	}
	return m.stream()
}

// sawAllRequests reports whether every request that the message could refer to has been seen.
func (m *message) sawAllRequests() bool {
	p, x := m.peer, m.exchange
	if m.scope != "" {
		return p.side == wire.Server && p.transport == wire.HTTP && len(x.given) > 0 && p.session.seenSince(x.seq)
	}
	return p.session.seenWhole() && !p.session.http.idsPerPost
}

func (s *session) onMessage(e *wire.Event) {
	sender, receiver := s.peer(e.From), s.peer(e.Delivered())
	if e.Type == wire.EventDelivery {
		sender = nil
	}
	m := &s.checker.scratch
	m.event, m.exchange = e, s.exchange(e.Stream)
	defer m.release()
	if e.Message.Kind == wire.Unread || e.Size > 0 {
		s.lastUnread = s.seq
		return
	}
	if sender == &s.server && m.exchange != nil {
		m.exchange.noteRefusalBody(e.Message.Raw)
		sentBefore, deliveredBefore := s.onStreamedMessage(e, m.exchange)
		if deliveredBefore {
			return
		}
		if sentBefore {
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

// onPart takes a message, or one element of a batch. Either peer may be nil.
func (s *session) onPart(m *message, part *wire.Message, sender, receiver *peer) {
	m.read(part)
	if m.Kind == wire.Request {
		s.noteStart(m, sender == &s.client)
	}
	m.scope = s.noteOnExchange(m)
	if m.event.From == wire.Proxy {
		s.noteBridgeError(m)
	}
	if sender != nil {
		m.useViewOf(sender)
		sender.sends(m)
	}
	if receiver != nil {
		m.useViewOf(receiver)
		receiver.gets(m)
	}
}

// noteStart notes whether a request shows that the recording has the start of the conversation.
func (s *session) noteStart(m *message, fromClient bool) {
	if m.Method == "initialize" {
		s.sawStart = true
	}
	if fromClient && !s.hadRequest {
		s.firstID = m.id
		looksFirst := m.Method == "server/discover" || m.id == "0" || m.id == "1"
		s.sawStart = s.sawStart || looksFirst && !s.sawOpen
	}
	s.hadRequest = true
}

// useViewOf turns the message over to a peer's view, and works out its revision there. Pairing later gives a response the
// revision of its request.
func (m *message) useViewOf(p *peer) {
	m.peer, m.reported = p, false
	switch x := m.exchange; {
	case m.named != "":
		m.revision = m.named
	case m.Method == "initialize":
		m.revision = revisionNamed(m.params.text("protocolVersion"))
	case x != nil && x.modern != "":
		m.revision = p.ServerRevision(x.modern)
	case x != nil && p.Offered == "" && !p.session.http.oldSSE:
		m.revision = x.headersOf(p).version
		if m.fromServer() {
			m.revision = p.ServerRevision(m.revision)
		}
	case m.Kind == wire.Request && p.Agreed != "":
		m.revision = p.Agreed
	case p.Agreed == "" && p.Offered.KnownToHave(wire.Handshake) && !m.fromServer():
		m.revision = p.Offered // a client that does not wait for the result can only mean what it offered
	default:
		m.revision = p.Revision()
		if m.revision.Has(wire.Stateless) && !p.session.seenSince(p.session.firstSeq) {
			m.revision = "" // a gap may hide a handshake
		}
	}
}

// revisionFor returns the revision of what the peer sends for a request, which may have come before the handshake's result.
func (p *peer) revisionFor(r *request) wire.Revision {
	if !r.Note.namesRevision && p.Offered != "" && r.Note.method != "initialize" {
		return p.Agreed
	}
	return p.ServerRevision(r.Note.revision)
}

// learnRevision takes from a response what it shows about the revision, and sets the response's own.
func (p *peer) learnRevision(m *message, r *request) {
	switch {
	case r.Note.method == "initialize" && m.Result != "":
		m.revision = revisionNamed(m.result.text("protocolVersion"))
		if isModern(m.revision) {
			m.revision = "" // that revision has no handshake, so nothing says which rules the peers follow
		}
		p.Agreed, p.Mixed = m.revision, false
	case isModern(r.Note.revision):
		code := m.code()
		if m.result.get("resultType") != "" || isModernCode(code) {
			p.Modern = true
			p.Mixed = p.Mixed || p.Offered != "" && r.Note.method != "server/discover"
			if code != wire.CodeUnsupportedVersion {
				p.ModernRevision = r.Note.revision
			}
		}
		m.revision = p.ServerRevision(r.Note.revision)
		p.handshake.modernInUse = m.revision
	}
}

// isModernCode reports whether only a modern server sends an error code.
func isModernCode(code int) bool {
	return code == wire.CodeHeaderMismatch || code == wire.CodeMissingCapability || code == wire.CodeUnsupportedVersion
}
