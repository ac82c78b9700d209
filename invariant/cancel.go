package invariant

import (
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	cancelUnknown = &Check{
		ID: "cancel.unknown-request", Severity: wire.Error,
		page:   pageCancel,
		Rule:   "A cancellation names a request that its sender made.",
		Except: "A request already answered; on HTTP, a cancellation that overtook its request; a server ending a listen.",
		Hint:   "set requestId to the id of your own request, with the same type, and only once that has been sent",
	}
	cancelInitialize = &Check{
		ID: "cancel.initialize", Severity: wire.Error, Side: wire.Client,
		page: pageCancel, needs: wire.Handshake,
		Rule:   "`initialize` is never cancelled.",
		Except: "Cancelling a probe; disconnecting.",
		Hint:   "when initialize times out, close the connection instead",
	}
	cancelByServer = &Check{
		ID: "cancel.by-server", Severity: wire.Error, Side: wire.Server,
		page: pageCancel, needs: wire.RoundTrips,
		Rule:   "A server sends `notifications/cancelled` only to end a listen.",
		Except: "A listen, even one that is also given a result.",
		Hint:   "end any other request with an error response",
	}
	cancelIgnored = &Check{
		ID: "cancel.ignored", Severity: wire.Warning, Side: wire.Server,
		page: pageStdio, needs: wire.StrictCancellation,
		Rule:   "On stdio, a server sends nothing more for a request once it is cancelled.",
		Except: "Messages within the grace period, or before the server has answered a later request.",
		Hint:   "stop the handler when its request is cancelled, and drop what it still produces",
	}
)

// cancelling is what one peer's view holds about cancellations.
type cancelling struct {
	lastAnswered    int64 // the seq of the latest request that it has answered
	cancelledLogger bool  // a request with a log level was cancelled
	// On HTTP a cancellation can overtake its request. These are the ones sent, and delivered, that still lack theirs.
	aheadSent, aheadGiven []cancellation
}

type cancellation struct {
	place
	id wire.ID
}

func (p *peer) cancels(m *message) {
	id := ownKey(m.params.get("requestId"))
	if id == "" {
		return
	}
	if p.side == wire.Server {
		listen := p.Given.Find(id, m.scope, m.stream())
		if listen != nil && listen.Note.method == "subscriptions/listen" {
			p.Given.Close(listen)
			return
		}
		if cancelByServer.applies(m.revision) && !m.blamed && p.Asked.Find(id, m.scope, "") == nil && (listen != nil || m.sawAllRequests() && !p.Given.Lost) {
			m.blame(cancelByServer, "the server cancelled request %s, which is not a listen", id)
			if listen != nil {
				listen.Note.doubtful = true // that it gets no answer is the same mistake
			}
		}
	}
	r := p.Asked.Find(id, m.scope, "")
	switch {
	case r != nil:
		if r.Note.method == "initialize" && !m.blamed {
			m.charge(charge{check: cancelInitialize, revision: p.legacyRevision()}, "the client cancelled initialize")
		}
		p.judgeTimeout(m, r)
		p.cancel(&p.Asked, r)
	case m.blamed || !isID(id) || m.scope != "" || !m.sawAllRequests() || p.Asked.Forgot:
	case m.lane() == "":
		m.blame(cancelUnknown, "a cancellation names request %s, which the %s never made", id, p.side)
	case len(p.aheadSent) < maxSuspects:
		p.aheadSent = append(p.aheadSent, cancellation{m.place().kept(), id})
	}
}

func (p *peer) isCancelled(m *message) {
	id := ownKey(m.params.get("requestId"))
	if r := p.Given.Find(id, m.scope, ""); r != nil {
		p.cancel(&p.Given, r)
		return
	}
	if p.session.perPost { // it may be meant for any caller's request with that id
		for r := range p.Given.Open() {
			r.Note.doubtful = r.Note.doubtful || r.ID == id
		}
	}
	if len(p.aheadGiven) == maxSuspects {
		p.aheadGiven = p.aheadGiven[1:]
	}
	p.aheadGiven = append(p.aheadGiven, cancellation{id: id})
}

func (p *peer) cancel(ledger *sessions.Ledger[note], r *request) {
	if r.IsOpen() {
		r.Note.cancelled, r.Note.ended = p.session.seq, p.session.now
		p.cancelledLogger = p.cancelledLogger || r.Note.logs
		ledger.Close(r)
	}
}

// noteOvertaken frees the receiver of a request from answering it, if its cancellation came first.
func (p *peer) noteOvertaken(m *message, r *request) {
	if i := slices.IndexFunc(p.aheadGiven, func(c cancellation) bool { return c.id == m.id }); i >= 0 {
		r.Note.doubtful, p.aheadGiven = true, slices.Delete(p.aheadGiven, i, i+1)
	}
}

// settleCancellations drops the cancellation that overtook request id. At the end, with no id, the rest named nothing.
func (p *peer) settleCancellations(id wire.ID) (overtaken bool) {
	p.aheadSent = slices.DeleteFunc(p.aheadSent, func(c cancellation) bool {
		if id == "" && p.session.whole() {
			p.blameAt(cancelUnknown, p.Revision(), c.place, "a cancellation names request %s, which the %s never made", c.id, p.side)
		}
		overtaken = overtaken || c.id == id
		return id == "" || c.id == id
	})
	return overtaken
}

// judgeLateness judges a message that belongs to a request, which may have been cancelled.
func (p *peer) judgeLateness(m *message, r *request) {
	s, n := p.session, &r.Note
	if n.cancelled != 0 && p.side == wire.Server && p.transport == wire.Stdio && !s.perPost && !n.sharedToken && !n.doubtful && !m.blamed &&
		s.now-n.ended > s.grace && p.lastAnswered > n.cancelled && s.faultAt < n.cancelled && p.hindered != always {
		m.blame(cancelIgnored, "a message for %s came %s after its cancellation", describe(r), (s.now - n.ended).Round(100*time.Millisecond))
	}
}
