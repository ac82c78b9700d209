package invariant

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	sessionLost = &Check{
		ID: "session.lost", Severity: wire.Warning, Basis: wire.Practice, Fatal: true,
		Rule:   "When a server no longer knows a session, the client opens a new one. Otherwise all its later calls fail.",
		Except: "A session that the client deleted; a refused GET or DELETE; a client that starts again (`session.renewed`).",
		Hint: "connect the client again; a server that restarts, or runs as several instances, needs a shared store of sessions, " +
			"sticky routing, or no sessions",
	}
	endedNot404 = &Check{
		ID: "session.ended-not-404", Severity: wire.Error, Basis: wire.Must, Side: wire.Server, Fatal: true,
		spec: specSessions, needs: wire.Sessions,
		Rule:   "A request in an ended or lost session gets 404, which tells the client to initialize again.",
		Except: "401, 403, 429 and 503; a request that is served (`session.alive-after-delete`).",
		Hint:   "answer 404 to an unknown session id, and 400 only to a missing one",

		forUser: "connect the client again, and tell the server's author that a session id which is not known must get 404",
	}
	sessionRenewed = &Check{
		ID: "session.renewed", Severity: wire.Advice, Basis: wire.Practice, Side: wire.Server,
		Rule: "A session lasts while its client needs it. Ending it with 404 is legal, but the client loses its subscriptions and " +
			"other state.",
		Except: "A session that the client deleted.",
		Hint:   "if this is frequent, keep sessions for longer or share them between instances: many clients do not start again",
	}
)

// judgeLost reports whether a refusal says that the server does not have the request's session.
func (s *session) judgeLost(a *attempt) bool {
	if a.sessionID+a.endpointKey == "" || isModern(a.revision) || s.rankOf(a) != rankCall {
		return false
	}
	fair := []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests, http.StatusServiceUnavailable}
	if a.status < http.StatusBadRequest || slices.Contains(fair, a.status) {
		return false
	}
	if a.sessionID != "" && s.factsOf(a.sessionID).deletedSeq != 0 {
		s.judgeAfterDelete(a)
		return true
	}
	if s.http.deleting {
		return true // the request crossed the client's own DELETE
	}
	if a.status != http.StatusNotFound && diagnose(fromLostSession, a.said).means == "" {
		return false
	}
	unless := newHandshake
	if a.endpointKey != "" {
		unless = renewal // a client of HTTP+SSE may open its stream again without a handshake
	}
	s.awaitNewSession(a, fmt.Sprint("status ", a.status), unless)
	return true
}

// judgeAfterDelete judges the refusal of a request in a session that the client has deleted.
func (s *session) judgeAfterDelete(a *attempt) {
	facts := s.factsOf(a.sessionID)
	sure := a.firstSeq > facts.deletedSeq && facts.deletedSeq > s.lastGap && facts.issued.Seq != 0 && s.lastFault == 0
	if sure && a.status != http.StatusNotFound {
		v := violation{check: endedNot404, revision: facts.revision, place: place{seq: a.seq}, said: a.said}
		s.server.reportViolation(v, "a request in a session that was deleted got status %d, not 404", a.status)
	}
}

// judgeLostInAnswer is judgeLost for an error that comes as an ordinary answer. A tool may have sessions of its own, so only
// the codes that transports use count.
func (s *session) judgeLostInAnswer(m *message, r *request) bool {
	x, code := m.exchange, m.code()
	ofTransport := code == wire.CodeServerError || code == wire.CodeSessionNotFound || code == wire.CodeInvalidRequest
	if x == nil || x.attempt.sessionID == "" || s.server.transport != wire.HTTP || !ofTransport || isModern(r.Note.revision) {
		return false
	}
	a := attempt{sessionID: x.attempt.sessionID, seq: s.seq, request: r, said: errorWords(m.Error)}
	if diagnose(fromLostSession, a.said).means == "" || s.http.deleting {
		return false
	}
	s.awaitNewSession(&a, fmt.Sprint("error ", code), newHandshake)
	return true
}

// judgeRenewal judges a refusal after which a bridge sent the message again.
func (s *session) judgeRenewal(a *attempt) {
	if a.status == http.StatusNotFound || diagnose(fromLostSession, a.said).means != "" {
		s.awaitNewSession(a, fmt.Sprint("status ", a.status), renewal)
	}
}

// awaitNewSession waits to the end for a new handshake, since a client may make one only when it next needs the server. The
// wait is over if the client tries the old session again instead.
func (s *session) awaitNewSession(a *attempt, answer string, unless excuse) {
	c, facts := s.checker, s.factsOf(a.sessionID+a.endpointKey)
	if facts.lostSeq != 0 {
		i := slices.IndexFunc(c.waiting.failures, func(f *failure) bool { return f.seq == facts.lostSeq })
		if i >= 0 && s.now-facts.lostAt > raceWindow {
			c.waiting.failures[i].due = s.now
		}
		return
	}
	f := s.newFailure(sessionLost, wire.Server, place{seq: a.seq})
	f.rank, f.unless = rankCall, unless
	f.said, f.due = a.said, forever
	f.text = "the server no longer knows the session, and said so with " + answer
	if a.status != http.StatusNotFound && facts.issued.Seq != 0 {
		f.check, f.revision = endedNot404, facts.revision
		f.text = fmt.Sprintf("a request in a session that the server had lost got %s, not 404", answer)
	}
	f.cause = f.text
	f.text += "; the client did not start a new one"
	facts.lostSeq, facts.lostAt = f.seq, s.now
	c.await(f)
}

// judgeRecovery is given a result in session s that follows the loss of a session. It reports whether that settles the matter.
func (c *Checker) judgeRecovery(f *failure, s *session, r *request) bool {
	switch {
	case f.client != s.http.client:
		return false
	case f.unless == renewal && f.session == s && !s.http.oldSSE:
		f.text = f.cause + "; the bridge opened a new one"
	case r.Note.method == "initialize", f.unless == renewal && f.session != s && s.http.oldSSE:
		f.text = f.cause + "; the client started a new one"
	default:
		return f.session == s && r.Note.seq > f.seq // the server has the session after all
	}
	if f.check == sessionLost {
		f.check = sessionRenewed
	}
	c.reportFailure(f)
	return true
}
