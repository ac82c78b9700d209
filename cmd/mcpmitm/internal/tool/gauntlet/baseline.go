package gauntlet

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// isKnown reports whether the baseline has all that is wrong with a run. A planned run is known by its form and place, since its
// spec may depend on timing.
func (g *Gauntlet) isKnown(run report.Run) bool {
	if run.Cause == "" && len(run.Findings) == 0 {
		return false
	}
	mask := g.Proxy.Secrets.Mask // a saved report has no secrets
	return slices.ContainsFunc(g.Baseline.Runs, func(old report.Run) bool {
		sameCell := run.Place != scenarioPlace && old.Form == run.Form && mask(old.Place) == mask(run.Place)
		sameVerdict := run.Cause == "" || old.Verdict == run.Verdict && (!old.OK || old.Flaky || old.Advice)
		newFinding := slices.ContainsFunc(run.Findings, func(id string) bool { return !slices.Contains(old.Findings, id) })
		return (sameCell || mask(old.Fault) == mask(run.Fault)) && sameVerdict && !newFinding
	})
}

// baselineHas reports whether the baseline has a finding of the same check against the same side.
func (g *Gauntlet) baselineHas(f wire.Finding) bool {
	same := func(old wire.Finding) bool { return old.ID == f.ID && old.Side == f.Side }
	return slices.ContainsFunc(slices.Concat(g.Baseline.Findings, g.Baseline.Advice), same)
}

// baselineOnlyNotesCleanRun reports whether the baseline is from a release that did not list the findings of a clean run.
func (g *Gauntlet) baselineOnlyNotesCleanRun() bool {
	return slices.ContainsFunc(g.Baseline.Notes, func(note string) bool { return strings.HasPrefix(note, "even with no fault there were findings") })
}
