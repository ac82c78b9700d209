package mutate

var drop = Fault{
	Name:      "drop",
	Summary:   "nothing",
	Detail:    "On HTTP the exchange of a dropped request or response stays open, and a dropped POST of anything else is answered 202.",
	Example:   "drop method=notifications/progress chance=0.5",
	On:        anyKind,
	Effects:   Loses,
	atSteps:   true,
	behaviour: behaviour{fire: func(*faultState, Packet) bool { return true }},
}
