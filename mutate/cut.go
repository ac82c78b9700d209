package mutate

var cut = Fault{
	Name:    "cut",
	Summary: "its stream closed before or inside the message",
	Detail:  "On stdio and HTTP+SSE that stream carries everything, so the conversation ends. Later faults do not see the message.",
	Example: "cut tool=search nth=2 as=inside",
	On:      anyKind,
	Effects: Loses | EndsConnection,
	atSteps: true,
	Forms: []Form{
		{Name: "before", Summary: "ended in good order, without the message"},
		{Name: "inside", Summary: "broken off after half of the message", needs: byteStream},
		{Name: "reset", Summary: "broken off without the message", needs: httpReceiver},
	},
	trials: trials{servers: true},
	behaviour: behaviour{fire: func(s *faultState, p Packet) bool {
		if s.text("as") == "inside" {
			p.Style.Partial = true
			s.act(Action{Verb: Deliver, Packet: p})
		}
		s.act(Action{Verb: Close, Packet: p, Abrupt: s.text("as") != "before"})
		return true
	}},
}
