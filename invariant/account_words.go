package invariant

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// account tells the story. A peer is blamed only by a check, which has weighed the evidence.
func (st story) account(book *accounts) wire.Account {
	for _, r := range st.toRepeat {
		st.fail(r.isCall, r.setback) // on the copy, since a session that is open may yet repeat them
	}
	a := st.decide(book)
	if st.misled != nil && !strings.HasPrefix(a.Check, "host.") {
		a.Message += "; besides, " + st.misled.Message
	}
	a.Session, a.Count = st.session, 1
	a.Message, a.Said = human.Printable(a.Message), human.Printable(strings.TrimSpace(a.Said))
	return a
}

func (st *story) decide(book *accounts) wire.Account {
	asked := st.calls.asked + st.others.asked
	switch {
	case st.fatal != nil:
		return st.tellFatal()
	case st.unseen:
		return st.tellUnknown("some of its traffic went unseen, or was too large to read")
	case st.isTest:
		return st.tellUnknown("its client was a test of mcpmitm's, which makes calls fail on purpose")
	case st.opening.request != "" && !st.connected:
		return st.tellNotConnected(book.lastHandshake, book.stepFault)
	case st.firstBlocked.request != "":
		return st.tellBlocked(book.lastHandshake)
	case st.calls.unanswered()+st.others.unanswered() > 0:
		return st.tellUnanswered(st.unanswered)
	case st.misled != nil && st.brokenRule == nil:
		return accountOf(wire.OutcomeFlawed, st.misled, "")
	case st.firstError.request != "":
		return st.tellErrors()
	case st.gaveUp.request != "":
		return st.gaveUp.tellFault()
	case st.brokenRule != nil:
		return st.tellBrokenRule()
	case st.missedTools != nil:
		return accountOf(wire.OutcomeFlawed, st.missedTools, "")
	case asked == 0, st.whyUnused != nil:
		return st.tellUnused()
	}
	return st.tellAnswered()
}

func accountOf(outcome wire.Outcome, f *wire.Finding, lead string) wire.Account {
	return wire.Account{Outcome: outcome, Side: f.Side, Check: f.ID, Seq: f.Seq, Message: lead + f.Message, Said: f.Said, Hint: f.Hint}
}

func (st *story) tellFatal() wire.Account {
	a := accountOf(wire.OutcomeFailed, st.fatal, "")
	if st.fatalIsSilenced {
		a.Message += " (--allow silences the finding, " + a.Check + ")"
	}
	return a
}

func (st *story) tellBrokenRule() wire.Account {
	return st.blameRule(wire.OutcomeFlawed, "it broke a rule of the protocol: ")
}

// blameRule tells of the first broken rule. Its hint is for the peer's author, who is seldom the one that reads an account.
func (st *story) blameRule(outcome wire.Outcome, lead string) wire.Account {
	a := accountOf(outcome, st.brokenRule, lead)
	a.Hint = fmt.Sprintf("update the %s, or tell its author: %s", a.Side, a.Hint)
	if a.Side == wire.Server && st.usedHTTP && !st.connected {
		a.Hint = "check that the URL is that of an MCP server; if it is, " + a.Hint
	}
	return a
}

func (st *story) tellUnknown(why string) wire.Account {
	if st.brokenRule != nil {
		return st.tellBrokenRule()
	}
	return wire.Account{Outcome: wire.OutcomeUnknown, Message: why}
}

func (st *story) tellNotConnected(lastHandshake wire.Place, stepFault string) wire.Account {
	b := st.opening
	switch {
	case b.fault != "":
		return b.tellFault()
	case lastHandshake.Seq > b.seq && st.usedHTTP && st.fault.name == "" && st.brokenRule == nil:
		// On HTTP, a client that signs in or falls back to an older way of connecting may do so in a new session.
		return wire.Account{
			Outcome: wire.OutcomeUnused, Seq: b.seq, Said: b.said,
			Message: fmt.Sprintf("%s %s, and a later attempt succeeded", b.request, cmp.Or(b.what, "got no answer")),
		}
	case b.what == "":
		return st.tellUnanswered(b)
	case b.wantsSignIn && stepFault != "" && st.ended:
		b.fault = stepFault + " at a step of the sign-in"
		return b.tellFault()
	case !st.ended:
		return b.tell(wire.OutcomeUnfinished, "", ", and the client has not connected since")
	case st.brokenRule != nil && st.brokenRule.Side == wire.Server && b.byProxy:
		return st.tellUnanswered(b)
	case b.isProbe && !st.clientOnHTTP && st.brokenRule == nil && lastHandshake.Seq > 0:
		return wire.Account{
			Outcome: wire.OutcomeUnused, Seq: b.seq, Said: b.said,
			Message: "the server does not have revision 2026-07-28 (server/discover), and another session connected in an older one",
		}
	case b.isProbe && !st.clientOnHTTP && st.brokenRule == nil:
		// On stdio, a client may probe one process and then start another, which has its own proxy.
		return wire.Account{
			Outcome: wire.OutcomeUnknown, Seq: b.seq, Said: b.said,
			Message: "the client only tried revision 2026-07-28 (server/discover), which the server does not have",
			Hint:    "check the next recording: a client that knows older revisions goes on in a new process",
		}
	}
	return b.tell(wire.OutcomeFailed, "", ", and the client never connected")
}

// tellBlocked tells of a connection that stopped working, whatever succeeded before that.
func (st *story) tellBlocked(lastHandshake wire.Place) wire.Account {
	b := st.firstBlocked
	switch {
	case b.fault != "":
		return b.tellFault()
	case lastHandshake.Seq > b.seq:
		return b.tell(wire.OutcomeFlawed, "", ", and a later handshake succeeded")
	case !st.ended:
		return b.tell(wire.OutcomeUnfinished, "", ", and has not succeeded since")
	}
	return b.tell(wire.OutcomeFailed, "", ", and never succeeded")
}

func (st *story) tellUnanswered(b setback) wire.Account {
	b.what = "had no answer when the session ended"
	if !st.ended {
		b.what = "has no answer so far, and the session is still open or mcpmitm was killed"
	}
	switch {
	case st.fault.name != "" && (st.ended || st.tampering.name != ""):
		b.fault = st.fault.name
		return b.tellFault()
	case st.brokenRule != nil && st.ended:
		return st.blameRule(wire.OutcomeFailed, b.request+" got no answer, and a rule of the protocol was broken: ")
	}
	return b.tell(wire.OutcomeUnfinished, "", "")
}

func (st *story) tellErrors() wire.Account {
	b := st.firstError
	counts, noun := st.others, "request"
	if st.calls.failed > 0 {
		b, counts, noun = st.firstCallError, st.calls, "call"
	}
	if b.fault != "" {
		return b.tellFault()
	}
	outcome := wire.OutcomeFlawed
	if counts.succeeded+st.calls.succeeded == 0 {
		outcome = wire.OutcomeFailed
	}
	if outcome == wire.OutcomeFlawed && st.brokenRule != nil && st.brokenRule.Seq <= b.seq {
		return st.tellBrokenRule()
	}
	lead := fmt.Sprintf("%d of %s did not succeed; first, ", counts.failed, human.Count(counts.asked, noun))
	switch {
	case counts.asked == 1:
		lead = ""
	case counts.failed == 1:
		lead = fmt.Sprintf("%d of %d %ss succeeded, but ", counts.succeeded, counts.asked, noun)
	case counts.failed == counts.asked:
		lead = fmt.Sprintf("none of its %d %ss succeeded; first, ", counts.asked, noun)
	}
	if st.connected && outcome == wire.OutcomeFailed {
		lead = "the client connected, but " + lead
	}
	return b.tell(outcome, lead, "")
}

func (b setback) tell(outcome wire.Outcome, before, after string) wire.Account {
	return wire.Account{Outcome: outcome, Seq: b.seq, Message: before + b.request + " " + b.what + after, Said: b.said, Hint: b.hint}
}

func (b setback) tellFault() wire.Account {
	return wire.Account{
		Outcome: wire.OutcomeFaulted, Side: wire.Proxy, Seq: b.seq, Hint: withoutFault,
		Message: fmt.Sprintf("mcpmitm was told to inject the fault %s, and %s %s", b.fault, b.request, b.what),
	}
}

const withoutFault = "run it without that fault to see how the client and the server do alone"

func (st *story) tellUnused() wire.Account {
	if st.whyUnused != nil {
		return accountOf(wire.OutcomeUnused, st.whyUnused, "")
	}
	a := wire.Account{Outcome: wire.OutcomeUnused}
	switch {
	case st.wentOnIn != "":
		a.Message = "the server asked for other credentials, and the client went on with them in session " + st.wentOnIn
		return a
	case st.connected:
		a.Message = "the client connected, but asked for nothing after the handshake"
	case st.clientSpoke:
		a.Message = "the client made no request"
	case st.usedHTTP:
		a.Message = "its HTTP requests carried no MCP message"
	default:
		a.Message = "the client sent nothing"
	}
	if !st.ended {
		a.Message += " so far"
	}
	return a
}

// tellAnswered tells of a session in which every request succeeded or was cancelled.
func (st *story) tellAnswered() wire.Account {
	succeeded, cancelled := st.calls.succeeded+st.others.succeeded, st.calls.cancelled+st.others.cancelled
	a := wire.Account{Outcome: wire.OutcomeWorked, Message: "the server answered " + human.Count(succeeded, "request")}
	switch {
	case st.calls.asked == 0:
		a.Message += ", and no tool was called"
	case st.calls.succeeded > 0:
		a.Message = human.Count(st.calls.succeeded, "call") + " succeeded"
	}
	if cancelled > 0 {
		a.Message += "; the client cancelled " + human.Count(cancelled, "request")
	}
	if st.silenced != "" {
		a.Message += "; a rule was broken, but --allow silences it (" + st.silenced + ")"
	}
	switch {
	case st.tampering.name != "":
		a.Outcome, a.Side, a.Seq, a.Hint = wire.OutcomeFlawed, wire.Proxy, st.tampering.seq, withoutFault
		a.Message += "; but mcpmitm's fault " + st.tampering.name + " changed the traffic"
	case cancelled > 0 && (succeeded == 0 || st.calls.asked > 0 && st.calls.succeeded == 0):
		a.Outcome = wire.OutcomeUnfinished
		a.Message = "the client cancelled " + human.Count(cancelled, "request") + ", and no call succeeded"
	case !st.ended:
		a.Outcome = wire.OutcomeOpen
		a.Message = "so far " + a.Message + "; it is still open, or mcpmitm was killed"
	}
	return a
}
