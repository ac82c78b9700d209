package mutate

var drop = Fault{
	Name:      "drop",
	Summary:   "nothing",
	Detail:    "On HTTP, a client whose request or response is dropped is left waiting. Any other dropped POST is answered with 202.",
	Example:   "drop method=notifications/progress chance=0.5",
	On:        anyKind,
	Effects:   Loses,
	atSteps:   true,
	behaviour: behaviour{fire: func(*faultState, Packet) bool { return true }},
}
