package torture

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/proxy"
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

func TestAProbeThatMakesAnEarlierFindingAgainHasNotPassed(t *testing.T) {
	on, err := rig.Start(proxy.Options{Target: proxy.Target{Handler: http.NotFoundHandler()}})
	if err != nil {
		t.Fatal(err)
	}
	defer on.Close()
	r := &Runner{Options: Options{Timeout: time.Minute, Concurrency: 1}, proxy: on}
	hangs := Probe{run: func(run *probeRun) error {
		run.reportFinding("torture.hang", callRef{}, "the same words")
		return nil
	}}
	passes := Probe{run: func(*probeRun) error { return nil }}
	var got []report.Status
	for _, probe := range []Probe{hangs, passes, hangs} {
		got = append(got, r.runProbe(t.Context(), probe).Status)
	}
	if !slices.Equal(got, []report.Status{report.Failed, report.Passed, report.Failed}) || len(on.Findings()) != 1 {
		t.Errorf("got %v, with the findings %+v", got, on.Findings())
	}
}
