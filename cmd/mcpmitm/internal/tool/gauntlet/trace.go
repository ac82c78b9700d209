package gauntlet

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// message is a message, or a batch, as a peer sent it.
type message struct {
	wire.Event
	step *sessions.Step // of a batch, that of its first element
	call *sessions.Call // the request that it is, answers or cancels
}

// delivery returns the step at which a message that a fault touched first arrived, or nil.
func (m *message) delivery() *sessions.Step {
	for _, delivery := range m.step.Deliveries {
		if delivery.Delivered {
			return delivery
		}
	}
	return nil
}

// deliveredAt returns the number of the delivery's event, or 0.
func (m *message) deliveredAt() int64 {
	if delivery := m.delivery(); delivery != nil {
		return delivery.Seq
	}
	return 0
}

// revision returns the revision that a result was sent in, or "".
func (m *message) revision() wire.Revision {
	switch {
	case m.call == nil || m.Message.Result == "":
		return ""
	case m.call.Method == "initialize":
		return wire.Revision(gjson.Get(m.Message.Result, "protocolVersion").Str)
	}
	return m.call.Revision
}

// recordedFiring is a firing as events tell of it.
type recordedFiring struct {
	name string
	hit  *message
	at   time.Time
}

// trace is what the events of one run say. It is built from nothing else, so a recording gives the same one.
type trace struct {
	client, server wire.Transport
	events         []*wire.Event
	messages       []*message
	steps          []*sessions.Step // every message and delivery, those that the proxy made up included
	calls          []*sessions.Call // the peers' own
	fired          []recordedFiring
	clientActivity []time.Time
	exits          []wire.Event
	findings       []wire.Finding
	hostAdvice     []wire.Finding
	model          modelTrace
	serverLines    []string // the last of its standard error
	gap            bool
	unreachable    bool // the proxy gave up on an HTTP exchange, and no fault had a hand in that

	over              bool // the client has ended, or is being stopped
	takesLastFindings bool // those that are made after that still count

	sessionStream string // on HTTP+SSE, the stream that a session lasts as long as
	clientLeft    bool   // it has closed that stream

	largeIDFailure map[wire.Side]string // how a peer mishandled an id above 2^53

	serverLog map[string]bool // the lines of the server's standard error
	resumable map[string]bool // the streams on which the client was given an event id
	refusals  map[string]int  // the error statuses of HTTP exchanges
	harmless  map[string]bool // the tools listed as read-only or idempotent

	exchanges exchanges
	byStream  map[string]*exchange

	history sessions.History
	bySeq   map[int64]*message
	words   vocabulary
}

const keptServerLines = 100

func newTrace() *trace {
	return &trace{
		serverLog: map[string]bool{}, resumable: map[string]bool{}, harmless: map[string]bool{}, refusals: map[string]int{},
		history: sessions.History{Keep: true}, bySeq: map[int64]*message{}, largeIDFailure: map[wire.Side]string{},
		byStream: map[string]*exchange{},
	}
}

func (t *trace) observe(e *wire.Event) {
	if t.over && (e.Finding == nil || !t.takesLastFindings) {
		return
	}
	t.events = append(t.events, new(*e))
	steps := t.history.Add(e)
	switch e.Type {
	case wire.EventSessionOpen:
		if t.client == "" {
			t.client, t.server = e.Client, e.Server
		}
		t.clientActivity = append(t.clientActivity, e.Time)
	case wire.EventMessage, wire.EventDelivery:
		t.steps = append(t.steps, steps...)
		if e.Type == wire.EventMessage && e.From != wire.Proxy {
			t.addMessage(e, steps)
		}
	case wire.EventHTTPResponse:
		if e.Status >= 400 {
			t.refusals[e.Stream] = e.Status
		}
	case wire.EventSSE:
		if e.Name == "endpoint" {
			t.sessionStream, t.clientLeft = e.Stream, false
		}
	case wire.EventStreamClose:
		if t.client == wire.HTTP && e.From == wire.Client && e.Stream != "" && e.Stream == t.sessionStream {
			t.clientLeft = true
		}
		if t.server == wire.HTTP && e.From == wire.Proxy && e.Reason == wire.ReasonCut && len(e.Faults) == 0 {
			t.unreachable = true
		}
	case wire.EventStderr:
		t.serverLog[strings.TrimSpace(e.Text)] = true
		t.serverLines = append(lastOf(t.serverLines, keptServerLines), e.Text)
	case wire.EventExit:
		t.exits = append(t.exits, *e)
	case wire.EventFinding:
		t.findings = append(t.findings, *e.Finding)
	case wire.EventAdvice:
		if isHostFinding(*e.Finding) {
			t.hostAdvice = append(t.hostAdvice, *e.Finding)
		}
		if e.Finding.ID == "rpc.large-id" {
			t.largeIDFailure[e.Finding.Side] = "did not keep the id: " + e.Finding.Message
		}
	case wire.EventGap:
		t.gap = true
	}
	t.observeHTTP(e)
	t.observeModel(e)
	t.addFirings(e)
	// Closing an HTTP exchange is no sign of life: that is the other half of the server closing it.
	if e.From == wire.Client && (e.Type != wire.EventStreamClose || e.Stream == "") {
		t.clientActivity = append(t.clientActivity, e.Time)
	}
	if e.EventID != "" && !e.Unterminated && (e.Type == wire.EventSSE || e.Delivered() == wire.Client) {
		t.resumable[e.Stream] = true
	}
}

func (t *trace) addMessage(e *wire.Event, steps []*sessions.Step) {
	m := &message{Event: *e, step: steps[0]}
	t.messages = append(t.messages, m)
	t.bySeq[e.Seq] = m
	for _, step := range steps {
		if step.Call == nil || step.Role == sessions.RoleNews {
			continue
		}
		if m.call == nil {
			m.call = step.Call
		}
		if step.Role == sessions.RoleRequest {
			t.calls = append(t.calls, step.Call)
		}
		if step.Role == sessions.RoleResponse && step.Call.Method == "tools/list" {
			t.noteTools(step.Message.Result)
		}
	}
}

func (t *trace) addFirings(e *wire.Event) {
	for _, f := range e.Firings() {
		if hit := t.bySeq[f.Seq]; hit != nil {
			t.fired = append(t.fired, recordedFiring{f.Fault, hit, e.Time})
		}
	}
	// A firing on a message that another fault made up has no event of its own, and shows only in what follows from it.
	for _, name := range e.Faults {
		if len(t.fired) > 0 && !t.hasFired(name) {
			t.fired = append(t.fired, recordedFiring{name, t.fired[len(t.fired)-1].hit, e.Time})
		}
	}
}

func (t *trace) hasFired(name string) bool {
	return slices.ContainsFunc(t.fired, func(f recordedFiring) bool { return f.name == name })
}

func (t *trace) anyFired() bool { return len(t.fired) > 0 }

func (t *trace) noteTools(result string) {
	for _, tool := range gjson.Get(result, "tools").Array() {
		hints := tool.Get("annotations")
		t.harmless[tool.Get("name").Str] = hints.Get("readOnlyHint").Bool() || hints.Get("idempotentHint").Bool()
	}
}

// traffic returns the words of everything that either side sent or was given.
func (t *trace) traffic() vocabulary {
	if t.words == nil {
		t.words = vocabulary{}
		for _, step := range t.steps {
			t.words.addJSON(gjson.Parse(step.Message.Raw), 0)
		}
	}
	return t.words
}

// overlapped reports whether the sender of c had another request open at some time while c was.
func (t *trace) overlapped(c *sessions.Call) bool {
	return slices.ContainsFunc(t.calls, func(other *sessions.Call) bool {
		sameCaller := other != c && other.From == c.From && other.Session == c.Session
		return sameCaller && !other.IsSubscription() && !answeredBy(other, c.Time) && !answeredBy(c, other.Time)
	})
}

// answeredBy reports whether a request's receiver had responded by some time.
func answeredBy(c *sessions.Call, deadline time.Time) bool {
	return c.Response != nil && !c.Response.Time.After(deadline)
}

// cancelled reports whether a caller sent a cancellation. One that crossed the answer counts, unlike in the call's outcome.
func (t *trace) cancelled(c *sessions.Call) bool {
	return slices.ContainsFunc(t.messages, func(m *message) bool { return m.call == c && m.step.Role == sessions.RoleCancellation })
}

func lastOf(lines []string, n int) []string { return lines[max(len(lines)-n, 0):] }
