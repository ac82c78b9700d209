package invariant

import (
	"cmp"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	idReused = &Check{
		ID: "rpc.id-reused", Severity: wire.Error, Basis: wire.Must,
		spec:   specRequests,
		Rule:   "A sender uses each request id once per session. From 2026-07-28 it may reuse the id of an answered request.",
		Except: "Both sides using one id; `7` and `\"7\"`; the id of a probe, a failed `initialize` or a request refused by HTTP.",
		Hint:   "take ids from one counter that never resets, or make them random",
	}
	unknownID = &Check{
		ID: "rpc.unknown-id", Severity: wire.Error, Basis: wire.Must,
		spec:   specResponses,
		Rule:   "A response carries the id of a request that the responder received.",
		Except: "A late answer to a cancelled request or a probe; the body of an HTTP error.",
		Hint:   "copy the request's id into the response as it came, without passing it through a float",
	}
	idTypeChanged = &Check{
		ID: "rpc.id-type-changed", Severity: wire.Error, Basis: wire.Must,
		spec:   specResponses,
		Rule:   "A response's id has the same JSON type as its request's.",
		Except: "`7.0` for `7`; other escapes in a string; an answer to a request with exactly that id.",
		Hint:   "send the id back with the type it came with",
	}
	duplicateResponse = &Check{
		ID: "rpc.duplicate-response", Severity: wire.Error, Basis: wire.Must,
		spec:   specResponses,
		Rule:   "A request gets one response.",
		Except: "A replay on a resumed stream; a reused id; a request that was delivered twice.",
		Hint:   "answer in one place only; a timeout, an error path or a cancellation may be answering as well",
	}
	answeredNotification = &Check{
		ID: "rpc.answered-notification", Severity: wire.Error, Basis: wire.Must,
		spec: headings{
			wire.Nov24: "basic/messages#notifications",
			wire.Mar25: "basic#notifications",
		},
		Rule:   "A notification gets no response, not even an error.",
		Except: "An error with an HTTP error status, or after unreadable input; a response that may be meant for an open request.",
		Hint:   "send nothing back for a message without an id, even if its method is unknown",
	}
)

const maxBatch = 4096 // requests kept with one exchange

// pairingState is what one peer's view holds that can explain its odd responses, and its missing ones.
type pairingState struct {
	unreadable      int // frames that it may still answer without an id
	gotMalformed    bool
	gotNotification bool
	gotStray        bool // a response that matched no open request
	gotBatch        bool
	answeredBatch   bool // it has answered a request that came in a batch
	inMultilineJSON bool // its last line was part of a JSON text

	lastUnclear    int64 // the seq of the latest message that it may have taken for any other
	lastGiven      int64 // the seq of the latest request that it was given
	lastAnswerSeq  int64 // the seq of its latest answer
	newestAnswered int64 // the seq of the newest request that it has answered
	recoveredSeq   int64 // the seq of its first answer to a request that came after the latest gap

	unmatched []int64             // the seqs of its responses that matched no request; each explains one left unanswered
	withoutID []responseWithoutID // those whose meaning is not yet known
}

// enter adds the message, a request, to one of the peer's ledgers.
func (p *peer) enter(ledger *sessions.Ledger[note], m *message) *request {
	s, x := p.session, m.exchange
	r := &request{ID: m.id, Token: m.token, Scope: m.scope, Stream: m.stream(), Note: note{
		seq: s.seq, at: s.now, method: m.Method, name: m.name, revision: m.revision, doubtful: m.flaw != nil,
		namesRevision: m.named != "", hasCursor: isSet(m.params.get("cursor")), flawed: m.flaw != nil,
		asksForTask: isObject(m.params.get("task")),
	}}
	if len(m.Method) > maxName {
		r.Note.method = short(m.Method)
	}
	given := ledger == &p.Given
	if given {
		p.pairing.lastGiven = s.seq
		r.Note.largeID = p.hasMadeUpLargeID(m)
		r.Note.inBatch = m.event.Message.Kind == wire.Batch
		r.Note.faulted = !allLegal(m.event.Faults)
		r.Note.excerpt = human.Clip(m.Raw, maxExcerpt)
		p.noteSharedID(r)
	}
	ledger.Add(r, s.recentLimit())
	fromClient := given == (p.side == wire.Server)
	switch {
	case !fromClient && m.scope != "":
		ledger.Close(r) // the answer comes in another POST, and cannot be told from another client's
	case !fromClient || x == nil || len(x.given)+len(x.asked) > maxBatch:
	case given:
		x.given = append(x.given, r)
	default:
		x.asked = append(x.asked, r)
	}
	if fromClient && m.Method == "initialize" {
		p.Offered = cmp.Or(m.revision, "unknown")
	}
	return r
}

// noteSharedID marks a request that the peer is given, and an earlier one, if the two cannot be told apart.
func (p *peer) noteSharedID(r *request) {
	twin := p.Given.Find(r.ID, r.Scope, r.Stream)
	if twin == nil || twin.Answered != 0 || twin.Stream != r.Stream {
		return
	}
	if twin.Note.method == "server/discover" && !p.Modern {
		return // a legacy server may ignore a probe
	}
	twin.Note.sharesID, twin.Note.doubtful = true, true
	r.Note.sharesID, r.Note.doubtful = true, true
}

// surelyAwaits reports whether the peer is sure to have had no answer to one of its own requests.
func (p *peer) surelyAwaits(r *request) bool {
	return r.IsOpen() && !r.Note.doubtful && r.Note.seq > p.pairing.lastUnclear && p.session.seenSince(r.Note.seq)
}

// noteRecovery notes the peer's first answer to a request that came after the latest gap.
func (p *peer) noteRecovery(r *request) {
	if gap := p.session.lastGap; r.Note.seq > gap && p.pairing.recoveredSeq <= gap {
		p.pairing.recoveredSeq = p.session.seq
	}
}

// clearOfGaps reports whether no gap can hide an excuse for how the peer treats a request. A gap may hide that the peer left,
// was blocked, began to wait for the other side, or has another request with that id. So in a session that is older than the
// gap, the peer must first be seen to take a request and answer it.
func (p *peer) clearOfGaps(r *request) bool {
	gap, recovered := p.session.lastGap, p.pairing.recoveredSeq
	return p.session.firstSeq > gap || gap == 0 || recovered > gap && r.Note.seq > recovered
}

func (p *peer) judgeID(m *message) {
	p.pairing.inMultilineJSON = false
	before := p.Asked.Find(m.id, m.scope, m.stream())
	switch {
	case before == nil || m.reported || before.Note.doubtful || before.Note.method == "server/discover":
	case before.Note.revision.Has(wire.Stateless) && !m.revision.Has(wire.Stateless): // the client fell back after a probe
	case before.Note.seq < p.handshake.initializeSeq && p.session.http.ended: // it was made in a session that is over
	case before.Note.seq < p.session.http.renewedSeq && p.side == wire.Server: // likewise, behind a bridge
	case p.surelyAwaits(before):
		m.report(idReused, "the id of %s was used again for %s while it was unanswered", describe(before), m.Method)
	case p.transport == wire.HTTP && !p.session.seenSince(before.Note.seq): // a gap may hide that it was refused
	case m.revision.KnownToHave(wire.Handshake) && !before.Note.revision.Has(wire.Stateless) && m.Method != "initialize":
		m.report(idReused, "the id of %s was used again for %s", describe(before), m.Method)
	}
}

// match returns the request that a response answers, and whether the id's type was changed.
func match(ledger *sessions.Ledger[note], m *message) (r *request, retyped bool) {
	r, retyped = ledger.Match(m.id, m.scope, m.stream())
	if r == nil || retyped || r.Answered != 0 || r.Note.method != "server/discover" {
		return r, retyped
	}
	// A server may ignore a probe, whose id the client then uses for initialize.
	initialize := ledger.Latest(func(other *request) bool {
		return other.ID == r.ID && other.Note.method == "initialize" && other.IsOpen()
	})
	if initialize == nil {
		return r, false
	}
	if m.result.get("protocolVersion") != "" {
		return initialize, false
	}
	initialize.Note.doubtful = true // an error may be for either
	return r, false
}

func (p *peer) markAnswered(ledger *sessions.Ledger[note], m *message, r *request) {
	ledger.Close(r)
	r.Note.excerpt = ""
	r.Answered = p.session.seq
	if r.Note.cancelledSeq == 0 {
		r.Note.endedAt = p.session.now
	}
	if r.Note.method == "initialize" && m.Result == "" {
		r.Note.doubtful = true // a new attempt may use the id again
	}
}

// pairDelivered returns the request that a delivered response is the first to answer, or nil.
func (p *peer) pairDelivered(m *message) *request {
	r, _ := match(&p.Asked, m)
	if r == nil && !isID(m.ID) {
		p.pairing.lastUnclear = p.session.seq
	}
	if r == nil || r.Answered != 0 {
		p.pairing.gotStray = true
		return nil
	}
	p.markAnswered(&p.Asked, m, r)
	if m.event.From == wire.Proxy && len(m.event.Faults) == 0 {
		r.Note.doubtful = true // the proxy answered for a server that it could not reach, so the request may be sent again
	}
	m.revision = r.Note.revision
	return r
}

// pairSent judges the id and envelope of a response that the peer sent. It returns the request answered, or nil.
func (p *peer) pairSent(m *message) *request {
	p.pairing.inMultilineJSON = false
	if p.side == wire.Server && m.exchange != nil && m.exchange.refused() {
		if !p.judgeLargeID(m) {
			p.judgeRefusal(m)
		}
		return nil
	}
	r, retyped := match(&p.Given, m)
	if (r == nil || retyped && r.Note.largeID) && p.judgeLargeID(m) {
		return nil
	}
	failsProbe := r != nil && r.Note.method == "server/discover" && !p.Modern && m.Error != ""
	if !failsProbe {
		p.judgeEnvelope(m)
	}
	switch {
	case r == nil && (m.ID == "" || m.ID == "null"):
		p.judgeMissingID(m)
	case r == nil:
		p.judgeUnknownID(m)
	case r.Answered != 0:
		p.judgeSecondAnswer(m, r)
	default:
		m.revision = p.revisionFor(r)
		if retyped && !p.session.seenSince(r.Note.seq) {
			r.Note.doubtful = true // a request with exactly that id may have been missed
		}
		if retyped && !r.Note.doubtful {
			m.report(idTypeChanged, "%s was answered as %s", describe(r), m.id)
		}
		p.judgeStream(m, r)
		p.markAnswered(&p.Given, m, r)
		p.judgeResponsesWithoutID(false)
		return r
	}
	return nil
}

func (p *peer) judgeSecondAnswer(m *message, r *request) {
	if p.pairing.lastGiven > r.Answered {
		p.noteUnmatched()
	}
	mayBeReplay := m.exchange != nil && m.exchange.lastEventID != ""
	if !r.Note.doubtful && !p.Given.Lost && p.session.seenSince(r.Answered) && !mayBeReplay {
		m.report(duplicateResponse, "%s was answered a second time", describe(r))
	}
}
