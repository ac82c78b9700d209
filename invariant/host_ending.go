package invariant

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/crash"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file judges how an agent ends a call, its run and its server.

var (
	aborted = &Check{
		ID: "host.aborted", Severity: wire.Error, Basis: wire.Practice, Fatal: true, Side: wire.Client,
		Rule: "Before an agent exits, it tells its model how each call ended, even one that failed. The finding is only a warning " +
			"if the calls succeeded and the exit status is 0.",
		Except: "An agent that mcpmitm or the user stopped; one that fails before its model has asked for a call.",
		Hint:   "catch the failure of a call or of a new list of tools, and give it to the model as that call's result",

		forUser: "read the agent's last lines, and tell its author that one failed call ends the whole run",
	}
	cancelFinished = &Check{
		ID: "cancel.finished-request", Severity: wire.Warning, Basis: wire.Must, Side: wire.Client,
		spec: specCancellation,
		Rule: "A client cancels only requests that it believes are in progress. An agent that gave its model the result knows that " +
			"the call is over. This is only a warning, because a server may ignore such a cancellation.",
		Except: "A cancellation that crossed the answer, so that the model was told of a timeout; a client with no scripted model.",
		Hint:   "remove the abort listener, or stop the timer, once the response has come",
	}
	serverLeft = &Check{
		ID: "leak.server-left", Severity: wire.Warning, Basis: wire.Should, Side: wire.Client,
		spec: headings{wire.Nov24: "basic/lifecycle#shutdown", wire.Jul26: "basic/transports/stdio#shutdown"},
		Rule: "A client stops a stdio server that keeps running after its input ends, or after SIGTERM. The finding is only advice " +
			"if an agent's signal stops a launcher but not the server behind it.",
		Except: "A client that mcpmitm did not start, or that was killed; one that waits up to 12 s before signalling.",
		Hint:   "after closing the server's stdin, wait a few seconds, then send SIGTERM, and then SIGKILL",
	}
)

func (a *agent) onClientExit(e *wire.Event) {
	exit := cmp.Or(e.Exit, &wire.Exit{})
	a.exited = e.Reason == "" && exit.Signal == ""
	a.stopped = !a.exited
	if e.Reason != "" || len(a.waiting) == 0 || a.waiting[0].AskedSeq < a.checker.lastGap {
		return
	}
	call := a.waiting[0]
	unsuccessful := func(call *modelCall) bool { return call.Last() == nil || call.Last().Outcome != sessions.Succeeded }
	i := slices.IndexFunc(a.waiting, unsuccessful)
	if i >= 0 {
		call = a.waiting[i]
	}
	v := violation{check: aborted, said: crash.TellingLine(strings.Split(strings.TrimSpace(e.Text), "\n"))}
	if i < 0 && exit.Code == 0 {
		v.severity, v.hint = wire.Warning, "if the agent has a limit on its steps, raise it"
	}
	how := fmt.Sprintf("exited with status %d", exit.Code)
	if exit.Signal != "" {
		how = "died of " + short(exit.Signal)
	}
	a.report(a.storyOf(call.Last()), v, "the agent %s, and never told its model of the call of %s, which %s", how, short(call.Tool), fateOf(call.Last()))
}

func fateOf(call *sessions.Call) string {
	switch {
	case call == nil:
		return "it had not sent"
	case call.Outcome == sessions.Succeeded:
		return "had succeeded"
	case call.Answer() != nil:
		return "had failed"
	}
	return "had got no answer"
}

// judgeLeftBehind is given a server's exit. That is from the proxy if the client had time to stop the server, and did not.
func (s *session) judgeLeftBehind(exit *wire.Event) {
	a := &s.checker.agent
	v := violation{check: serverLeft, revision: s.client.Revision(), place: s.here()}
	signalled := exit.From != wire.Proxy && exit.Exit != nil && exit.Exit.Signal != "" &&
		(exit.Reason == wire.ReasonSignal || exit.Reason == wire.ReasonLingered)
	switch {
	case s.client.transport != wire.Stdio || s.checker.lastGap > 0 || a.stopped:
	case exit.From == wire.Proxy && a.exited:
		s.client.reportViolation(v, "the client exited, and left its server running")
	case exit.From == wire.Proxy && s.client.leftSeq == 0:
		s.client.reportViolation(v, "the client sent its server SIGTERM, and when that did not end it, neither killed it nor exited")
	case exit.From == wire.Proxy:
		s.client.reportViolation(v, "the client closed its server's input, but %s later it had neither stopped the server nor exited",
			human.Seconds(s.now-s.client.leftAt))
	case signalled && s.process.survivors != "" && a.history != nil:
		v.severity, v.hint = wire.Advice, "start a server in a process group of its own, and signal the group"
		s.client.reportViolation(v, "the agent's signal ended only the process that it had started; without mcpmitm it would have "+
			"left %s behind, or waited for that to end", s.process.survivors)
	}
}

// givenUpCall is a request that had no answer when the agent told its model that it had failed. Its cancellation may yet come.
type givenUpCall struct {
	*sessions.Call
	story    *story
	revision wire.Revision
	at       time.Time
	told     string
}

func (a *agent) noteGivenUp(call *modelCall, t *told) {
	last := call.Last()
	if last == nil || last.Method != "tools/call" || last.Cancelled || a.disrupted && !namesGivingUp(t.text) {
		return
	}
	s := a.checker.sessions.get(last.Session)
	closedPost := last.Outcome == sessions.Lost && last.Cancellation != nil
	if s == nil || s.server.leftSeq != 0 || s.client.leftSeq != 0 || s.http.ended || last.Outcome != sessions.Waiting && !closedPost {
		return
	}
	s.dropped = slices.DeleteFunc(s.dropped, func(d droppedCall) bool { return d.asked.Note.seq == last.Seq })
	a.givenUp = appendBounded(a.givenUp, givenUpCall{last, s.story, a.revisionOf(last), call.ToldAt, t.quote}, maxUndecided)
}

// judgeGivenUp runs at the end, when it is clear that no cancellation came.
func (a *agent) judgeGivenUp() {
	for _, g := range a.givenUp {
		crossedAnswer := hasResponse(g.Call) && g.End.Time.Sub(g.at) < shortestTimeout
		if g.Cancelled || crossedAnswer || g.Seq < a.unseenSeq {
			continue
		}
		v := violation{check: cancelMissing, revision: g.revision, place: place{seq: g.Seq}, spec: specTimeouts}
		a.report(g.story, v, "the agent gave up on the call of %s after %s without cancelling it, and told the model %s",
			short(g.Tool), human.Seconds(g.at.Sub(g.Time)), g.told)
	}
	a.givenUp = nil
}

// noteCancellation is given each of the client's cancellations, with its request if that is known.
func (a *agent) noteCancellation(call *sessions.Call, at place) {
	a.givenUp = slices.DeleteFunc(a.givenUp, func(g givenUpCall) bool { return g.Call == call })
	for _, ans := range a.answers {
		if call != nil && ans.call == call && ans.cancellation.seq == 0 {
			ans.cancellation = at.kept()
			a.judgeFinished(ans)
		}
	}
}

// noteUsed notes whether the model was given a successful result, which shows that the agent had not given up on it.
func (c *comparison) noteUsed() {
	ans := c.answer
	if ans.seq != 0 && !ans.failed && !ans.unclear && c.reach.whole > 0 && !c.toldAsFailure() {
		ans.usedAsResult = true
		c.agent.judgeFinished(ans)
	}
}

func (a *agent) judgeFinished(ans *answer) {
	if ans.usedAsResult && ans.cancellation.seq != 0 {
		v := violation{check: cancelFinished, revision: ans.revision, place: ans.cancellation}
		a.report(a.storyOf(ans.call), v, "the agent cancelled %s after it had succeeded, though it gave the model the result", describeAnswered(ans))
	}
}
