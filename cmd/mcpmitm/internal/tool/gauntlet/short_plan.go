package gauntlet

import (
	"fmt"
	"slices"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/order"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// shortPlan has one form of each kind of failure, for clients whose every run costs seconds. All are tried at one tool call,
// and some also at each place that is no tool call.
var shortPlan = []struct {
	form       string
	everywhere bool
}{
	{form: "timeout", everywhere: true},
	{form: "orphan"},
	{form: "duplicate"},
	{form: "wrong-id as=unknown"},
	{form: "cut as=inside"},
	{form: "kill", everywhere: true},
	{form: "status code=500"},
	{form: "expire-session"},
	{form: "error", everywhere: true},
	{form: "tool-error"},
	{form: "corrupt as=type"},
	{form: "malformed as=truncated"},
	{form: "noise"},
	{form: "respell as=large"},
	{form: "respell as=split"},
}

// isShort reports whether the short plan has a trial's fault at its kind of place.
func isShort(t Trial) bool {
	for _, row := range shortPlan {
		if row.form == t.Form {
			return row.everywhere || t.place.tool != ""
		}
	}
	return false
}

// shorten keeps the trials of the short plan.
func (ref *reference) shorten(trials []Trial) []Trial {
	call := ref.tellingCall()
	return slices.DeleteFunc(slices.Clone(trials), func(t Trial) bool {
		return !isShort(t) || t.place.on != wire.Response || t.place.tool != "" && t.place.tool != call.tool
	})
}

// tellingCall picks the tool call at which a fault shows most: one that another call follows, and that must not be repeated.
func (ref *reference) tellingCall() place {
	calls := slices.DeleteFunc(slices.Clone(ref.places), func(p place) bool { return p.tool == "" })
	if len(calls) == 0 {
		return place{}
	}
	followed := func(p place) bool { return len(ref.laterCalls(p.run.trace, p.first.Time)) > 0 }
	slices.SortStableFunc(calls, func(a, b place) int { return order.TrueFirst(!a.run.harmless[a.tool], !b.run.harmless[b.tool]) })
	slices.SortStableFunc(calls, func(a, b place) int { return order.TrueFirst(followed(a), followed(b)) })
	return calls[0]
}

// shortPlanGap says what the short plan left out.
func (g *Gauntlet) shortPlanGap() wire.NotTested {
	return wire.NotTested{
		What:   fmt.Sprintf("the other %s of the full plan", human.Count(g.leftOut, "run")),
		Why:    "the short plan has one form of each kind of failure, mostly at one tool call",
		Enable: "--plan full",
	}
}
