package invariant

import (
	"cmp"
	"slices"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/lazy"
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
	if !c.saysFailure() && c.answer.seq != 0 || !invitesRetry(c.told.text) {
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

var (
	sentenceEnd = lazy.Regexp(`[.!?\n]\s`)
	clauseEnd   = lazy.Regexp(`[,;:()—–]| - |\b(so|but|and (you|we|i))\b`)
	invitation  = lazy.Regexp(`\b(try|call|run|send|invoke|use|make|attempt|issue) (\w+ ){0,3}(again|once more|one more time)\b|` +
		`\b(consider|worth|recommend|suggest|try) (retrying|repeating|re-?(running|sending))\b|` +
		`\banother (try|attempt|go)\b|\btry (again )?later\b|\bretrying (\w+ ){0,2}(may|might|should|could|is safe)\b|` +
		`(^\W*|\b(please|can|may|should|to|and|then|just|simply|safely) )(retry|repeat|re-?(run|send|issue|submit|invoke|attempt|execute))\b`)
	retryFlag = lazy.Regexp(`\b(retry?i?able|(can|should)_?retry|retry)` + isSetTo + `(true|yes)\b`)
	// aboutRetries says what the agent has done, or that the model is not to do it.
	aboutRetries = lazy.Regexp(`\bretry(` + isSetTo + `(false|no|null|none|\d+)\b|` +
		` (\d|(limit|count|attempts?|budget|policy|failed|was|(is )?(disabled|off))\b))|\b(unable|failed) to retry`)
	negation  = lazy.Regexp(`n['’]t\b|\b(not|never|no need|cannot|avoid|unsafe|without)\b`)
	condition = lazy.Regexp(`\b(before|unless|only|ask|if (it|that|this) is safe)\b`)
	warning   = lazy.Regexp(`\b(may|might|could) (or may not )?(already |still |well )?` +
		`(have (already |still )?(run|had|taken|been|gone|\w+ed)|be running)\b|\b(check|verify|confirm|find out) (first|whether|if|that)\b|` +
		`\b(outcome|effect|state) (of \w+ \w+ )?(is )?(unknown|uncertain|unclear)\b|\bunknown (outcome|whether)\b`)
	noWarning = lazy.Regexp(`\bhave (timed|crashed|failed|died|stopped|restarted|been (busy|down|slow|temporary|a))\b`)
)

// invitesRetry reports whether a text tells its reader to try again, with no warning that this may do harm.
func invitesRetry(text string) bool {
	text = ends(plain(text))
	if warning().MatchString(noWarning().ReplaceAllString(text, " ")) {
		return false
	}
	text = aboutRetries().ReplaceAllString(text, " ")
	for _, sentence := range sentenceEnd().Split(text, -1) {
		if !condition().MatchString(sentence) && slices.ContainsFunc(clauseEnd().Split(sentence, -1), isInvitation) {
			return true
		}
	}
	return retryFlag().MatchString(text)
}

func isInvitation(clause string) bool {
	return invitation().MatchString(clause) && !negation().MatchString(clause)
}

// noteRecovery follows whether calls work again after one that did not.
func (c *comparison) noteRecovery() {
	a, ans := c.agent, c.answer
	injected := ans.failed && (ans.call.Response == nil || !ans.call.Response.Failed)
	unused := !ans.failed && c.check == nil && c.reach.whole == 0 && (c.saysFailure() || c.own.has(cueLimit))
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
