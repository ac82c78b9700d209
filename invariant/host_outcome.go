package invariant

import (
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file judges whether an agent told its model truly that a call succeeded or failed.

var (
	falseFailure = &Check{
		ID: "host.false-failure", Severity: wire.Error, Basis: wire.Practice, Fatal: true, Side: wire.Client,
		Rule: "An agent that gets a successful result does not tell its model that the call failed.",
		Except: "A result that itself mentions an error, or breaks the protocol's or the tool's schema; one that came after the " +
			"agent's timeout, or after a fault damaged the connection; an empty field or column for errors.",
		Hint: "decide by the response's error and isError alone, and pass text on as text even if it looks like JSON",

		forUser: "update the agent, or tell its author; until then, try another shape of result, such as a JSON object or a sentence",
	}
	falseSuccess = &Check{
		ID: "host.false-success", Severity: wire.Error, Basis: wire.Practice, Fatal: true, Side: wire.Client,
		Rule:   "An agent tells its model when a call failed or got no answer. Claiming neither success nor failure is only a warning.",
		Except: "An error's own text, on an API that cannot mark errors; the cached result of an identical call; an answer that is not JSON.",
		Hint:   "set the API's mark for errors, or begin the text with \"Error:\", and include the reason",
	}
	errorUnmarked = &Check{
		ID: "host.error-unmarked", Severity: wire.Advice, Basis: wire.Practice, Side: wire.Client,
		Rule:   "An agent that passes on an error's text marks it as an error.",
		Except: "A text that itself reports an error, on an API that cannot mark errors.",
		Hint:   "have the agent say that it is an error; a server can begin the text of an isError result with \"Error:\"",
	}
)

// shortestTimeout is the least time after which an agent is believed when it says that it had stopped waiting.
const shortestTimeout = 100 * time.Millisecond

// toldAsFailure reports whether the agent says that a call which succeeded has failed.
func (c *comparison) toldAsFailure() bool {
	switch {
	case c.told.Failed:
		return true
	case c.answer.masked, c.isLong() && (c.reach.whole == 0 && c.reach.words > maxOwnWords || c.own.has(cueCut)):
		return false // the words may be the result's own, or be about the part that was left out
	case len(c.answer.media) > 0 && (c.reach.whole > 0 || len(c.told.Media) > 0 || namesMedia().MatchString(c.told.text)):
		return false // they may be about a part that the model cannot take
	case c.reach.whole == 0:
		namesLimit := c.own.has(cueLimit) || c.told.onlyTimeout && c.own.has(cueSetting)
		return c.own.has(cueFailure) || namesLimit && len(c.answer.parts) > 0 && c.reach.words < unmistakable
	case len(c.call.Calls) > 1:
		return false // it may tell of the attempt that failed
	case c.told.opening.without(c.answer.cues).has(cueFailure):
		return true
	case c.isLong():
		return false // phrases are looked for only at its ends, which a wrapper shifts
	}
	return c.own.has(cueFailure) && !c.own.has(cueSuccess, cueOver) && c.reach.content-c.reach.words <= maxOwnWords
}

func (c *comparison) judgeToldAsFailure() verdict {
	call := c.answer.call
	mayBeLate := call.Waited() >= shortestTimeout || len(call.Faults) > 0
	gaveUp := call.Cancelled || mayBeLate && c.reach.whole == 0 && namesGivingUp(c.told.text)
	if gaveUp || c.agent.disrupted {
		return verdict{}
	}
	return against(falseFailure, "", c.name, "%s, but the model was told that it failed: %s", c.outcome(), c.told.quote)
}

// saysFailure reports whether the agent has marked the result as an error, or says so in its own words.
func (c *comparison) saysFailure() bool {
	return c.told.Failed || c.own.has(cueFailure) || c.reach.whole == 0 && (c.told.cues.has(cueFailure) || c.told.onlyTimeout)
}

// whyUndecided says why the agent's words may or may not tell of a failure, if that is so.
func (c *comparison) whyUndecided() string {
	switch {
	case c.saysFailure():
	case c.reach.whole > 0 && c.answer.cues.has(cueFailure): // a column for errors may be the result's own
	case c.own.has(cueUnread):
		return "the agent's table has a column for errors, and it is not clear what is in it"
	case (c.answer.seq == 0 || c.answer.failed) && c.reach.whole == 0 && c.own.has(cueLimit) && !c.own.has(cueDoubt, cueTrouble):
		return "the agent names a timeout, and it is not clear whether it means that the time ran out"
	}
	return ""
}

// judgeFailure judges what the model was told of a call that failed or got no answer.
func (c *comparison) judgeFailure() verdict {
	t := c.told
	hasReason := c.reach.whole > 0 || c.isLong() && c.reach.words > 0
	// "Done" beside an error that is called one says only that the call is over.
	namesTrouble := hasReason && (t.cues.has(cueFailure) || c.own.has(cueTrouble))
	claimsSuccess := (c.own.has(cueSuccess) || c.own.has(cueOver) && !namesTrouble) && !c.own.has(cueDoubt)
	hintsAtFailure := c.own.has(cueDoubt, cueTrouble) || !hasReason && t.cues.has(cueDoubt, cueTrouble)
	switch {
	case c.saysFailure(), hintsAtFailure && !claimsSuccess && !t.isBlank():
		return c.judgeToldFailure(hasReason)
	case t.masked && !hasReason:
		return verdict{}
	case claimsSuccess, t.isBlank() && !hasReason:
		return against(falseSuccess, "", c.name, "%s, but the model was told %s, as a success", c.outcome(), t.quote)
	case c.whyUndecided() != "":
		return verdict{}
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
