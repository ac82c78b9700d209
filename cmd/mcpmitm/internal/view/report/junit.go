package report

import (
	"bufio"
	"cmp"
	"encoding/xml"
	"fmt"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

type junitSuites struct {
	XMLName  xml.Name     `xml:"testsuites"`
	Name     string       `xml:"name,attr"`
	Tests    int          `xml:"tests,attr"`
	Failures int          `xml:"failures,attr"`
	Suites   []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
	Output   string      `xml:"system-out,omitempty"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    string        `xml:"time,attr"`
	Skipped *junitSkip    `xml:"skipped"`
	Failure *junitFailure `xml:"failure"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitSkip struct {
	Reason string `xml:",chardata"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr"`
	Detail  string `xml:",chardata"`
}

// writeJUnit writes a suite for the findings and one for each section. Warnings and advice fail only if --fail-on says so.
func writeJUnit(w *bufio.Writer, r *Report, o Options) error {
	all := junitSuites{Name: human.Printable(r.title())}
	// GitLab keeps only one of the cases that share a class and a name.
	taken := map[[2]string]int{}
	for _, s := range append(r.findingSections(), r.Sections()...) {
		suite := s.junit(cmp.Or(o.FailOn, wire.Error))
		for i := range suite.Cases {
			c := &suite.Cases[i]
			key := [2]string{c.Class, c.Name}
			taken[key]++
			if taken[key] > 1 {
				c.Name += fmt.Sprintf(" #%d", taken[key])
			}
		}
		all.Tests += suite.Tests
		all.Failures += suite.Failures
		all.Suites = append(all.Suites, suite)
	}
	out, err := xml.MarshalIndent(all, "", "  ")
	fmt.Fprintf(w, "%s%s\n", xml.Header, out)
	return err
}

// findingSections returns the findings as cases, and apart from them the advice, if there is any.
func (r *Report) findingSections() []Section {
	findings := Section{Title: "Findings", Text: r.overview(), Cases: r.casesOf(r.Findings)}
	// CI systems treat a report with no test as a broken step.
	if findings.Cases == nil {
		c := Case{Name: display.WithoutFindings(r.Accounts), Status: Passed}
		if c.Name != display.NoFindings {
			c.Status, c.Message = Skipped, r.Accounts[0].String()
		}
		findings.Cases = []Case{c}
	}
	if len(r.Advice) == 0 {
		return []Section{findings}
	}
	return []Section{findings, {Title: "Advice", Cases: r.casesOf(r.Advice)}}
}

func (r *Report) casesOf(findings []wire.Finding) []Case {
	var cases []Case
	for _, f := range findings {
		c := Case{Name: f.ID + " (" + place(&f) + ")", Status: Failed, Message: f.Message, Detail: r.detailText(&f), Rule: Rule{ID: f.ID}}
		if f.Severity != wire.Error {
			c.Status, c.isAdvice = Warned, f.Severity == wire.Advice
		}
		cases = append(cases, c)
	}
	return cases
}

func (s *Section) junit(least wire.Severity) junitSuite {
	seconds := func(d time.Duration) string { return fmt.Sprintf("%.3f", d.Seconds()) }
	suite := junitSuite{Name: human.Printable(s.Title), Tests: len(s.Cases), Output: s.prose()}
	var total time.Duration
	for _, c := range s.Cases {
		total += c.Duration
		out := junitCase{Name: human.Printable(c.Name), Class: "mcpmitm." + strings.ToLower(suite.Name), Time: seconds(c.Duration)}
		text := strings.TrimSpace(strings.Join(printableLines(c.Message+"\n"+c.Detail), "\n"))
		switch {
		case c.failed() && reaches(c.severity(), least):
			suite.Failures++
			out.Failure = &junitFailure{human.Printable(c.Message), human.Printable(cmp.Or(c.Rule.ID, string(c.severity()))), text}
		case c.Status == Skipped:
			suite.Skipped++
			out.Skipped = &junitSkip{text}
		case c.Status == Warned:
			out.Output = string(c.severity()) + ": " + text
		default:
			out.Output = text
		}
		suite.Cases = append(suite.Cases, out)
	}
	suite.Time = seconds(total)
	return suite
}
