package audit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// ErrInterrupted is the error of a part that the user stopped.
var ErrInterrupted = errors.New("it was interrupted")

var unauthorized = lazy.Regexp(`\b401\b`)

// Outcome is what came of one part.
type Outcome struct {
	Name     string
	Report   *report.Report // nil if the part did not run
	Err      error          // why it did not reach its end, or tested too little
	Duration time.Duration
	LeftOut  bool // by the user
}

// Kind returns the word by which --only chooses a part. That of "host codex" is "host".
func Kind(part string) string {
	kind, _, _ := strings.Cut(part, " ")
	return kind
}

// CutShort reports whether the part was stopped, so that the server is in no state for another.
func (o Outcome) CutShort() bool {
	early, _ := errors.AsType[rig.EndedEarly](o.Err)
	return o.Err != nil && !early.RanToEnd
}

func (o Outcome) cause() string {
	if early, ok := errors.AsType[rig.EndedEarly](o.Err); ok {
		return early.Cause.Error()
	}
	return o.Err.Error()
}

// Join makes one report of the outcomes, of which the first is that of the basics. A finding of the given severity fails it.
func (b *Basics) Join(outcomes []Outcome, least wire.Severity) *report.Report {
	first := outcomes[0].Report
	out := &report.Report{Command: "audit", Target: first.Target}
	details := &report.Audit{Revisions: b.revisions(), Calls: b.callRows()}
	tools := driver.Names(b.Tools)
	findings, advice := causes{tools: tools}, causes{tools: tools}
	for i, o := range outcomes {
		details.Parts = append(details.Parts, b.part(o))
		if r := o.Report; r != nil {
			own := withoutLeakSymptoms(inRecording(r, r.Findings), setOffBy(r, "crosstalk"))
			findings.add(o.Name, own, setOffBy(r, "parallel")...)
			isRepeated := func(f wire.Finding) bool { return i > 0 && f.ID == "tool.unportable" } // the basics have it in full
			advice.add(o.Name, slices.DeleteFunc(inRecording(r, r.Advice), isRepeated))
			out.Recordings = append(out.Recordings, r.Recordings...)
			out.Messages += r.Messages
			out.Silenced += r.Silenced
			details.Safety = cmp.Or(details.Safety, r.Safety)
			if r.Runs == nil { // the gauntlet's faults are its runs, and its notes are about what the basics have found
				out.Faults = append(out.Faults, r.Faults...)
				out.Notes = append(out.Notes, ownNotes(r)...)
			}
		}
	}
	out.Findings, out.Advice = findings.ranked(), slices.DeleteFunc(advice.ranked(), findings.covers)
	out.NotTested = notTested(outcomes)
	b.suggestStore(out.NotTested)
	details.Verdict, details.Cause = b.verdict(outcomes, out.Fails(least))
	out.Audit = details
	return out
}

// setOffBy returns the checks that count against one of torture's probes.
func setOffBy(r *report.Report, probe string) []string {
	if i := slices.IndexFunc(r.Probes, func(p report.Probe) bool { return p.Name == probe }); i >= 0 {
		return r.Probes[i].Findings
	}
	return nil
}

// inRecording has each finding name its recording, since the joined report has several.
func inRecording(r *report.Report, findings []wire.Finding) []wire.Finding {
	findings = slices.Clone(findings)
	for i, f := range findings {
		if f.Recording == "" && len(r.Recordings) > 0 {
			findings[i].Recording = r.Recordings[0]
		}
	}
	return findings
}

// ownNotes returns the notes that do not repeat why something was not tested.
func ownNotes(r *report.Report) []string {
	return slices.DeleteFunc(slices.Clone(r.Notes), func(note string) bool {
		return slices.ContainsFunc(r.NotTested, func(n wire.NotTested) bool { return n.Why == note })
	})
}

// verdict also returns why the audit is not whole, if it is not.
func (b *Basics) verdict(outcomes []Outcome, fails bool) (report.Verdict, string) {
	if slices.ContainsFunc(outcomes, func(o Outcome) bool { return errors.Is(o.Err, ErrInterrupted) }) {
		return report.AuditIncomplete, ErrInterrupted.Error()
	}
	if i := slices.IndexFunc(outcomes, Outcome.CutShort); i >= 0 {
		// Nobody restarts an HTTP server, so its crash or hang ends the audit, and is still its verdict.
		cause := outcomes[i].cause()
		wentDown := b.target.URL != "" && slices.ContainsFunc(outcomes[1:i+1], Outcome.stoppedServer)
		if fails && wentDown && !unauthorized().MatchString(cause) {
			return report.AuditFailed, cause
		}
		return report.AuditIncomplete, cause
	}
	gap := b.whyUnconvincing(outcomes)
	switch {
	case fails:
		return report.AuditFailed, gap
	case gap != "":
		return report.AuditIncomplete, gap
	}
	return report.AuditPassed, ""
}

func (o Outcome) stoppedServer() bool {
	return o.Report != nil && slices.ContainsFunc(o.Report.Findings, func(f wire.Finding) bool {
		return f.Severity == wire.Error && stopsServer(f)
	})
}

// whyUnconvincing says why the absence of findings would mean little, or is empty. A server with no tools has only its protocol
// to be tested.
func (b *Basics) whyUnconvincing(outcomes []Outcome) string {
	called := slices.ContainsFunc(b.calls, func(c *call) bool { return c.succeeded })
	switch {
	case len(b.Tools) == 0:
		return firstGap(slices.DeleteFunc(slices.Clone(outcomes), func(o Outcome) bool { return o.Report == nil || o.Report.Host == nil }))
	case called, len(fuzzedWithSuccess(outcomes)) > 0:
		return firstGap(outcomes)
	case len(b.calls) == 0:
		return "no tool may be called, since none is marked read-only or chosen; allow some with --tool or --all-tools"
	}
	c := b.calls[0]
	cause := fmt.Sprintf("no tool could be called (%s: %s)", c.tool.Name, c.why)
	if c.enable != "" {
		cause += "; try " + c.enable
	}
	return cause
}

// firstGap says why the first part that tested too little did so, or is empty.
func firstGap(outcomes []Outcome) string {
	if i := slices.IndexFunc(outcomes, func(o Outcome) bool { return o.Err != nil }); i >= 0 {
		return outcomes[i].Name + ": " + outcomes[i].cause()
	}
	return ""
}

func fuzzedWithSuccess(outcomes []Outcome) []string {
	var names []string
	for _, o := range outcomes {
		if o.Report == nil {
			continue
		}
		for _, t := range o.Report.Tools {
			if !t.Method && t.OK > 0 {
				names = append(names, t.Name)
			}
		}
	}
	return names
}

func (b *Basics) callRows() []report.ToolCall {
	rows := []report.ToolCall{}
	for _, c := range b.calls {
		row := report.ToolCall{Tool: c.tool.Name, Status: report.Passed}
		if !c.succeeded {
			row.Status, row.Note = report.Skipped, c.why
		}
		rows = append(rows, row)
	}
	return rows
}

func (b *Basics) part(o Outcome) report.Part {
	p := report.Part{Name: o.Name, Status: report.Skipped, Summary: "did not run", Seconds: o.Duration.Seconds()}
	r := o.Report
	if r == nil {
		return p
	}
	if o.Err == nil {
		p.Status = report.Passed
	}
	for _, f := range r.Findings {
		p.Status = p.Status.After(f.Severity)
	}
	if len(r.Recordings) > 0 {
		p.Recording = r.Recordings[0]
	}
	p.Probes, p.Tools, p.Runs = r.Probes, r.Tools, r.Runs
	p.Host, p.Clients = r.Host, r.Clients
	p.Summary = b.Describe(o)
	return p
}

// Describe says in a few words what a part that ran did.
func (b *Basics) Describe(o Outcome) string {
	var words []string
	switch r := o.Report; {
	case r.Command == "audit" && r.Probes == nil:
		words = append(words, b.summary())
	case r.Host != nil:
		words = append(words, human.Count(len(r.Clients[0].ModelCalls), "call")+" in "+r.Host.String())
	case r.Probes != nil:
		ran := slices.DeleteFunc(slices.Clone(r.Probes), func(p report.Probe) bool { return p.Status == report.Skipped })
		words = append(words, fmt.Sprintf("%d of %s ran", len(ran), human.Count(len(r.Probes), "probe")))
	case r.Tools != nil:
		inputs := 0
		for _, t := range r.Tools {
			inputs += t.Calls
		}
		words = append(words, human.Count(inputs, "input"))
	case r.Runs != nil:
		made := slices.DeleteFunc(slices.Clone(r.Runs), func(run report.Run) bool { return run.Verdict == "skipped" })
		words = append(words, fmt.Sprintf("%d of %s tried", len(made), human.Count(len(r.Runs), "fault")))
	}
	if n := len(o.Report.Findings); n > 0 {
		words = append(words, human.Count(n, "finding"))
	}
	switch {
	case o.CutShort():
		words = append(words, "cut short")
	case o.Err != nil:
		words = append(words, "next to nothing was tested")
	}
	return strings.Join(words, "; ")
}
