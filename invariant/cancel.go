package invariant

import (
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	cancelUnknown = &Check{
		ID: "cancel.unknown-request", Severity: wire.Error, Basis: wire.Must,
		spec:   specCancellation,
		Rule:   "A cancellation names a request that its sender made.",
		Except: "A request already answered; on HTTP, a cancellation that overtook its request; a server ending a listen.",
		Hint:   "set requestId to the id of a request that you have already sent, with the same type",
	}
	cancelInitialize = &Check{
		ID: "cancel.initialize", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		spec: specCancellation, needs: wire.Handshake,
		Rule:   "`initialize` is never cancelled.",
		Except: "Cancelling a probe; disconnecting.",
		Hint:   "when initialize times out, close the connection instead",
	}
	cancelByServer = &Check{
		ID: "cancel.by-server", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: specCancellation, needs: wire.RoundTrips,
		Rule:   "A server sends `notifications/cancelled` only to end a listen.",
		Except: "Ending a listen with both this and a result.",
		Hint:   "end any other request with an error response",
	}
	cancelIgnored = &Check{
		ID: "cancel.ignored", Severity: wire.Warning, Basis: wire.Must, Side: wire.Server,
		spec: headings{wire.Jul26: "basic/transports/stdio#cancellation"}, needs: wire.StrictCancellation,
		Rule: "On stdio, a server sends nothing more for a cancelled request. This is only a warning, because the specification " +
			"lets a server ignore a cancellation that it cannot carry out.",
		Except: "Messages within the grace period, or before the server has answered a later request.",
		Hint:   "stop the handler when its request is cancelled, and drop what it still produces",
	}
)

// cancelState is what one peer's view holds about cancellations.
type cancelState struct {
	ofLoggingRequest bool // a request with a log level was cancelled

	// On HTTP a cancellation can overtake its request. These still lack theirs.
	earlySent  []cancellation
	earlyGiven []wire.ID
}

type cancellation struct {
	place
	id wire.ID
}

func (p *peer) sendsCancellation(m *message) {
	id := copyKey(m.params.get("requestId"))
	if id == "" {
		return
	}
	if p.side == wire.Server {
		given := p.Given.Find(id, m.scope, m.stream())
		if isListen(given) {
			p.Given.Close(given)
			return
		}
		p.judgeServerCancellation(m, id, given)
	}
	r := p.Asked.Find(id, m.scope, "")
	switch {
	case r != nil:
		if r.Note.method == "initialize" && !m.reported {
			m.reportIn(cancelInitialize, p.legacyRevision(), "the client cancelled initialize")
		}
		p.judgeTaskCancellation(m, r)
		p.judgeTimeout(m, r)
		p.cancel(&p.Asked, r)
	case m.scope != "":
		p.judgeTimeoutWithoutSession(m, id)
	case m.reported || !isID(id) || !m.sawAllRequests() || p.Asked.Forgot:
	case m.ownStream() == "":
		m.report(cancelUnknown, "a cancellation names request %s, which the %s never made", id, p.side)
	case len(p.cancels.earlySent) < maxUndecided:
		p.cancels.earlySent = append(p.cancels.earlySent, cancellation{m.place().kept(), id})
	}
}

// judgeServerCancellation judges a cancellation that ends no listen. Given is the client's request with that id, or nil.
func (p *peer) judgeServerCancellation(m *message, id wire.ID, given *request) {
	if m.reported || !cancelByServer.applies(m.revision) || p.Asked.Find(id, m.scope, "") != nil {
		return
	}
	if given == nil && (!m.sawAllRequests() || p.Given.Lost) {
		return // it may name a listen that was missed
	}
	m.report(cancelByServer, "the server cancelled request %s, which is not a listen", id)
	if given != nil {
		given.Note.doubtful = true // that it gets no answer is the same mistake
	}
}

func (p *peer) getsCancellation(m *message) {
	id := copyKey(m.params.get("requestId"))
	if r := p.Given.Find(id, m.scope, ""); r != nil {
		p.cancel(&p.Given, r)
		return
	}
	if p.session.http.idsPerPost { // it may be meant for any caller's request with that id
		for r := range p.Given.Open() {
			r.Note.doubtful = r.Note.doubtful || r.ID == id
		}
	}
	if len(p.cancels.earlyGiven) == maxUndecided {
		p.cancels.earlyGiven = p.cancels.earlyGiven[1:]
	}
	p.cancels.earlyGiven = append(p.cancels.earlyGiven, id)
}

func (p *peer) cancel(ledger *sessions.Ledger[note], r *request) {
	if r.IsOpen() {
		r.Note.cancelledSeq, r.Note.endedAt = p.session.seq, p.session.now
		p.cancels.ofLoggingRequest = p.cancels.ofLoggingRequest || r.Note.setsLogLevel
		ledger.Close(r)
		if r.Note.largeID && p.session.now-r.Note.at >= p.session.grace {
			p.reportAt(largeID, r.Note.revision, requestPlace(r), "%s was unanswered when its sender gave up", describe(r))
		}
		if ledger == &p.session.client.Asked {
			p.session.noteCancelled(r)
			p.session.checker.agent.noteCancelled(r)
		}
	}
}

// noteOvertaken frees the receiver of a request from answering it, if its cancellation came first.
func (p *peer) noteOvertaken(r *request) {
	if i := slices.Index(p.cancels.earlyGiven, r.ID); i >= 0 {
		r.Note.doubtful = true
		p.cancels.earlyGiven = slices.Delete(p.cancels.earlyGiven, i, i+1)
	}
}

// applyEarlyCancellations cancels a request that the peer sent, if its cancellation came first.
func (p *peer) applyEarlyCancellations(r *request) {
	before := len(p.cancels.earlySent)
	p.cancels.earlySent = slices.DeleteFunc(p.cancels.earlySent, func(c cancellation) bool { return c.id == r.ID })
	if len(p.cancels.earlySent) < before {
		p.cancel(&p.Asked, r)
	}
}

// judgeEarlyCancellations runs at the end, when it is clear that their requests never came.
func (p *peer) judgeEarlyCancellations() {
	if p.session.seenWhole() {
		for _, c := range p.cancels.earlySent {
			p.reportAt(cancelUnknown, p.Revision(), c.place, "a cancellation names request %s, which the %s never made", c.id, p.side)
		}
	}
	p.cancels.earlySent = nil
}

// judgeAfterCancellation judges a message that belongs to a request, which may have been cancelled.
func (p *peer) judgeAfterCancellation(m *message, r *request) {
	s, n := p.session, &r.Note
	if n.cancelledSeq == 0 || p.side != wire.Server || p.transport != wire.Stdio || m.reported {
		return
	}
	mayBeAnothers := s.http.idsPerPost || n.sharedToken || n.doubtful
	mayBeDelayed := s.lastFault >= n.cancelledSeq || p.excusedUntil == forever
	hasReadCancellation := p.pairing.newestAnswered > n.cancelledSeq
	if late := s.now - n.endedAt; late > s.grace && hasReadCancellation && !mayBeAnothers && !mayBeDelayed {
		m.report(cancelIgnored, "a message for %s came %s after its cancellation", describe(r), late.Round(100*time.Millisecond))
	}
}
