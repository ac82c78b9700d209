// Package diagram lays a recording out as the rows of a sequence diagram and of a waterfall, for the viewer and the HTML
// report. Its rule: everything that a row says is decided here, so that the two only draw it and cannot disagree.
package diagram

import (
	"cmp"
	_ "embed"
	"slices"
	"weak"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/show"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// CSS is the style of rows, in the colours of Theme.
//
//go:embed diagram.css
var CSS string

// Diagram holds how the events of one recording relate, and reads what they say from the file when it is asked. The zero value
// has no file, and keeps its events in memory. It is not safe for concurrent use.
type Diagram struct {
	entries []*entry
	calls   []*thread // one for each request, so several for a batch
	stderr  []*entry
	faulted []*entry // the peers' messages that faults fired on
	summary Summary
	ended   bool

	file   *record.Reader
	whole  map[*entry]*wire.Event // the events that the file cannot give again
	briefs map[*entry]*brief      // of large events, so that drawing their rows reads nothing

	history   sessions.History
	batched   map[weak.Pointer[sessions.Call]]*thread // the threads that are not their request's own, as in a batch
	others    map[*thread][]*entry                    // the messages of a thread beside its first and its response
	answered  map[*entry][]*thread                    // the calls that an event answered, apart from that of its own thread
	resent    map[wire.ID]*thread                     // the calls that the user had the proxy make
	sessions  map[string]*session
	exchanges map[exchangeKey]*exchange // the open ones
	signIns   show.SignInExchanges
	model     model
	traits    map[traits]*traits
	states    map[state]*state
	subjects  map[subject]*subject
	holds     []stretch // of all sessions together

	findings []wire.Finding
	marks    map[int64][]wire.Finding
	flagged  map[*thread]bool
	search   search
}

// New returns a diagram for the events that will be read from file, each of which must be added before the next is read. It can
// be used until file is closed.
func New(file *record.Reader) *Diagram {
	file.KeepText()
	return &Diagram{file: file}
}

// session is what the entries of one session share. Events of no session have one with no name.
type session struct {
	name    string
	closed  bool
	holds   []stretch
	setting setting
}

type exchangeKey struct{ session, stream string }

// exchange is one HTTP request and its response.
type exchange struct {
	heads   []*entry
	thread  *thread // of the message that was posted
	setting setting
}

// stretch is the events from one seq to another, during which the proxy kept something back.
type stretch struct{ first, last int64 }

// Add is given every event, in order.
func (d *Diagram) Add(event *wire.Event) {
	if d.sessions == nil {
		d.sessions, d.signIns = map[string]*session{}, show.SignInExchanges{}
		d.history.OnEnd = d.updateCall
	}
	if n := len(d.entries); n > 0 && event.Seq <= d.entries[n-1].seq {
		event.Seq = d.entries[n-1].seq + 1 // an edited file may repeat a seq, and rows are found by theirs
	}
	if event.Type == wire.EventFinding || event.Type == wire.EventAdvice || event.Type == wire.EventEnd {
		d.ended = d.ended || event.Type == wire.EventEnd
		return
	}
	e := &entry{seq: event.Seq, micros: event.Time.UnixMicro(), setting: &d.session(event.Session).setting}
	e.traits = shared(&d.traits, traitsOf(event, d.signIns.Follow(event)))
	d.entries = append(d.entries, e)
	d.joinExchange(e, event.Stream)
	steps := d.history.Add(event)
	switch e.Type {
	case wire.EventFault:
		d.addFault(e, event.Of)
	case wire.EventMessage:
		d.addMessage(e, event, steps)
	case wire.EventDelivery:
		d.addDelivery(e, event)
	case wire.EventResend:
		d.addResent(e, &event.Message)
	case wire.EventHTTPRequest, wire.EventHTTPResponse, wire.EventHTTPBody:
		d.addSignIn(e, event)
	case wire.EventModelOffer, wire.EventModelCall, wire.EventModelResult:
		d.addModel(e, event)
	case wire.EventFaults:
		if dropped := d.find(event.Of); dropped != nil {
			d.amend(dropped, func(t *traits) { t.keptBack = false })
		}
	case wire.EventStderr:
		d.stderr = append(d.stderr, e)
	case wire.EventSessionClose:
		e.session.closed = true
	}
	for _, step := range steps {
		d.followCall(step.Call)
		d.followCall(step.Answers)
	}
	d.summary.count(e, event)
	d.locate(e, event)
}

// End says that no event follows. What the proxy still held is lost, and what was kept for pairing later messages is let go.
func (d *Diagram) End() {
	d.ended = true
	d.history, d.batched = sessions.History{}, nil
}

func (d *Diagram) session(name string) *session {
	if d.sessions[name] == nil {
		name = clone(name)
		s := &session{name: name}
		s.setting.session, d.sessions[name] = s, s
	}
	return d.sessions[name]
}

func (d *Diagram) addMessage(e *entry, event *wire.Event, steps []*sessions.Step) {
	for part, step := range steps {
		if step.Call != nil && step.Role != sessions.RoleNews {
			d.joinCall(e, step, part)
		}
	}
	if e.thread == nil {
		e.thread = d.newThread(e, subject{method: firstPart(&event.Message).Method})
	}
	if e.faultNames != "" {
		d.markFaulted(e.thread)
	}
	if len(event.Firings()) > 0 {
		d.faulted = append(d.faulted, e)
	}
	if e.exchange != nil && e.exchange.thread == nil && e.From == wire.Client {
		e.exchange.thread = e.thread
	}
}

// addFault notes a fault that fired on a message which an earlier one had kept back.
func (d *Diagram) addFault(e *entry, seq int64) {
	of := d.find(seq)
	if of == nil || of.thread == nil {
		return
	}
	e.thread = of.thread
	d.markFaulted(e.thread)
	d.amend(of, func(t *traits) { t.keptBack = e.keptBack })
}

func (d *Diagram) addDelivery(e *entry, event *wire.Event) {
	of := d.find(event.Of)
	if of == nil || of.Type != wire.EventMessage {
		e.thread = d.newThread(e, subject{method: e.Method})
		d.markFaulted(e.thread)
		return
	}
	of.link(&links{deliveries: append(of.deliveries(), e)})
	e.link(&links{original: of})
	e.thread = of.thread
	sent := d.read(of)
	d.amend(e, func(t *traits) {
		t.unchanged = event.Message.Raw == sent.Message.Raw && sizeOf(event) == sizeOf(sent)
		t.idChanged = event.Message.ID != sent.Message.ID
	})
	d.holds = withStretch(d.holds, stretch{of.seq, e.seq})
	e.session.holds = withStretch(e.session.holds, stretch{of.seq, e.seq})
}

// withStretch appends the latest stretch, merged with those that it overlaps.
func withStretch(held []stretch, latest stretch) []stretch {
	for len(held) > 0 && held[len(held)-1].last >= latest.first {
		latest.first = min(latest.first, held[len(held)-1].first)
		held = held[:len(held)-1]
	}
	return append(held, latest)
}

func (d *Diagram) joinExchange(e *entry, stream string) {
	if stream == "" {
		return
	}
	key := exchangeKey{e.session.name, stream}
	x := d.exchanges[key]
	if x == nil {
		x = &exchange{}
		x.setting = setting{session: e.session, exchange: x}
		put(&d.exchanges, exchangeKey{key.session, clone(stream)}, x)
	}
	e.setting = &x.setting
	switch e.Type {
	case wire.EventHTTPRequest, wire.EventHTTPResponse:
		e.exchange.heads = append(e.exchange.heads, e)
	case wire.EventStreamClose:
		delete(d.exchanges, key)
	}
}

// amend changes the traits of one entry, and not of those that shared them.
func (d *Diagram) amend(e *entry, change func(*traits)) {
	changed := *e.traits
	change(&changed)
	e.traits = shared(&d.traits, changed)
}

// shared returns the one copy of a value that all who have it point to.
func shared[T comparable](known *map[T]*T, value T) *T {
	if (*known)[value] == nil {
		put(known, value, new(value))
	}
	return (*known)[value]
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
	return slices.BinarySearchFunc(entries, seq, func(e *entry, seq int64) int { return cmp.Compare(e.seq, seq) })
}

func (d *Diagram) find(seq int64) *entry {
	if len(d.entries) == 0 {
		return nil
	}
	// Most searches are for a recent event, and most seqs follow each other.
	last := len(d.entries) - 1
	if i := int64(last) - (d.entries[last].seq - seq); i >= 0 && i <= int64(last) && d.entries[i].seq == seq {
		return d.entries[i]
	}
	if i, found := position(d.entries, seq); found {
		return d.entries[i]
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
