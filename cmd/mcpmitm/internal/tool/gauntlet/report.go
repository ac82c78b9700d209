package gauntlet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func (g *Gauntlet) report(results []*result) *report.Report {
	r := &report.Report{
		Command: "gauntlet", Runs: report.Runs{}, Recordings: []string{g.path("clean-1.jsonl")},
		Target: display.Target(wire.Target{Command: g.Client}),
	}
	var problems []*result
	known := 0
	for _, res := range results {
		if res.cause.title != "" && invariant.Allowed(g.Proxy.Allow, res.id()) {
			res.cause = cause{}
			r.Silenced++
		}
		run := g.run(res)
		r.Runs = append(r.Runs, run)
		if res.firing != nil {
			r.Faults = append(r.Faults, *res.firing)
		}
		if run.Known {
			known++
			continue
		}
		if res.cause.title != "" {
			problems = append(problems, res)
		}
		for _, f := range res.brokenRules {
			aside := *res
			aside.cause = breaks(f)
			aside.cause.advice = true
			problems = append(problems, &aside)
		}
	}
	r.Findings = g.findings(problems)
	note := func(when bool, format string, args ...any) {
		if when {
			r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
		}
	}
	seen := len(g.ref.clean[0].findings)
	note(seen > 0, "even with no fault there were findings, which are not counted here: %s", human.ShellJoin("mcpmitm", "check", r.Recordings[0]))
	note(known > 0, "the baseline already has the problems of %s", human.Count(known, "run"))
	note(g.down.Load(), "the server did not recover, so the remaining runs were skipped; restart it, and --skip the fault that brought it down")
	note(len(results) < len(g.Trials), "interrupted: %d of %s were not made", len(g.Trials)-len(results), human.Count(len(g.Trials), "run"))
	return r
}

func (g *Gauntlet) run(r *result) report.Run {
	run := report.Run{
		Fault: r.Fault, Form: r.Form, Place: r.Place, Verdict: string(r.verdict), Evidence: r.evidence, Cause: r.cause.title,
		OK: !r.bad() || r.flaky, Flaky: r.flaky, Advice: r.cause.advice, DurationMS: r.duration.Milliseconds(),
	}
	if r.base != "" {
		run.Scenario, run.Recording = r.base+".yaml", r.base+".jsonl"
	}
	run.Known = r.cause.title != "" && slices.ContainsFunc(g.Baseline, func(old report.Run) bool {
		return old.Fault == run.Fault && old.Verdict == run.Verdict && (!old.OK || old.Flaky || old.Advice)
	})
	return run
}

// findings gives one finding for each cause, the worst first.
func (g *Gauntlet) findings(problems []*result) []wire.Finding {
	// Within a cause, the example should be one that repeated, and a tool call says more than a handshake.
	rank := func(r *result) []int {
		return []int{boolRank(r.cause.advice || r.flaky), slices.Index(Verdicts, r.verdict), boolRank(!strings.HasPrefix(r.Place, "tools/call"))}
	}
	slices.SortStableFunc(problems, func(a, b *result) int { return slices.Compare(rank(a), rank(b)) })
	// A client that ignores ids is bound to use leftovers too, and one change cures both.
	if slices.ContainsFunc(problems, func(r *result) bool { return r.cause == ignoresIDs }) {
		for _, r := range problems {
			if r.cause == keepsStrays {
				r.cause = ignoresIDs
			}
		}
	}
	var findings []wire.Finding
	for len(problems) > 0 {
		var group []*result
		title := problems[0].cause.title
		problems = slices.DeleteFunc(problems, func(r *result) bool {
			if r.cause.title == title {
				group = append(group, r)
			}
			return r.cause.title == title
		})
		findings = append(findings, g.finding(group))
	}
	return findings
}

// id names the check that a bad verdict is a finding of.
func (r *result) id() string { return "gauntlet." + string(r.verdict) }

func boolRank(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (g *Gauntlet) finding(group []*result) wire.Finding {
	r := group[0]
	f := r.cause.finding
	if under := fmt.Sprintf("under %s at %s", r.Form, r.Place); f.ID != "" {
		f.Message += ", " + under
	} else {
		f = wire.Finding{
			ID: r.id(), Side: g.Judge, Session: r.firing.Session, Seq: r.firing.Seq, Hint: r.cause.remedy,
			Message: fmt.Sprintf("the %s %s: %s, it %s", g.Judge, r.cause.title, under, r.evidence),
		}
	}
	var others []string
	for _, other := range group[1:] {
		if name := other.faults[0].name; name != r.faults[0].name && !slices.Contains(others, name) {
			others = append(others, name)
		}
	}
	if len(others) > 0 {
		f.Message += "; also under " + strings.Join(others, ", ")
	}
	if r.flaky {
		f.Message = "flaky (it did not happen again): " + f.Message
	}
	f.Severity, f.Count, f.Recording, f.Command = wire.Error, len(group), r.base+".jsonl", g.Again(r.base+".yaml")
	if r.cause.advice || r.flaky {
		f.Severity = wire.Warning
	}
	return f
}
