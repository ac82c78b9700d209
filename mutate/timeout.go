package mutate

var timeout = Fault{
	Name:      "timeout",
	Summary:   "no response, though the request ran",
	Detail:    "On HTTP the exchange stays open until the client gives up.",
	Example:   "timeout tool=search nth=3",
	On:        onResponses,
	Effects:   Loses,
	atSteps:   true,
	behaviour: drop.behaviour,
}
