package diagram

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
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
		effects = append(effects, e.effect())
	}
	return effects
}

func (e *entry) effect() Effect {
	text := fmt.Sprintf("The %s did not reach the %s.", strings.ToLower(e.role()), e.From.Other())
	if e.arrival() != nil {
		var changes []string
		for _, delivery := range e.deliveries[:min(len(e.deliveries), maxParts)] {
			for _, tag := range delivery.changes() {
				if !slices.Contains(changes, tag.Text) {
					changes = append(changes, tag.Text)
				}
			}
		}
		text = strings.TrimSuffix(fmt.Sprintf("The %s reached the %s: %s", strings.ToLower(e.role()), e.From.Other(), strings.Join(changes, ", ")), ": ") + "."
	}
	if t := e.thread; t.request != nil {
		if cancellation := t.cancellation(); cancellation != nil {
			text += fmt.Sprintf(" The %s cancelled the call after %s.", t.call.From, duration(cancellation.Time.Sub(t.request.Time)))
		} else if t.response == nil || t.response.arrival() == nil {
			text += fmt.Sprintf(" No cancellation from the %s was seen.", t.call.From)
		}
	}
	return Effect{e.Seq, e.clock(), faultTags(e.Faults), strings.TrimSpace(e.title() + " " + idLabel(e.Message.ID)), human.Printable(text)}
}

// cancellation returns the event at which the caller gave up, or nil. On HTTP it may do so by hanging up.
func (t *thread) cancellation() *entry {
	for _, m := range t.messages {
		if m.Message.Method == "notifications/cancelled" {
			return m
		}
	}
	if t.request.exchange != nil && t.call.Revision >= wire.Jul26 && (t.response == nil || t.response.arrival() == nil) {
		return t.request.exchange.hangUp
	}
	return nil
}
