package invariant

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file judges whether an agent told its model truly how a call ended.

var (
	falseFailure = &Check{
		ID: "host.false-failure", Severity: wire.Error, Basis: wire.Practice, Fatal: true, Side: wire.Client,
		Rule: "An agent that gets a successful result does not tell its model that the call failed.",
		Except: "A result that itself speaks of an error; one that breaks the protocol's schema or the tool's; one that came after " +
			"the agent's timeout, or after a fault had damaged the connection.",
		Hint: "decide by the response's error and isError alone, and pass text on as text even if it looks like JSON",

		forUser: "update the agent, or tell its author; until then, try another shape of result, such as a JSON object or a sentence",
	}
	falseSuccess = &Check{
		ID: "host.false-success", Severity: wire.Error, Basis: wire.Practice, Fatal: true, Side: wire.Client,
		Rule: "An agent tells its model when a call failed or got no answer. This is only a warning if what the model was told " +
			"claims neither success nor failure.",
		Except: "An error's own text, on an API that has no mark for errors; the kept result of an equal call; an answer that is not JSON.",
		Hint:   "set the API's mark for errors, or begin the text with \"Error:\", and include the reason",
	}
	errorUnmarked = &Check{
		ID: "host.error-unmarked", Severity: wire.Advice, Basis: wire.Practice, Side: wire.Client,
		Rule:   "An agent that passes on the text of an error also says that it is one.",
		Except: "A text that says so itself, on an API that has no mark for errors.",
		Hint:   "have the agent say that it is an error; a server can begin the text of an isError result with \"Error:\"",
	}
	wrongResult = &Check{
		ID: "host.wrong-result", Severity: wire.Error, Basis: wire.Practice, Fatal: true, Side: wire.Client,
		Rule:   "An agent tells its model the result of the call that the model asked about, and not that of another.",
		Except: "Equal results; equal calls made at once, in any order; a kept result, if the call was not made again; ids that a fault swapped.",
		Hint:   "keep the model's call id with each request, and never pair results by their order or the tool's name",
	}
	callNotMade = &Check{
		ID: "host.call-not-made", Severity: wire.Warning, Basis: wire.Practice, Side: wire.Client,
		Rule: "An agent makes the call that its model asks for, if it offered the tool.",
		Except: "Arguments that break the tool's schema; a server that has gone; a run in which a fault has fired or a call has not " +
			"worked; the kept result of an equal call of a tool that is read-only or idempotent.",
		Hint: "read what the model was told; the tool may need approval in the agent's settings",
	}
)

// shortestTimeout is the least time after which an agent is believed when it says that it had stopped waiting.
const shortestTimeout = 100 * time.Millisecond

// Numbers of words that an agent adds to a result.
const (
	usualWrapper = 8
	maxOwnWords  = 24 // among more, a word of failure is not taken for its verdict
)

// verdict is what is wrong with what the model was told, if it is about one answer. The zero value is nothing.
type verdict struct {
	violation
	message string
}

func against(check *Check, severity wire.Severity, cause, format string, args ...any) verdict {
	return verdict{violation{check: check, severity: severity, cause: cause}, fmt.Sprintf(format, args...)}
}

// weight orders verdicts, from none to an error.
func (v verdict) weight() int {
	if v.check == nil {
		return -1
	}
	return slices.Index([]wire.Severity{wire.Advice, wire.Warning, wire.Error}, v.gravity())
}

// comparison holds what the model was told of a call against one answer.
type comparison struct {
	agent  *agent
	call   *modelCall
	name   string
	told   *told
	answer *answer
	reach  reach
	own    cueSet // the cues in the agent's own words
	verdict
}

// judgeTold gives the agent the benefit of the doubt: of the answers that it may have meant, the one that fits best counts.
func (a *agent) judgeTold(call *modelCall, t *told) {
	var all []*comparison
	for _, ans := range a.answersFor(call) {
		c := &comparison{agent: a, call: call, name: short(call.Tool), told: t, answer: ans, reach: t.reachOf(ans), own: t.cues.without(ans.cues)}
		c.verdict = c.judge()
		all = append(all, c)
	}
	best := slices.MinFunc(all, func(x, y *comparison) int {
		return cmp.Or(cmp.Compare(x.weight(), y.weight()), cmp.Compare(y.reach.words, x.reach.words))
	})
	if best.weight() > 0 {
		best = all[0]
	}
	best.answer.passedOn, best.answer.key = true, call.key
	st := a.storyOf(call.Last())
	for _, v := range []verdict{best.verdict, best.judgeRetry()} {
		if v.check != nil {
			a.report(st, v.violation, "%s", v.message)
		}
	}
	best.noteRecovery()
	best.noteUsed()
	a.noteGivenUp(call, t)
}

// answersFor returns the answers that the agent may mean for a call. The first is the outcome of its latest request.
func (a *agent) answersFor(call *modelCall) []*answer {
	var own, others []*answer
	for _, ans := range slices.Backward(a.answers) {
		switch use := ans.use(); {
		case use == nil, ans.passedOn:
		case use == call.ToolUse:
			own = append(own, ans)
		case slices.Contains(call.Alike, use):
			others = append(others, ans)
		}
	}
	last := call.Last()
	answered := last != nil && last.Answer() != nil && slices.ContainsFunc(own, func(ans *answer) bool { return ans.call == last })
	switch {
	case len(own) == 0 && len(others) > 0 && hasResponse(last): // its own was taken for an equal call
		own, others = others, nil
	case !answered:
		own = slices.Insert(own, 0, &answer{})
	}
	if slices.ContainsFunc(call.Alike, func(use *sessions.ToolUse) bool { return !hasResponse(use.Last()) }) {
		others = append(others, &answer{})
	}
	return append(own, others...)
}

func hasResponse(call *sessions.Call) bool {
	return call != nil && (call.Outcome == sessions.Succeeded || call.Outcome == sessions.Failed)
}

func (c *comparison) judge() verdict {
	if c.answer.unclear {
		return verdict{}
	}
	if other := c.otherAnswerTold(); other != nil {
		if len(c.call.Calls) == 0 && other.key == c.call.key {
			return c.judgeKept(other)
		}
		return against(wrongResult, "", c.name, "%s, but the model was told %s, which is the answer to %s (seq %d)",
			c.outcome(), c.told.quote, describeAnswered(other), other.seq)
	}
	if c.answer.seq == 0 || c.answer.failed {
		return c.judgeFailure()
	}
	if c.toldAsFailure() {
		return c.judgeToldAsFailure()
	}
	return c.judgeContent()
}

// judgeKept judges an agent that gave the model the result of an equal call, and did not ask the server again.
func (c *comparison) judgeKept(kept *answer) verdict {
	if c.agent.tools.isSafeToRepeat(c.call.Tool) {
		return verdict{}
	}
	return against(callNotMade, "", c.name, "%s, which is not marked idempotent, and told the model the answer to %s again",
		c.outcome(), describeAnswered(kept))
}

// outcome says how the call ended for the agent.
func (c *comparison) outcome() string {
	switch last := c.call.Last(); {
	case c.answer.failed:
		return "the call of " + c.name + " failed with " + c.answer.quote
	case c.answer.seq != 0:
		return "the call of " + c.name + " succeeded with " + c.answer.quote
	case last == nil:
		return "the agent never sent the call of " + c.name
	case last.Outcome == sessions.Refused:
		return fmt.Sprintf("the call of %s was refused with HTTP status %d", c.name, last.Status)
	case last.Outcome == sessions.Succeeded:
		return "the call of " + c.name + " was left unfinished"
	}
	return "the call of " + c.name + " got no answer"
}

func describeAnswered(ans *answer) string {
	if ans.call == nil {
		return "no open request"
	}
	return "request " + short(string(ans.call.ID)) + " (" + short(cmp.Or(ans.call.Tool, ans.call.Method)) + ")"
}

// otherAnswerTold returns another answer that makes up most of what the model was told, if the call's own is not there.
func (c *comparison) otherAnswerTold() *answer {
	if c.reach.whole > 0 || c.told.masked != c.answer.masked && c.answer.seq != 0 {
		return nil
	}
	leastWords, wrapper := 1, 0
	switch {
	case c.answer.seq != 0 && len(c.answer.parts) == 0:
		leastWords = 2 // the agent has to find words of its own, and one of them may be another call's whole result
	case c.answer.seq != 0 && !c.answer.failed && !c.isLong():
		wrapper = usualWrapper
	}
	for _, other := range slices.Backward(c.agent.answers) {
		if other == c.answer || other.use() == c.call.ToolUse && !other.passedOn || other.failed && (c.answer.seq == 0 || c.answer.failed) {
			continue // the words for two failures may well be the same
		}
		reach := c.told.reachOf(other)
		saysFailure := c.told.Failed || c.told.cues.without(other.cues).has(cueFailure, cueDoubt, cueTrouble)
		isAllThere := reach.whole > 0 && reach.lacks(partText) == nil
		isMostOfIt := reach.words >= max(leastWords, c.reach.words+1) && 2*reach.words >= c.told.content-wrapper && !c.told.isBlank()
		if isAllThere && isMostOfIt && (other.failed || !saysFailure) {
			return other
		}
	}
	return nil
}

// toldAsFailure reports whether the agent says that a call which succeeded has failed.
func (c *comparison) toldAsFailure() bool {
	switch {
	case c.told.Failed:
		return true
	case c.answer.masked, c.isLong() && (c.reach.words > maxOwnWords || c.own.has(cueCut)), len(c.answer.media) > 0:
		return false // the words may be the result's own, or be about the part that was left out
	case c.reach.whole == 0:
		return c.own.has(cueFailure)
	}
	retried := len(c.call.Calls) > 1 // so it may tell of the attempt that failed
	return c.own.has(cueFailure) && !c.own.has(cueSuccess) && !retried && c.told.content-c.reach.words <= maxOwnWords
}

func (c *comparison) judgeToldAsFailure() verdict {
	call := c.answer.call
	mayBeLate := call.Waited() >= shortestTimeout || len(call.Faults) > 0
	gaveUp := call.Cancelled || mayBeLate && c.reach.whole == 0 && namesGivingUp(c.told.Told)
	if gaveUp || c.agent.disrupted {
		return verdict{}
	}
	return against(falseFailure, "", c.name, "%s, but the model was told that it failed: %s", c.outcome(), c.told.quote)
}

// saysFailure reports whether the agent has marked the result as an error, or says so in its own words.
func (c *comparison) saysFailure() bool {
	return c.told.Failed || c.own.has(cueFailure) || c.reach.whole == 0 && c.told.cues.has(cueFailure)
}

// judgeFailure judges what the model was told of a call that failed or got no answer.
func (c *comparison) judgeFailure() verdict {
	t := c.told
	hasReason := c.reach.whole > 0 || c.isLong() && c.reach.words > 0
	claimsSuccess := c.own.has(cueSuccess) && !c.own.has(cueDoubt)
	hintsAtFailure := c.own.has(cueDoubt, cueTrouble) || !hasReason && t.cues.has(cueDoubt, cueTrouble)
	switch {
	case c.saysFailure(), hintsAtFailure && !claimsSuccess && !t.isBlank():
		return c.judgeToldFailure(hasReason)
	case t.masked && !hasReason:
		return verdict{}
	case claimsSuccess, t.isBlank() && !hasReason:
		return against(falseSuccess, "", c.name, "%s, but the model was told %s, as a success", c.outcome(), t.quote)
	case c.answer.seq == 0 && c.agent.garbledSeq > c.call.AskedSeq:
		return verdict{} // the agent may have made sense of it
	case hasReason && (t.API == "anthropic" || t.canBeMarked() && !t.cues.has(cueFailure)):
		return against(falseSuccess, wire.Warning, c.name, "%s, but the model was told %s, without the API's mark for errors", c.outcome(), t.quote)
	case !hasReason:
		return against(falseSuccess, wire.Warning, c.name, "%s, but the model was told %s, and not that it had failed", c.outcome(), t.quote)
	case t.canBeMarked() || !t.cues.has(cueFailure):
		return against(errorUnmarked, "", "", "%s, and the model was told %s, not marked as an error", c.outcome(), t.quote)
	}
	return verdict{}
}

// judgeToldFailure judges a failure that the model was told of.
func (c *comparison) judgeToldFailure(hasReason bool) verdict {
	a := c.agent
	switch {
	case len(c.call.Calls) == 0 && !c.call.invalid && !a.faulted && a.troubleSeq == 0 && a.hasLiveSession():
		return against(callNotMade, "", c.name, "%s, and told the model %s", c.outcome(), c.told.quote)
	case !hasReason && !c.answer.refusal && len(c.answer.parts) > 0 && !c.masked() && !a.disrupted:
		return against(contentReduced, "", "reason", "%s, but the model was not told why: %s", c.outcome(), c.told.quote)
	}
	return verdict{}
}

// hasLiveSession reports whether the session in which the agent last got an answer is still there to be asked.
func (a *agent) hasLiveSession() bool {
	s := a.checker.sessions.get(a.storyOf(nil).session)
	return s != nil && s.server.leftSeq == 0 && !s.http.ended
}

func (c *comparison) masked() bool { return c.answer.masked || c.told.masked }
