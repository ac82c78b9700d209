package transcript

import (
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The places in a message that name a request.
var (
	ProgressToken  = "params.progressToken"
	CancelledID    = "params.requestId"
	SubscriptionID = "params." + wire.MetaSubscriptionID.Path()
)

// reader gathers the steps of each session into a conversation of its own.
type reader struct {
	history   sessions.History
	bySession map[string]*Conversation
	inOrder   []*Conversation
	hasGap    bool
}

func (r *reader) observe(e *wire.Event) {
	c := r.bySession[e.Session]
	if c == nil {
		c = &Conversation{Sessions: []string{e.Session}}
		r.bySession[e.Session] = c
		r.inOrder = append(r.inOrder, c)
	}
	for _, step := range r.history.Add(e) {
		if step.Message == nil || step.Message.Raw == "" || step.Kind == wire.Batch {
			continue // an ending, a message that was not kept, or an empty batch
		}
		if step.From == r.history.View {
			step.Faults = nil // they came after the viewer had sent it
		}
		c.Steps = append(c.Steps, step)
	}
	r.hasGap = r.hasGap || e.Type == wire.EventGap
	if e.Type == wire.EventExit && e.Exit != nil && e.Exit.Code != 0 && (e.Reason == "" || e.Reason == wire.ReasonFault) {
		c.Exit = e.Exit
	}
}

// TurnedAway reports whether HTTP refused a request in a way that shows that it never ran.
func TurnedAway(call *sessions.Call) bool {
	switch call.Status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests:
		return true
	}
	return call.Status >= http.StatusBadRequest && (call.Response == nil || call.Response.Message.ID.Key() != call.ID.Key())
}

// GaveUp reports whether a caller cancelled or hung up before any response, even a broken one.
func GaveUp(call *sessions.Call) bool {
	return call.Cancellation != nil && (call.Response == nil || call.Cancellation.Seq < call.Response.Seq)
}

// Token returns the progress token of a request, or "".
func Token(m *wire.Message) wire.ID { return wire.ID(wire.MetaProgressToken.In(m.Params).Raw) }

// Replace returns a message with the value at path replaced and every other byte kept. It never adds a value, and it
// works on a broken message as far as that can be read.
func Replace(message, path, value string) string {
	old := gjson.Get(message, path)
	if old.Index == 0 {
		return message
	}
	return message[:old.Index] + value + message[old.Index+len(old.Raw):]
}
