package mutate

var noise = Fault{
	Name:    "noise",
	Summary: "a log line before the message",
	Detail:  "On HTTP the line is the data of an event, or the body of a POST.",
	Example: "noise method=initialize text='Server listening on stdio'",
	On:      anyKind,
	Effects: Adds,
	Options: []Option{{Name: "text", Summary: "the line", Default: "[INFO] handling request", syntax: anyText}},
	behaviour: behaviour{fire: func(s *faultState, p Packet) bool {
		s.pass(s.makeUp(p, s.text("text")))
		s.pass(p)
		return true
	}},
}
