package gauntlet

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// call is a request as its sender made it, and what became of it.
type call struct {
	*sessions.Call
	session  string
	params   string
	arrived  bool // its receiver got it whole
	answered time.Time
	refused  bool // the answer was an error
}

// sent is a message as its sender made it.
type sent struct {
	wire.Event
	call       *call // the request that it is, answers or cancels
	deliveries []wire.Event
}

// trace is what the events of one run say. It is built from nothing else, so a recording gives the same one.
type trace struct {
	client, server wire.Transport
	messages       []*sent
	calls          []*call
	hit            *sent // the first message that a fault fired on
	fired          time.Time
	faults         []string    // the names of all that fired
	clientActivity []time.Time // of life in the client
	exits          []wire.Event
	findings       []wire.Finding
	serverLines    []string // the last of its standard error
	gap            bool

	serverLog map[string]bool // the lines of the server's standard error
	resumable map[string]bool // the streams on which the client was given an event id
	refusals  map[string]int  // the error statuses of HTTP exchanges
	harmless  map[string]bool // the tools listed as read-only or idempotent

	sessions map[string]*sessions.Session
	byCall   map[*sessions.Call]*call
	bySeq    map[int64]*sent
	words    vocabulary
}

func newTrace() *trace {
	return &trace{
		serverLog: map[string]bool{}, resumable: map[string]bool{}, harmless: map[string]bool{}, refusals: map[string]int{},
		sessions: map[string]*sessions.Session{}, byCall: map[*sessions.Call]*call{}, bySeq: map[int64]*sent{},
	}
}

func (t *trace) observe(e *wire.Event) {
	switch e.Type {
	case wire.EventSessionOpen:
		if t.client == "" {
			t.client, t.server = e.Client, e.Server
		}
		t.clientActivity = append(t.clientActivity, e.Time)
	case wire.EventMessage:
		t.message(e)
	case wire.EventFault:
		t.fire(t.bySeq[e.Of], e)
	case wire.EventDelivery:
		if m := t.bySeq[e.Of]; m != nil && !e.Undeliverable {
			m.deliveries = append(m.deliveries, *e)
			if m.call != nil && m.Message.Kind == wire.Request && e.Message.Kind == wire.Request && !e.Unterminated {
				m.call.arrived = true
			}
			// Only its delivery has the id of a request that was renamed.
			if m.call == nil && m.Message.Kind == wire.Response && slices.Contains(e.Faults, "rename-id") {
				t.pair(m, e)
			}
		}
	case wire.EventHTTPResponse:
		if e.Status >= 400 {
			t.refusals[e.Stream] = e.Status
		}
	case wire.EventStderr:
		t.serverLog[strings.TrimSpace(e.Text)] = true
		t.serverLines = append(t.serverLines[max(len(t.serverLines)-100, 0):], e.Text)
	case wire.EventExit:
		t.exits = append(t.exits, *e)
	case wire.EventFinding:
		t.findings = append(t.findings, *e.Finding)
	case wire.EventGap:
		t.gap = true
	}
	// Closing an HTTP exchange is no sign of life: that is the other half of the server closing it.
	if e.From == wire.Client && (e.Type != wire.EventStreamClose || e.Stream == "") {
		t.clientActivity = append(t.clientActivity, e.Time)
	}
	if e.EventID != "" && !e.Unterminated && (e.Type == wire.EventSSE || e.Delivered() == wire.Client) {
		t.resumable[e.Stream] = true
	}
}

func (t *trace) message(e *wire.Event) {
	m := &sent{Event: *e}
	t.messages, t.bySeq[e.Seq] = append(t.messages, m), m
	if e.From == wire.Proxy {
		return
	}
	if len(e.Faults) > 0 {
		t.fire(m, e)
	}
	t.pair(m, e)
}

// pair links m to its request, going by the message of e.
func (t *trace) pair(m *sent, e *wire.Event) {
	s := t.sessions[e.Session]
	if s == nil {
		s = sessions.New(e.Session, e.Time)
		t.sessions[e.Session] = s
	}
	for _, part := range e.Message.Parts() {
		found := s.Observe(m.From, m.Stream, &part, e.Time)
		c := t.byCall[found]
		switch {
		case part.Kind == wire.Request:
			c = &call{Call: found, session: e.Session, params: part.Params, arrived: e.Delivered() != ""}
			t.calls, t.byCall[found] = append(t.calls, c), c
		case part.Kind == wire.Response && c != nil:
			c.answered, c.refused = e.Time, part.Error != "" || gjson.Get(part.Result, "isError").Bool()
			if c.Method == "tools/list" {
				t.noteTools(part.Result)
			}
		}
		if m.call == nil {
			m.call = c
		}
	}
}

func (t *trace) fire(m *sent, e *wire.Event) {
	if t.hit == nil && m != nil {
		t.hit, t.fired = m, e.Time
	}
	t.faults = append(t.faults, e.Faults...)
}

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
		for _, m := range t.messages {
			for _, e := range append([]wire.Event{m.Event}, m.deliveries...) {
				t.words.addJSON(gjson.Parse(e.Message.Raw), 0)
			}
		}
	}
	return t.words
}

// addJSON adds keys and values, both as written and without their escapes, since a client may print either.
func (v vocabulary) addJSON(value gjson.Result, depth int) {
	if value.Type != gjson.JSON || depth > 32 {
		v.add(value.Raw + " " + value.Str)
		return
	}
	value.ForEach(func(key, item gjson.Result) bool {
		v.addJSON(key, depth+1)
		v.addJSON(item, depth+1)
		return true
	})
}

// toolCall is a tool with its arguments, in one spelling.
type toolCall struct{ tool, arguments string }

// toolCalls counts the tool calls that reached the server. A further round of a call that asked for input is not another call.
func (t *trace) toolCalls() map[toolCall]int {
	counts := map[toolCall]int{}
	for _, c := range t.calls {
		further := gjson.Get(c.params, "inputResponses").Exists() || gjson.Get(c.params, "requestState").Exists()
		if c.Tool != "" && c.arrived && !further {
			counts[c.toolCall()]++
		}
	}
	return counts
}

func (c *call) toolCall() toolCall {
	return toolCall{c.Tool, gjson.Get(c.params, `arguments|@pretty:{"sortKeys":true}|@ugly`).Raw}
}

// overlapped reports whether the sender of c had another request open at some time while c was.
func (t *trace) overlapped(c *call) bool {
	before := func(a, b *call) bool { return !a.answered.IsZero() && !a.answered.After(b.Time) }
	return slices.ContainsFunc(t.calls, func(other *call) bool {
		lasting := other.Method == "subscriptions/listen"
		return other != c && other.From == c.From && other.session == c.session && !lasting && !before(other, c) && !before(c, other)
	})
}

// revision returns the revision that a response was sent in, or "".
func (m *sent) revision() wire.Revision {
	switch {
	case m.call == nil || m.Message.Result == "":
		return ""
	case m.call.Method == "initialize":
		return wire.Revision(gjson.Get(m.Message.Result, "protocolVersion").Str)
	}
	return m.call.Revision
}
