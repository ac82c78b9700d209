package gauntlet

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Verdict is what a run showed.
type Verdict string

// The verdicts. A run gets the first that fits.
const (
	Skipped  Verdict = "skipped"
	Deceived Verdict = "deceived"
	Repeated Verdict = "repeated"
	Hung     Verdict = "hung"
	Stalled  Verdict = "stalled"
	Crashed  Verdict = "crashed"
	Failed   Verdict = "failed"
	Survived Verdict = "survived"
)

// Verdicts lists the verdicts, worst first.
var Verdicts = []Verdict{Deceived, Repeated, Hung, Stalled, Crashed, Failed, Survived, Skipped}

// judgement is a verdict with its grounds.
type judgement struct {
	verdict     Verdict
	evidence    string
	cause       cause          // why it matters; the zero value for a run with nothing to say
	brokenRules []wire.Finding // criteria that the client broke on the way
}

func (r judgement) bad() bool { return r.cause.title != "" && !r.cause.advice }

// confirmedBy compares more than verdicts, because the same one can be a problem in one run and acceptable in the next.
func (r judgement) confirmedBy(again judgement) bool {
	return again.verdict == r.verdict && again.bad()
}

// criteria are the settings that verdicts depend on.
type criteria struct {
	judged   wire.Side
	grace    time.Duration
	exitOnly bool
}

// judge is a pure function of a run's evidence and the clean runs'.
func (ref *reference) judge(e *evidence, faults []fault, r criteria) judgement {
	fired := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !slices.Contains(e.faults, f.name) })
	switch {
	case len(fired) == 0 || e.hit == nil:
		return judgement{verdict: Skipped, evidence: "the fault never fired"}
	case e.gap:
		return judgement{verdict: Skipped, evidence: "some traffic passed unobserved"}
	case len(fired) == 1 && e.unpaired(fired[0]):
		return judgement{verdict: Skipped, evidence: "it needs two messages, and no second one came"}
	}
	var found judgement
	if r.judged == wire.Server {
		found = ref.judgeServer(e, fired[0])
	} else if found = ref.judgeClient(e, fired, r); slices.ContainsFunc(fired, func(f fault) bool { return f.name == "swap-ids" }) {
		found.cause = cause{} // no client can tell
	} else if found.cause.finding.ID == "" {
		found.brokenRules = ref.broken(e, wire.Client)
	}
	if found.verdict == Survived && len(fired) < len(faults) {
		found.verdict, found.evidence = Skipped, fmt.Sprintf("only %d of the %d faults fired", len(fired), len(faults))
	}
	return found
}

// unpaired reports whether a fault that needs two messages got only one, which it then merely delayed.
func (t *trace) unpaired(f fault) bool {
	if hit := t.hit; f.as == "joined" {
		return len(hit.deliveries) == 0 || !slices.ContainsFunc(t.messages, func(m *sent) bool {
			return m.From == hit.From && m.Session == hit.Session && m.Stream == hit.Stream && m.Seq > hit.Seq && m.Seq < hit.deliveries[0].Seq
		})
	}
	return (f.name == "reorder" || f.name == "swap-ids") &&
		!slices.ContainsFunc(t.messages, func(m *sent) bool { return m != t.hit && slices.Contains(m.Faults, f.name) })
}

func (ref *reference) judgeClient(e *evidence, fired []fault, r criteria) judgement {
	first := fired[0]
	for _, f := range fired {
		if how := ref.deceit(e, f); how != "" {
			return judgement{verdict: Deceived, evidence: how, cause: ref.whyDeceived(e, f)}
		}
	}
	if how := ref.repetition(e); how != "" {
		return judgement{verdict: Repeated, evidence: how, cause: whyRepeated(e, first)}
	}
	legal := !slices.ContainsFunc(fired, func(f fault) bool { return !ref.legal(e, f) })
	blame := func(otherwise cause) cause {
		if legal {
			return whyRejected(e, first)
		}
		return otherwise
	}
	if e.overdue {
		why := noTimeout
		if first.endsConnection() {
			why = missesEnd
		}
		return judgement{verdict: Hung, evidence: "was still waiting " + round(e.ended.Sub(e.fired)) + " after the fault", cause: blame(why)}
	}
	if waited := ref.stall(e, first, r.grace); waited > 0 {
		return judgement{verdict: Stalled, evidence: "did nothing for " + round(waited) + " after its connection had ended", cause: missesEnd}
	}
	if how := ref.crash(e); how != "" {
		return judgement{verdict: Crashed, evidence: how, cause: crashes}
	}
	if how := ref.difference(e.unmarked(fired), r.exitOnly); how != "" {
		return judgement{verdict: Failed, evidence: how, cause: blame(cause{})}
	}
	if broken := ref.broken(e, wire.Client); legal && len(broken) > 0 {
		return judgement{verdict: Failed, evidence: broken[0].Message, cause: breaks(broken[0])}
	}
	return judgement{verdict: Survived}
}

// legal reports whether what a fault did in this run is something that a correct peer may do, and so must be borne. A
// client that makes one call at a time is only overtaken once it has given up, which it may do.
func (ref *reference) legal(e *evidence, f fault) bool {
	gaveUp := slices.ContainsFunc(e.messages, func(m *sent) bool { return m.Message.Cancels() != "" })
	return f.legal || f.name == "reorder" && e.hit.Message.Kind == wire.Response && ref.at(e.hit).overlapped && !gaveUp
}

// repetition describes a tool call that ran more often than in any clean run, though that may do harm.
func (ref *reference) repetition(e *evidence) string {
	deeds, first, second := e.toolCalls(), ref.clean[0].toolCalls(), ref.clean[1].toolCalls()
	for _, c := range e.calls {
		d := c.toolCall()
		if deeds[d] < 2 || e.harmless[d.tool] || ref.clean[0].harmless[d.tool] || c.Time.Before(e.fired) {
			continue
		}
		usual := first[d]
		if usual != second[d] {
			continue // a loop that polls
		}
		for other, count := range first {
			// Arguments that change from run to run are held to the most that any call of the tool is made.
			if first[d] == 0 && other.tool == d.tool {
				usual = max(usual, count)
			}
		}
		if deeds[d] > usual {
			return fmt.Sprintf("had %s run %d times with the same arguments, instead of %d", d.tool, deeds[d], max(usual, 1))
		}
	}
	return ""
}

// stall returns how long the client sat on a connection that had ended for good, if that was too long.
func (ref *reference) stall(e *evidence, f fault, grace time.Duration) time.Duration {
	c := e.hit.call
	if c == nil || c.From != wire.Client {
		// The fault hit some other message, perhaps during a call.
		i := slices.IndexFunc(e.calls, func(c *call) bool {
			return c.From == wire.Client && c.session == e.hit.Session && c.Time.Before(e.fired) && (c.answered.IsZero() || c.answered.After(e.fired))
		})
		if i < 0 {
			return 0
		}
		c = e.calls[i]
	}
	if !f.endsConnection() || e.resumable[e.hit.Stream] && c.Revision < wire.Jul26 || f.name == "status" && e.backedOff(c) {
		return 0
	}
	next := e.ended
	for _, sign := range e.clientActivity {
		if sign.After(e.fired) && sign.Before(next) {
			next = sign
		}
	}
	if waited := next.Sub(e.fired); waited > grace && e.ended.Sub(e.fired) > ref.at(e.hit).rest+grace {
		return waited
	}
	return 0
}

// backedOff reports whether a refused request was made again, other than after a timeout. That may take any time.
func (t *trace) backedOff(c *call) bool {
	return !t.cancelled(c) && slices.ContainsFunc(t.calls, func(again *call) bool {
		return again.Time.After(t.fired) && again.Method == c.Method && again.toolCall() == c.toolCall()
	})
}

// panics matches the first line of a Go or Rust program's last words. An uncaught exception is not among them: it is how
// a script in most other languages reports any failure.
var panics = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:panic: |fatal error: |thread '.*'.* panicked at )`)
})

func (ref *reference) crash(e *evidence) string {
	if e.exit == ref.clean[0].exit {
		return ""
	}
	for _, line := range slices.Concat(e.output()[1], e.output()[0]) {
		if panics().MatchString(line) {
			return "died with " + strconv.Quote(excerpt(line))
		}
	}
	// A shell that runs the client turns SIGILL, SIGABRT, SIGBUS, SIGFPE and SIGSEGV into these.
	if e.exit.Signal != "" || slices.Contains([]int{132, 134, 135, 136, 139}, e.exit.Code) {
		return e.ending()
	}
	return ""
}

func round(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(100 * time.Millisecond).String()
}
