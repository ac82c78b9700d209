package invariant

import (
	"cmp"
	"slices"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// A fault that waits for the user only delays a message, unless the user edits or drops it.

// heldMessage waits for the user.
type heldMessage struct {
	fault string
	text  uint64 // its digest
}

func waitsForUser(fault string) bool { return mutate.EffectsOf(fault).Has(mutate.WaitsForUser) }

// noteHold follows a message from its being held to its release.
func (st *story) noteHold(e *wire.Event, seq int64) {
	i := slices.IndexFunc(e.Faults, waitsForUser)
	if i < 0 {
		return
	}
	now := heldMessage{short(e.Faults[i]), digest(e.Message.Raw)}
	if e.Type != wire.EventDelivery {
		if st.held == nil {
			st.held = map[int64]heldMessage{}
		}
		st.held[cmp.Or(e.Of, seq)] = now
		return
	}
	if st.held[e.Of] != now {
		st.tampering = cmp.Or(st.tampering, firing{now.fault, seq})
	}
	delete(st.held, e.Of)
}

// noteDropped takes the seq of a held message that the user has dropped. The event that says so belongs to no session.
func (c *Checker) noteDropped(seq int64) {
	for s := range c.sessions.values() {
		if dropped, found := s.story.held[seq]; found {
			s.story.tampering = cmp.Or(s.story.tampering, firing{dropped.fault, seq})
			delete(s.story.held, seq)
		}
	}
}
