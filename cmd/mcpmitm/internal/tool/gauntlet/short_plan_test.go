package gauntlet

import (
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestTheShortPlanIsPartOfTheFullOne(t *testing.T) {
	planned := map[string]bool{}
	for _, f := range plannedFaults(wire.Client) {
		for _, way := range f.Trials(wire.Client) {
			planned[way.Spec] = true
		}
	}
	for _, row := range shortPlan {
		if !planned[row.form] {
			t.Errorf("the full plan has no %q", row.form)
		}
	}
}
