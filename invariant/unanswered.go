package invariant

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	unanswered = &Check{
		ID: "rpc.unanswered", Severity: wire.Warning,
		page: pageBase,
		Rule: "Every request is answered before its session ends, and before the server ends its POST with no event id to resume from.",
		Except: "A cancelled request, a listen or a probe; a request that crossed its receiver's shutdown; a server that was " +
			"waiting for the client; a recording that just stops.",
		Hint: "answer on every path, with an error if need be, and finish the calls in flight before exiting",
	}
	timedOut = &Check{
		ID: "rpc.timed-out", Severity: wire.Warning,
		page:   pageCancel,
		Rule:   "A request is answered before its sender gives up and cancels it for a timeout.",
		Except: "A wait that a fault may have caused; other cancellations; a listen or a probe; a server that was waiting for the client.",
		Hint:   "answer sooner, report progress on long calls, or raise the sender's timeout",
	}
)

// owes reports whether it is the peer's own doing that an open request has no answer, and no finding says so yet.
func (p *peer) owes(r *request) bool {
	n := &r.Note
	if n.doubtful || n.faulted || n.method == "subscriptions/listen" || n.method == "server/discover" && !p.Modern ||
		n.seq <= p.hindered || !p.session.seenSince(n.seq) {
		return false
	}
	if p.side == wire.Server {
		for asked := range p.Asked.Open() {
			if asked.Note.method != "ping" {
				return false
			}
		}
	}
	if i := slices.IndexFunc(p.misanswers, func(seq int64) bool { return seq > n.seq }); i >= 0 {
		p.misanswers, n.doubtful = slices.Delete(p.misanswers, i, i+1), true
		return false
	}
	return true
}

// judgeUnanswered judges the requests that are open at the end of the session.
func (p *peer) judgeUnanswered() {
	s := p.session
	p.leave()
	// A stdio server is asked to stop by the end of its input, which follows the requests. Any other ending can cross one.
	crossable := p.side == wire.Client || s.client.transport == wire.HTTP && !s.quit
	for r := range p.Given.Open() {
		// A server that exits after finishing earlier work may never have read what came meanwhile.
		unread := s.retired && p.lastAnswered < r.Note.seq && r.Note.seq < p.answeredAt
		if r.Note.stranded || r.Note.seq > p.left || (crossable || unread) && p.leftAt-r.Note.at < s.grace || !p.owes(r) {
			continue
		}
		p.blameUnanswered(r, "when the session ended")
	}
}

func (p *peer) blameUnanswered(r *request, when string) {
	p.Given.Close(r)
	if p.session.skipUnanswered {
		return
	}
	p.blameAt(unanswered, r.Note.revision, place{r.Note.seq, r.Note.excerpt}, "%s was unanswered %s%s", describe(r), when, rival{p, r})
}

// rival looks, only when it is printed, for another caller that had the same id open.
type rival struct {
	p *peer
	r *request
}

func (v rival) String() string {
	if v.p.side != wire.Server {
		return ""
	}
	s, other := v.p.session.searchCallers(v.r.Stream, func(r *request) bool {
		return r.ID == v.r.ID && (r.IsOpen() || r.Answered > v.r.Note.seq)
	})
	if other == nil {
		return ""
	}
	return "; another caller, in session " + s.name + ", had the same id open, and its answer may have gone there"
}

// judgeTimeout judges the receiver of a request that the message cancels.
func (p *peer) judgeTimeout(m *message, asked *request) {
	reason := strings.NewReplacer(" ", "", "-", "", "_", "").Replace(strings.ToLower(short(m.params.text("reason"))))
	if !strings.Contains(reason, "timeout") && !strings.Contains(reason, "timedout") && !strings.Contains(reason, "deadline") {
		return
	}
	receiver := p.other()
	r := receiver.Given.Find(asked.ID, asked.Scope, "")
	if asked.IsOpen() && r != nil && r.IsOpen() && p.session.faultAt < asked.Note.seq && receiver.owes(r) {
		receiver.blameAt(timedOut, r.Note.revision, m.place(), "the %s gave up on %s: %s", p.side, describe(r), m.params.text("reason"))
	}
}
