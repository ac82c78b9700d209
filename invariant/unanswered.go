package invariant

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	unanswered = &Check{
		ID: "rpc.unanswered", Severity: wire.Warning, Basis: wire.Practice,
		Rule: "Every request is answered before its session ends, and before the server ends its POST with no event id to resume from. " +
			"Ignoring a batch in 2025-03-26 is an error.",
		Except: "A cancelled request, a listen or a probe; a request that crossed its receiver's shutdown; a server that was " +
			"waiting for the client; a recording that just stops.",
		Hint: "answer on every path, with an error if need be, and finish the calls in flight before exiting",
	}
	timedOut = &Check{
		ID: "rpc.timed-out", Severity: wire.Warning, Basis: wire.Practice,
		Rule: "A request is answered before its sender gives up and cancels it for a timeout.",
		Except: "A wait that a fault may have caused; other cancellations; a listen or a probe; a server that was waiting for " +
			"the client.",
		Hint: "answer sooner, report progress on long calls, or raise the sender's timeout",
	}
)

// owesAnswer reports whether it is the peer's own doing that an open request has no answer, and no finding says so yet.
// A response that matched no request explains one missing answer, and is used up by this.
func (p *peer) owesAnswer(r *request) bool {
	n := &r.Note
	isProbe := n.method == "server/discover" && !p.Modern
	if n.doubtful || n.faulted || isListen(r) || isProbe || n.seq <= p.excusedUntil || !p.session.seenSince(n.seq) {
		return false
	}
	if !p.clearOfGaps(r) {
		return false
	}
	if p.side == wire.Server {
		for asked := range p.Asked.Open() {
			if asked.Note.method != "ping" {
				return false // it may be waiting for the client
			}
		}
	}
	if i := slices.IndexFunc(p.pairing.unmatched, func(seq int64) bool { return seq > n.seq }); i >= 0 {
		p.pairing.unmatched = slices.Delete(p.pairing.unmatched, i, i+1)
		n.doubtful = true
		return false
	}
	return true
}

// judgeUnanswered judges the requests that are open at the end of the session.
func (p *peer) judgeUnanswered() {
	s := p.session
	p.leave()
	// A stdio server is asked to stop by the end of its input, which follows the requests. Any other ending can cross one.
	mayCrossEnd := p.side == wire.Client || s.client.transport == wire.HTTP && !s.process.unasked
	for r := range p.Given.Open() {
		// A server that exits after finishing earlier work may never have read what came meanwhile.
		mayBeUnread := s.process.unaskedButClean && p.pairing.newestAnswered < r.Note.seq && r.Note.seq < p.pairing.lastAnswerSeq
		tooLate := r.Note.seq > p.leftSeq || (mayCrossEnd || mayBeUnread) && p.leftAt-r.Note.at < s.grace
		if !r.Note.streamLost && !tooLate && p.owesAnswer(r) {
			p.reportUnanswered(r, "when the session ended")
		}
	}
}

func (p *peer) reportUnanswered(r *request, when string) {
	p.Given.Close(r)
	if p.session.checker.skipUnanswered {
		return
	}
	at := place{r.Note.seq, r.Note.excerpt}
	if r.Note.largeID {
		p.reportAt(largeID, r.Note.revision, at, "%s was unanswered %s", describe(r), when)
		return
	}
	if p.ignoredBatchOf(r) {
		v := violation{check: unanswered, revision: r.Note.revision, place: at, severity: wire.Error, basis: wire.Must}
		v.spec = headings{wire.Mar25: "basic#batching"}
		v.hint = "take an array of messages, or do not agree to this revision"
		p.reportViolation(v, "%s came in a batch, which the %s ignored", describe(r), p.side)
		return
	}
	p.reportAt(unanswered, r.Note.revision, at, "%s was unanswered %s%s", describe(r), when, sameIDRemark{p, r})
}

// ignoredBatchOf reports whether the peer had to take the batch of a request, answered none, and went on to a later request.
func (p *peer) ignoredBatchOf(r *request) bool {
	wentOn := p.pairing.newestAnswered > r.Note.seq
	return r.Note.inBatch && r.Note.revision.KnownToHave(wire.Batches) && !p.pairing.answeredBatch && wentOn
}

// sameIDRemark names another caller that had the same id open. The search is slow, so it runs only if this is printed.
type sameIDRemark struct {
	peer    *peer
	request *request
}

func (remark sameIDRemark) String() string {
	if remark.peer.side != wire.Server {
		return ""
	}
	r := remark.request
	s, other := remark.peer.session.searchCallers(r.Stream, func(other *request) bool {
		return other.ID == r.ID && (other.IsOpen() || other.Answered > r.Note.seq)
	})
	if other == nil {
		return ""
	}
	return "; another caller, in session " + s.name + ", had the same id open, and its answer may have gone there"
}

// judgeTimeout judges the receiver of a request that the message cancels.
func (p *peer) judgeTimeout(m *message, asked *request) {
	reason := m.params.text("reason")
	if !namesTimeout(reason) || !asked.IsOpen() || p.session.lastFault >= asked.Note.seq || p.session.suspendedSince(asked.Note.at) {
		return
	}
	receiver := p.other()
	r := receiver.Given.Find(asked.ID, asked.Scope, "")
	if r != nil && r.IsOpen() && receiver.owesAnswer(r) {
		receiver.reportAt(timedOut, r.Note.revision, m.place(), "the %s gave up on %s: %s", p.side, describe(r), reason)
	}
}

// namesTimeout reads the reason for a cancellation, which the protocol leaves as free text.
func namesTimeout(reason string) bool {
	reason = strings.NewReplacer(" ", "", "-", "", "_", "").Replace(strings.ToLower(short(reason)))
	return strings.Contains(reason, "timeout") || strings.Contains(reason, "timedout") || strings.Contains(reason, "deadline")
}
