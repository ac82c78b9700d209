package show

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

type stats struct {
	Page
	filter Filter
	rows   map[string]*row
	// history is given the parts of a batch one at a time, so that each call in it counts.
	history sessions.History
}

type row struct {
	name           string
	calls, errors  int
	sent, received int64
	latencies      []time.Duration
}

// Stats returns the view that prints calls, errors, latencies and bytes for each tool and each other method. Latency
// runs from a request to the response as its sender sent it. Only the filter's Session, Method and Tool apply.
func Stats(p Page, f Filter) View {
	return &stats{Page: p, filter: Filter{Session: f.Session, Method: f.Method, Tool: f.Tool}, rows: map[string]*row{}}
}

func (s *stats) Add(e Entry) {
	for _, m := range e.Message.Parts() {
		part := *e.Event
		part.Message = m
		entry := Entry{Event: &part, Call: s.history.Observe(&part)}
		if entry.Call == nil || !s.filter.Match(entry) {
			continue
		}
		name := human.Clip(words(entry.Call.Method, entry.Call.Tool), 80)
		r := s.rows[name]
		if r == nil {
			r = &row{name: name}
			s.rows[name] = r
		}
		switch m.Kind {
		case wire.Request:
			r.calls, r.sent = r.calls+1, r.sent+entry.bytes()
		case wire.Response:
			r.latencies, r.received = append(r.latencies, e.Time.Sub(entry.Call.Time)), r.received+entry.bytes()
			if entry.Failed() {
				r.errors++
			}
		}
	}
}

func (s *stats) End([]wire.Finding) error {
	if len(s.rows) == 0 {
		fmt.Fprintln(s, "no calls")
	}
	table := display.Table{Columns: strings.Fields("METHOD CALLS ERRORS UNANSWERED P50 P90 P95 P99 MAX SENT RECEIVED")}
	for _, r := range slices.SortedFunc(maps.Values(s.rows), func(a, b *row) int { return cmp.Or(b.calls-a.calls, cmp.Compare(a.name, b.name)) }) {
		slices.Sort(r.latencies)
		table.Rows = append(table.Rows, []string{
			r.name, fmt.Sprint(r.calls), fmt.Sprint(r.errors), fmt.Sprint(r.calls - len(r.latencies)),
			r.percentile(50), r.percentile(90), r.percentile(95), r.percentile(99), r.percentile(100), Bytes(r.sent), Bytes(r.received),
		})
	}
	table.Print(s, "")
	return nil
}

// percentile goes by nearest rank, so it is always a latency that was seen.
func (r *row) percentile(p int) string {
	if len(r.latencies) == 0 {
		return "-"
	}
	return Duration(r.latencies[(len(r.latencies)*p+99)/100-1])
}
