package report

import (
	"cmp"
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

	Recovery string   `json:"recovery,omitempty"` // what a client that did not survive did next, if the run shows that
	Findings []string `json:"findings,omitempty"` // the host.* checks that the fault made an agent break
	After    string   `json:"after,omitempty"`    // at depth 2, the faults that led to the place
	Reduced  []string `json:"reduced,omitempty"`  // the faults that matter, if not all do; the files are those of a run with these
}

// The values of Recovery.
const (
	WentOn         = "went-on"         // later calls worked, or it had none left and ended as usual
	Aborted        = "aborted"         // it ended with calls left to make
	NeverRecovered = "never-recovered" // it carried on, and no later call worked
)

// Runs is the gauntlet's part of a report: a grid of faults and places.
type Runs []Run

// How many places are shown side by side: usually, and where their names or cells are long.
const (
	gridWidth       = 5
	narrowGridWidth = 3
)

func (runs Runs) sections() []Section {
	var sections []Section
	places := runs.distinct(func(r Run) string { return r.Place })
	width := gridWidth
	if slices.ContainsFunc(runs, func(r Run) bool { return r.After != "" || len(r.Findings) > 0 }) {
		width = narrowGridWidth
	}
	for some := range slices.Chunk(places, width) {
		sections = append(sections, Section{Title: "Verdicts", Table: runs.grid(some)})
	}
	return append(sections, runs.summary())
}

// distinct returns the values that the runs have for something, in the order in which they first appear.
func (runs Runs) distinct(value func(Run) string) []string {
	var values []string
	for _, run := range runs {
		if !slices.Contains(values, value(run)) {
			values = append(values, value(run))
		}
	}
	return values
}

// gridCell names a cell by its row and its column.
type gridCell struct{ form, place string }

// grid has a column for each of some places, and a row for each fault that was tried at any of them.
func (runs Runs) grid(places []string) Table {
	grid := Table{Columns: append([]string{"fault"}, places...), Tones: map[string]Status{}, runs: map[gridCell]*Run{}}
	rows := map[string][]string{} // by form
	for _, run := range runs {
		column := slices.Index(places, run.Place)
		if column < 0 {
			continue
		}
		if rows[run.Form] == nil {
			rows[run.Form] = slices.Repeat([]string{"·"}, len(places))
		}
		cell, tone := run.cell()
		cell = strings.Join(append([]string{cell}, run.Findings...), " + ")
		rows[run.Form][column] = cell
		grid.Tones[cell] = tone
		grid.runs[gridCell{run.Form, run.Place}] = &run
	}
	for _, form := range runs.distinct(func(r Run) string { return r.Form }) {
		if rows[form] != nil {
			grid.Rows = append(grid.Rows, append([]string{form}, rows[form]...))
		}
	}
	return grid
}

// summary counts the verdicts, the commonest first, and has a case for each run.
func (runs Runs) summary() Section {
	s := Section{Title: "Runs", Unlisted: true}
	var verdicts []string
	counts := map[string]int{}
	for _, run := range runs {
		cell, _ := run.cell()
		if counts[cell] == 0 {
			verdicts = append(verdicts, cell)
		}
		counts[cell]++
		s.Cases = append(s.Cases, run.testCase())
	}
	slices.SortStableFunc(verdicts, func(a, b string) int { return counts[b] - counts[a] })
	for i, cell := range verdicts {
		verdicts[i] = fmt.Sprint(counts[cell], " ", cell)
	}
	s.Text = []string{human.Count(len(runs), "run") + strings.TrimSuffix(": "+strings.Join(verdicts, ", "), ": ")}
	if slices.ContainsFunc(runs, func(r Run) bool { return r.Verdict == "failed" && r.OK }) {
		s.Text = append(s.Text, `A verdict in capitals is a problem. A plain "failed" means that it gave up in time, `+
			`which is all that could be asked; "went on", "aborted" and "never recovered" say what it did next.`)
	}
	return s
}

func (r *Run) cell() (string, Status) {
	var next string
	if r.Verdict == "failed" && r.Recovery != "" {
		next = ": " + strings.ReplaceAll(r.Recovery, "-", " ")
	}
	switch {
	case r.Known:
		return r.Verdict + next + " (known)", Warned
	case !r.OK:
		return strings.ToUpper(r.Verdict) + next, Failed
	case r.Flaky:
		return r.Verdict + next + " (flaky)", Warned
	case r.Advice:
		return r.Verdict + next + " (advice)", Warned
	case len(r.Findings) > 0:
		return r.Verdict + next, Warned
	case r.Verdict == "survived":
		return r.Verdict, Passed
	}
	return r.Verdict + next, Skipped
}

func (r *Run) testCase() Case {
	cell, _ := r.cell()
	c := Case{
		Name: r.Fault, Status: Passed, Message: strings.TrimSuffix(strings.ToLower(cell)+": "+r.Evidence, ": "),
		Rule: Rule{ID: "gauntlet." + r.Verdict}, Duration: time.Duration(r.DurationMS) * time.Millisecond,
		Recording: r.Recording, InFindings: true,
	}
	switch {
	case r.Verdict == "skipped", r.Known:
		c.Status = Skipped
	case !r.OK:
		cause := cmp.Or(r.Cause, strings.Join(r.Findings, ", "))
		c.Status, c.Detail = Failed, cause+"\nscenario: "+r.Scenario+"\nrecording: "+r.Recording
	}
	return c
}
