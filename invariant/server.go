package invariant

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/crash"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	notStarted = &Check{
		ID: "server.not-started", Severity: wire.Error, Basis: wire.Practice, Side: wire.Server, Fatal: true,
		Rule:   "The server's command can be started.",
		Except: "A command that starts and then fails, which is `server.exited`.",
		Hint:   "run the same command in a terminal, and give the client its full path",
	}
	serverExited = &Check{
		ID: "server.exited", Severity: wire.Error, Basis: wire.Practice, Side: wire.Server, Fatal: true,
		Rule: "A stdio server runs until its input ends. Any exit before the handshake or during a call is reported. An exit " +
			"between calls is reported unless its status is 0.",
		Except: "An exit that a fault or a forwarded signal may have caused; an exit after the server's input ended, unless it failed " +
			"while starting or during a call.",
		Hint: "read the server's stderr with mcpmitm show, and run the same command in a terminal",
	}
	outputClosed = &Check{
		ID: "server.output-closed", Severity: wire.Error, Basis: wire.Practice, Side: wire.Server, Fatal: true,
		Rule:   "A running stdio server keeps its stdout open while it owes an answer.",
		Except: "A server that exits within the grace period, or by itself (`server.exited`); one whose input had ended.",
		Hint:   "check that the command neither redirects stdout nor starts a daemon; otherwise tell the server's author",
	}
)

// serverEnding is how a server's process ended, and what may excuse that.
type serverEnding struct {
	exit        wire.Exit
	reason      wire.Reason
	seq         int64 // zero until it has ended
	provokedSeq int64 // of the latest fault that may have upset the server

	closedEarly bool // its stdout ended before its input did
	survivors   bool // some of its descendants outlived it, for which its exit was recorded late
}

func (s *session) onStartFailed(e *wire.Event) {
	cause, remedy := e.Text, ""
	if i := strings.LastIndex(e.Text, "; "); i >= 0 {
		cause, remedy = e.Text[:i], e.Text[i+len("; "):]
	}
	v := violation{check: notStarted, place: s.here(), cause: cause, hint: human.Clip(remedy, maxMessage)}
	s.server.reportViolation(v, "%s", cause)
}

// noteExit leaves the judging to the end of the session, which tells whether the server had been asked to stop.
func (s *session) noteExit(e *wire.Event) {
	if e.Exit == nil || len(e.Faults) > 0 {
		return
	}
	s.ending.exit = wire.Exit{Code: e.Exit.Code, Signal: short(e.Exit.Signal)}
	s.ending.reason = wire.Reason(short(string(e.Reason)))
	s.ending.seq = s.seq
}

// noteProvocation is given the faults that acted on something on its way to the server. A mere delay ends no server.
func (s *session) noteProvocation(faults []string) {
	provokes := func(name string) bool { return mutate.EffectsOf(name) != mutate.Delays }
	if slices.ContainsFunc(faults, provokes) {
		s.ending.provokedSeq = s.seq
	}
}

// noteWorking runs when the peer answers a request.
func (p *peer) noteWorking(r *request) {
	if p.side == wire.Server && (r.Note.method != "server/discover" || p.Modern) {
		p.session.checker.serverWorked = true
	}
}

// callsAtExit returns the calls that the server was working on when it ended, oldest first.
func (s *session) callsAtExit() []*request {
	p := &s.server
	var calls []*request
	for r := range p.Given.Open() {
		// A server that exits after finishing earlier work may never have read what came meanwhile.
		cameMeanwhile := p.pairing.newestAnswered < r.Note.seq && r.Note.seq < p.pairing.lastAnswerSeq
		mayBeUnread := s.process.unaskedButClean && cameMeanwhile && p.leftAt-r.Note.at < s.grace
		tooLate := r.Note.seq > p.leftSeq && p.pairing.lastAnswerSeq != 0
		if !isListen(r) && !r.Note.doubtful && !mayBeUnread && !tooLate && s.seenSince(r.Note.seq) {
			calls = append(calls, r)
		}
	}
	return calls
}

// judgeExit judges a server's process at the end of its session.
func (s *session) judgeExit(reason wire.Reason) {
	calls := s.callsAtExit()
	if s.ending.seq == 0 || s.lastGap >= s.firstSeq || s.exitIsOurs(calls) {
		return
	}
	exit, told := s.ending.exit, s.stderrTells(calls)
	neverAnswered := s.server.pairing.lastAnswerSeq == 0 && s.sawOpen && s.lastUnread == 0
	starting := neverAnswered || len(calls) > 0 && calls[0].Note.method == "initialize"
	asked := !s.process.unasked || reason != wire.ReasonEnd || s.ending.reason == wire.ReasonInputClosed
	var failed bool
	switch {
	case !asked:
		failed = starting || len(calls) > 0 || exit.Code != 0
	case exit.Code == 0:
	case starting: // the end of its input does not explain a missing module, or a handshake that came before
		failed = len(calls) > 0 && exit.Signal == "" || crashed(exit, told) || told.means != "" && told.try != tryPrompt
	default: // a status from 128 up is how a shell or a runtime reports a signal
		gaveUp := exit.Signal == "" && exit.Code < 128 && reason == wire.ReasonEnd && s.ending.reason == ""
		failed = len(calls) > 0 && (gaveUp || crashed(exit, told))
	}
	if failed {
		s.reportExit(calls, starting, told)
	}
}

// outputLongClosed reports whether the server's stdout ended first, and longer ago than a process takes to follow it.
func (s *session) outputLongClosed() bool {
	return s.ending.closedEarly && !s.ending.survivors && s.now-s.server.leftAt >= s.grace
}

// judgeClosedOutput judges a server that lived on without its stdout, until it was stopped or its client gave up.
func (s *session) judgeClosedOutput() {
	p, e := &s.server, &s.ending
	wasStopped := !s.process.exited || e.reason != "" && e.reason != wire.ReasonInputClosed
	if !s.outputLongClosed() || s.lastFault != 0 || !s.seenSince(s.firstSeq) {
		return
	}
	r := p.Given.Latest(func(r *request) bool {
		wasWanted := r.IsOpen() && wasStopped || r.Note.cancelledSeq != 0 && r.Note.endedAt-p.leftAt >= s.grace
		return wasWanted && r.Answered == 0 && !isListen(r)
	})
	if r == nil {
		return
	}
	v := violation{check: outputClosed, place: place{seq: p.leftSeq}, said: s.stderrExplainsSilence().said}
	p.reportViolation(v, "the server closed its stdout but kept running, so %s got no answer", describe(r))
	p.excuse(forever) // this is the one finding for all its requests
}

// exitIsOurs reports whether mcpmitm ended the server, passed on the signal that did, or may have provoked its end.
func (s *session) exitIsOurs(calls []*request) bool {
	p := &s.server
	if s.ending.reason != "" && s.ending.reason != wire.ReasonInputClosed || p.excusedUntil == forever && s.ending.provokedSeq != 0 {
		return true
	}
	// Our own client offers an older handshake to a new process if its first request was the end of this one.
	if s.client.ours && len(calls) == 1 && calls[0].Note.method == "server/discover" && !p.Modern {
		return true
	}
	return s.ending.provokedSeq != 0 && s.ending.provokedSeq >= s.lastWorkSeq(calls)
}

// lastWorkSeq returns the event at which the server began the work that it did last.
func (s *session) lastWorkSeq(calls []*request) int64 {
	pairing := &s.server.pairing
	if len(calls) == 0 {
		return pairing.newestAnswered
	}
	return min(calls[0].Note.seq, pairing.lastAnswerSeq)
}

// crashed reports whether a process ended in a way that no request to stop explains.
func crashed(exit wire.Exit, told diagnosis) bool {
	sentToIt := slices.Contains([]string{"SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGPIPE"}, exit.Signal)
	return crash.BySignal(exit) && !sentToIt || crash.PanicLine([]string{told.said}) != ""
}

func (s *session) reportExit(calls []*request, starting bool, told diagnosis) {
	c, exit := s.checker, s.ending.exit
	v := violation{check: serverExited, place: place{seq: s.ending.seq}, said: told.said, hint: told.try}
	when := "between calls"
	if len(calls) > 0 {
		first := calls[0]
		v.place, v.cause = place{first.Note.seq, first.Note.excerpt}, first.Note.name
		when = "during " + describe(first)
		starting = wire.IsHandshake(first.Note.method)
	}
	if len(calls) > 1 {
		when += " and " + human.Count(len(calls)-1, "other")
	}
	if starting {
		when = "before the handshake"
	}
	for _, r := range slices.Collect(s.server.Given.Open()) {
		s.server.Given.Close(r) // this is the one finding for all of them
	}
	// Once the server has worked, these commands have their own name for its end. Fuzz adds the input that causes it, and to
	// torture a further process that cannot start may only be one too many.
	switch {
	case !c.serverWorked:
	case c.command == "fuzz", c.command == "torture" && starting:
		return
	case c.command == "torture":
		v.check, v.cause = tortureCrash, ""
	}
	if v.hint == "" && (exit.Code != 0 || starting) {
		v.hint = diagnose(fromExit, exitName(exit)).try
	}
	v.cause += exitName(exit) + told.means
	s.server.reportViolation(v, "%s", exitSentence(exit, when, told))
}

func exitName(exit wire.Exit) string { return cmp.Or(exit.Signal, fmt.Sprint("status ", exit.Code)) }

// exitSentence says how a server ended, when if that is given, and why if that is known.
func exitSentence(exit wire.Exit, when string, told diagnosis) string {
	how := "the server exited with "
	if exit.Signal != "" {
		how = "the server was killed by "
	}
	sentence := strings.TrimSpace(how + exitName(exit) + " " + when)
	if told.means != "" {
		sentence += ": " + told.means
	}
	return sentence
}

// DescribeExit says in one line how a server ended, in the words of server.exited, given the end of its standard error.
//
// Deprecated: Only mcpmitm's own packages need this.
func DescribeExit(exit wire.Exit, stderr string) string {
	var tail stderrTail
	for line := range strings.Lines(stderr) {
		tail.add(line, 0, 0)
	}
	told := readLastWords(tail.lines, exit)
	if told.said == "" {
		return exitSentence(exit, "", told) + "; its stderr is empty"
	}
	return exitSentence(exit, "", told) + "; its last stderr: " + told.said
}
