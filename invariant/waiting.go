package invariant

import (
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file judges callers that stop waiting: by a cancellation, by closing a POST, or by leaving.

var (
	timedOut = &Check{
		ID: "rpc.timed-out", Severity: wire.Warning, Basis: wire.Practice, Fatal: true,
		Rule: "A request is answered before its sender gives up. Giving up means a timeout, or any cancellation after about 30 s. " +
			"The receiver is usually blamed. The sender is blamed if progress was still arriving, or if it timed out a tool call " +
			"that it had sent without a progress token.",
		Except: "A delay that a fault may have caused; a listen or a probe; a server waiting for the client.",
		Hint:   "answer sooner, report progress on long calls, or raise the sender's timeout",

		forUser: "raise the caller's timeout if the work takes that long; if not, look in the other side's log for where it is stuck",
	}
	unresponsive = &Check{
		ID: "server.unresponsive", Severity: wire.Error, Basis: wire.Practice, Fatal: true, Side: wire.Server,
		Rule: "A running server answers the handshake before its client gives up.",
		Except: "A client that leaves within the grace period; a delay that a fault may have caused; a probe that is followed by " +
			"`initialize`, or that a legacy stdio server may be ignoring.",
		Hint: "if the server is slow to start, install it beforehand or raise the client's start-up timeout; otherwise check " +
			"that it speaks MCP on this transport, which on stdio means lines of JSON, each flushed and with no header",
	}
	cancelMissing = &Check{
		ID: "cancel.missing", Severity: wire.Warning, Basis: wire.Should, Fatal: true, Side: wire.Client,
		spec: headings{wire.Mar25: "basic/transports#sending-messages-to-the-server", wire.Jul26: specTimeouts[wire.Jul26]},
		Rule: "A client that gives up on a request sends `notifications/cancelled`. Before 2026-07-28, closing the POST is not " +
			"enough. An agent has given up once it tells its model that the call failed.",
		Except: "A client that leaves, or sends no request after the grace period; a resumed stream; a POST that the server or a " +
			"fault ended; HTTP without sessions, unless a scripted model is used.",
		Hint: "send notifications/cancelled when a call times out or is aborted, or the server goes on with it",

		forUser: "raise the client's timeout, and tell its author that it should cancel a call that it gives up",
	}
)

// longWait is just under the shortest timeout that hosts use. Whoever gives up after that long did not simply change their mind.
const longWait = sessions.SlowStart - time.Second

// waitState is what the receiver of a request has let its caller hear.
type waitState struct {
	heardAt    time.Duration // of the latest progress; zero before the first
	longestGap time.Duration // before any of its progress
}

func (n *note) noteProgress(now time.Duration) {
	n.wait.longestGap = max(n.wait.longestGap, n.silence(now))
	n.wait.heardAt = now
}

func (n *note) silence(now time.Duration) time.Duration { return now - max(n.at, n.wait.heardAt) }

// progressing reports whether progress is still arriving at about its usual pace.
func (n *note) progressing(now time.Duration) bool {
	return n.wait.heardAt != 0 && n.silence(now) <= n.wait.longestGap*5/4+100*time.Millisecond
}

// droppedCall is a request of the client's for which it stopped waiting without a word. Its cancellation or its answer may
// still come, so it is judged when the session ends.
type droppedCall struct {
	asked, given *request
	request      place
	seq          int64 // at which it was dropped
	waited       time.Duration
	how          string // a clause, such as "the client closed its POST"
	progressing  bool
}

// judgeTimeout judges a cancellation of one of the peer's requests.
func (p *peer) judgeTimeout(m *message, asked *request) {
	s, receiver := p.session, p.other()
	s.dropped = slices.DeleteFunc(s.dropped, func(d droppedCall) bool { return d.asked == asked })
	reason := m.params.text("reason")
	if asked.Answered != 0 || s.heldUp(asked) || !namesTimeout(reason) && s.now-asked.Note.at < longWait {
		return
	}
	given := receiver.Given.Find(asked.ID, asked.Scope, "")
	if receiver.side == wire.Server && s.outputLongClosed() {
		return // no answer could have come, which is a finding of its own
	}
	if given != nil && given.Answered == 0 && asked.Note.cancelledSeq == 0 && receiver.owesAnswer(given) {
		receiver.reportTimeout(given, m.place(), reason)
	}
}

// judgeTimeoutWithoutSession is judgeTimeout where ids belong to one POST, so that a cancellation may mean any caller's request.
func (p *peer) judgeTimeoutWithoutSession(m *message, id wire.ID) {
	p.session.dropped = slices.DeleteFunc(p.session.dropped, func(d droppedCall) bool { return d.asked.ID == id })
	if asked := p.Asked.Latest(func(r *request) bool { return r.ID == id }); asked != nil {
		p.judgeTimeout(m, asked)
	}
}

// namesTimeout reads the reason for a cancellation, which the protocol leaves as free text.
func namesTimeout(reason string) bool {
	reason = strings.NewReplacer(" ", "", "-", "", "_", "").Replace(strings.ToLower(short(reason)))
	return strings.Contains(reason, "timeout") || strings.Contains(reason, "timedout") || strings.Contains(reason, "deadline")
}

// reportTimeout says whose doing it is that the caller has just given up on a request that the peer was given.
func (p *peer) reportTimeout(r *request, at place, reason string) {
	s, n, caller := p.session, &r.Note, p.other()
	waited := s.now - n.at
	if wire.IsHandshake(n.method) {
		s.reportSilentStart(r, at, "the client gave up", waited)
		return
	}
	n.waitJudged = true
	v := violation{check: timedOut, revision: n.revision, place: at}
	blamed, why := p, "the "+string(p.side)+" had sent nothing for it"
	switch {
	case n.progressing(s.now):
		why = "progress was still arriving"
		if !caller.ours {
			blamed = caller
			v.hint = "restart the timeout whenever progress arrives (resetTimeoutOnProgress in the TypeScript SDK), or raise it"
		}
	case n.wait.heardAt != 0:
		why = "the " + string(p.side) + " had reported no progress for " + human.Seconds(n.silence(s.now))
	case r.Token == "" && n.method == "tools/call" && !caller.ours:
		why = "the request had no progressToken, so the server could not report progress"
		v.hint = "if the tool should be quick, find where the server is stuck; otherwise have the client send a progressToken " +
			"and restart its timeout on progress, or raise the timeout"
		if namesTimeout(reason) {
			blamed = caller
		}
	}
	v.cause = v.hint
	if blamed == caller {
		v.said = reason
	}
	blamed.reportViolation(v, "the %s gave up on %s after %s; %s", caller.side, describe(r), human.Seconds(waited), why)
}

func (s *session) reportSilentStart(r *request, at place, how string, waited time.Duration) {
	r.Note.waitJudged = true
	told := s.stderrExplainsSilence()
	v := violation{check: unresponsive, revision: r.Note.revision, place: at, cause: told.means, said: told.said, hint: told.try}
	text := "the server had not answered " + r.Note.method + " when " + how + " after " + human.Seconds(waited)
	if told.means != "" {
		text += ": " + told.means
	}
	s.server.reportViolation(v, "%s", text)
}

// heldUp reports whether a fault or a suspension may have cost a request time.
func (s *session) heldUp(r *request) bool {
	return s.lastFault >= r.Note.seq || s.suspendedSince(r.Note.at)
}

// keepsWaiting reports whether it is the server's own doing that the client has no answer to a request.
func (s *session) keepsWaiting(r *request) bool {
	if s.checker.skipUnanswered {
		return false
	}
	if !s.server.mayIgnore(r) {
		return s.server.owesAnswer(r)
	}
	// On HTTP even an older server refuses a probe at once.
	surelyDue := s.server.transport == wire.HTTP || s.now-r.Note.at >= longWait || s.stderrExplainsSilence().means != ""
	return surelyDue && s.server.pairing.lastGiven == r.Note.seq && s.server.hasNoExcuse(r)
}

// onPostClosed notes that the client has closed the POST of a request that is open.
func (s *session) onPostClosed(r *request, cancels bool) {
	waited := s.now - r.Note.at
	if s.heldUp(r) || s.server.leftSeq != 0 || !s.keepsWaiting(r) {
		return
	}
	isStart := wire.IsHandshake(r.Note.method)
	switch {
	case isStart && waited >= s.grace, cancels && waited >= longWait:
		s.server.reportTimeout(r, requestPlace(r), "")
	case !isStart && !cancels:
		s.noteDropped(r, "the client closed its POST")
	}
}

// noteEndOfWaiting is given each event that ends something, before it can excuse the server.
func (s *session) noteEndOfWaiting(e *wire.Event) {
	switch {
	case e.Reason == wire.ReasonLingered:
		s.onLingered()
	case e.Reason == wire.ReasonSignal || e.Reason == wire.ReasonShutdown:
		if s.client.transport != wire.HTTP {
			s.onClientGone("the client stopped the server")
		}
		s.onStopped()
	case e.Type == wire.EventStreamClose && e.Stream == "" && e.From == wire.Client && s.server.leftSeq == 0:
		s.onClientGone("the client left")
	}
}

// onClientGone notes that a client with one connection has closed it, or is stopping the server.
func (s *session) onClientGone(how string) {
	if s.client.leftSeq != 0 || s.stopped {
		return
	}
	for r := range s.server.Given.Open() {
		if s.now-r.Note.at >= s.grace && !s.heldUp(r) && s.keepsWaiting(r) {
			s.noteDropped(r, how)
		}
	}
}

// onLingered notes that the proxy had to stop a server, which lived on after its input ended.
func (s *session) onLingered() {
	for r := range s.server.Given.Open() {
		if wire.IsHandshake(r.Note.method) && s.keepsWaiting(r) {
			s.reportSilentStart(r, requestPlace(r), "it was stopped", s.now-r.Note.at)
		}
	}
}

// onStopped runs when the proxy is told to stop or the recording ends, which then excuses the peers from answering. Only a
// request that has hung for long is still reported.
func (s *session) onStopped() {
	if s.stopped {
		return
	}
	s.stopped = true
	for r := range s.server.Given.Open() {
		n := &r.Note
		if n.streamLost || n.silence(s.now) < sessions.SlowAfter(n.method) || s.heldUp(r) || !s.keepsWaiting(r) {
			continue
		}
		if wire.IsHandshake(n.method) {
			s.reportSilentStart(r, requestPlace(r), "the recording ended", s.now-n.at)
		} else {
			s.server.reportUnanswered(r, "when the recording ended, after "+human.Seconds(s.now-n.at))
		}
	}
}

// noteDropped keeps a call until the end. After a long wait there is no need to, for nothing that comes later can excuse it.
func (s *session) noteDropped(r *request, how string) {
	d := droppedCall{
		asked: s.client.Asked.Find(r.ID, r.Scope, r.Stream), given: r, request: requestPlace(r), seq: s.seq,
		waited: s.now - r.Note.at, how: how, progressing: r.Note.progressing(s.now),
	}
	switch {
	case d.waited < longWait:
	case d.progressing:
		s.server.reportTimeout(r, d.request, "")
	default:
		s.reportDropped(d)
	}
	if d.asked != nil && len(s.dropped) < maxUndecided {
		s.dropped = append(s.dropped, d)
	}
}

func (s *session) reportDropped(d droppedCall) {
	r := d.given
	if wire.IsHandshake(r.Note.method) {
		s.reportSilentStart(r, d.request, d.how, d.waited)
		return
	}
	r.Note.excerpt = d.request.raw // a late answer has cleared it
	s.server.reportUnanswered(r, "when "+d.how+" after "+human.Seconds(d.waited))
}

// judgeDropped runs at the end, when it is clear that neither a cancellation nor an answer came.
func (s *session) judgeDropped() {
	for _, d := range s.dropped {
		r := d.given
		// Some clients cancel in the background, and a quick exit can overtake that.
		latest := s.server.Given.Latest(func(later *request) bool { return later.Note.seq > d.seq })
		wentOn := s.client.transport == wire.HTTP && r.Scope == "" && latest != nil && latest.Note.at-r.Note.at >= s.grace
		switch {
		case d.asked.Answered != 0 || !s.seenSince(r.Note.seq):
		case wentOn && !r.Note.revision.KnownToHave(wire.Handshake):
		case wentOn:
			s.client.reportAt(cancelMissing, r.Note.revision, d.request,
				"the client gave up on %s after %s, and went on without cancelling it", describe(r), human.Seconds(d.waited))
		case !r.Note.waitJudged && !r.Note.doubtful && d.waited >= s.grace && !d.progressing:
			s.reportDropped(d)
		}
	}
	s.dropped = nil
}
