package transcript

import (
	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The places in a message that name a request.
const (
	ProgressToken  = "params.progressToken"
	CancelledID    = "params.requestId"
	SubscriptionID = `params._meta.io\.modelcontextprotocol/subscriptionId`
)

type reader struct {
	viewer  wire.Side
	threads map[string]*thread
	order   []*thread
}

// thread is one session while it is being read.
type thread struct {
	Conversation
	session *sessions.Session
	open    map[*sessions.Call]*Call
	byID    map[name]*Call // the latest request with each id, answered or not
	byToken map[name]*Call
	streams map[string]*Call
	status  map[string]int // of exchanges whose request has not been seen yet
}

type name struct {
	from wire.Side
	id   wire.ID
}

func (r *reader) observe(e *wire.Event) {
	t := r.threads[e.Session]
	if t == nil {
		t = &thread{
			session: sessions.New(e.Session, e.Time), open: map[*sessions.Call]*Call{}, byID: map[name]*Call{},
			byToken: map[name]*Call{}, streams: map[string]*Call{}, status: map[string]int{},
		}
		t.Sessions = []string{e.Session}
		r.threads[e.Session], r.order = t, append(r.order, t)
	}
	call := t.streams[e.Stream]
	switch e.Type {
	case wire.EventMessage, wire.EventDelivery:
		r.message(t, e)
	case wire.EventHTTPResponse:
		if len(e.Faults) > 0 && r.viewer == wire.Server {
			break
		}
		if call != nil {
			call.Status = e.Status
		} else if e.Status >= 400 {
			t.status[e.Stream] = e.Status
		}
	case wire.EventStreamClose:
		if call != nil && call.Answer == nil && e.From == wire.Client && call.Cancelled.IsZero() {
			call.Cancelled = e.Time
		}
		delete(t.streams, e.Stream)
	case wire.EventExit:
		if e.Exit != nil && e.Exit.Code != 0 && (e.Reason == "" || e.Reason == wire.ReasonFault) {
			t.Exit = e.Exit
		}
	}
}

func (r *reader) message(t *thread, e *wire.Event) {
	seen := e.Type == wire.EventMessage && e.From == r.viewer || e.Delivered() == r.viewer
	from := r.viewer.Other()
	if e.Type == wire.EventMessage && e.From == r.viewer {
		from = r.viewer
	}
	for _, m := range e.Message.Parts() {
		var about *Call
		if seen && m.Raw != "" {
			step := &Step{Seq: e.Seq, Time: e.Time, From: from, Stream: e.Stream, Message: m}
			if from != r.viewer {
				step.Faults = e.Faults
			}
			t.add(step)
			about = step.About
		} else if m.Kind == wire.Response && e.Type == wire.EventMessage {
			about = t.answeredBy(e.From, e.Stream, m.ID)
		}
		if about != nil && len(e.Faults) > 0 && m.Kind != wire.Notification {
			about.Faulted = true
		}
	}
}

func (t *thread) add(s *Step) {
	t.Steps = append(t.Steps, s)
	m, asker := &s.Message, s.From.Other()
	paired := t.session.Observe(s.From, s.Stream, m, s.Time)
	switch {
	case m.Kind == wire.Request:
		s.About = &Call{Request: s, Status: t.status[s.Stream]}
		t.open[paired], t.byID[name{s.From, m.ID.Key()}] = s.About, s.About
		if token := Token(m); token != "" {
			t.byToken[name{s.From, token.Key()}] = s.About
		}
		if s.Stream != "" && s.From == wire.Client {
			t.streams[s.Stream] = s.About
		}
	case m.Kind == wire.Response || m.Kind != wire.Notification && m.Method == "" && m.ID != "":
		s.About = t.open[paired]
		if s.About == nil {
			s.About = t.answeredBy(s.From, s.Stream, m.ID)
		}
		delete(t.open, paired)
		if s.About != nil && s.About.Answer == nil {
			s.About.Answer = s
		}
	case m.Method == "notifications/progress":
		s.About = t.byToken[name{asker, idAt(m, ProgressToken)}]
	case m.Method == "notifications/cancelled":
		s.About = t.byID[name{s.From, idAt(m, CancelledID)}]
		if s.About != nil && s.About.Answer == nil && s.About.Cancelled.IsZero() {
			s.About.Cancelled = s.Time
		} else if call := t.byID[name{asker, idAt(m, CancelledID)}]; s.About == nil && call != nil && call.Listens() {
			s.About = call
		}
	case m.Kind == wire.Notification:
		s.About = t.byID[name{asker, idAt(m, SubscriptionID)}]
	}
}

// answeredBy finds the request for a response that pairing did not place: a repeat, a broken one, or one with a wrong id.
func (t *thread) answeredBy(from wire.Side, stream string, id wire.ID) *Call {
	own := t.streams[stream]
	if from != wire.Server {
		own = nil
	}
	if call := t.byID[name{from.Other(), id.Key()}]; call != nil && (own == nil || own.Request.Message.ID.Key() != id.Key()) {
		return call
	}
	return own
}

// Listens reports whether the request is a subscription, which stays unanswered for as long as it lives.
func (c *Call) Listens() bool { return c.Request.Message.Method == "subscriptions/listen" }

// Token returns the progress token of a request, or "".
func Token(m *wire.Message) wire.ID { return wire.ID(m.Param("_meta.progressToken").Raw) }

func idAt(m *wire.Message, path string) wire.ID { return wire.ID(gjson.Get(m.Raw, path).Raw).Key() }

// Replace returns a message with the value at path replaced and every other byte kept. It never adds a value, and it
// works on a broken message as far as that can be read.
func Replace(message, path, value string) string {
	old := gjson.Get(message, path)
	if old.Index == 0 {
		return message
	}
	return message[:old.Index] + value + message[old.Index+len(old.Raw):]
}
