package mutate

var hold = Fault{
	Name:    "hold",
	Summary: "the message when you release it; others overtake it",
	Detail: "This is a breakpoint: read the message with mcpmitm ctl held, and let it go with mcpmitm ctl release. " +
		"It is also released when you remove the fault, or when its sender ends.",
	Example: "hold on=request tool=delete_*",
	On:      anyKind,
	Effects: Delays | WaitsForUser | Alters | Loses,
	behaviour: behaviour{fire: func(s *faultState, p Packet) bool {
		s.hold(p, forever)
		return true
	}},
}
