package mutate

var hold = Fault{
	Name:    "hold",
	Summary: "the message when you release it; others overtake it",
	Detail:  "A breakpoint: see mcpmitm ctl held and ctl release. It is also released when the fault is removed or its sender ends.",
	Example: "hold on=request tool=delete_*",
	On:      anyKind,
	Effects: Delays | WaitsForUser | Alters | Loses,
	behaviour: behaviour{fire: func(s *faultState, p Packet) bool {
		s.hold(p, forever)
		return true
	}},
}
