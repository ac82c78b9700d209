package invariant

import (
	"cmp"
	"math"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	sessionIDReused = &Check{
		ID: "session.id-reused", Severity: wire.Error, Side: wire.Server,
		page: pageSecurity, needs: wire.Sessions,
		Rule:   "Each initialization gets a session id of its own.",
		Except: "An echo of the request's own header; another server's ids.",
		Hint:   "make a new random id, and a new transport, for every initialize",
	}
	weakID = &Check{
		ID: "session.weak-id", Severity: wire.Warning, Side: wire.Server,
		page: pageTransports, needs: wire.Sessions,
		Rule:   "A session id cannot be guessed. This check asks for room for 64 random bits, and for ids that do not count up.",
		Except: "UUIDs, JWTs and hashes; a fixed prefix before a random part.",
		Hint:   "use a random UUID, or 16 bytes from a secure generator",
	}
	badSessionID = &Check{
		ID: "session.bad-id", Severity: wire.Error, Side: wire.Server,
		page: pageTransports, needs: wire.Sessions,
		Rule:   "A session id has only visible ASCII characters, 0x21 to 0x7E.",
		Except: "No id at all.",
		Hint:   "encode the id as hexadecimal or base64",
	}
	missingSessionID = &Check{
		ID: "session.missing-id", Severity: wire.Error, Side: wire.Client,
		page: pageTransports, needs: wire.Sessions,
		Rule:   "A client that was given a session id sends it with every later request.",
		Except: "`initialize`; 2026-07-28 requests; a client that was not seen to get one.",
		Hint:   "keep the Mcp-Session-Id header of the initialize response, and send it back",
	}
	aliveAfterDelete = &Check{
		ID: "session.alive-after-delete", Severity: wire.Error, Side: wire.Server,
		page: pageTransports, needs: wire.Sessions,
		Rule:   "Once a server has accepted a session's DELETE, it refuses that id.",
		Except: "A DELETE that was refused; requests in flight; a second DELETE; a refusal other than 404.",
		Hint:   "remove the session on DELETE, and answer 404 for ids that are not in the table",
	}
	usedAfter404 = &Check{
		ID: "session.used-after-404", Severity: wire.Error, Side: wire.Client,
		page: pageTransports, needs: wire.Sessions,
		Rule:   "After a 404 for its session, a client initializes a new one.",
		Except: "Requests that race the 404; DELETE; a 404 to a GET.",
		Hint:   "on 404, drop the session id and send initialize without it",
	}
	notClosed = &Check{
		ID: "session.not-closed", Severity: wire.Warning, Side: wire.Client,
		page: pageTransports, needs: wire.Sessions,
		Rule: "A client that has finished with a session deletes it. It has finished if the proxy expires the idle session, " +
			"or if it closed its own GET stream and sent nothing more.",
		Except: "No session id; a DELETE that was refused; a session that the server ended; a client that is only silent when the proxy stops.",
		Hint:   "send DELETE with the Mcp-Session-Id before leaving, or the server keeps the session's state",
	}
)

const (
	maxIDs = 16384
	// A request that follows a 404 this closely may have been made before the client read it.
	racing = 500 * time.Millisecond
)

// sessionID is what is known of one id. It outlives its session, because a later use of the id starts another.
type sessionID struct {
	issued   wire.Place
	revision wire.Revision
	deleted  int64 // the seq at which the server accepted a DELETE

	lostPost int64  // the seq of the first POST for which the client got a 404
	lostOn   string // its connection
	lostSeq  int64
	lostAt   time.Duration
	lostMore bool // so did one that it made after that
	oneShot  bool // its client had made each POST on a new connection
	parallel bool // its client has had several POSTs open at once
}

// idFacts returns the record of a session id, making one if need be.
func (s *session) idFacts(id string) *sessionID {
	key := digest(s.host, id)
	facts := s.ids.get(key)
	if facts == nil {
		facts = &sessionID{}
		s.ids.put(key, facts, maxIDs)
	}
	return facts
}

// clientKey tells clients apart as well as can be done without a session id.
func (s *session) clientKey(e *wire.Event) uint64 {
	address, _, _ := net.SplitHostPort(e.Remote)
	path, _, _ := strings.Cut(e.URL, "?")
	return digest(s.host, path, e.Caller, address, header(e.Header, "User-Agent"))
}

// judgeIssuedID waits for the result of initialize, which tells the revision.
func (p *peer) judgeIssuedID(m *message, r *request) {
	s := p.session
	if r.Note.method != "initialize" || m.lane() == "" || m.x.issued == "" || sessionKey(m.x.issued) == m.x.headOf(p).id {
		return
	}
	x, id := m.x, m.x.issued
	facts, at := s.idFacts(sessionKey(id)), place{seq: x.answeredAt}
	before, previous := *facts, s.lastIssued.get(s.host)
	*facts = sessionID{issued: wire.Place{Session: s.name, Seq: at.seq}, revision: m.revision}
	s.lastIssued.put(s.host, id, maxCursors)
	switch {
	case before.issued.Seq != 0:
		s.report(charge{check: sessionIDReused, against: p, revision: m.revision, place: at, origin: &before.issued},
			"the id of session %s was issued again", before.issued.Session)
	case strings.Contains(id, redacted):
	case strings.ContainsFunc(id, func(r rune) bool { return r < 0x21 || r > 0x7e }):
		p.blameAt(badSessionID, m.revision, at, "the session id %q has a character outside visible ASCII", short(id))
	case room(id) < 64:
		p.blameAt(weakID, m.revision, at, "the session id %q is too short to hold 64 random bits", id)
	case previous != "" && difference(previous, id) <= 5:
		p.blameAt(weakID, m.revision, at, "the session id %q differs from the one before only in a few characters", short(id))
	}
}

// room returns the most random bits that an id of this length and alphabet can hold.
func room(id string) float64 {
	alphabet := 94.0
	if strings.Trim(id, "0123456789abcdefABCDEF") == "" {
		alphabet = 16
	}
	return float64(len(id)) * math.Log2(alphabet)
}

// difference returns the length of what is left of b without the start and the end that it shares with a.
func difference(a, b string) int {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return max(len(a), len(b))
}

// noteHeldID remembers whether the client that made an initialize POST was given an id.
func (p *peer) noteHeldID(m *message, r *request) {
	if r.Note.method != "initialize" || m.x == nil || m.x.sent == nil {
		return
	}
	if s := p.session; m.x.handed {
		s.holdsID = true
		s.holders.put(m.x.client, p.Agreed, maxIDs)
	} else {
		s.holders.remove(m.x.client)
		s.noteSessionless()
	}
}

// noteSessionless follows a handshake that gave no id. What its client sends next joins any earlier such session of the
// same caller, whose own handshake then no longer tells anybody's revision or capabilities.
func (s *session) noteSessionless() {
	if s.sse || s.id != "" || s.client.transport != wire.HTTP {
		return
	}
	key := digest(s.host, s.caller)
	name, known := s.sessionless.lookup(key)
	if !known || name == s.name {
		s.sessionless.put(key, s.name, maxSessions)
		return
	}
	first := cmp.Or(s.sessions.get(name), s) // either of the two may be the one that they share
	for _, p := range [...]*peer{&first.client, &first.server, &s.client, &s.server} {
		p.Offered, p.Agreed, p.Mixed, p.handshake = "", "", false, handshake{}
	}
}

// judgeSessionUse judges the session id of a legacy POST.
func (p *peer) judgeSessionUse(m *message) {
	s, x := p.session, m.x
	if x.sent.id == "" {
		if m.Method != "server/discover" && (m.Kind == wire.Request || !p.Modern) {
			p.blameAt(missingSessionID, s.holders.get(x.client), place{seq: x.seq}, "a POST has no Mcp-Session-Id, though the client was given one")
		}
		return
	}
	facts := s.idFacts(x.sent.id)
	if facts.lostPost == 0 || x.seq < facts.lostSeq || m.Kind != wire.Request {
		return
	}
	// A client that makes one request at a time, on one connection or always on a new one, has read the 404 by its next.
	inTurn := !facts.parallel && (x.remote == facts.lostOn || facts.oneShot)
	if inTurn || facts.lostMore || x.at-facts.lostAt > racing {
		p.blameAt(usedAfter404, cmp.Or(facts.revision, m.revision, wire.RevisionsWith(wire.Sessions)[0]), place{seq: x.seq},
			"%s was sent with a session id that had already drawn a 404", m.Method)
	}
}

// noteConnection tells a client that keeps no connection, such as curl in a script, from one with a pool.
func (s *session) noteConnection(remote string) {
	if s.fresh < 0 || remote == s.remotes[0] || remote == s.remotes[1] {
		s.fresh = -1
		return
	}
	s.fresh, s.remotes = s.fresh+1, [2]string{cmp.Or(s.remotes[0], remote), remote}
}

// noteStatus notes what a status means to the client. A fault's status follows the server's, and replaces it.
func (s *session) noteStatus(x *exchange, status int) {
	if x.sent == nil || x.sent.id == "" || x.modern != "" {
		return
	}
	s.ended = s.ended || status == http.StatusNotFound
	if x.method != http.MethodPost {
		return
	}
	switch facts := s.idFacts(x.sent.id); {
	case status != http.StatusNotFound:
		if facts.lostPost == x.seq {
			facts.lostPost = 0
		}
	case facts.lostPost == 0:
		facts.lostPost, facts.lostOn, facts.lostSeq, facts.lostAt = x.seq, x.remote, s.seq, s.now
		facts.oneShot = s.fresh >= 3
	case x.seq > facts.lostSeq:
		facts.lostMore = true
	}
}

// judgeDeleted follows a request with a session id that the server accepted.
func (p *peer) judgeDeleted(x *exchange) {
	s, id := p.session, x.headOf(p).id
	if id == "" || x.modern != "" || x.method == http.MethodOptions || len(x.given) > 0 && x.given[0].Note.method == "initialize" {
		return
	}
	switch facts := s.idFacts(id); {
	case x.method == http.MethodDelete:
		facts.deleted = cmp.Or(facts.deleted, s.seq)
	case facts.deleted != 0 && x.seq > facts.deleted && facts.deleted > s.gap && facts.issued.Seq != 0:
		s.report(charge{check: aliveAfterDelete, against: p, revision: facts.revision, place: place{seq: s.seq}, origin: &facts.issued},
			"a %s with the id of the deleted session %s was answered %d", x.method, facts.issued.Session, x.status)
	}
}

func (s *session) judgeClosing(reason wire.Reason) {
	gone := !s.exited && (reason == wire.ReasonExpired || reason == wire.ReasonEnd && s.server.transport == wire.HTTP) ||
		s.hungUp && s.faultAt == 0
	if gone && s.client.transport == wire.HTTP && s.holdsID && !s.ended && s.open == 0 && s.whole() {
		evidence := "left"
		if reason == wire.ReasonExpired && !s.hungUp {
			evidence = "has been silent for the whole --idle-timeout, and so has probably left"
		}
		s.client.blameAt(notClosed, s.client.Agreed, place{seq: s.seq}, "the client %s without deleting its session", evidence)
	}
}
