package torture

import (
	"testing"

	"github.com/mcpmitm/mcpmitm/mutate"
)

func TestWhichFaultsExcuseWhichFindings(t *testing.T) {
	for fault, want := range map[string]struct{ crash, wrongAnswer, hang bool }{
		"respell":              {},
		"delay":                {hang: true},
		"swap-ids":             {wrongAnswer: true, hang: true},
		"kill":                 {true, true, true},
		"from-a-later-version": {true, true, true},
	} {
		effects := mutate.EffectsOf(fault)
		if couldCause(effects, "torture.crash") != want.crash || couldCause(effects, "torture.wrong-answer") != want.wrongAnswer ||
			couldCause(effects, "torture.hang") != want.hang {
			t.Errorf("%s: want %+v", fault, want)
		}
	}
}
