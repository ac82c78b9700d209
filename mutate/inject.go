package mutate

import "github.com/mcpmitm/mcpmitm/sessions/wire"

var inject = Fault{
	Name:    "inject",
	Summary: "a message of yours beside the chosen one",
	Detail:  "If your message is a request, the proxy swallows its response.",
	Example: `inject tool=search value={"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`,
	On:      anyKind,
	Effects: Adds,
	Options: []Option{{Name: "value", Summary: "the message, sent as written", Required: true, syntax: syntax{jsonValue.name, notEmpty}}},
	Forms:   []Form{{Name: "before", Summary: "yours comes first"}, {Name: "after", Summary: "yours comes second"}},
	behaviour: behaviour{answered: swallowAnswers, fire: func(s *faultState, p Packet) bool {
		first, second := s.makeUp(p, s.text("value")), p
		for _, part := range first.Message.Parts() {
			if part.Kind == wire.Request {
				s.track(part.ID, trackedRequest{})
			}
		}
		if s.text("as") == "after" {
			first, second = second, first
		}
		s.pass(first)
		s.pass(second)
		return true
	}},
}
