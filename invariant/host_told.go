package invariant

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file finds which answer an agent gave its model for a call, and has the two compared.

var (
	wrongResult = &Check{
		ID: "host.wrong-result", Severity: wire.Error, Basis: wire.Practice, Fatal: true, Side: wire.Client,
		Rule: "An agent gives its model each call's own result, never another call's.",
		Except: "Identical results; identical calls made at once, in any order; a cached result, if the call was not repeated; ids " +
			"that a fault swapped.",
		Hint: "keep the model's call id with each request, and never pair results by their order or the tool's name",
	}
	callNotMade = &Check{
		ID: "host.call-not-made", Severity: wire.Warning, Basis: wire.Practice, Side: wire.Client,
		Rule: "An agent makes the call that its model asks for, if it offered the tool.",
		Except: "Arguments that break the tool's schema; a server that has gone; a run with a fired fault or a failed call; a cached " +
			"result of a read-only or idempotent tool.",
		Hint: "read what the model was told; the tool may need approval in the agent's settings",
	}
)

// Numbers of words that an agent adds to a result.
const (
	usualWrapper = 8
	maxOwnWords  = 24 // among more, a word of failure is not taken for its verdict
)

// unmistakable is the number of words by which a result is known in a wrapper of any length.
const unmistakable = 3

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
	if why := best.whyUnjudged(); why != "" {
		a.noteUnjudged(call.Tool, why)
	}
	best.noteRecovery()
	best.noteUsed()
	a.noteGivenUp(call, t)
}

// whyUnjudged says what kept the comparison from being a full one, if anything did. A fault that breaks a result means to.
func (c *comparison) whyUnjudged() string {
	switch {
	case c.answer.unclear && !c.agent.faulted:
		return "the answer breaks a schema or is not final, so the agent may make anything of it"
	case c.masked() && c.check == nil && !c.answer.unclear:
		return "masked text is not compared"
	case c.answer.hasMoreParts:
		return fmt.Sprintf("only the first %d blocks of a result are compared", maxParts)
	case c.check == nil && !c.answer.unclear:
		return c.whyUndecided()
	}
	return ""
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
		saysFailure := c.told.Failed || c.told.cues.without(other.cues).has(cueFailure, cueDoubt, cueTrouble, cueLimit)
		isAllThere := reach.whole > 0 && reach.lacks(partText) == nil
		isMostOfIt := reach.words >= max(leastWords, c.reach.words+1) && 2*reach.words >= reach.content-wrapper && reach.content > 0
		isUnmistakable := wrapper > 0 && reach.words >= max(unmistakable, c.reach.words+1) && !c.toldAsFailure()
		if isAllThere && (isUnmistakable || isMostOfIt && (other.failed || !saysFailure)) {
			return other
		}
	}
	return nil
}

func (c *comparison) masked() bool { return c.answer.masked || c.told.masked }
