package mutate

var throttle = Fault{
	Name:    "throttle",
	Summary: "the message's bytes slowly",
	Detail:  "What follows on the same stream waits behind it.",
	Example: "throttle tool=search rate=200",
	On:      anyKind,
	Effects: Delays | BlocksStream,
	Options: []Option{{Name: "rate", Summary: "bytes a second", Default: "1KiB", syntax: size}},
	needs:   byteStream,
	behaviour: behaviour{fire: func(s *faultState, p Packet) bool {
		p.Style.Rate = int(s.number("rate"))
		s.pass(p)
		return true
	}},
}
