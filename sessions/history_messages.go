package sessions

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// addMessages reads each message of an event twice over: as its sender meant it, and, if it was delivered, as its receiver
// takes it. The two differ only under faults, where they are separate events.
func (s *sessionHistory) addMessages(e *wire.Event) []*Step {
	h := s.history
	receiver := e.From.Other()
	if e.Type == wire.EventDelivery || e.From == wire.Proxy {
		receiver = e.To
	}
	sender := receiver.Other()
	sentByViewer := e.Type == wire.EventMessage && e.From == h.View
	if h.View != "" && !sentByViewer && e.Delivered() != h.View {
		s.noteUnseen(e)
		return nil
	}
	isDelivery := e.Type == wire.EventDelivery && h.View == ""
	var originals []*Step
	if isDelivery {
		originals = h.sentAt(e.Of)
	} else if e.From != wire.Proxy || len(e.Faults) == 0 {
		s.count(sender, e.Time)
	}

	steps := make([]*Step, max(len(e.Message.Items), 1))
	for i := range steps {
		m := &e.Message
		if len(m.Items) > 0 {
			m = &m.Items[i]
		}
		step := h.newMessageStep(e, m)
		steps[i] = step
		if step.From != wire.Proxy || h.View != "" {
			step.From = sender
		}
		if !isDelivery {
			s.sent(step, m, sender)
		} else if len(originals) > 0 {
			step.delivers(originals[min(i, len(originals)-1)])
		}
		step.touchCall(step.Faults)
		if step.Delivered {
			s.received(step, m, sender)
		}
	}

	if len(originals) > 0 {
		h.undelivered.delete(e.Of)
		h.delivered.put(e.Of, originals, h.limit(maxDelivered))
	} else if h.View == "" && !isDelivery && len(e.Faults) > 0 {
		h.undelivered.put(e.Seq, steps, h.limit(maxUndelivered))
	}
	return steps
}

func (h *History) newMessageStep(e *wire.Event, m *wire.Message) *Step {
	step := newStep(e, roleOf(m), nil)
	step.Kind, step.Size = m.Kind, max(e.Size, int64(len(m.Raw)))
	step.Failed = m.Kind == wire.Response && (m.Error != "" || lookUp(m.Result, "isError", "isError").Type == gjson.True)
	// A reader of server-sent events drops one that its stream's end cut short.
	dropped := e.Unterminated && e.Stream != ""
	step.Delivered = h.View != "" || e.Delivered() != "" && !dropped
	if h.Keep {
		step.Message = new(*m)
	}
	return step
}

func roleOf(m *wire.Message) Role {
	switch {
	case m.Kind == wire.Request:
		return RoleRequest
	case m.Kind == wire.Response, m.Kind != wire.Notification && m.Method == "" && m.ID != "":
		return RoleResponse
	case m.Kind == wire.Notification && m.Method == "notifications/cancelled":
		return RoleCancellation
	}
	return RoleNone
}

// lookUp skips the walk through a large object that cannot hold a name, whether spelt plainly or with escapes.
func lookUp(object, name, path string) gjson.Result {
	if !strings.Contains(object, name) && !strings.Contains(object, `\u`) {
		return gjson.Result{}
	}
	return gjson.Get(object, path)
}

func (step *Step) delivers(original *Step) {
	step.Of, step.Call = original, original.Call
	step.From, step.Role = original.From, original.Role
	original.Deliveries = append(original.Deliveries, step)
}

func (step *Step) touchCall(faults []string) {
	if step.Call != nil && (step.Role == RoleRequest || step.Role == RoleResponse) {
		step.Call.addFaults(faults)
	}
}

// noteUnseen notes the faults on a response that the viewer was not delivered as it was sent.
func (s *sessionHistory) noteUnseen(e *wire.Event) {
	if e.Type != wire.EventMessage || len(e.Faults) == 0 {
		return
	}
	for _, m := range e.Message.Parts() {
		if m.Kind != wire.Response {
			continue
		}
		if call, _ := s.answeredBy(e.From, e.Stream, m.ID); call != nil {
			call.addFaults(cloneAll(e.Faults))
		}
	}
}

// sent finds the call that a message's sender meant. The proxy counts as the side in whose place it sends.
func (s *sessionHistory) sent(step *Step, m *wire.Message, sender wire.Side) {
	switch {
	case step.Role == RoleRequest:
		s.sentRequest(step, m, sender)
	case step.Role == RoleResponse && step.From == wire.Proxy:
		if asked, _ := s.ledger(sender.Other()).Match(m.ID.Key(), "", step.Stream); asked != nil {
			step.Call = &asked.Note
		}
	case step.Role == RoleResponse:
		s.sentResponse(step, m)
	case step.Role == RoleCancellation:
		s.sentCancellation(step, m.Cancels().Key(), sender)
	case m.Kind == wire.Notification:
		s.sentNews(step, m, sender)
	}
}

func (s *sessionHistory) sentRequest(step *Step, m *wire.Message, sender wire.Side) {
	if s.Open >= maxOpen {
		s.letGo(s.leastWanted())
	}
	if step.From != wire.Proxy {
		s.noteRevision(m)
	}
	call := s.enter(sender, step.Stream, m, step.Time)
	call.Session, call.Seq = s.Name, step.Seq
	call.Request, step.Call = step, call
	s.joinExchange(call, step.Stream)
	if step.From == wire.Client {
		s.history.joinToolUse(call, m)
	}
}

func (s *sessionHistory) sentResponse(step *Step, m *wire.Message) {
	call, given := s.answeredBy(step.From, step.Stream, m.ID)
	if call == nil {
		return
	}
	step.Call = call
	if given != nil && given.Answered == 0 {
		s.given(step.From).keepAnswered(given, step.Seq)
	}
	if call.Response == nil {
		call.Response = step
		s.learn(call, m.Result)
	}
	if call.Request.From == wire.Proxy && !call.final {
		call.answerWith(step) // the proxy asked, so the response has no further to go
		s.letGo(call)
	}
}

// answeredBy finds the call that a response is meant for, and the request as the responder was given it, if it was.
func (s *sessionHistory) answeredBy(responder wire.Side, stream string, id wire.ID) (*Call, *Entry[*Call]) {
	id = id.Key()
	given, _ := s.given(responder).Match(id, "", stream)
	if given != nil && given.Answered == 0 {
		return given.Note, given
	}
	var posted *Call
	if x := s.exchanges[stream]; x != nil && len(x.calls) > 0 && responder == wire.Server {
		posted = x.calls[len(x.calls)-1]
	}
	if given != nil && (posted == nil || posted.ID.Key() != id) {
		return given.Note, given
	}
	if posted != nil {
		return posted, nil // whatever its id, a response on a request's own stream is meant for that request
	}
	// The event that delivered the request may be missing.
	if asked := s.ledger(responder.Other()).Find(id, "", stream); asked != nil {
		return &asked.Note, nil
	}
	return nil, nil
}

func (s *sessionHistory) sentCancellation(step *Step, id wire.ID, sender wire.Side) {
	if asked := s.ledger(sender).Find(id, "", step.Stream); asked != nil {
		step.Call = &asked.Note
		if step.From != wire.Proxy {
			s.cancel(step.Call, step)
		}
	} else if answered := s.given(sender.Other()).Find(id, "", step.Stream); answered != nil {
		step.Call = answered.Note
	} else if given := s.given(sender).Find(id, "", step.Stream); given != nil && given.Note.IsSubscription() {
		step.Call, step.Role = given.Note, RoleNews // the server ends a subscription
	}
}

// cancel ends a caller's wait. The request stays in its ledger, so that a late answer is not taken for that of another.
func (s *sessionHistory) cancel(call *Call, step *Step) {
	if call.final {
		return
	}
	call.Cancelled, call.Cancellation = true, cmp.Or(call.Cancellation, step)
	call.endWith(Cancelled, step)
	s.ledger(call.From).Cancel(call.entry)
	s.history.finalize(call)
}

func (s *sessionHistory) sentNews(step *Step, m *wire.Message, sender wire.Side) {
	var given *Entry[*Call]
	if m.Method == "notifications/progress" {
		given = s.given(sender).FindToken(wire.ID(m.Param("progressToken").Raw).Key(), "")
	} else if id := wire.MetaSubscriptionID.In(m.Params).Raw; id != "" {
		given = s.given(sender).Find(wire.ID(id).Key(), "", step.Stream)
	}
	if given != nil {
		step.Call, step.Role = given.Note, RoleNews
	}
}

// received notes what a message means to its receiver, who goes only by what the message says.
func (s *sessionHistory) received(step *Step, m *wire.Message, sender wire.Side) {
	switch {
	case step.Role == RoleRequest && step.Call != nil && m.ID != "":
		token := wire.ID(strings.Clone(lookUp(m.Params, "progressToken", "_meta.progressToken").Raw))
		given := &Entry[*Call]{ID: m.ID.Key(), Token: token.Key(), Stream: cmp.Or(step.Stream, step.Call.Stream), Note: step.Call}
		s.given(sender.Other()).Enter(given)
		if step.Stream != step.Call.Stream {
			s.joinExchange(step.Call, step.Stream)
		}
	case m.Kind == wire.Response, m.Kind == wire.Unread && roleOf(m) == RoleResponse:
		s.receivedResponse(step, m, sender.Other())
	}
}

func (s *sessionHistory) receivedResponse(step *Step, m *wire.Message, caller wire.Side) {
	// Among callers that share an id, a response with no stream to tell by belongs to the one for which it was sent.
	stream := step.Stream
	if stream == "" && step.Call != nil {
		stream = step.Call.Stream
	}
	asked, retyped := s.ledger(caller).Match(m.ID.Key(), "", stream)
	if asked == nil {
		return
	}
	call := &asked.Note
	step.Call = cmp.Or(step.Call, call)
	if call.final {
		s.letGo(call) // its caller had given up
		return
	}
	if !call.hasResponse() {
		call.answerWith(step)
		if call.Use != nil {
			call.Use.noteResult(m.Result)
		}
	}
	// A strict caller ignores such an answer, and shows it by cancelling later.
	doubtful := retyped || m.JSONRPC != `"2.0"` || step.Of != nil && step.Of.Size != step.Size
	if doubtful {
		s.ledger(caller).Cancel(asked)
	} else {
		s.letGo(call)
	}
}
