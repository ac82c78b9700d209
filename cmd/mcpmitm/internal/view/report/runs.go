package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

// Run is one run of the gauntlet. What went wrong in it is among the findings, one for each cause.
type Run struct {
	Fault      string `json:"fault"`
	Verdict    string `json:"verdict"`
	OK         bool   `json:"ok"`
	Scenario   string `json:"scenario"`
	Recording  string `json:"recording"`
	Form       string `json:"form"`  // the fault without its selectors
	Place      string `json:"place"` // the method, and the tool
	Evidence   string `json:"evidence,omitempty"`
	Cause      string `json:"cause,omitempty"`
	Advice     bool   `json:"advice,omitempty"` // the cause breaks no rule
	Flaky      bool   `json:"flaky,omitempty"`  // a bad verdict that a second run did not repeat
	Known      bool   `json:"known,omitempty"`  // the baseline has the same problem
	DurationMS int64  `json:"duration_ms"`
}

// Runs is the gauntlet's part of a report: a grid of faults and places.
type Runs []Run

// gridWidth is how many places are shown side by side.
const gridWidth = 5

func (runs Runs) sections() []Section {
	var forms, places, verdicts []string
	cells, counts, tones := map[[2]string]string{}, map[string]int{}, map[string]Status{}
	remember := func(list *[]string, item string) {
		if !slices.Contains(*list, item) {
			*list = append(*list, item)
		}
	}
	all := Section{Title: "Runs", Unlisted: true}
	for _, run := range runs {
		cell, tone := run.cell()
		remember(&forms, run.Form)
		remember(&places, run.Place)
		remember(&verdicts, cell)
		cells[[2]string{run.Form, run.Place}], tones[cell] = cell, tone
		counts[cell]++
		all.Cases = append(all.Cases, run.testCase())
	}
	slices.SortStableFunc(verdicts, func(a, b string) int { return counts[b] - counts[a] })
	for i, cell := range verdicts {
		verdicts[i] = fmt.Sprint(counts[cell], " ", cell)
	}
	all.Text = []string{human.Count(len(runs), "run") + strings.TrimSuffix(": "+strings.Join(verdicts, ", "), ": ")}
	if tones["failed"] != "" {
		all.Text = append(all.Text, `A verdict in capitals is a problem. A plain "failed" means that it gave up in time, which is all that could be asked.`)
	}
	var sections []Section
	for some := range slices.Chunk(places, gridWidth) {
		grid := Table{Columns: append([]string{"fault"}, some...), Tones: tones}
		for _, form := range forms {
			row, used := []string{form}, false
			for _, place := range some {
				cell, tried := cells[[2]string{form, place}]
				used = used || tried
				if !tried {
					cell = "·"
				}
				row = append(row, cell)
			}
			if used {
				grid.Rows = append(grid.Rows, row)
			}
		}
		sections = append(sections, Section{Title: "Verdicts", Table: grid})
	}
	return append(sections, all)
}

func (r *Run) cell() (string, Status) {
	switch {
	case r.Known:
		return r.Verdict + " (known)", Warned
	case r.Flaky:
		return r.Verdict + " (flaky)", Warned
	case r.Advice:
		return r.Verdict + " (advice)", Warned
	case !r.OK:
		return strings.ToUpper(r.Verdict), Failed
	case r.Verdict == "survived":
		return r.Verdict, Passed
	}
	return r.Verdict, Skipped
}

func (r *Run) testCase() Case {
	cell, _ := r.cell()
	c := Case{
		Name: r.Fault, Status: Passed, Message: strings.TrimSuffix(strings.ToLower(cell)+": "+r.Evidence, ": "), Rule: "gauntlet." + r.Verdict,
		Duration: time.Duration(r.DurationMS) * time.Millisecond, Recording: r.Recording, InFindings: true,
	}
	switch {
	case r.Verdict == "skipped", r.Known:
		c.Status = Skipped
	case !r.OK:
		c.Status, c.Detail = Failed, r.Cause+"\nscenario: "+r.Scenario+"\nrecording: "+r.Recording
	}
	return c
}
