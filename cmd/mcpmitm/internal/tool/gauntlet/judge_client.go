package gauntlet

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/crash"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func (ref *reference) judgeClient(e *evidence, fired firings, by criteria) judgement {
	j := ref.clientVerdict(e, fired, by)
	if e.signsIn {
		j = ref.signInVerdict(e, fired, j)
	}
	undetectable := slices.ContainsFunc(fired, func(f firing) bool { return f.effects.Has(mutate.Undetectable) && !e.unpaired(f) })
	if j.verdict != Survived && !e.overdue {
		j.recovery = ref.recovery(e, fired, by.grace)
	}
	if undetectable {
		j.cause = cause{}
		return j
	}
	j.brokenRules = slices.DeleteFunc(ref.unusual(e.trace, wire.Client), func(f wire.Finding) bool {
		return f.ID == j.cause.finding.ID || j.bad() && saidByVerdict[f.ID] == j.verdict
	})
	return j
}

// clientVerdict returns the first verdict that fits. Advice under one fault hides no problem under another, though.
func (ref *reference) clientVerdict(e *evidence, fired firings, by criteria) judgement {
	var first judgement
	for _, j := range []judgement{ref.deception(e, fired), ref.repetition(e, fired), ref.endingVerdict(e, fired, by)} {
		if j.bad() && len(fired.faults()) > 1 {
			return j
		}
		if first.verdict == "" {
			first = j
		}
	}
	return first
}

// endingVerdict judges how, and how soon, the client ended.
func (ref *reference) endingVerdict(e *evidence, fired firings, by criteria) judgement {
	for _, f := range fired {
		if c := ref.missedSecond(e, f, by.grace); c != nil && ref.gaveUp(e, f) {
			detail := "overlooked the answer to " + c.Method + ", which came in one write with a late one"
			return judgement{verdict: Failed, detail: detail, cause: whyRejected(e, firings{f}), culprit: f}
		}
	}
	culprit, legal := fired.culprit(), ref.legal(e, fired)
	var rejects cause
	if legal {
		rejects = whyRejected(e, fired)
	}
	if e.overdue {
		why := cause{defect: noTimeout}
		if legal {
			why = rejects
		} else if culprit.effects.Has(mutate.EndsConnection) {
			why = cause{defect: missesEnd}
		}
		detail := "was still waiting " + round(e.ended.Sub(culprit.at)) + " after the fault, " + pastDeadline
		return judgement{verdict: Hung, detail: detail, cause: why, culprit: culprit}
	}
	for _, f := range fired {
		if waited := ref.stall(e, fired, f, by.grace); waited > 0 {
			detail := "did nothing for " + round(waited) + " after its connection had ended"
			return judgement{verdict: Stalled, detail: detail, cause: cause{defect: missesEnd}, culprit: f}
		}
	}
	if how := ref.clientCrash(e); how != "" {
		return judgement{verdict: Crashed, detail: how, cause: cause{defect: crashes}, culprit: culprit}
	}
	plain := e.withoutMarks(e.faults...)
	if legal {
		plain = ref.withUsualClippings(plain)
	}
	if how := cmp.Or(ref.difference(plain, by.exitOnly), e.largeIDFailure[wire.Client]); how != "" {
		return judgement{verdict: Failed, detail: how, cause: rejects, culprit: culprit}
	}
	if broken := ref.broken(e.trace, wire.Client); legal && len(broken) > 0 {
		return judgement{verdict: Failed, detail: broken[0].Message, cause: cause{finding: broken[0]}, culprit: culprit}
	}
	return judgement{verdict: Survived, culprit: culprit}
}

// legal reports whether a correct server may do all that the faults did in this run. That includes answering concurrent
// calls in any order. A client that makes one call at a time, though, is only overtaken after it has given up on one.
func (ref *reference) legal(e *evidence, fired firings) bool {
	return !slices.ContainsFunc(fired, func(f firing) bool {
		reordersAnswers := f.effects.Has(mutate.Reorders) && f.hit.Message.Kind == wire.Response && !e.unpaired(f)
		allowed := f.effects.Has(mutate.Legal) || reordersAnswers
		return !allowed || f.second != mutate.NoSecond && ref.gaveUp(e, f)
	})
}

// stall returns how long the client sat on a connection that a firing had ended for good, or 0 if that was not too long.
func (ref *reference) stall(e *evidence, fired firings, f firing, grace time.Duration) time.Duration {
	if !f.effects.Has(mutate.EndsConnection) {
		return 0
	}
	c := e.waitingCall(f)
	if c == nil {
		return 0
	}
	canResume := e.resumable[f.hit.Stream] && !c.Revision.Has(wire.Stateless)
	mayRetryLater := f.effects.Has(mutate.Refuses) && !f.effects.Has(mutate.EndsSession)
	if canResume || mayRetryLater && e.backedOff(c, f.at) {
		return 0
	}
	waited := e.silenceAfter(f.at)
	endedLate := e.ended.Sub(f.at) > ref.at(f.hit).rest+grace
	if waited > grace && endedLate && !e.hadOtherReasonToWait(fired, f, f.at.Add(waited)) {
		return waited
	}
	return 0
}

// hadOtherReasonToWait reports whether, between the end of one HTTP exchange and a later time, another fault was keeping back
// the answer to a call on an exchange that stayed open.
func (t *trace) hadOtherReasonToWait(fired firings, end firing, until time.Time) bool {
	if t.client != wire.HTTP || end.effects.Has(mutate.KillsServer) {
		return false
	}
	return slices.ContainsFunc(fired, func(f firing) bool {
		c := f.hit.call
		if c == nil || c.From != wire.Client || f.hit.Stream == end.hit.Stream || f.effects.HasAny(mutate.Legal|mutate.EndsConnection) {
			return false
		}
		keepsBack := f.effects.HasAny(mutate.Delays | mutate.Loses | mutate.Alters)
		return keepsBack && f.at.Before(until) && (c.End == nil || c.End.Time.After(end.at))
	})
}

// waitingCall returns the client's call that a firing hit. If it hit another message, it returns a call that was open
// in that session at the time, or nil.
func (t *trace) waitingCall(f firing) *sessions.Call {
	if c := f.hit.call; c != nil && c.From == wire.Client {
		return c
	}
	for _, c := range t.calls {
		if c.From == wire.Client && c.Session == f.hit.Session && c.Time.Before(f.at) && !answeredBy(c, f.at) {
			return c
		}
	}
	return nil
}

// backedOff reports whether a refused request was made again, other than after a timeout. That may take any time.
func (t *trace) backedOff(c *sessions.Call, refused time.Time) bool {
	return !t.cancelled(c) && slices.ContainsFunc(t.calls, func(again *sessions.Call) bool {
		return again.Time.After(refused) && again.Method == c.Method && toolCallOf(again) == toolCallOf(c)
	})
}

// clientCrash says how the client crashed, or is empty.
func (ref *reference) clientCrash(e *evidence) string {
	if e.exit == ref.clean[0].exit {
		return ""
	}
	output := cmp.Or(e.console, e).output()
	if line := crash.PanicLine(slices.Concat(output[stderrStream], output[stdoutStream])); line != "" {
		return "died with " + strconv.Quote(excerpt(line))
	}
	if crash.BySignal(e.exit) {
		return e.ending()
	}
	return ""
}
