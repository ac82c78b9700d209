package gauntlet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/finding"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/order"
	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func (g *Gauntlet) report(results []*result) *report.Report {
	r := &report.Report{
		Command: "gauntlet", Runs: report.Runs{}, Recordings: []string{g.path("clean-1.jsonl")},
		Target: display.Target(wire.Target{Command: g.Client}), Host: g.Host,
	}
	if g.Host != nil {
		r.Target = g.Host.String()
	}
	var problems []*result
	known := 0
	for _, res := range results {
		if res.cause.exists() && invariant.Allowed(g.Proxy.Allow, res.id()) {
			res.cause = cause{}
			r.Silenced++
		}
		run := g.run(res)
		r.Runs = append(r.Runs, run)
		r.Faults = append(r.Faults, res.firings...)
		if run.Known {
			known++
			continue
		}
		if res.cause.exists() {
			problems = append(problems, res)
		}
		for _, f := range res.brokenRules {
			if isHostFinding(f) || !g.baselineHas(f) {
				broke := *res
				broke.cause, broke.flaky = cause{finding: f, advice: true}, false
				problems = append(problems, &broke)
			}
		}
	}
	if !g.OnlyFaults {
		g.addCleanFindings(r)
	}
	for _, f := range g.findings(problems) {
		addFinding(r, f)
	}
	g.addNotes(r, len(results), known)
	return r
}

func addFinding(r *report.Report, f wire.Finding) {
	if f.Severity == wire.Advice {
		r.Advice = append(r.Advice, f)
	} else {
		r.Findings = append(r.Findings, f)
	}
}

// addNotes says what the findings leave out, given how many runs were made and how many of those the baseline has.
func (g *Gauntlet) addNotes(r *report.Report, made, known int) {
	if g.leftOut > 0 {
		r.AddNotTested(g.shortPlanGap())
	}
	if g.Depth > 1 && made == len(g.Trials) && !slices.ContainsFunc(g.Trials, func(t Trial) bool { return t.After != "" }) {
		r.Notes = append(r.Notes, "--depth 2 added no run: after the faults that were no problem, the client did nothing new")
	}
	if known > 0 {
		r.Notes = append(r.Notes, "the baseline already has the problems of "+human.Count(known, "run"))
	}
	if g.OAuth && len(g.Scenario) == 0 {
		for _, gap := range g.ref.signInGaps() {
			r.AddNotTested(gap)
		}
	}
	if g.down.Load() {
		r.AddNotTested(wire.NotTested{
			What: "the remaining faults", Why: "the server did not recover, so the remaining runs were skipped",
			Enable: "restart it, and --skip the fault that brought it down",
		})
	}
	if made < len(g.Trials) {
		why := fmt.Sprintf("interrupted: %d of %s were not made", len(g.Trials)-made, human.Count(len(g.Trials), "run"))
		r.AddNotTested(wire.NotTested{What: "the remaining faults", Why: why})
	}
}

func (g *Gauntlet) run(r *result) report.Run {
	run := report.Run{
		Fault: r.Fault, Form: r.Form, Place: r.Place, Verdict: string(r.verdict), Evidence: r.detail, Cause: r.cause.title(),
		OK: !r.isProblem(), Flaky: r.flaky, Advice: r.cause.advice, DurationMS: r.duration.Milliseconds(),
		Recovery: r.recovery, After: r.After,
	}
	if r.reduced {
		run.Reduced = titlesOf(r.faults)
	}
	for _, f := range r.brokenRules {
		if isHostFinding(f) && f.Severity != wire.Advice && !slices.Contains(run.Findings, f.ID) {
			run.Findings = append(run.Findings, f.ID)
		}
	}
	if r.base != "" {
		run.Scenario, run.Recording = r.base+".yaml", r.base+".jsonl"
	}
	run.Known = g.isKnown(run)
	return run
}

// findings gives one finding for each cause, the worst first.
func (g *Gauntlet) findings(problems []*result) []wire.Finding {
	slices.SortStableFunc(problems, worstFirst)
	// A client that ignores ids is bound to use leftovers too, and one change cures both.
	if slices.ContainsFunc(problems, func(r *result) bool { return r.cause.defect == ignoresIDs && !r.cause.advice }) {
		for _, r := range problems {
			if r.cause.defect == keepsStrays {
				r.cause.defect = ignoresIDs
			}
		}
	}
	var groups [][]*result
	for _, r := range problems {
		i := slices.IndexFunc(groups, func(group []*result) bool { return group[0].cause.same(r.cause) })
		if i < 0 {
			groups = append(groups, []*result{r})
		} else {
			groups[i] = append(groups[i], r)
		}
	}
	var findings []wire.Finding
	for _, group := range groups {
		findings = append(findings, g.finding(group))
	}
	return findings
}

// worstFirst also decides which run is a cause's example: one that repeated, and a tool call before a handshake.
func worstFirst(a, b *result) int {
	return cmp.Or(
		order.TrueFirst(a.severity() == wire.Error, b.severity() == wire.Error),
		order.TrueFirst(a.severity() == wire.Warning, b.severity() == wire.Warning),
		cmp.Compare(slices.Index(Verdicts, a.verdict), slices.Index(Verdicts, b.verdict)),
		order.TrueFirst(a.place.method == "tools/call", b.place.method == "tools/call"),
	)
}

// severity is a warning for a problem that did not repeat, and for a rule that was broken only in reaction to illegal traffic.
// Nothing that a server does excuses misleading the model, though.
func (r *result) severity() wire.Severity {
	switch {
	case isHostFinding(r.cause.finding) && !r.flaky:
		return r.cause.finding.Severity
	case r.flaky, r.cause.advice && r.cause.finding.ID != "":
		return wire.Warning
	case r.cause.advice:
		return wire.Advice
	}
	return wire.Error
}

// id names the check that a bad verdict is a finding of.
func (r *result) id() string { return "gauntlet." + string(r.verdict) }

// finding describes a cause by the first of the runs that showed it.
func (g *Gauntlet) finding(group []*result) wire.Finding {
	r := group[0]
	under := "under " + r.Form
	if r.Place != scenarioPlace {
		under += " at " + r.Place
	}
	f := r.cause.finding
	if f.ID != "" {
		f.Message += ", " + under
	} else {
		f = finding.Make(wire.Finding{
			ID: r.id(), Side: g.Judge, Session: r.culprit.hit.Session, Seq: r.culprit.hit.Seq, Hint: r.cause.remedy(),
			Said:    r.said,
			Message: fmt.Sprintf("the %s %s: %s, it %s", g.Judge, r.cause.title(), under, r.detail),
		})
	}
	var others []string
	for _, other := range group[1:] {
		if name := other.culprit.name; name != r.culprit.name && !slices.Contains(others, name) {
			others = append(others, name)
		}
	}
	if len(others) > 0 {
		f.Message += "; also under " + strings.Join(others, ", ")
	}
	if r.flaky {
		f.Message = "flaky (it did not happen again): " + f.Message
	}
	f.Count = len(group)
	f.Recording = r.base + ".jsonl"
	f.Command = g.Again.With("scenario", r.base+".yaml").String()
	f.Severity = r.severity()
	return f
}
