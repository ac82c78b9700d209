package invariant

import (
	"slices"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var largeID = &Check{
	ID: "rpc.large-id", Severity: wire.Advice, Basis: wire.Practice,
	Rule: "A peer answers a request whose id is an integer above 2^53. This is only advice, because JSON parsers may round such " +
		"integers, and hardly any peer sends one.",
	Except: "A large id from a real peer, not from mcpmitm; the usual checks judge that.",
	Hint:   "keep each id as text, instead of reading it as a float",
}

// hasMadeUpLargeID reports whether a request that the peer is given has a large id that no real peer chose.
func (p *peer) hasMadeUpLargeID(m *message) bool {
	return m.ID.IsLarge() && (len(m.event.Faults) > 0 || p.other().ours)
}

// judgeLargeID takes a response without an exact match, if it can be put down to a made-up large id, and reports whether it did.
func (p *peer) judgeLargeID(m *message) bool {
	suspects := p.candidates(m)
	if m.exchange != nil && m.exchange.refused() {
		suspects = m.exchange.given
	}
	i := slices.IndexFunc(suspects, func(r *request) bool { return r.Note.largeID })
	if i < 0 {
		return false
	}
	r := suspects[i]
	r.Note.doubtful = true
	p.Given.Close(r)
	if m.Error != "" {
		return m.report(largeID, "%s was refused", describe(r))
	}
	return m.report(largeID, "%s was answered as %s", describe(r), m.id)
}
