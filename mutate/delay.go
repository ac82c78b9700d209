package mutate

import "time"

var delay = Fault{
	Name:    "delay",
	Summary: "the message late; others overtake it",
	Example: "delay tool=search by=2s jitter=500ms",
	On:      anyKind,
	Effects: Delays,
	atSteps: true,
	Options: []Option{
		{Name: "by", Summary: "how late", Required: true, syntax: duration},
		{Name: "jitter", Summary: "a random extra delay of up to this long", syntax: duration},
	},
	trials: trials{variants: []variant{{options: "by=250ms"}}},
	behaviour: behaviour{keepsTimers: true, fire: func(s *faultState, p Packet) bool {
		s.hold(p, s.duration("by")+time.Duration(s.rand().Int64N(s.number("jitter")+1)))
		return true
	}},
}
