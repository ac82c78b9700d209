package mutate

import "github.com/mcpmitm/mcpmitm/sessions/wire"

var swapIDs = Fault{
	Name:    "swap-ids",
	Summary: "two responses, in their order, with each other's ids",
	Detail: "Two requests must be in flight. The chosen response waits for the next match, and goes on unchanged if none comes. " +
		"On HTTP the two also swap exchanges, so no receiver can detect this fault.",
	Example: "swap-ids method=tools/call",
	On:      onResponses,
	Effects: Delays | WaitsForTraffic | NeedsPair | Alters | WrongID | Undetectable,
	Options: []Option{
		{Name: "wait", Summary: "how long the first response waits for a second", Default: "1s", syntax: duration},
		withOption,
	},
	second: SameKind,
	behaviour: behaviour{watch: swapWithHeld, fire: func(s *faultState, p Packet) bool {
		if !swappable(p) {
			return false
		}
		s.hold(p, s.duration("wait"))
		return true
	}},
}

func swappable(p Packet) bool { return p.Message.Kind == wire.Response && p.Message.ID != "" }

func swapWithHeld(s *faultState, second Packet, matched bool) bool {
	if s.held.Len() == 0 || !s.joins(second, matched) || !swappable(second) {
		return false
	}
	second = s.recordFollowUp(second)
	first := s.take(s.oldestHeld())
	first.Stream, second.Stream = second.Stream, first.Stream
	s.pass(first.with(setID(first.Message.Raw, second.Message.ID)))
	s.pass(second.with(setID(second.Message.Raw, first.Message.ID)))
	return true
}
