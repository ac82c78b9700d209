package mutate

import (
	"fmt"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var throttle = Fault{
	Name:    "throttle",
	Summary: "the message's bytes slowly",
	Detail:  "What follows on the same stream waits behind it.",
	Example: "throttle tool=search rate=200",
	On:      anyKind,
	Effects: Delays | BlocksStream,
	Options: []Option{{Name: "rate", Summary: "bytes a second", Default: "1KiB", syntax: size}},
	needs:   byteStream,
	trials:  trials{fit: rateFor},
	behaviour: behaviour{onlyPaces: true, fire: func(s *faultState, p Packet) bool {
		p.Style.Rate = int(s.number("rate"))
		s.pass(p)
		return true
	}},
}

// rateFor picks a rate at which a message takes at most a second. It rises in steps, so that the spec stays the same
// when the message's size varies a little.
func rateFor(_ string, m wire.Message) (string, bool) {
	kibibytes := 1
	for kibibytes<<10 < len(m.Raw) {
		kibibytes *= 16
	}
	return fmt.Sprintf("rate=%dKiB", kibibytes), true
}
