package invariant

import (
	"cmp"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Fuzz breaks the protocol on purpose. No real client does, so what a server sends in reaction is only advice. Its death or
// its silence is not a reaction in this sense: fuzz reports those itself.

// provocation is what fuzz has done wrong in a session. A response is provoked unless it answers a legal request. Nothing says
// what any other message reacts to, so it is provoked from an illegal message until the next legal call of a listed tool.
type provocation struct {
	illegalSeq  int64                 // of the latest illegal message
	toolSeq     int64                 // of the latest legal call of a tool
	reactionSeq int64                 // of the latest event that was provoked
	legal       bounded[uint64, bool] // the ids of the legal requests that are open
}

func (p *peer) isFuzzer() bool {
	return p.ours && p.side == wire.Client && p.session.checker.command == "fuzz"
}

// noteOwnViolation is given each rule that a peer played by mcpmitm breaks.
func (p *peer) noteOwnViolation(v violation) {
	if p.isFuzzer() && v.gravity() != wire.Advice {
		p.session.provocation.illegalSeq = p.session.seq
	}
}

// noteFuzzed is given a message of fuzz after the checks, which do not look at the params of our own client.
func (p *peer) noteFuzzed(m *message) {
	s := p.session
	shape := shapesOf(m.revision, m.Method).Params
	unreadable := !m.isMessage() || m.flaw != nil || strings.Contains(m.Raw, `\ud800`) // half a surrogate pair is no Unicode
	inBannedBatch := m.event.Message.Kind == wire.Batch && !m.revision.KnownToHave(wire.Batches)
	if unreadable || inBannedBatch || shape != nil && shape.Check(cmp.Or(m.Params, "{}")) != nil {
		s.provocation.illegalSeq = s.seq
	}
	if s.provocation.illegalSeq == s.seq || m.Kind != wire.Request {
		return
	}
	s.provocation.legal.put(digest(string(m.id)), true, maxRecent)
	if m.Method == "tools/call" && p.tool(m.name) != nil {
		s.provocation.toolSeq = s.seq
	}
}

// noteReaction is given each event of a session before it is judged.
func (s *session) noteReaction(e *wire.Event) {
	onHTTP := e.Stream != "" && e.Type != wire.EventMessage
	if s.provocation.illegalSeq > s.provocation.toolSeq && (onHTTP || e.Type == wire.EventMessage) {
		s.provocation.reactionSeq = s.seq
	}
}

// noteResponseToFuzz is given each response of the server before it is judged.
func (s *session) noteResponseToFuzz(m *message) {
	s.provocation.reactionSeq = 0
	id := digest(string(m.id))
	if s.provocation.illegalSeq != 0 && !s.provocation.legal.get(id) {
		s.provocation.reactionSeq = s.seq
	}
	s.provocation.legal.remove(id) // a second response may be to the id 1.5, read as 1
}

// isProvoked reports whether the event that is being judged is the server's reaction to an illegal message of fuzz.
func (p *peer) isProvoked() bool {
	return p.side == wire.Server && p.session.provocation.reactionSeq == p.session.seq
}
