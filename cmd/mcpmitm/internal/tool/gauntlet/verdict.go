package gauntlet

import (
	"fmt"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Verdict is what a run showed.
type Verdict string

// The verdicts. A run gets the first that fits.
const (
	Skipped  Verdict = "skipped"
	Leaked   Verdict = "leaked"
	Looped   Verdict = "looped"
	Deceived Verdict = "deceived"
	Repeated Verdict = "repeated"
	Hung     Verdict = "hung"
	Stalled  Verdict = "stalled"
	Crashed  Verdict = "crashed"
	Raced    Verdict = "raced"
	Lapsed   Verdict = "lapsed"
	Failed   Verdict = "failed"
	Survived Verdict = "survived"
)

// Verdicts lists the verdicts, worst first.
var Verdicts = []Verdict{Leaked, Looped, Deceived, Repeated, Hung, Stalled, Crashed, Raced, Lapsed, Failed, Survived, Skipped}

// judgement is a verdict with its grounds.
type judgement struct {
	verdict     Verdict
	detail      string         // what the peer did
	said        string         // the panic of a server that crashed
	cause       cause          // why it matters; the zero value for a run with nothing to say
	culprit     firing         // the firing that the verdict is put down to
	brokenRules []wire.Finding // those that the client broke on the way
	recovery    string         // see report.Run
	suspects    []suspect
}

// suspect is a fault under which a run would have been a problem, had the others not fired to excuse it. Only further runs can tell.
type suspect struct {
	*fault
	judgement // as if it alone had fired
}

func (j judgement) bad() bool { return j.cause.exists() && !j.cause.advice }

// confirmedBy compares more than verdicts, because the same one can be a problem in one run and acceptable in the next.
func (j judgement) confirmedBy(again judgement) bool {
	return again.verdict == j.verdict && again.bad()
}

// criteria are the settings that verdicts depend on.
type criteria struct {
	judged   wire.Side
	grace    time.Duration
	exitOnly bool
}

// judge is a pure function of a run's evidence and the clean runs'. It weighs every firing, and not the order in which
// the faults were listed.
func (ref *reference) judge(e *evidence, by criteria) judgement {
	if ref.agent {
		e = e.asTold()
		by.grace += ref.lag(e.trace, e.started)
	}
	fired := e.firings()
	switch {
	case len(fired) == 0:
		return judgement{verdict: Skipped, detail: "the fault never fired"}
	case e.gap:
		return judgement{verdict: Skipped, detail: "some traffic passed unobserved"}
	}
	j := ref.judgeFirings(e, fired, by)
	faults := fired.faults()
	harmless := j.verdict == Survived || j.verdict == Lapsed && !j.bad()
	if harmless && len(faults) < len(e.faults) {
		j.verdict, j.cause = Skipped, cause{}
		j.detail = fmt.Sprintf("only %d of the %d faults fired", len(faults), len(e.faults))
	}
	// A refusal that is there to bring on a refresh is tried alone in another run.
	if j.bad() || len(faults) == 1 || e.signsIn && fired.anyHas(mutate.RefusesToken) {
		return j
	}
	for _, f := range sortedBySpec(faults) {
		if alone := ref.judgeFirings(e, fired.of(f), by); alone.bad() {
			j.suspects = append(j.suspects, suspect{f, alone})
		}
	}
	return j
}

func (ref *reference) judgeFirings(e *evidence, fired firings, by criteria) judgement {
	paired := slices.ContainsFunc(fired, func(f firing) bool { return !e.unpaired(f) })
	switch {
	case !paired && len(fired.faults()) == 1:
		return judgement{verdict: Skipped, detail: ref.whyUnpaired(e, fired[0])}
	case by.judged == wire.Server:
		return ref.judgeServer(e, fired)
	}
	return ref.judgeClient(e, fired, by)
}

func round(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(100 * time.Millisecond).String()
}
