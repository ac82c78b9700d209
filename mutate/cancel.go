package mutate

import (
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var cancel = Fault{
	Name:    "cancel",
	Summary: "the request, and then a cancellation that its sender never sent",
	Detail: "If the receiver obeys it, the sender gets no response. " +
		"For an HTTP server, as=early waits 25 ms, so that the cancellation does not overtake the request. " +
		"On HTTP in 2026-07-28, the proxy cancels by hanging up, which both sides see, and as=late does not fire.",
	Example: "cancel tool=search by=100ms",
	On:      onRequests,
	Effects: Adds | Cancels,
	Options: []Option{{Name: "by", Summary: "a further wait before the cancellation", Default: "0s", syntax: duration}},
	Forms: []Form{
		{Name: "early", Summary: "straight after the request"},
		{Name: "late", Summary: "just as the response is sent", lacks: Cancels},
	},
	trials: trials{servers: true, fit: func(method string, _ wire.Message) (string, bool) {
		return "", method != "initialize" // which nobody may cancel
	}},
	behaviour: behaviour{
		keepsTimers: true,
		fire: func(s *faultState, p Packet) bool {
			late := s.text("as") == "late"
			byClosing := s.link.Server == wire.HTTP && p.revision().Has(wire.CancelByClosing)
			if late && (byClosing || !s.canTrack(1)) {
				return false
			}
			s.pass(p)
			if late {
				s.track(s.match.ID, trackedRequest{})
			} else {
				sendCancellation(s, s.match.ID, p.Call)
			}
			return true
		},
		answered: func(s *faultState, p *Packet) bool {
			for _, part := range p.Message.Parts() {
				if part.Kind == wire.Response && p.From != s.from {
					_, tracked := s.untrack(part.ID)
					if tracked {
						sendCancellation(s, part.ID, nil)
					}
				}
			}
			return true
		},
	},
}

// sendCancellation cancels a request. Its call is nil if it has been answered.
func sendCancellation(s *faultState, id wire.ID, open *sessions.Call) {
	p := s.makeUp(Packet{From: s.from, Link: s.link}, wire.BuildCancellation(id, "cancelled by mcpmitm"))
	wait := s.duration("by")
	p.Call = open
	if open != nil && s.from == wire.Client && s.link.Server == wire.HTTP {
		wait = max(wait, orderingGap)
	}
	if wait > 0 {
		s.hold(p, wait)
	} else {
		s.pass(p)
	}
}
