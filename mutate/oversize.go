package mutate

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var oversize = Fault{
	Name:    "oversize",
	Summary: "the message padded with spaces to a great size",
	Example: "oversize tool=search size=32MiB",
	On:      anyKind,
	Effects: Alters,
	Options: []Option{{Name: "size", Summary: "the size to reach", Default: "16MiB", syntax: size}},
	trials:  trials{variants: []variant{{options: "size=4MiB"}}},
	behaviour: behaviour{
		keepsTimers: true,
		fire: func(s *faultState, p Packet) bool {
			if len(p.Message.Raw) >= int(s.number("size")) {
				return false
			}
			if s.engine.stepIsFull() || s.held.Len() > 0 {
				s.hold(p, 0) // it waits for a later step while it is still small
			} else {
				passPadded(s, p)
			}
			return true
		},
		due: func(s *faultState, h *heldPacket) {
			if s.engine.stepIsFull() { // the session is ending, so there is no later step
				s.early++
				s.release(h)
			} else {
				passPadded(s, s.take(h))
			}
		},
	},
}

func passPadded(s *faultState, p Packet) {
	raw := padded(p.Message.Raw, int(s.number("size")))
	if p.Message.IsJSON() && p.Message.Kind != wire.Other {
		p.Message.Raw = raw // the spaces change none of its members, so it need not be read again
	} else {
		p = p.with(raw)
	}
	p.Style.Padded = true
	s.pass(p)
}

// padded lengthens a JSON text to size bytes. The spaces go inside it, where trimming cannot remove them.
func padded(raw string, size int) string {
	inside := strings.IndexAny(raw, "{[") + 1
	return raw[:inside] + strings.Repeat(" ", max(size-len(raw), 0)) + raw[inside:]
}
