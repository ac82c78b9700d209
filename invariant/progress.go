package invariant

import "github.com/mcpmitm/mcpmitm/sessions/wire"

var (
	unknownToken = &Check{
		ID: "progress.unknown-token", Severity: wire.Error, Basis: wire.Must,
		spec: headings{
			wire.Nov24: "basic/utilities/progress#behavior-requirements",
			wire.Jul26: "basic/patterns/progress#behavior-requirements",
		},
		Rule:   "A progress notification carries the token of a request.",
		Except: "The token of a finished or cancelled request.",
		Hint:   "report progress only if the request has _meta.progressToken, and send that token back with its type",
	}
	notIncreasing = &Check{
		ID: "progress.not-increasing", Severity: wire.Error, Basis: wire.Must,
		spec:   specProgressFlow,
		Rule:   "`progress` grows with each notification for a request.",
		Except: "A first value of 0; fractions; a new request with the token; another HTTP stream.",
		Hint:   "skip a notification whose value has not grown, and do not start again from zero in a later phase",
	}
	progressAfterResponse = &Check{
		ID: "progress.after-response", Severity: wire.Error, Basis: wire.Must,
		spec: headings{
			wire.Nov24: "basic/utilities/progress#implementation-notes",
			wire.Jul26: "basic/patterns/progress#implementation-notes",
		},
		Rule:   "Progress stops with the response.",
		Except: "A task that is still running; a new request with the token; a cancelled request; another HTTP stream.",
		Hint:   "wait for the last progress notification to be written before returning the result",
	}
	tokenReused = &Check{
		ID: "progress.token-reused", Severity: wire.Error, Basis: wire.Must,
		spec:   specProgressFlow,
		Rule:   "A sender's open requests have different progress tokens.",
		Except: "Reuse after a response or a cancellation.",
		Hint:   "use the request's id as its token",
	}
)

func (p *peer) judgeToken(m *message) {
	if m.token == "" || m.reported {
		return
	}
	if before := p.Asked.FindToken(m.token, m.scope); before != nil && p.surelyAwaits(before) {
		m.report(tokenReused, "the progress token %s of %s was used again while that was open", m.token, describe(before))
	}
}

// tokenMayBeInUse reports whether the peer may still report progress on an earlier request with the token of this one.
func (p *peer) tokenMayBeInUse(m *message) bool {
	if m.token == "" {
		return false
	}
	before := p.Given.FindToken(m.token, m.scope)
	return before != nil && (before.Answered == 0 || before.Note.task != 0 || before.Note.sharedToken)
}

func (p *peer) judgeProgress(m *message) {
	token := keyOf(wire.ID(m.params.get("progressToken")))
	if m.reported || token == "" {
		return
	}
	r := p.Given.FindToken(token, m.scope)
	if r == nil {
		p.judgeUnknownToken(m, token)
		return
	}
	m.revision = p.revisionFor(r)
	m.reported = !isID(token) // a token of the wrong type is the mistake of the side that chose it
	p.judgeStream(m, r)
	p.judgeAfterCancellation(m, r)
	n, stream := &r.Note, digest(m.ownStream())
	n.noteProgress(p.session.now)
	value, isNumber := number(m.params.get("progress"))
	switch {
	case m.reported || n.sharedToken || n.doubtful || !p.session.seenSince(n.seq):
	case n.faulted && !p.session.seenSince(p.session.firstSeq): // a fault's other copy of the request may have been missed
	case r.Answered != 0 && n.cancelledSeq == 0 && p.finishedOn(r) == stream:
		m.report(progressAfterResponse, "progress for %s came after it had finished", describe(r))
	case isNumber && n.progressStream == stream && value <= n.progress:
		m.report(notIncreasing, "progress for %s went from %v to %v", describe(r), n.progress, value)
	}
	if isNumber {
		n.progress, n.progressStream = value, stream
	}
}

func (p *peer) judgeUnknownToken(m *message, token wire.ID) {
	mayBeForgotten := m.scope == "" && (p.Given.Lost || p.tasks.ranAny)
	if !isID(token) || !m.sawAllRequests() || p.pairing.gotMalformed || mayBeForgotten {
		return
	}
	p.judgeLeak(m, "progress for", func(r *request) bool { return r.Token == token })
	if !m.reported {
		m.report(unknownToken, "progress has the token %s, which no request had", token)
	}
}

// finishedOn returns the digest of the stream on which an answered request's work was said to be over, or zero.
func (p *peer) finishedOn(r *request) uint64 {
	if r.Note.task == 0 {
		return r.Note.answerStream
	}
	if t := p.tasks.byID.get(r.Note.task); t != nil {
		return t.endStream
	}
	return 0
}
