package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

// Probes is the part of torture.
type Probes []Probe

// Probe is the outcome of one probe. The first note of one that was skipped says why.
type Probe struct {
	Name     string   `json:"name"`
	Status   Status   `json:"status"`
	Findings []string `json:"findings,omitempty"` // the ids of those that count against it
	Notes    []string `json:"notes,omitempty"`
	Seconds  float64  `json:"seconds"`
	Calls    int      `json:"calls"`
	Rate     float64  `json:"calls_per_second"`
	P50      float64  `json:"p50_ms"`
	P95      float64  `json:"p95_ms"`
	P99      float64  `json:"p99_ms"`
}

// Measure sets the figures from the latencies of the calls that were answered within a span of time.
func (p *Probe) Measure(latencies []time.Duration, span time.Duration) {
	p.Calls = len(latencies)
	if p.Calls == 0 || span <= 0 {
		return
	}
	slices.Sort(latencies)
	percentile := func(n int) float64 { return float64(latencies[(p.Calls*n+99)/100-1].Microseconds()) / 1000 }
	p.Rate = float64(p.Calls) / span.Seconds()
	p.P50 = percentile(50)
	p.P95 = percentile(95)
	p.P99 = percentile(99)
}

// String says in one line how the probe went.
func (p Probe) String() string {
	if p.Status == Skipped {
		return fmt.Sprintf("%s: skipped: %s", p.Name, p.Notes[0])
	}
	return fmt.Sprintf("%s: %s; %s, %.0f a second; p50 %.1f ms, p95 %.1f ms, p99 %.1f ms",
		p.Name, p.Status, human.Count(p.Calls, "call"), p.Rate, p.P50, p.P95, p.P99)
}

func (probes Probes) section() Section {
	s := Section{Title: "Probes", Brief: true}
	s.Table.Columns = []string{"probe", "result", "calls", "calls/s", "p50 ms", "p95 ms", "p99 ms"}
	for _, p := range probes {
		row := []string{p.Name, string(p.Status), "", "", "", "", ""}
		if p.Calls > 0 && p.Status != Skipped {
			copy(row[2:], strings.Fields(fmt.Sprintf("%d %.0f %.1f %.1f %.1f", p.Calls, p.Rate, p.P50, p.P95, p.P99)))
		}
		s.Table.Rows = append(s.Table.Rows, row)
		c := Case{
			Name: p.Name, Status: p.Status, Message: strings.Join(p.Findings, ", "), InFindings: true, Duration: fromSeconds(p.Seconds),
		}
		for i, note := range p.Notes {
			if i == 0 && p.Status == Skipped {
				c.Message = note
				note = "skipped: " + note
			}
			s.Text = append(s.Text, p.Name+": "+note)
		}
		s.Cases = append(s.Cases, c)
	}
	return s
}
