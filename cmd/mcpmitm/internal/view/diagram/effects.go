package diagram

import (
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
		effects = append(effects, e.effect())
	}
	return effects
}

func (e *entry) effect() Effect {
	text := e.fate()
	if call := e.thread.call; call != nil {
		text += callerFate(call)
	}
	title := strings.TrimSpace(e.title() + " " + idLabel(e.Message.ID))
	return Effect{e.Seq, e.clock(), faultTags(e.Faults), title, human.Printable(text)}
}

// fate says whether a message reached its receiver, and how changed.
func (e *entry) fate() string {
	role, receiver := strings.ToLower(e.role()), e.From.Other()
	if e.arrival() == nil {
		return fmt.Sprintf("The %s did not reach the %s.", role, receiver)
	}
	var changes []string
	for _, delivery := range e.deliveries[:min(len(e.deliveries), maxParts)] {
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
func callerFate(call *sessions.Call) string {
	switch {
	case call.Outcome == sessions.Cancelled:
		return fmt.Sprintf(" The %s cancelled the call after %s.", call.From, duration(call.Waited()))
	case call.Outcome == sessions.Refused:
		return fmt.Sprintf(" The %s got HTTP status %d.", call.From, call.Status)
	case call.Answer() == nil:
		return fmt.Sprintf(" No cancellation from the %s was seen.", call.From)
	case call.End.From == wire.Proxy:
		return fmt.Sprintf(" The proxy answered in the %s's place.", call.From.Other())
	}
	return ""
}
