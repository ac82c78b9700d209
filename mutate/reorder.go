package mutate

import (
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// orderingGap is the gap that keeps messages in order when each has a connection of its own.
const orderingGap = 25 * time.Millisecond

var reorder = Fault{
	Name:    "reorder",
	Summary: "several messages in reverse order",
	Detail: "The proxy holds the chosen message and the next matches until it has as many as window= says, or wait= has passed. " +
		"On HTTP they leave 25 ms apart, so that the order holds across connections.",
	Example: "reorder method=tools/call window=3",
	On:      anyKind,
	Effects: Delays | WaitsForTraffic | NeedsPair | Reorders,
	Options: []Option{
		{Name: "window", Summary: "how many messages are reversed", Default: "2", syntax: between(2, 1000)},
		{Name: "wait", Summary: "how long to wait for that many", Default: "1s", syntax: duration},
		withOption,
		{Name: "late", Summary: "count a response as a stray if it is held for longer than this", syntax: duration, adds: Stray},
		{Name: "mark", Summary: "text to append to such a stray's content, to see whether it is used", syntax: anyText},
	},
	second: SameKind,
	rejection: Rejection{
		Traffic: "responses in another order than their requests",
		Remedy:  "match a response to its request by id, never by position",
	},
	behaviour: behaviour{
		fire: func(s *faultState, p Packet) bool {
			s.hold(p, s.duration("wait"))
			return true
		},
		watch: fillWindow,
		due: func(s *faultState, h *heldPacket) {
			if h.ready {
				releaseOvertaken(s, h)
			} else {
				reverseWindow(s, 0)
			}
		},
	},
}

// openWindow returns the packets of the open window, newest first. Those of earlier windows are all older, and ready.
func openWindow(s *faultState) (window []*heldPacket) {
	for place := s.held.Back(); len(window) < s.held.Len()-s.ready; place = place.Prev() {
		window = append(window, place.Value.(*heldPacket))
	}
	return window
}

func fillWindow(s *faultState, p Packet, matched bool) bool {
	inWindow := s.held.Len() - s.ready
	switch {
	case inWindow == 0 || !s.joins(p, matched):
		return false
	case int64(inWindow)+1 < s.number("window"):
		s.hold(s.recordFollowUp(p), s.duration("wait"))
	default:
		s.pass(p)
		reverseWindow(s, 1)
	}
	return true
}

// reverseWindow lets the open window go, newest first, after the given number of its messages have already left.
func reverseWindow(s *faultState, gone int) {
	overHTTP := s.from == wire.Server && s.link.Client == wire.HTTP || s.from == wire.Client && s.link.Server == wire.HTTP
	for _, h := range openWindow(s) {
		s.markReady(h)
		if gone > 0 && overHTTP && !s.session.ended {
			s.setTimer(h, time.Duration(gone)*orderingGap)
		} else {
			releaseOvertaken(s, h)
		}
		gone++
	}
}

func releaseOvertaken(s *faultState, h *heldPacket) {
	p := s.take(h)
	if s.engine.now.Sub(h.Since) > s.duration("late") {
		p = s.withMark(p)
	}
	s.pass(p)
}
