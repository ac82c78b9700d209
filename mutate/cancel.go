package mutate

import "github.com/mcpmitm/mcpmitm/internal/wire"

var cancel = Fault{
	Name:    "cancel",
	Summary: "the request, and then a cancellation that its sender never sent",
	Detail:  "If the receiver obeys, the sender gets no response.",
	Example: "cancel tool=search by=100ms",
	On:      onRequests,
	Options: []Option{{Name: "by", Summary: "how much later still", Default: "0s", syntax: duration}},
	Forms: []Form{
		{Name: "early", Summary: "straight after the request"},
		{Name: "late", Summary: "just as the response is sent"},
	},
	behaviour: behaviour{
		punctual: true,
		fire: func(s *site, p Packet) bool {
			late := s.text("as") == "late"
			if late && !s.canNote(1) {
				return false
			}
			if s.pass(p); late {
				s.note(s.subject.ID, note{})
			} else {
				sendCancellation(s, s.subject.ID)
			}
			return true
		},
		answered: func(s *site, p *Packet) bool {
			for _, part := range p.Message.Parts() {
				if part.Kind == wire.Response && p.From != s.from {
					if _, noted := s.recall(part.ID); noted {
						sendCancellation(s, part.ID)
					}
				}
			}
			return true
		},
	},
}

func sendCancellation(s *site, id wire.ID) {
	p := s.invent(Packet{From: s.from, Link: s.link},
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":`+string(id)+`,"reason":"cancelled by mcpmitm"}}`)
	if s.duration("by") > 0 {
		s.hold(p, s.duration("by"))
	} else {
		s.pass(p)
	}
}
