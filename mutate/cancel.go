package mutate

import (
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var cancel = Fault{
	Name:    "cancel",
	Summary: "the request, and then a cancellation that its sender never sent",
	Detail: "If the receiver obeys, the sender gets no response. To an HTTP server an early one waits 25 ms, so as not to overtake the request. " +
		"There, in 2026-07-28, it is a hang-up that both sides see, and a late one has no meaning.",
	Example: "cancel tool=search by=100ms",
	On:      onRequests,
	Effects: Adds | Cancels,
	Options: []Option{{Name: "by", Summary: "how much later still", Default: "0s", syntax: duration}},
	Forms: []Form{
		{Name: "early", Summary: "straight after the request"},
		{Name: "late", Summary: "just as the response is sent", lacks: Cancels},
	},
	behaviour: behaviour{
		punctual: true,
		fire: func(s *site, p Packet) bool {
			late := s.text("as") == "late"
			if late && (!s.canNote(1) || s.link.Server == wire.HTTP && p.revision() >= wire.Jul26) {
				return false
			}
			s.pass(p)
			if late {
				s.note(s.subject.ID, note{})
			} else {
				sendCancellation(s, s.subject.ID, p.Call)
			}
			return true
		},
		answered: func(s *site, p *Packet) bool {
			for _, part := range p.Message.Parts() {
				if part.Kind == wire.Response && p.From != s.from {
					if _, noted := s.recall(part.ID); noted {
						sendCancellation(s, part.ID, nil)
					}
				}
			}
			return true
		},
	},
}

// sendCancellation cancels a request. Its call is nil if it has been answered.
func sendCancellation(s *site, id wire.ID, open *sessions.Call) {
	p := s.invent(Packet{From: s.from, Link: s.link},
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":`+string(id)+`,"reason":"cancelled by mcpmitm"}}`)
	wait := s.duration("by")
	p.Call = open
	if open != nil && s.from == wire.Client && s.link.Server == wire.HTTP {
		wait = max(wait, crossing)
	}
	if wait > 0 {
		s.hold(p, wait)
	} else {
		s.pass(p)
	}
}
