package diagram

import (
	"cmp"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Filter chooses rows. Its zero value takes all but routine HTTP events.
type Filter struct {
	Session, Method, Tool string
	Text                  string // in any letter case
	Faults                bool   // only calls that a fault touched
	Findings              bool   // only calls with a finding
	HTTP                  bool   // routine HTTP events too
}

// Window chooses at most Limit rows: about the event Around if that is set, or else from Offset, which counts from the
// end if it is negative.
type Window struct {
	Offset, Limit int
	Around        int64
	Slowest       bool // the waterfall has the longest wait first, and starts all its calls together
}

// Page is a window on the rows that pass a filter.
type Page[R any] struct {
	Total  int `json:"total"`
	Offset int `json:"offset"`
	Index  int `json:"index"` // of the row nearest to Around
	Rows   []R `json:"rows"`
}

// page draws a window on items. Index is that of the one nearest to Around.
func page[T, R any](items []T, w Window, index int, draw func(T) R) Page[R] {
	p := Page[R]{Total: len(items), Offset: w.Offset, Rows: []R{}}
	if w.Around != 0 {
		p.Index, p.Offset = index, index-w.Limit/2
	} else if w.Offset < 0 {
		p.Offset += p.Total
	}
	p.Offset = max(0, min(p.Offset, p.Total-w.Limit))
	for _, item := range items[p.Offset:min(p.Total, p.Offset+w.Limit)] {
		p.Rows = append(p.Rows, draw(item))
	}
	return p
}

// choose returns the entries that pass a filter.
func (d *Diagram) choose(f Filter) []*entry {
	if f.Text != "" {
		d.look(f.Text)
	}
	none := &thread{state: &state{subject: &subject{}}}
	return passing(d.entries, func(e *entry) bool {
		return d.passes(f, e, cmp.Or(e.owner(), none)) && (f.Text == "" || d.isFound(e)) && (f.HTTP || !d.isHidden(e, f))
	})
}

// passing returns the items that pass. It copies none if all do, so its result must not be changed.
func passing[T any](all []T, passes func(T) bool) []T {
	passed, count := make([]bool, len(all)), 0
	for i, item := range all {
		passed[i] = passes(item)
		if passed[i] {
			count++
		}
	}
	if count == len(all) {
		return all
	}
	chosen := make([]T, 0, count) // growing it would leave several times its size as garbage
	for i, item := range all {
		if passed[i] {
			chosen = append(chosen, item)
		}
	}
	return chosen
}

// isHidden reports whether an event is routine, and nothing calls for its row. A search does, unless a message can stand for it.
func (d *Diagram) isHidden(e *entry, f Filter) bool {
	return e.routine && d.marks[e.seq] == nil && (f.Text == "" || e.owner() != nil)
}

// chooseCalls returns the calls that pass a filter.
func (d *Diagram) chooseCalls(f Filter) []*thread {
	if f.Text != "" {
		d.look(f.Text)
	}
	return passing(d.calls, func(t *thread) bool { return d.passes(f, t.request(), t) && (f.Text == "" || d.isCallFound(t)) })
}

// passes applies all of a filter but Text and HTTP to an event of a thread.
func (d *Diagram) passes(f Filter, e *entry, t *thread) bool {
	switch {
	case f.Session != "" && !e.bearsOn(f.Session),
		f.Method != "" && t.method != f.Method && e.Method != f.Method,
		f.Tool != "" && t.tool != f.Tool,
		f.Faults && !t.faulted && e.faultNames == "" && e.Type != wire.EventFaults,
		f.Findings && !d.flagged[t] && d.marks[e.seq] == nil:
		return false
	}
	return true
}

// bearsOn reports whether an event is shown with a session. The model's belong to none, but go with the requests made for them.
func (e *entry) bearsOn(session string) bool {
	if !isModel(e.Type) {
		return e.session.name == session || e.Type == wire.EventGap
	}
	return e.thread == nil || e.thread.request() == nil || e.thread.request().session.name == session
}
