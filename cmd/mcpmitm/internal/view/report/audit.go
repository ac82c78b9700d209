package report

import (
	"fmt"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Verdict is an audit's answer to whether a server is fit for release.
type Verdict string

// The verdicts. An incomplete audit could not test the server, or was cut short.
const (
	AuditPassed     Verdict = "passed"
	AuditFailed     Verdict = "failed"
	AuditIncomplete Verdict = "incomplete"
)

// Audit is the part of audit. The report's findings are ranked: the first is the one to mend first.
type Audit struct {
	Verdict   Verdict     `json:"verdict"`
	Cause     string      `json:"cause,omitempty"` // why it did not test enough, or did not finish
	Revisions []Handshake `json:"revisions"`
	Calls     []ToolCall  `json:"calls"`
	Parts     []Part      `json:"parts"`
	Safety    *Safety     `json:"safety,omitempty"`
}

// Handshake is what came of offering one revision to a fresh session.
type Handshake struct {
	Revision wire.Revision `json:"revision"`
	Offered  bool          `json:"offered"`
	Note     string        `json:"note,omitempty"` // what the server did instead
}

// ToolCall says whether a tool could be called with success.
type ToolCall struct {
	Tool   string `json:"tool"`
	Status Status `json:"status"`
	Note   string `json:"note,omitempty"` // why it was skipped
}

// Part is the outcome of one part of an audit, with the details that its own command would give.
type Part struct {
	Name      string  `json:"name"`
	Status    Status  `json:"status"`
	Summary   string  `json:"summary"`
	Seconds   float64 `json:"seconds"`
	Recording string  `json:"recording,omitempty"`
	Probes    Probes  `json:"probes,omitempty"`
	Tools     Tools   `json:"tools,omitempty"`
	Runs      Runs    `json:"runs,omitempty"`

	Host    *Host   `json:"host,omitempty"`
	Clients Clients `json:"clients,omitempty"`
}

// Answer says whether a server works in a host.
type Answer string

// The answers.
const (
	Works       Answer = "yes"
	WorksInPart Answer = "in part"
	DoesNotWork Answer = "no"
	NoAnswer    Answer = "unknown"
)

// mendFirst is how many findings the verdict names.
const mendFirst = 5

func (a *Audit) sections(findings []wire.Finding) []Section {
	sections := []Section{a.verdictSection(findings), a.partsSection()}
	if a.Safety != nil {
		safety := *a.Safety
		safety.Skipped, safety.Blocked = nil, nil // they are among what was not tested
		sections = append(sections, Section{Title: "Safety", Text: safety.Lines()})
	}
	return sections
}

func (a *Audit) verdictSection(findings []wire.Finding) Section {
	s := Section{Title: "Verdict", Unlisted: true, Text: []string{a.sentence()}}
	if a.Verdict == AuditIncomplete {
		rule := Rule{ID: "audit.incomplete", Text: "An audit tests the server, and runs to its end."}
		s.Cases = []Case{{Name: "the audit is complete", Status: Failed, Message: a.Cause, Rule: rule}}
	}
	for _, p := range a.Parts {
		if p.Host != nil {
			s.Text = append(s.Text, human.Printable(fmt.Sprintf("Works in %s: %s (%s)", p.Host, p.Host.Works, p.Host.Why)))
		}
	}
	if len(findings) > 0 {
		s.Text = append(s.Text, "Mend first:")
	}
	for i, f := range findings[:min(len(findings), mendFirst)] {
		s.Text = append(s.Text, fmt.Sprintf("%d. %s %s: %s", i+1, f.Severity, f.ID, human.Printable(human.Clip(f.Message, 160))))
	}
	return s
}

func (a *Audit) sentence() string {
	switch {
	case a.Verdict == AuditIncomplete:
		return "The audit is incomplete: " + a.Cause
	case a.Cause != "":
		return fmt.Sprintf("The server %s, and not everything was tested: %s", a.Verdict, a.Cause)
	}
	return fmt.Sprintf("The server %s.", a.Verdict)
}

func (a *Audit) partsSection() Section {
	s := Section{Title: "Parts", Unlisted: true, Text: a.revisionLines()}
	s.Table.Columns = []string{"part", "result", "seconds", "what it did"}
	s.Table.Tones = map[string]Status{}
	for _, p := range a.Parts {
		s.Table.Rows = append(s.Table.Rows, []string{p.Name, string(p.Status), fmt.Sprintf("%.1f", p.Seconds), p.Summary})
		s.Table.Tones[string(p.Status)] = p.Status
		s.Cases = append(s.Cases, Case{
			Name: p.Name, Status: p.Status, Message: p.Summary, Duration: fromSeconds(p.Seconds), InFindings: true,
		})
	}
	return s
}

func (a *Audit) revisionLines() []string {
	var offered []string
	for _, h := range a.Revisions {
		if h.Offered {
			offered = append(offered, string(h.Revision))
		}
	}
	if len(offered) == 0 {
		return nil // the verdict says why
	}
	lines := []string{"Revisions offered: " + strings.Join(offered, ", ")}
	for _, h := range a.Revisions {
		if !h.Offered {
			lines = append(lines, fmt.Sprintf("Not offered: %s (%s)", h.Revision, human.Printable(h.Note)))
		}
	}
	return lines
}

// summary is the report's last line, given what that says of the findings.
func (a *Audit) summary(found string, notTested int) string {
	words := []string{string(a.Verdict) + ": " + found}
	if notTested > 0 {
		words = append(words, human.Count(notTested, "thing")+" not tested")
	}
	if a.Cause != "" {
		words = append(words, a.Cause)
	}
	return strings.Join(words, "; ")
}
