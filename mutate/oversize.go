package mutate

import (
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	// paddingMark is how many of the spaces a message has while the others are deferred. It shows where they belong.
	paddingMark = 64
	// paddingPause is how long a message waits before it asks again whether the caller has caught up.
	paddingPause = 25 * time.Millisecond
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
			if s.engine.paddingIsBehind() || s.held.Len() > 0 {
				s.hold(p, 0) // it waits for a later step while it is still small
			} else {
				passPadded(s, p)
			}
			return true
		},
		due: func(s *faultState, h *heldPacket) {
			switch {
			case s.engine.stepIsFull(): // the session is ending, so there is no later step
				s.early++
				s.release(h)
			case !s.session.ended && (s.engine.paddingIsBehind() || h != s.oldestHeld()):
				s.setTimer(h, paddingPause)
			default:
				passPadded(s, s.take(h))
			}
		},
	},
}

// DeferPadding leaves it to the caller to write out the spaces of oversize, as Style.Spaces says, so that a step need not make
// them. Unfinished returns how many bytes of those the caller is still working on; more wait until that is few enough.
//
// Deprecated: Only mcpmitm's own packages need this.
func (e *Engine) DeferPadding(unfinished func() int) { e.unfinishedPadding = unfinished }

func (e *Engine) paddingIsBehind() bool {
	return e.stepIsFull() || e.unfinishedPadding != nil && e.outBytes+e.unfinishedPadding() >= maxStepBytes
}

func passPadded(s *faultState, p Packet) {
	size := int(s.number("size"))
	isMessage := p.Message.IsJSON() && p.Message.Kind != wire.Other
	if s.engine.unfinishedPadding != nil && isMessage && !p.Style.Partial {
		p.Style.Spaces = max(size-len(p.Message.Raw)-paddingMark, 0)
	}
	raw := padded(p.Message.Raw, size-p.Style.Spaces)
	if isMessage {
		p.Message.Raw = raw // the spaces change none of its members, so it need not be read again
	} else {
		p = p.with(raw)
	}
	p.Style.Padded = true
	s.pass(p)
}

// Whole returns the packet with its deferred spaces in place.
//
// Deprecated: Only mcpmitm's own packages need this.
func (p Packet) Whole() Packet {
	if p.Style.Spaces > 0 {
		p.Message.Raw = padded(p.Message.Raw, len(p.Message.Raw)+p.Style.Spaces)
		p.Style.Spaces = 0
	}
	return p
}

// padded lengthens a JSON text to size bytes. The spaces go inside it, where trimming cannot remove them.
func padded(raw string, size int) string {
	inside := strings.IndexAny(raw, "{[") + 1
	return raw[:inside] + strings.Repeat(" ", max(size-len(raw), 0)) + raw[inside:]
}
