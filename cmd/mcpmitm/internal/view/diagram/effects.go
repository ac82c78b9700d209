package diagram

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const maxEffects = 50

// Effect says what faults did to a message, and how its caller reacted. It is there to be read when a fault has led to no
// finding, as it does not where the peers cope.
type Effect struct {
	Seq    int64  `json:"seq"`
	Clock  string `json:"clock"`
	Faults []Tag  `json:"faults"`
	Title  string `json:"title"`
	Text   string `json:"text"`
}

// Effects returns those of the latest faults, newest first.
func (d *Diagram) Effects() []Effect {
	effects := []Effect{}
	for _, e := range slices.Backward(d.faulted[max(0, len(d.faulted)-maxEffects):]) {
		effects = append(effects, d.effect(e))
	}
	return effects
}

func (d *Diagram) effect(e *entry) Effect {
	text := d.fate(e)
	if e.thread.request() != nil && !d.isHeld(e) {
		text += callerFate(e.thread)
	}
	return Effect{e.seq, e.clock(), faultTags(e.faults()), d.brief(e).heading(), human.Printable(text)}
}

// fate says whether a message reached its receiver, and how changed.
func (d *Diagram) fate(e *entry) string {
	role, receiver := strings.ToLower(e.role()), e.From.Other()
	if d.isHeld(e) {
		return fmt.Sprintf("The %s is still in the proxy.", role)
	}
	if e.arrival() == nil {
		return fmt.Sprintf("The %s did not reach the %s.", role, receiver)
	}
	var changes []string
	for _, delivery := range e.deliveries()[:min(len(e.deliveries()), maxParts)] {
		for _, tag := range delivery.changes() {
			if !slices.Contains(changes, tag.Text) {
				changes = append(changes, tag.Text)
			}
		}
	}
	if len(changes) == 0 {
		return fmt.Sprintf("The %s reached the %s.", role, receiver)
	}
	return fmt.Sprintf("The %s reached the %s: %s.", role, receiver, strings.Join(changes, ", "))
}

// callerFate returns a further sentence on how a call ended, unless its caller simply got the receiver's answer.
func callerFate(t *thread) string {
	switch {
	case t.outcome == sessions.Cancelled:
		return fmt.Sprintf(" The %s cancelled the call after %s.", t.caller, duration(t.waited()))
	case t.outcome == sessions.Refused:
		return fmt.Sprintf(" The %s got HTTP status %d.", t.caller, t.status)
	case t.answer() == nil:
		return fmt.Sprintf(" No cancellation from the %s was seen.", t.caller)
	case cmp.Or(t.end.original(), t.end).From == wire.Proxy:
		return fmt.Sprintf(" The proxy answered in the %s's place.", t.caller.Other())
	}
	return ""
}
