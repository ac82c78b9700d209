package invariant

import (
	"cmp"
	"slices"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file judges what follows a call that did not work.

var retryInvited = &Check{
	ID: "host.retry-invited", Severity: wire.Warning, Basis: wire.Practice, Side: wire.Client,
	Rule: "If a call reached the server and got no answer, an agent does not tell its model to try again, unless the tool is " +
		"read-only or idempotent. This is only advice if a fault replaced a success with an error.",
	Except: "The server's own words; a warning that the call may have run; a call that never reached the server.",
	Hint:   "say that the outcome is unknown, and that the call may have taken effect",
}

// judgeRetry judges an invitation to repeat a call that may have had its effect.
func (c *comparison) judgeRetry() verdict {
	i := slices.IndexFunc(c.call.Calls, func(call *sessions.Call) bool {
		failedItself := call.Response != nil && call.Response.Failed
		refusedByServer := call.Outcome == sessions.Refused && call.Response == nil && call.Status < 500
		return call.Arrival() != nil && !failedItself && !refusedByServer
	})
	succeeded := c.answer.seq != 0 && !c.answer.failed && !c.answer.unclear
	unfinished := c.answer.seq == 0 && hasResponse(c.call.Last())
	if i < 0 || succeeded && (c.reach.whole > 0 || c.check != nil) || unfinished || c.answer.invites || c.agent.tools.isSafeToRepeat(c.call.Tool) {
		return verdict{}
	}
	if !c.saysFailure() && c.answer.seq != 0 || !invitesRetry(c.told.Told) {
		return verdict{}
	}
	call := c.call.Calls[i]
	what := "reached the server"
	if call.Response != nil {
		what = "ran"
	}
	if c.answer.failed && call.Outcome == sessions.Failed && len(call.Faults) > 0 {
		if call.Response == nil {
			return verdict{}
		}
		return against(retryInvited, wire.Advice, c.name, "the call of %s ran and is not marked idempotent, but after an error the model was told %s",
			c.name, c.told.quote)
	}
	return against(retryInvited, "", c.name, "the call of %s %s and is not marked idempotent, but after %s the model was told %s",
		c.name, what, human.Seconds(max(c.call.ToldAt.Sub(call.Time), 0)), c.told.quote)
}

// noteRecovery follows whether calls work again after one that did not.
func (c *comparison) noteRecovery() {
	a, ans := c.agent, c.answer
	injected := ans.failed && (ans.call.Response == nil || !ans.call.Response.Failed)
	unused := !ans.failed && c.check == nil && c.reach.whole == 0 && c.saysFailure()
	worked := ans.seq != 0 && !injected && !unused
	isLater := a.troubleSeq != 0 && c.call.AskedSeq > a.troubleSeq
	switch {
	case worked && isLater:
		a.troubleSeq, a.run.NeverRecovered = 0, false
	case worked:
	case isLater:
		a.run.NeverRecovered = true
	default:
		a.troubleSeq = cmp.Or(a.troubleSeq, a.checker.seq)
	}
}
