package diagram

import (
	"net/http"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/show"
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
}

// Page is a window on the rows that pass a filter.
type Page[R any] struct {
	Total  int `json:"total"`
	Offset int `json:"offset"`
	Index  int `json:"index"` // of the row nearest to Around
	Rows   []R `json:"rows"`
}

func page[R any](entries []*entry, w Window, draw func(*entry) R) Page[R] {
	p := Page[R]{Total: len(entries), Offset: w.Offset, Rows: []R{}}
	if w.Around != 0 {
		p.Index, _ = position(entries, w.Around)
		p.Offset = p.Index - w.Limit/2
	} else if w.Offset < 0 {
		p.Offset += p.Total
	}
	p.Offset = max(0, min(p.Offset, p.Total-w.Limit))
	for _, e := range entries[p.Offset:min(p.Total, p.Offset+w.Limit)] {
		p.Rows = append(p.Rows, draw(e))
	}
	return p
}

// search remembers which entries hold the text last looked for, so that scrolling and new traffic do not repeat the work.
type search struct {
	text   string
	looked int
	found  map[*entry]bool
}

func (s *search) update(entries []*entry, text string) {
	text = strings.ToLower(text)
	if text != s.text {
		*s = search{text: text, found: map[*entry]bool{}}
	}
	for _, e := range entries[s.looked:] {
		if (show.Filter{Search: text}).Match(e.shown()) || slices.Contains(e.Faults, text) {
			s.found[e] = true
		}
	}
	s.looked = len(entries)
}

// choose returns the entries that pass a filter. With whole, the text may be in any message of an entry's call.
func (d *Diagram) choose(entries []*entry, f Filter, whole bool) []*entry {
	if f.Text != "" {
		d.search.update(d.entries, f.Text)
	}
	found := func(e *entry) bool {
		inID := func(m wire.Finding) bool { return strings.Contains(m.ID, d.search.text) }
		return d.search.found[e] || slices.ContainsFunc(d.marks[e.Seq], inID)
	}
	chosen := make([]*entry, 0, len(entries))
	var none thread
	for _, e := range entries {
		t := e.owner()
		if t == nil {
			t = &none
		}
		switch {
		case f.Session != "" && e.Session != f.Session && e.Type != wire.EventGap,
			f.Method != "" && t.method != f.Method && e.Message.Method != f.Method,
			f.Tool != "" && t.tool != f.Tool,
			f.Faults && !t.faulted && len(e.Faults) == 0 && e.Type != wire.EventFaults,
			f.Findings && !d.flagged[t] && d.marks[e.Seq] == nil,
			f.Text != "" && !found(e) && (!whole || !slices.ContainsFunc(t.messages, found)),
			!f.HTTP && e.routine() && d.marks[e.Seq] == nil:
		default:
			chosen = append(chosen, e)
		}
	}
	return chosen
}

// routine reports whether an event is HTTP that only does what its message implies.
func (e *entry) routine() bool {
	switch e.Type {
	case wire.EventHTTPRequest, wire.EventBridgeRequest:
		return len(e.Faults) == 0 && e.Method == http.MethodPost
	case wire.EventHTTPResponse, wire.EventBridgeResponse:
		return len(e.Faults) == 0 && e.Status < http.StatusMultipleChoices
	case wire.EventStreamClose:
		return len(e.Faults) == 0 && e.Stream != "" && e.Reason == wire.ReasonEnd
	case wire.EventSSE:
		return e.Text == ""
	}
	return false
}
