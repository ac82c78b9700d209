// Package diagram lays a recording out as the rows of a sequence diagram and of a waterfall, for the viewer and the HTML
// report. Its rule: everything that a row says is decided here, so that the two only draw it and cannot disagree.
package diagram

import (
	"cmp"
	_ "embed"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/show"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// CSS is the style of rows, in the colours of Theme.
//
//go:embed diagram.css
var CSS string

// Once maxBytes of messages are in memory, only the first keptBytes of each further one are.
const (
	maxBytes  = 256 << 20
	keptBytes = 2 << 10
)

// Diagram holds the events of one recording. The zero value is ready for use. It is not safe for concurrent use.
type Diagram struct {
	entries []*entry
	calls   []*entry // one for each request, so several for a batch
	stderr  []*entry
	faulted []*entry // the peers' messages that faults fired on
	bytes   int
	summary Summary

	history   sessions.History
	threads   map[*sessions.Call]*thread
	exchanges map[exchangeKey]*exchange
	signIns   show.SignInExchanges
	holds     map[string][]stretch // by session, and under "" for all together
	findings  []wire.Finding
	marks     map[int64][]wire.Finding
	flagged   map[*thread]bool
	search    search
}

// entry is an event with its relations.
type entry struct {
	*wire.Event
	size       int  // of the message as it was
	clipped    bool // only the start of the message was kept
	unchanged  bool // a delivery of exactly what was sent
	failed     bool
	gist       string
	thread     *thread        // for a batch, that of its first call
	answer     *sessions.Step // set if a caller took the event for its answer
	exchange   *exchange
	signIn     show.SignInExchange
	of         *entry // the message that a delivery delivers
	deliveries []*entry
	copy       int // counts a message's deliveries from 1
}

// thread is the rows that are shown together: those of a call's messages, or any other message by itself.
type thread struct {
	method, tool      string
	call              *sessions.Call // nil unless there is a request
	messages          []*entry
	request, response *entry // the response is the receiver's, or else one that the proxy made
	faulted           bool
}

// faults names those that touched the call or any of its messages.
func (t *thread) faults() []string {
	names := slices.Clone(t.call.Faults)
	for _, m := range t.messages {
		for _, name := range m.Faults {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

type exchangeKey struct{ session, stream string }

// exchange is one HTTP request and its response.
type exchange struct {
	heads  []*entry
	thread *thread // of the message that was posted
}

// stretch is the events from one seq to another, during which the proxy kept something back.
type stretch struct{ first, last int64 }

// Add is given every event, in order, and keeps it.
func (d *Diagram) Add(event *wire.Event) {
	if n := len(d.entries); n > 0 && event.Seq <= d.entries[n-1].Seq {
		event.Seq = d.entries[n-1].Seq + 1 // an edited file may repeat a seq, and rows are found by theirs
	}
	steps := d.history.Add(event)
	e := &entry{Event: event, size: max(len(event.Message.Raw), int(event.Size))}
	if d.signIns == nil {
		d.signIns = show.SignInExchanges{}
	}
	e.signIn = d.signIns.Follow(event)
	e.gist, e.failed = e.shown().Detail(maxText), e.shown().Failed()
	d.joinExchange(e)
	for _, step := range steps {
		if step.Answers != nil {
			e.answer = cmp.Or(e.answer, step)
		}
	}
	switch e.Type {
	case wire.EventFinding, wire.EventAdvice, wire.EventEnd:
		return
	case wire.EventFault:
		d.summary.Firings += len(e.Firings())
		if of := d.find(e.Of); of != nil && of.thread != nil {
			e.thread, of.thread.faulted = of.thread, true
		}
	case wire.EventMessage:
		d.addMessage(e, steps)
	case wire.EventDelivery:
		d.addDelivery(e)
	case wire.EventStderr:
		d.stderr = append(d.stderr, e)
	}
	d.summary.count(e)
	d.limitMemory(e)
	d.entries = append(d.entries, e)
}

func (d *Diagram) addMessage(e *entry, steps []*sessions.Step) {
	for _, step := range steps {
		if step.Call != nil && step.Role != sessions.RoleNews {
			d.joinCall(e, step)
		}
	}
	if e.thread == nil {
		e.thread = &thread{method: firstPart(&e.Message).Method, messages: []*entry{e}, faulted: len(e.Faults) > 0}
	}
	if len(e.Firings()) > 0 {
		d.faulted = append(d.faulted, e)
	}
	if e.exchange != nil && e.exchange.thread == nil && e.From == wire.Client {
		e.exchange.thread = e.thread
	}
}

func (d *Diagram) joinCall(e *entry, step *sessions.Step) {
	call := step.Call
	if step == call.Request {
		t := &thread{method: call.Method, tool: call.Tool, call: call, request: e}
		put(&d.threads, call, t)
		row := e
		if e.thread != nil { // a further request of a batch has a row of its own in the waterfall
			brief := &wire.Event{Seq: e.Seq, Time: e.Time, Type: wire.EventMessage, Session: call.Session}
			row = &entry{Event: brief, thread: t}
		}
		d.calls = append(d.calls, row)
	}
	t := d.threads[call]
	if step == call.Response || step.Role == sessions.RoleResponse && t.response == nil {
		t.response = e
	}
	if len(t.messages) == 0 || t.messages[len(t.messages)-1] != e {
		t.messages = append(t.messages, e)
	}
	t.faulted = t.faulted || len(e.Faults) > 0
	e.thread = cmp.Or(e.thread, t)
}

func (d *Diagram) addDelivery(e *entry) {
	of := d.find(e.Of)
	if of == nil || of.Type != wire.EventMessage {
		e.thread = &thread{method: e.Message.Method, messages: []*entry{e}, faulted: true}
		return
	}
	of.deliveries = append(of.deliveries, e)
	e.of, e.thread = of, of.thread
	e.copy = len(of.deliveries)
	e.unchanged = e.size == of.size && strings.HasPrefix(e.Message.Raw, of.Message.Raw) // only its start may have been kept
	for _, session := range []string{"", e.Session} {
		put(&d.holds, session, withStretch(d.holds[session], stretch{of.Seq, e.Seq}))
	}
}

// withStretch appends the latest stretch, merged with those that it overlaps.
func withStretch(held []stretch, latest stretch) []stretch {
	for len(held) > 0 && held[len(held)-1].last >= latest.first {
		latest.first = min(latest.first, held[len(held)-1].first)
		held = held[:len(held)-1]
	}
	return append(held, latest)
}

func (d *Diagram) joinExchange(e *entry) {
	if e.Stream == "" {
		return
	}
	key := exchangeKey{e.Session, e.Stream}
	e.exchange = d.exchanges[key]
	if e.exchange == nil {
		e.exchange = &exchange{}
		put(&d.exchanges, key, e.exchange)
	}
	if e.Type == wire.EventHTTPRequest || e.Type == wire.EventHTTPResponse {
		e.exchange.heads = append(e.exchange.heads, e)
	}
}

func (d *Diagram) limitMemory(e *entry) {
	if m := e.Message; d.bytes > maxBytes && len(m.Raw) > keptBytes {
		// The event's strings may all be parts of its line, which any one of them would keep in memory.
		e.Event = &wire.Event{
			Seq: e.Seq, Time: e.Time, Type: wire.EventType(clone(e.Type)), Session: clone(e.Session), Stream: clone(e.Stream),
			From: wire.Side(clone(e.From)), To: wire.Side(clone(e.To)), Of: e.Of, Faults: e.Faults, Undeliverable: e.Undeliverable,
			Message: wire.Message{Raw: clone(m.Raw[:keptBytes]), Kind: m.Kind, ID: m.ID, Method: m.Method},
		}
		e.clipped = true
	}
	d.bytes += len(e.Message.Raw)
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func clone[S ~string](s S) string { return human.Clip(string(s), len(s)) }

// position returns the index of the first of entries that is at or after seq, and whether it is at it.
func position(entries []*entry, seq int64) (int, bool) {
	return slices.BinarySearchFunc(entries, seq, func(e *entry, seq int64) int { return cmp.Compare(e.Seq, seq) })
}

func (d *Diagram) find(seq int64) *entry {
	if i, found := position(d.entries, seq); found {
		return d.entries[i]
	}
	return nil
}

// owner returns the thread that an event is part of, itself or by its HTTP exchange, or nil.
func (e *entry) owner() *thread {
	if e.thread == nil && e.exchange != nil {
		return e.exchange.thread
	}
	return e.thread
}

// arrival returns the event at which a message first reached its receiver, or nil if it has not.
func (e *entry) arrival() *entry {
	if e.Delivered() != "" {
		return e
	}
	for _, delivery := range e.deliveries {
		if delivery.Delivered() != "" {
			return delivery
		}
	}
	return nil
}

// firstPart returns the element that stands for a batch, or else the message itself.
func firstPart(m *wire.Message) *wire.Message {
	if len(m.Items) > 0 {
		return &m.Items[0]
	}
	return m
}
