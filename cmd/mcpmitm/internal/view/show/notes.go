package show

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// notes says how an entry stands to its call: how long it took, and what it meant for the caller.
func (e Entry) notes() string {
	var notes []string
	switch {
	case e.Model != nil:
		notes = []string{e.modelNote()}
	case e.Type == wire.EventDelivery:
		notes = e.deliveryNotes()
	case e.Type == wire.EventHTTPRequest, e.Type == wire.EventHTTPResponse, e.Type == wire.EventHTTPBody:
		notes = []string{e.Stream, e.endNote()}
	case e.Type == wire.EventBridgeRequest, e.Type == wire.EventBridgeResponse, e.Type == wire.EventBridgeMessage:
		notes = []string{e.Stream}
	case e.Type == wire.EventResend:
	case e.Message.Kind == wire.Response:
		notes = []string{e.responseNote()}
	default:
		notes = []string{e.endNote()}
	}
	if e.Undeliverable {
		notes = append(notes, "undeliverable")
	}
	if e.Unterminated {
		notes = append(notes, "unterminated")
	}
	return strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), ", ")
}

const answersNothing = "answers no open request"

func (e Entry) responseNote() string {
	if e.Call == nil || len(e.steps) == 0 {
		return answersNothing
	}
	step := e.steps[0]
	if step.From != wire.Proxy && step != e.Call.Response && step.Answers == nil {
		return answersNothing
	}
	return Duration(e.Time.Sub(e.Call.Time))
}

func (e Entry) deliveryNotes() []string {
	if e.Undeliverable || len(e.steps) == 0 || e.steps[0].Of == nil {
		return []string{fmt.Sprint("seq ", e.Of)}
	}
	step := e.steps[0]
	notes := []string{fmt.Sprintf("seq %d delivered after %s", e.Of, Duration(e.Time.Sub(step.Of.Time)))}
	switch {
	case step.Role != sessions.RoleResponse || len(e.steps) > 1:
	case step.Answers == nil:
		notes = append(notes, answersNothing)
	case step.Answers != step.Call:
		notes = append(notes, "taken as the answer to "+describe(step.Answers))
	}
	return notes
}

// endNote names the calls that an entry ends without a response.
func (e Entry) endNote() string {
	var ended []*sessions.Call
	for _, step := range e.steps {
		if step.Call != nil && step.Call.End == step && step.Role != sessions.RoleResponse {
			ended = append(ended, step.Call)
		}
	}
	// A subscription is meant to last until its stream or session ends.
	ended = slices.DeleteFunc(ended, func(c *sessions.Call) bool { return c.IsSubscription() && c.Outcome == sessions.Lost })
	if len(ended) == 0 {
		return ""
	}
	first := ended[0]
	note := fmt.Sprintf("%s %s after %s", describe(first), first.Outcome, Duration(first.Waited()))
	if len(ended) > 1 {
		note += ", and " + human.Count(len(ended)-1, "other call")
	}
	return note
}

func describe(c *sessions.Call) string {
	return words("#"+human.Clip(string(c.ID), 40), human.Clip(c.Method, 80), human.Clip(c.Tool, 80))
}
