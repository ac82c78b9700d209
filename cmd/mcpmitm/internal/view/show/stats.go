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
}

type row struct {
	name            string
	calls, errors   int
	sent, received  int64
	latencies       []time.Duration // of the calls that were answered
	cancelled, lost waits
}

// waits sums up calls that ended without an answer.
type waits struct {
	calls   int
	longest time.Duration
}

// Stats returns the view that prints calls, errors, latencies and bytes for each tool and each other method. Only the filter's
// Session, Method and Tool apply.
func Stats(p Page, f Filter) View {
	return &stats{Page: p, filter: f, rows: map[string]*row{}}
}

func (s *stats) Add(Entry) {}

func (s *stats) addCall(call *sessions.Call) {
	madeByFault := call.Request.From == wire.Proxy && len(call.Request.Faults) > 0
	if madeByFault || !fits(s.filter.Session, call.Session) || !s.filter.fitsSubject(call.Method, call.Tool) {
		return
	}
	name := human.Clip(words(call.Method, call.Tool), 80)
	r := s.rows[name]
	if r == nil {
		r = &row{name: name}
		s.rows[name] = r
	}
	r.calls++
	r.sent += call.Request.Size
	if answer := call.Answer(); answer != nil {
		r.latencies = append(r.latencies, latency(call))
		r.received += answer.Size
	}
	switch {
	case call.Outcome == sessions.Failed, call.Outcome == sessions.Refused:
		r.errors++
	case call.IsSubscription(): // it is meant to end without an answer
	case call.Outcome == sessions.Cancelled:
		r.cancelled.add(call)
	case call.Outcome == sessions.Lost:
		r.lost.add(call)
	}
}

// latency runs to the response as its sender sent it, or to the answer that the proxy gave in its place.
func latency(call *sessions.Call) time.Duration {
	if call.Response == nil {
		return call.Waited()
	}
	return min(call.Response.Time.Sub(call.Time), call.Waited())
}

func (w *waits) add(call *sessions.Call) {
	w.calls++
	w.longest = max(w.longest, call.Waited())
}

func (s *stats) End([]wire.Finding) error {
	if len(s.rows) == 0 {
		fmt.Fprintln(s, "no calls")
	}
	rows := slices.SortedFunc(maps.Values(s.rows), func(a, b *row) int {
		return cmp.Or(b.calls-a.calls, cmp.Compare(a.name, b.name))
	})
	table := display.Table{Columns: strings.Fields("METHOD CALLS ERRORS UNANSWERED P50 P90 P95 P99 MAX SENT RECEIVED")}
	var unanswered []string
	for _, r := range rows {
		slices.Sort(r.latencies)
		table.Rows = append(table.Rows, []string{
			r.name, fmt.Sprint(r.calls), fmt.Sprint(r.errors), fmt.Sprint(r.calls - len(r.latencies)),
			r.percentile(50), r.percentile(90), r.percentile(95), r.percentile(99), r.percentile(100),
			Bytes(r.sent), Bytes(r.received),
		})
		if r.cancelled.calls > 0 {
			unanswered = append(unanswered, r.name+": "+r.cancelled.describe(sessions.Cancelled))
		}
		if r.lost.calls > 0 {
			unanswered = append(unanswered, r.name+": "+r.lost.describe(sessions.Lost))
		}
	}
	table.Print(s, "")
	if len(unanswered) > 0 {
		fmt.Fprintln(s)
	}
	for _, line := range unanswered {
		fmt.Fprintln(s, s.paint(line))
	}
	return nil
}

func (w waits) describe(outcome sessions.Outcome) string {
	after := "after"
	if w.calls > 1 {
		after = "after up to"
	}
	return fmt.Sprintf("%s %s %s %s", human.Count(w.calls, "call"), outcome, after, Duration(w.longest))
}

// percentile goes by nearest rank, so it is always a latency that was seen.
func (r *row) percentile(p int) string {
	if len(r.latencies) == 0 {
		return "-"
	}
	return Duration(r.latencies[(len(r.latencies)*p+99)/100-1])
}
