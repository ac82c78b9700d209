package invariant

import (
	"cmp"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	idReused = &Check{
		ID: "rpc.id-reused", Severity: wire.Error,
		page:   pageBase,
		Rule:   "A sender uses a request id once in a session. From 2026-07-28 it may use it again once it is answered.",
		Except: "Both sides using one id; `7` and `\"7\"`; the id of a probe, a failed `initialize` or a request refused by HTTP.",
		Hint:   "take ids from one counter that never resets, or make them random",
	}
	unknownID = &Check{
		ID: "rpc.unknown-id", Severity: wire.Error,
		page:   pageBase,
		Rule:   "A response has the id of a request that its sender was given.",
		Except: "A late answer to a cancelled request or a probe; the body of an HTTP error.",
		Hint:   "copy the request's id into the response as it came, without passing it through a float",
	}
	idTypeChanged = &Check{
		ID: "rpc.id-type-changed", Severity: wire.Error,
		page:   pageBase,
		Rule:   "A response's id has the same JSON type as its request's.",
		Except: "`7.0` for `7`; other escapes in a string; an answer to a request with exactly that id.",
		Hint:   "send the id back with the type it came with",
	}
	duplicateResponse = &Check{
		ID: "rpc.duplicate-response", Severity: wire.Error,
		page:   pageBase,
		Rule:   "A request gets one response.",
		Except: "A replay on a resumed stream; a reused id; a request that was delivered twice.",
		Hint:   "answer in one place only; a timeout, an error path or a cancellation may be answering as well",
	}
	answeredNotification = &Check{
		ID: "rpc.answered-notification", Severity: wire.Error,
		page:   pageBase,
		Rule:   "A notification gets no response, not even an error.",
		Except: "An error with an HTTP error status, or after unreadable input; a response that may be meant for an open request.",
		Hint:   "send nothing back for a message without an id, even if its method is unknown",
	}
)

const (
	maxSuspects = 64
	maxBatch    = 4096 // entries kept with one exchange
)

// debts is what explains a peer's odd responses, and its missing ones.
type debts struct {
	unreadable int   // frames that it may still answer without an id
	garbled    bool  // it was given something malformed
	confused   int64 // the seq at which it was last given what may have been any message
	notified   bool
	strayed    bool // it was given a response that matched no open request
	batched    bool // it was given a batch
	spilling   bool // its last line was part of a JSON text
	lastGiven  int64
	answeredAt int64     // the seq of its latest answer
	misanswers []int64   // the seqs of its responses that matched no request, each of which explains one left unanswered
	suspects   []suspect // its responses without an id, whose meaning is not yet known
}

// suspect is a response without an id. It answered a notification if all of the requests then open get other answers.
type suspect struct {
	place
	open []*request
}

// enter adds the message, a request, to one of the peer's ledgers.
func (p *peer) enter(ledger *sessions.Ledger[note], m *message) *request {
	s := p.session
	r := &request{ID: m.id, Token: m.token, Scope: m.scope, Stream: m.stream(), Note: note{
		seq: s.seq, at: s.now, method: m.Method, name: m.name, revision: m.revision, doubtful: m.flaw != nil,
		named: m.own != "", continues: isSet(m.params.get("cursor")),
	}}
	if len(m.Method) > maxName {
		r.Note.method = short(m.Method)
	}
	given := ledger == &p.Given
	if given {
		r.Note.faulted, p.lastGiven = !harmless(m.event.Faults), s.seq
		r.Note.excerpt = human.Clip(m.Raw, maxExcerpt)
		if twin := ledger.Find(r.ID, r.Scope, r.Stream); twin != nil && twin.Answered == 0 && twin.Stream == r.Stream &&
			(twin.Note.method != "server/discover" || p.Modern) {
			twin.Note.confuse()
			r.Note.confuse()
		}
	}
	ledger.Add(r, s.recentLimit())
	fromClient := given == (p.side == wire.Server)
	switch {
	case !fromClient && m.scope != "":
		ledger.Close(r) // the answer comes in another POST, and cannot be told from another client's
	case !fromClient || m.x == nil || len(m.x.given)+len(m.x.asked) > maxBatch:
	case given:
		m.x.given = append(m.x.given, r)
	default:
		m.x.asked = append(m.x.asked, r)
	}
	if fromClient && m.Method == "initialize" {
		p.Offered = cmp.Or(m.revision, "unknown")
	}
	return r
}

// confuse notes that a request shares its id with another, so that an answer or a cancellation could be either's.
func (n *note) confuse() { n.ambiguous, n.doubtful = true, true }

// trusts reports whether the peer is sure to have had no answer to one of its open requests.
func (p *peer) trusts(r *request) bool {
	return r.IsOpen() && !r.Note.doubtful && r.Note.seq > p.confused && p.session.seenSince(r.Note.seq)
}

func (p *peer) judgeID(m *message) {
	p.spilling = false
	before := p.Asked.Find(m.id, m.scope, m.stream())
	switch {
	case before == nil || m.blamed || before.Note.doubtful || before.Note.method == "server/discover":
	case before.Note.revision.Has(wire.Stateless) && !m.revision.Has(wire.Stateless): // the client fell back after a probe
	case before.Note.seq < p.greeted && p.session.ended: // it was made in a session that is over
	case p.trusts(before):
		m.blame(idReused, "the id of %s was used again for %s while it was unanswered", describe(before), m.Method)
	case m.revision.KnownToHave(wire.Handshake) && !before.Note.revision.Has(wire.Stateless) && m.Method != "initialize":
		m.blame(idReused, "the id of %s was used again for %s", describe(before), m.Method)
	}
}

// find returns the request that a response answers, and whether the id's type was changed.
func find(ledger *sessions.Ledger[note], m *message) (*request, bool) {
	r, retyped := ledger.Match(m.id, m.scope, m.stream())
	if retyped {
		return r, true
	}
	if r != nil && r.Answered == 0 && r.Note.method == "server/discover" {
		// A server may ignore a probe, whose id the client then uses for initialize.
		hello := ledger.Latest(func(h *request) bool { return h.ID == r.ID && h.Note.method == "initialize" && h.IsOpen() })
		if hello != nil && m.result.get("protocolVersion") != "" {
			return hello, false
		} else if hello != nil {
			hello.Note.doubtful = true // an error may be for either
		}
	}
	return r, false
}

func (p *peer) settle(ledger *sessions.Ledger[note], m *message, r *request) {
	ledger.Close(r)
	r.Note.excerpt = ""
	r.Answered = p.session.seq
	if r.Note.cancelled == 0 {
		r.Note.ended = p.session.now
	}
	if r.Note.method == "initialize" && m.Result == "" {
		r.Note.doubtful = true // a new attempt may use the id again
	}
}

// pairReply returns the request that a delivered response is the first to answer, or nil.
func (p *peer) pairReply(m *message) *request {
	r, _ := find(&p.Asked, m)
	if r == nil && !isID(m.ID) {
		p.confused = p.session.seq
	}
	if r == nil || r.Answered != 0 {
		p.strayed = true
		return nil
	}
	p.settle(&p.Asked, m, r)
	// The proxy answers for a server that it cannot reach, and then the request may be sent again.
	r.Note.doubtful = r.Note.doubtful || m.event.From == wire.Proxy && len(m.event.Faults) == 0
	m.revision = r.Note.revision
	return r
}

// pairAnswer judges the id and envelope of a response that the peer sent. It returns the request answered, or nil.
func (p *peer) pairAnswer(m *message) *request {
	p.spilling = false
	if p.side == wire.Server && m.x != nil && m.x.refused() {
		p.judgeRefusal(m)
		return nil
	}
	r, retyped := find(&p.Given, m)
	if r == nil || r.Note.method != "server/discover" || p.Modern || m.Error == "" {
		p.judgeEnvelope(m)
	}
	switch {
	case r == nil && (m.ID == "" || m.ID == "null"):
		p.answersNobody(m)
	case r == nil:
		p.answersStranger(m)
	case r.Answered != 0:
		if p.lastGiven > r.Answered {
			p.misanswer()
		}
		if !r.Note.doubtful && !p.Given.Lost && p.session.seenSince(r.Answered) && (m.x == nil || m.x.resumes == "") {
			m.blame(duplicateResponse, "%s was answered a second time", describe(r))
		}
	default:
		m.revision = p.revisionFor(r)
		if retyped && !r.Note.doubtful {
			m.blame(idTypeChanged, "%s was answered as %s", describe(r), m.id)
		}
		p.judgeStream(m, r)
		p.settle(&p.Given, m, r)
		p.settleSuspects(false)
		return r
	}
	return nil
}

// learn takes from a response what it shows about the revision, and sets the response's own.
func (p *peer) learn(m *message, r *request) {
	switch {
	case r.Note.method == "initialize" && m.Result != "":
		m.revision = revisionNamed(m.result.text("protocolVersion"))
		p.Agreed, p.Mixed = m.revision, false
		if isModern(m.revision) {
			p.Agreed, m.revision = "", "" // that revision has no handshake, so the peers' rules are anybody's guess
		}
	case isModern(r.Note.revision):
		if code := m.code(); m.result.get("resultType") != "" || -32022 <= code && code <= -32020 {
			p.Modern, p.Mixed = true, p.Mixed || p.Offered != "" && r.Note.method != "server/discover"
			if code != wire.CodeUnsupportedVersion {
				p.ModernRevision = r.Note.revision
			}
		}
		m.revision = p.ServerRevision(r.Note.revision)
		p.spokeModern = m.revision
	}
}
