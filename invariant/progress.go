package invariant

import "github.com/mcpmitm/mcpmitm/sessions/wire"

var (
	unknownToken = &Check{
		ID: "progress.unknown-token", Severity: wire.Error,
		page:   pageProgress,
		Rule:   "Progress names a token that came with a request.",
		Except: "The token of a finished or cancelled request.",
		Hint:   "report progress only if the request has _meta.progressToken, and send that token back with its type",
	}
	notIncreasing = &Check{
		ID: "progress.not-increasing", Severity: wire.Error,
		page:   pageProgress,
		Rule:   "`progress` grows with each notification for a request.",
		Except: "A first value of 0; fractions; a new request with the token; another HTTP stream.",
		Hint:   "skip a notification whose value has not grown, and do not start again from zero in a later phase",
	}
	progressAfterResponse = &Check{
		ID: "progress.after-response", Severity: wire.Error,
		page:   pageProgress,
		Rule:   "Progress stops with the response.",
		Except: "A task that is still running; a new request with the token; a cancelled request; another HTTP stream.",
		Hint:   "wait for the last progress notification to be written before returning the result",
	}
	tokenReused = &Check{
		ID: "progress.token-reused", Severity: wire.Error,
		page:   pageProgress,
		Rule:   "The open requests of one sender have different progress tokens.",
		Except: "Reuse after a response or a cancellation.",
		Hint:   "use the request's id as its token",
	}
)

func (p *peer) judgeToken(m *message) {
	if m.token == "" || m.blamed {
		return
	}
	if before := p.Asked.FindToken(m.token, m.scope); before != nil && p.trusts(before) {
		m.blame(tokenReused, "the progress token %s of %s was used again while that was open", m.token, describe(before))
	}
}

func (p *peer) judgeProgress(m *message) {
	s, token := p.session, keyOf(wire.ID(m.params.get("progressToken")))
	if m.blamed || token == "" {
		return
	}
	r := p.Given.FindToken(token, m.scope)
	if r == nil {
		if isID(token) && m.sawAllRequests() && !p.garbled && (!p.Given.Lost && !p.ranTasks || m.scope != "") &&
			!p.leaks(m, "progress for", func(r *request) bool { return r.Token == token }) {
			m.blame(unknownToken, "progress has the token %s, which no request had", token)
		}
		return
	}
	n, lane := &r.Note, digest(m.lane())
	m.revision, m.blamed = p.revisionFor(r), !isID(token) // a bad token is the mistake of who chose it
	p.judgeStream(m, r)
	p.judgeLateness(m, r)
	value, ok := number(m.params.get("progress"))
	switch {
	case m.blamed || n.sharedToken || n.doubtful || !s.seenSince(n.seq):
	case r.Answered != 0 && n.cancelled == 0 && p.finishedOn(r) == lane:
		m.blame(progressAfterResponse, "progress for %s came after it had finished", describe(r))
	case ok && n.progressLane == lane && value <= n.progress:
		m.blame(notIncreasing, "progress for %s went from %v to %v", describe(r), n.progress, value)
	}
	if ok {
		n.progress, n.progressLane = value, lane
	}
}

// finishedOn returns the lane on which an answered request's work was said to be over, or zero.
func (p *peer) finishedOn(r *request) uint64 {
	if r.Note.task == 0 {
		return r.Note.answerLane
	}
	if t := p.tasks.get(r.Note.task); t != nil {
		return t.endLane
	}
	return 0
}
