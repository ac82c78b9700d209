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
		ID: "session.id-reused", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: specHijacking, needs: wire.Sessions,
		Rule:   "Each initialization gets its own session id. An id that is issued twice puts two clients in one session.",
		Except: "An echo of the request's own header; another server's ids.",
		Hint:   "make a new random id, and a new transport, for every initialize",
	}
	weakID = &Check{
		ID: "session.weak-id", Severity: wire.Warning, Basis: wire.Should, Side: wire.Server,
		spec: specSessions, needs: wire.Sessions,
		Rule:   "A session id cannot be guessed. It is long enough for 64 random bits, and does not resemble the previous id.",
		Except: "UUIDs, JWTs and hashes; a fixed prefix before a random part.",
		Hint:   "use a random UUID, or 16 bytes from a secure generator",
	}
	badSessionID = &Check{
		ID: "session.bad-id", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: specSessions, needs: wire.Sessions,
		Rule:   "A session id has only visible ASCII characters, 0x21 to 0x7E.",
		Except: "No id at all.",
		Hint:   "encode the id as hexadecimal or base64",
	}
	missingSessionID = &Check{
		ID: "session.missing-id", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		spec: specSessions, needs: wire.Sessions,
		Rule:   "A client that was given a session id sends it with every later request.",
		Except: "`initialize`; 2026-07-28 requests; a client that was not seen to get one; a GET or a `ping` with no version header.",
		Hint:   "keep the Mcp-Session-Id header of the initialize response, and send it back",
	}
	aliveAfterDelete = &Check{
		ID: "session.alive-after-delete", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: specSessions, needs: wire.Sessions,
		Rule:   "Once a server has accepted a session's DELETE, it refuses that id.",
		Except: "A DELETE that was refused; requests in flight; a second DELETE; a refusal other than 404.",
		Hint:   "remove the session on DELETE, and answer 404 for ids that are not in the table",
	}
	usedAfter404 = &Check{
		ID: "session.used-after-404", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		spec: specSessions, needs: wire.Sessions,
		Rule:   "After a 404 for its session, a client initializes a new one.",
		Except: "Requests that race the 404; DELETE; a 404 to a GET.",
		Hint:   "on 404, drop the session id and send initialize without it",
	}
	notClosed = &Check{
		ID: "session.not-closed", Severity: wire.Warning, Basis: wire.Should, Side: wire.Client,
		spec: specSessions, needs: wire.Sessions,
		Rule: "A client deletes a session when it has finished. It has finished if it closed its GET stream and fell silent, or if " +
			"a bridge ends the idle session.",
		Except: "No session id; a refused DELETE; a session that the server ended; mere silence, when the proxy stops or a reverse " +
			"proxy forgets the session.",
		Hint: "send DELETE with the Mcp-Session-Id before leaving, or the server keeps the session's state",
	}
)

const (
	maxIDs   = 16384
	maxHosts = 1024
	// A request that follows a 404 this closely may have been made before the client read it.
	raceWindow = 500 * time.Millisecond
)

// sessionIDs is what is known of session ids. It outlives a session, because a later use of its id starts another.
type sessionIDs struct {
	facts       bounded[uint64, *idFacts] // by host and id
	lastIssued  bounded[string, string]   // by host
	holders     bounded[uint64, heldID]   // by clientKey, the clients that were given an id
	soleHolders bounded[uint64, string]   // by clientKey, the session of the one id that it was given; "" after a second
	sessionless bounded[uint64, string]   // by host and caller, the session that had a handshake and got no id
}

// heldID is the latest session id that a client was given.
type heldID struct {
	id, session string
	revision    wire.Revision
}

// idFacts is what is known of one session id.
type idFacts struct {
	issued     wire.Place
	revision   wire.Revision
	deletedSeq int64 // at which the server accepted a DELETE
	parallel   bool  // its client has had several POSTs open at once
	notFound   notFound
	lostSeq    int64 // at which the server first said that it does not have the session
	lostAt     time.Duration
}

// notFound is the first 404 that a client got for a POST with a session id.
type notFound struct {
	postSeq, seq    int64 // of the POST, which is zero if there was no 404, and of its response
	at              time.Duration
	remote          string // the POST's connection
	ownConnections  bool   // the client had made each POST on a new connection
	alsoForNextPost bool   // a POST that the client made after it got a 404 as well
}

// factsOf returns the record of a session id, making one if need be.
func (s *session) factsOf(id string) *idFacts {
	all, key := &s.checker.sessionIDs.facts, digest(s.http.host, id)
	facts := all.get(key)
	if facts == nil {
		facts = &idFacts{}
		all.put(key, facts, maxIDs)
	}
	return facts
}

// clientKey tells clients apart as well as can be done without a session id.
func (s *session) clientKey(e *wire.Event) uint64 {
	address, _, _ := net.SplitHostPort(e.Remote)
	path, _, _ := strings.Cut(e.URL, "?")
	return digest(s.http.host, path, e.Caller, address, header(e.Header, "User-Agent"))
}

// judgeIssuedID waits for the result of initialize, which tells the revision.
func (p *peer) judgeIssuedID(m *message, r *request) {
	s, x := p.session, m.exchange
	if r.Note.method != "initialize" || m.ownStream() == "" || x.issuedID == "" {
		return
	}
	id, at := x.issuedID, place{seq: x.responseSeq}
	if sessionKey(id) == x.headersOf(p).sessionID {
		return // it only repeats the request's header
	}
	facts := s.factsOf(sessionKey(id))
	issuedBefore := facts.issued
	*facts = idFacts{issued: wire.Place{Session: s.name, Seq: at.seq}, revision: m.revision}
	previous := s.checker.sessionIDs.lastIssued.get(s.http.host)
	s.checker.sessionIDs.lastIssued.put(s.http.host, id, maxHosts)
	switch {
	case issuedBefore.Seq != 0:
		v := violation{check: sessionIDReused, revision: m.revision, place: at, origin: &issuedBefore}
		p.reportViolation(v, "the id of session %s was issued again", issuedBefore.Session)
	case strings.Contains(id, redacted):
	case strings.ContainsFunc(id, func(r rune) bool { return r < 0x21 || r > 0x7e }):
		p.reportAt(badSessionID, m.revision, at, "the session id %q has a character outside visible ASCII", short(id))
	case maxRandomBits(id) < 64:
		p.reportAt(weakID, m.revision, at, "the session id %q is too short to hold 64 random bits", id)
	case previous != "" && differingLength(previous, id) <= 5:
		p.reportAt(weakID, m.revision, at, "the session id %q differs from the one before only in a few characters", short(id))
	}
}

// maxRandomBits returns the most that an id of this length and alphabet can hold.
func maxRandomBits(id string) float64 {
	alphabet := 94.0
	if strings.Trim(id, "0123456789abcdefABCDEF") == "" {
		alphabet = 16
	}
	return float64(len(id)) * math.Log2(alphabet)
}

// differingLength returns how much is left of the longer string without the start and the end that the two share.
func differingLength(a, b string) int {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return max(len(a), len(b))
}

// noteHeldID remembers whether the client that made an initialize POST was given an id.
func (p *peer) noteHeldID(x *exchange, r *request) {
	s := p.session
	if r.Note.method != "initialize" || x == nil || x.sent == nil {
		return
	}
	s.http.clientHasID = x.clientGotID
	if x.clientGotID {
		s.checker.sessionIDs.holders.put(x.clientKey, heldID{s.http.sessionID, s.name, p.Agreed}, maxIDs)
		s.noteSoleHolder(x.clientKey)
	} else {
		s.checker.sessionIDs.holders.remove(x.clientKey)
		s.noteSessionless()
	}
}

func (s *session) noteSoleHolder(clientKey uint64) {
	holders, name := &s.checker.sessionIDs.soleHolders, s.name
	if before, known := holders.lookup(clientKey); known && before != name {
		name = ""
	}
	holders.put(clientKey, name, maxIDs)
}

// judgeGetWithoutID judges a GET. One without a session id may also be a probe, or come after a session's end, so it must name
// the revision of the only session that its client has had, and that must be alive.
func (p *peer) judgeGetWithoutID(x *exchange) {
	c := p.session.checker
	if x.method != http.MethodGet || x.sent.sessionID != "" || !x.sent.acceptsSSE || c.lastGap > 0 {
		return
	}
	holder := c.sessions.get(c.sessionIDs.soleHolders.get(x.clientKey))
	if holder == nil || !holder.http.clientHasID || holder.http.ended || !holder.client.handshake.initialized {
		return
	}
	if agreed := holder.client.Agreed; x.sent.version == agreed {
		p.reportAt(missingSessionID, agreed, x.requestPlace(), "a GET has no Mcp-Session-Id, though the client was given one")
	}
}

// noteEditedID runs when a fault has changed a response's headers, which is recorded after the message that they came with.
func (s *session) noteEditedID(x *exchange) {
	for _, r := range x.asked {
		if r.Answered != 0 && s.client.Agreed != "" {
			s.client.noteHeldID(x, r)
		}
	}
}

// noteSessionless runs after a handshake that gave no id. If the same caller has had such a handshake before, nothing tells
// the two clients' later requests apart, so both handshakes are forgotten.
func (s *session) noteSessionless() {
	if s.http.oldSSE || s.http.sessionID != "" || s.client.transport != wire.HTTP {
		return
	}
	sessionless, key := &s.checker.sessionIDs.sessionless, digest(s.http.host, s.http.caller)
	name, known := sessionless.lookup(key)
	if !known || name == s.name {
		sessionless.put(key, s.name, maxSessions)
		return
	}
	earlier := cmp.Or(s.checker.sessions.get(name), s)
	for _, p := range [...]*peer{&earlier.client, &earlier.server, &s.client, &s.server} {
		p.Offered, p.Agreed = "", ""
		p.Mixed = false
		p.handshake = handshakeState{}
	}
}

// judgeSessionUse judges the session id of a legacy POST.
func (p *peer) judgeSessionUse(m *message) {
	s, x := p.session, m.exchange
	if x.sent.sessionID == "" {
		if m.Method != "server/discover" && (m.Kind == wire.Request || !p.Modern) {
			p.judgePostWithoutID(x)
		}
		return
	}
	facts := s.factsOf(x.sent.sessionID)
	first := &facts.notFound
	if first.postSeq == 0 || x.seq < first.seq || m.Kind != wire.Request {
		return
	}
	// A client that makes one request at a time, on one connection or always on a new one, has read the 404 by its next.
	inTurn := !facts.parallel && (x.remote == first.remote || first.ownConnections)
	if inTurn || first.alsoForNextPost || x.at-first.at > raceWindow {
		revision := cmp.Or(facts.revision, m.revision, wire.RevisionsWith(wire.Sessions)[0])
		p.reportAt(usedAfter404, revision, x.requestPlace(), "%s was sent with a session id that had already drawn a 404", m.Method)
	}
}

// judgePostWithoutID puts a client that has dropped its id over a 404 down to the session that it lost.
func (p *peer) judgePostWithoutID(x *exchange) {
	c := p.session.checker
	held, holds := c.sessionIDs.holders.lookup(x.clientKey)
	if !holds {
		return
	}
	v := violation{check: missingSessionID, revision: held.revision, place: x.requestPlace()}
	if p.session.factsOf(held.id).notFound.postSeq == 0 {
		p.reportViolation(v, "a POST has no Mcp-Session-Id, though the client was given one")
		return
	}
	v.hint = usedAfter404.Hint
	lost := cmp.Or(c.sessions.get(held.session), p.session)
	lost.client.reportViolation(v, "after a 404 for session %s, the client went on with no Mcp-Session-Id, and did not initialize again", held.session)
}

// connectionUse tells a client that keeps no connection, such as curl in a script, from one with a pool.
type connectionUse struct {
	first, latest string // the remote addresses of its first POST and its latest
	posts         int
	reused        bool
}

func (c *connectionUse) note(remote string) {
	c.reused = c.reused || remote == c.first || remote == c.latest
	c.first, c.latest = cmp.Or(c.first, remote), remote
	c.posts++
}

func (c *connectionUse) alwaysNew() bool { return !c.reused && c.posts >= 3 }

// noteStatus notes what a status means to the client. A fault's status follows the server's, and replaces it.
func (s *session) noteStatus(x *exchange, status int) {
	if x.sent == nil || x.sent.sessionID == "" || x.modern != "" || s.mayBeOtherPath(x) {
		return
	}
	s.http.ended = s.http.ended || status == http.StatusNotFound
	if x.method != http.MethodPost {
		return
	}
	first := &s.factsOf(x.sent.sessionID).notFound
	switch {
	case status != http.StatusNotFound:
		if first.postSeq == x.seq {
			first.postSeq = 0
		}
	case first.postSeq == 0:
		first.postSeq, first.remote = x.seq, x.remote
		first.seq, first.at = s.seq, s.now
		first.ownConnections = s.http.connections.alwaysNew()
	case x.seq > first.seq:
		first.alsoForNextPost = true
	}
}

// judgeDeleted judges a request with a session id that the server accepted.
func (p *peer) judgeDeleted(x *exchange) {
	s, id := p.session, x.headersOf(p).sessionID
	initializes := len(x.given) > 0 && x.given[0].Note.method == "initialize"
	if id == "" || x.modern != "" || x.method == http.MethodOptions || initializes || s.mayBeOtherPath(x) {
		return
	}
	facts := s.factsOf(id)
	switch {
	case x.method == http.MethodDelete:
		facts.deletedSeq = cmp.Or(facts.deletedSeq, s.seq)
	case facts.deletedSeq != 0 && x.seq > facts.deletedSeq && facts.deletedSeq > s.lastGap && facts.issued.Seq != 0:
		v := violation{check: aliveAfterDelete, revision: facts.revision, place: s.here(), origin: &facts.issued}
		p.reportViolation(v, "a %s with the id of the deleted session %s was answered %d", x.method, facts.issued.Session, x.status)
	}
}

func (s *session) judgeClosing(reason wire.Reason) {
	idleOrOver := reason == wire.ReasonExpired || reason == wire.ReasonEnd && s.server.transport == wire.HTTP
	clientLeft := idleOrOver && !s.process.exited || s.http.hungUp && s.lastFault == 0
	deleteIsDue := s.client.transport == wire.HTTP && s.http.clientHasID && !s.http.ended && s.http.open == 0
	if !clientLeft || !deleteIsDue || !s.seenWhole() {
		return
	}
	if s.factsOf(s.http.sessionID).lostSeq != 0 {
		return // the server has said that there is nothing to delete
	}
	evidence := "left"
	if reason == wire.ReasonExpired && !s.http.hungUp {
		evidence = "has been silent for the whole --idle-timeout, and so has probably left"
	}
	s.client.reportAt(notClosed, s.client.Agreed, s.here(), "the client %s without deleting its session", evidence)
}
