// Package report holds the one model of a command's outcome, and writes it in every format. What a command adds to the
// model has a file here, which turns it into sections. The formats are written from findings, faults and sections, so all
// of them show it. The report of check, which has no tool of its own, is also made here.
package report

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Report is the outcome of a command. Its JSON is a contract. A command's own keys are fields here, which
// Sections must list.
type Report struct {
	Command    string           `json:"command,omitempty"` // check, verify, gauntlet, …
	Version    string           `json:"version,omitempty"`
	Target     string           `json:"target,omitempty"`     // with its secrets masked; see display.Target
	Recordings []string         `json:"recordings,omitempty"` // a finding that names none is in the first
	Messages   int64            `json:"messages,omitempty"`
	Silenced   int              `json:"silenced,omitempty"`
	Notes      []string         `json:"notes,omitempty"`    // what the reader must know; see AddNotTested
	Accounts   []wire.Account   `json:"accounts,omitempty"` // the worst first; only for traffic between real peers
	Findings   []wire.Finding   `json:"findings"`
	Advice     []wire.Finding   `json:"advice"`
	NotTested  []wire.NotTested `json:"not_tested"`
	Faults     []wire.Firing    `json:"faults"`

	// Of doctor.
	Servers Servers `json:"servers,omitempty"`

	// Of call.
	Calls Calls `json:"calls,omitempty"`

	// Of tools.
	Listing *Listing `json:"listing,omitempty"`

	// Of verify and diff.
	*Verification

	// Of run, and of any other command with --host.
	Host *Host `json:"host,omitempty"`

	// Of run.
	Clients Clients `json:"clients,omitempty"`

	// Of gauntlet.
	Runs Runs `json:"runs,omitzero"`

	// Of torture.
	Probes Probes `json:"probes,omitempty"`

	// Of fuzz.
	Tools  Tools   `json:"tools,omitempty"`
	Safety *Safety `json:"safety,omitempty"`

	// Of audit.
	Audit *Audit `json:"audit,omitempty"`

	// read holds the members of the JSON that the report was read from, so that those it has no field for are kept.
	read   map[string]json.RawMessage
	merged bool // it was made of several, so the first recording is no default for a finding that names none
}

// Section is shown as its title, text, table and cases, in that order. All of its text is untrusted.
type Section struct {
	Title string
	Text  []string // paragraphs
	Table Table
	Cases []Case
	// Brief leaves out of text and Markdown the cases that did not fail, as when the table already shows them.
	Brief bool
	// Unlisted leaves all cases out of text and Markdown, as when findings sum up those that failed.
	Unlisted bool

	inVerdict bool // the summary has counted its cases in other words
}

// Table is rows of text. The first cell names its row.
type Table struct {
	Columns []string
	Rows    [][]string
	Tones   map[string]Status // gives the cells with some text the colour of an outcome

	runs map[gridCell]*Run // what the cells stand for, in a grid of runs
}

// Status is the outcome of a case.
type Status string

// The outcomes. For --fail-on, Failed counts as an error and Warned as a warning.
const (
	Passed  Status = "pass"
	Failed  Status = "fail"
	Warned  Status = "warn"
	Skipped Status = "skip"
)

// After returns the status of a case that also has a finding of some severity.
func (s Status) After(severity wire.Severity) Status {
	switch {
	case s == Failed || severity == wire.Error:
		return Failed
	case severity == wire.Advice:
		return s
	}
	return Warned
}

// Case is one thing that was tried: a test case in JUnit and, if it failed, a result in SARIF.
type Case struct {
	Name      string
	Status    Status
	Message   string // one line
	Detail    string // any number of lines: a diff, a remedy, a command
	Rule      Rule   // the kind of failure
	Duration  time.Duration
	Recording string
	Seq       int64
	// InFindings says that the failure is among the findings, which alone then count for --fail-on and in SARIF.
	InFindings bool

	isAdvice bool // of a case that is Warned
}

// Rule is what a failed case broke. The ID is enough for a case that is InFindings, since its finding has the rest.
type Rule struct {
	ID, Text, Hint, Link string
}

func fromSeconds(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func (c *Case) failed() bool { return c.Status == Failed || c.Status == Warned }

func (c *Case) severity() wire.Severity {
	switch {
	case c.isAdvice:
		return wire.Advice
	case c.Status == Warned:
		return wire.Warning
	}
	return wire.Error
}

// Sections returns what the commands' own fields have to show.
func (r *Report) Sections() []Section {
	var sections []Section
	if r.Audit != nil {
		sections = r.Audit.sections(r.Findings)
	}
	if r.Clients != nil {
		sections = append(sections, r.Clients.sections()...)
	} else if r.Host != nil {
		sections = append(sections, Section{Title: "Host", Text: []string{r.Host.String()}})
	}
	sections = append(sections, r.Servers.sections()...)
	if r.Calls != nil {
		sections = append(sections, r.Calls.section())
	}
	if r.Listing != nil {
		sections = append(sections, r.Listing.sections()...)
	}
	if r.Verification != nil {
		sections = append(sections, r.comparisonSections()...)
	}
	if r.Runs != nil {
		sections = append(sections, r.Runs.sections()...)
	}
	if r.Probes != nil {
		sections = append(sections, r.Probes.section())
	}
	if r.Tools != nil {
		sections = append(sections, r.Tools.section(r.Safety))
	}
	if r.Safety != nil {
		sections = append(sections, Section{Title: "Safety", Text: r.Safety.Lines()})
	}
	return sections
}

// Fails reports whether anything in the report is at least as severe as least. Nothing is, if least is empty.
func (r *Report) Fails(least wire.Severity) bool {
	if least == wire.Advice && len(r.Advice) > 0 {
		return true
	}
	if slices.ContainsFunc(r.Findings, func(f wire.Finding) bool { return reaches(f.Severity, least) }) {
		return true
	}
	return slices.ContainsFunc(r.Sections(), func(s Section) bool {
		return slices.ContainsFunc(s.Cases, func(c Case) bool { return c.failed() && !c.InFindings && reaches(c.severity(), least) })
	})
}

func reaches(severity, least wire.Severity) bool {
	switch least {
	case wire.Advice:
		return true
	case wire.Warning:
		return severity != wire.Advice
	}
	return least == wire.Error && severity == wire.Error
}

// recording returns the file that a finding or a case refers to, given the one that it names.
func (r *Report) recording(named string) string {
	if named == "" && len(r.Recordings) > 0 && !r.merged {
		return r.Recordings[0]
	}
	return named
}
