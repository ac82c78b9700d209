package invariant

import (
	"slices"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	unanswered = &Check{
		ID: "rpc.unanswered", Severity: wire.Warning, Basis: wire.Practice, Fatal: true,
		Rule: "Every request is answered. The check fires if the session ends first, or if the client abandons the request after " +
			"the grace period. It also fires if the server closes the POST with no event id to resume from. Ignoring a batch in " +
			"2025-03-26 is an error.",
		Except: "A cancelled request, a listen or a probe; a request sent during its receiver's shutdown; a server waiting for the " +
			"client; a recording that stops within a minute of the request or its latest progress.",
		Hint: "answer on every path, with an error if need be, and finish the calls in flight before exiting",

		forUser: "try again, and look in the log of the side that did not answer for what it was waiting on",
	}
)

// owesAnswer reports whether it is the peer's own doing that an open request has no answer, and no finding says so yet.
// A response that matched no request explains one missing answer, and is used up by this.
func (p *peer) owesAnswer(r *request) bool { return !p.mayIgnore(r) && p.hasNoExcuse(r) }

// mayIgnore reports whether a request is a probe, and the peer may be too old to know it.
func (p *peer) mayIgnore(r *request) bool { return r.Note.method == "server/discover" && !p.Modern }

func (p *peer) hasNoExcuse(r *request) bool {
	n := &r.Note
	if n.doubtful || n.faulted || n.waitJudged || isListen(r) || n.seq <= p.excusedUntil || !p.session.seenSince(n.seq) {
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
	r.Note.waitJudged = true
	at := requestPlace(r)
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

// protestsAtOwnBatch reports whether a message is a server's log, sent instead of answering a batch that only torture would send.
func (m *message) protestsAtOwnBatch() bool {
	p := m.peer
	ignoring := p.side == wire.Server && p.pairing.gotBatch && !p.pairing.answeredBatch
	return ignoring && m.Method == "notifications/message" && p.session.checker.command == "torture"
}

// protestsAtDamage reports whether a message is the log of a server to which the gauntlet has given a damaged message.
func (m *message) protestsAtDamage() bool {
	p := m.peer
	gotDamaged := p.side == wire.Server && p.pairing.gotMalformed
	return gotDamaged && m.Method == "notifications/message" && p.session.checker.command == "gauntlet"
}

// requestPlace is the place of a request that a peer was given.
func requestPlace(r *request) place { return place{r.Note.seq, r.Note.excerpt} }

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
