package gauntlet

import (
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/mcpmitm/mcpmitm/internal/crash"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// judgeServer returns the first verdict that fits.
func (ref *reference) judgeServer(e *evidence, fired firings) judgement {
	culprit := fired.culprit()
	after := e.followUp
	if spoilsFollowUp(fired) {
		after = followUp{}
	}
	if how := e.serverCrash(fired, after); how != "" {
		said := crash.PanicLine(slices.Sorted(maps.Keys(e.serverLog)))
		return judgement{verdict: Crashed, detail: how, said: said, cause: cause{defect: serverDies}, culprit: culprit}
	}
	if e.clientLeft {
		after = followUp{} // it went to a session that is over
	}
	// A check that fired says more than the silence that may follow from it.
	if broken := ref.broken(e.trace, wire.Server); len(broken) > 0 {
		return judgement{verdict: Failed, detail: broken[0].Message, cause: cause{finding: broken[0]}, culprit: culprit}
	}
	blame := func(verdict Verdict, detail string, on firings) judgement {
		why := cause{defect: serverHangs}
		if on.allLegal() {
			why = whyRejected(e, on)
		}
		return judgement{verdict: verdict, detail: detail, cause: why, culprit: on.culprit()}
	}
	if how := e.largeIDFailure[wire.Server]; how != "" && fired.allLegal() {
		return blame(Failed, how, fired)
	}
	for _, f := range fired {
		if how := ref.refusalAtLimit(e.trace, f); how != "" {
			return judgement{verdict: Failed, detail: how, cause: cause{defect: lowLimit, advice: true}, culprit: f}
		}
		on, usual := fired.on(f.hit), ref.at(f.hit).first
		status := e.refusal(f.hit)
		if on.allLegal() && status != 0 && usual != nil && ref.clean[0].refusals[usual.Stream] == 0 {
			return blame(Failed, fmt.Sprintf("answered with status %d", status), on)
		}
		if ref.owesAnswer(e.trace, fired, f.hit) {
			return blame(Hung, "left that "+f.hit.call.Method+" unanswered for "+pastDeadline, on)
		}
	}
	switch {
	case after.status >= http.StatusInternalServerError, after.status >= http.StatusBadRequest && after.session:
		detail := fmt.Sprintf("answered the %s that followed with status %d", after.method, after.status)
		return judgement{verdict: Failed, detail: detail, cause: cause{defect: serverHangs}, culprit: culprit}
	case after.method != "" && after.status < http.StatusBadRequest && !e.followUpAnswered():
		return blame(Hung, "left the "+after.method+" that followed unanswered for "+pastDeadline, fired)
	}
	for _, f := range fired {
		on, usual := fired.on(f.hit), ref.at(f.hit).first
		if on.allLegal() && f.hit.Message.Kind == wire.Request && gotError(f.hit.call) && usual != nil && !gotError(usual.call) {
			return blame(Failed, "refused a "+f.hit.call.Method+" that it otherwise answers", on)
		}
	}
	return judgement{verdict: Survived, culprit: culprit}
}

// refusalAtLimit says how the server cleanly refused a message on which it may set a limit, or is empty.
func (ref *reference) refusalAtLimit(t *trace, f firing) string {
	usual := ref.at(f.hit).first
	if !f.rejection.Limitable || usual == nil || ref.clean[0].refusals[usual.Stream] != 0 {
		return ""
	}
	status := t.refusal(f.hit)
	switch {
	case status >= http.StatusInternalServerError:
		return ""
	case status != 0:
		return fmt.Sprintf("answered with status %d", status)
	case f.hit.Message.Kind != wire.Request:
		return ""
	case gotError(f.hit.call) && !gotError(usual.call), f.hit.call.Response == nil && t.refusedUnread(f.hit):
		return "answered with an error"
	}
	return ""
}

// refusedUnread reports whether a message was followed by an error without an id, as from a server that did not read it.
func (t *trace) refusedUnread(hit *message) bool {
	return slices.ContainsFunc(t.messages, func(m *message) bool {
		hasID := m.Message.ID != "" && m.Message.ID != "null"
		return m.From == wire.Server && m.Session == hit.Session && m.Seq > hit.Seq && m.Message.Error != "" && !hasID
	})
}

func gotError(c *sessions.Call) bool { return c.Response != nil && c.Response.Failed }

// spoilsFollowUp reports whether a fault kept the gauntlet's own request from the server, or damaged it.
func spoilsFollowUp(fired firings) bool {
	return slices.ContainsFunc(fired, func(f firing) bool {
		damages := f.effects.HasAny(mutate.Loses|mutate.Alters) && !f.effects.Has(mutate.Legal)
		return damages && f.hit.Message.Kind == wire.Request && f.hit.Message.ID == followUpID
	})
}

func (t *trace) followUpAnswered() bool {
	return slices.ContainsFunc(t.calls, func(c *sessions.Call) bool { return c.ID == followUpID && c.Response != nil })
}

// owesAnswer reports whether the server still owes an answer to a message that a fault hit.
func (ref *reference) owesAnswer(t *trace, fired firings, hit *message) bool {
	usual := ref.at(hit).first
	if hit.Message.Kind != wire.Request || usual == nil || usual.call.Response == nil {
		return false
	}
	withdrawn := fired.on(hit).anyHas(mutate.Loses | mutate.Cancels | mutate.ReportsFailure)
	cutOff := slices.ContainsFunc(fired, func(f firing) bool { return f.breaksStream() && f.hit.Session == hit.Session })
	overLimit := slices.ContainsFunc(fired.on(hit), func(f firing) bool { return ref.refusalAtLimit(t, f) != "" })
	return !withdrawn && !cutOff && !overLimit && t.refusal(hit) == 0 && !t.answeredItself(hit.call)
}

// answeredItself reports whether a request was answered, and not merely a copy of it that has another id.
func (t *trace) answeredItself(c *sessions.Call) bool {
	arrival := c.Arrival()
	return arrival != nil && slices.ContainsFunc(t.messages, func(m *message) bool {
		id := m.step.Message.ID
		sameID := id.Key() == arrival.Message.ID.Key() || id.Retyped().Key() == arrival.Message.ID.Key()
		return m.call == c && m.step.Role == sessions.RoleResponse && sameID
	})
}

// refusal returns the error status with which the server met a message, or 0.
func (t *trace) refusal(m *message) int {
	for _, delivery := range m.step.Deliveries {
		if status := t.refusals[delivery.Stream]; status != 0 {
			return status
		}
	}
	return t.refusals[m.Stream]
}

// serverExits returns how the servers of the faulted sessions ended, if they have.
func (t *trace) serverExits(fired firings) []wire.Event {
	return slices.DeleteFunc(slices.Clone(t.exits), func(exit wire.Event) bool {
		return !slices.ContainsFunc(fired, func(f firing) bool { return f.hit.Session == exit.Session })
	})
}

// endsProcess reports whether a fault killed a server's process or closed its stdin, so that it is expected to end.
func (t *trace) endsProcess(fired firings) bool {
	return t.server == wire.Stdio && slices.ContainsFunc(fired, firing.breaksStream)
}

// serverCrash says how the server crashed, or is empty.
func (e *evidence) serverCrash(fired firings, after followUp) string {
	noResponse := after.method != "" && after.status == 0 && !e.followUpAnswered()
	if after.status == http.StatusBadGateway || noResponse && e.unreachable {
		return "could no longer be reached"
	}
	for _, ended := range e.serverExits(fired) {
		switch {
		case ended.Reason != "": // the proxy ended it
			continue
		case ended.Exit.Signal != "":
			return "died by " + ended.Exit.Signal
		case !e.endsProcess(fired):
			return fmt.Sprintf("exited with status %d", ended.Exit.Code)
		}
		if line := crash.PanicLine(slices.Sorted(maps.Keys(e.serverLog))); line != "" {
			return fmt.Sprintf("died with %q", excerpt(line))
		}
	}
	return ""
}
