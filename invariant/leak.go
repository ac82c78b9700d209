package invariant

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	crossSessionResponse = &Check{
		ID: "leak.cross-session-response", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec:   headings{wire.Jul26: "basic/transports/streamable-http#receiving-messages"},
		Rule:   "Responses and progress go to the session that asked. From 2026-07-28 they go on the POST that asked.",
		Except: "An id or token that this session has used too; another stream of the same session; legacy HTTP without sessions.",
		Hint:   "give each session its own transport and pending-request table; a request id alone does not name a caller",
	}
	crossSessionData = &Check{
		ID: "leak.cross-session-data", Severity: wire.Warning, Basis: wire.Practice, Side: wire.Server,
		Rule: "One caller's data never reaches a caller with other credentials. The check follows distinctive values, such as keys. " +
			"With `--isolated`, reaching any other session is an error.",
		Except: "Short or common values; values that the server sent first, or both callers sent; a sender without credentials; two " +
			"tokens that one session has used.",
		Hint: "key stored state by the authenticated user or the session; if it is meant to be shared, use --allow",
	}
	leakedProcess = &Check{
		ID: "leak.process", Severity: wire.Warning, Basis: wire.Should, Side: wire.Server,
		spec: headings{wire.Jul26: "basic/transports/stdio#shutdown"},
		Rule: "A stdio server exits when its input ends, and none of its descendants outlives it.",
		Except: "An exit within the grace period (on Linux, not counting waits for a busy machine); zombies; processes that it did " +
			"not start; a server that a fault killed.",
		Hint: "exit at the end of stdin, clearing timers and stopping child processes; have a launcher exec the server",
	}
)

const (
	leakWindow = time.Minute // for how long after its end a request can be taken for the origin of a stray message
	maxClosed  = 16
)

// rememberClosed keeps a closed session for a while: a server that has lost a caller may give its answer to the next.
func (s *session) rememberClosed() {
	if s.server.transport != wire.HTTP {
		return
	}
	s.server.leave()
	s.client.tools.byName, s.server.tools.byName = nil, nil
	c := s.checker
	c.closed = append(c.closed, s)
	if len(c.closed) > maxClosed {
		c.closed = slices.Delete(c.closed, 0, 1)
	}
}

// judgeLeak reports a message that belongs to no request of its own caller, if it belongs to another's.
func (p *peer) judgeLeak(m *message, what string, belongsTo func(*request) bool) {
	legacyWithoutSession := m.scope != "" && m.exchange.modern == ""
	if p.side != wire.Server || legacyWithoutSession || m.scope == "" && p.Given.Forgot {
		return
	}
	origin, r := p.session.searchCallers(m.stream(), func(r *request) bool {
		recent := r.IsOpen() || p.session.now-r.Note.endedAt < leakWindow
		return recent && belongsTo(r) && (r.Scope == "" || isModern(r.Note.revision))
	})
	if r != nil {
		m.reportLeak(what, origin, r)
	}
}

func (m *message) reportLeak(what string, origin *session, r *request) {
	r.Note.doubtful = true
	where := "session " + m.peer.session.name
	if origin == m.peer.session {
		where = "another request's POST"
	}
	v := violation{check: crossSessionResponse, origin: &wire.Place{Session: origin.name, Seq: r.Note.seq}}
	m.reportViolation(v, "%s %s of session %s arrived on %s", what, describe(r), origin.name, where)
}

// searchCallers returns the likeliest matching request that another caller gave the same server. That is one in another
// session or, where ids belong to one POST, on another stream than the given one.
func (s *session) searchCallers(stream string, matches func(*request) bool) (origin *session, found *request) {
	if s.sawOpen && s.server.transport != wire.HTTP {
		return nil, nil // each session has a server of its own
	}
	justClosed := slices.DeleteFunc(slices.Clone(s.checker.closed), func(other *session) bool {
		return s.now-other.server.leftAt > leakWindow
	})
	for _, other := range slices.AppendSeq(justClosed, s.checker.sessions.values()) {
		if other.http.host != s.http.host || other == s && !s.http.idsPerPost {
			continue
		}
		r := other.server.Given.Latest(func(r *request) bool {
			return matches(r) && (other != s || r.Scope != "" && r.Stream != stream)
		})
		if r != nil && (found == nil || isLikelier(r, found)) {
			origin, found = other, r
		}
	}
	return origin, found
}

// isLikelier prefers an open request, and then a newer one.
func isLikelier(a, b *request) bool {
	if a.IsOpen() != b.IsOpen() {
		return a.IsOpen()
	}
	return a.Note.seq > b.Note.seq
}

// judgeStream catches a modern response on another request's POST, where one client made both.
func (p *peer) judgeStream(m *message, r *request) {
	stream := m.ownStream()
	onAnotherPost := stream != "" && r.Stream != "" && r.Stream != stream && len(m.exchange.given) > 0
	if onAnotherPost && p.side == wire.Server && p.Modern && isModern(r.Note.revision) {
		p.noteUnmatched()
		m.reportLeak("a message for", p.session, r)
	}
}

// processState is how a stdio server's process ended.
type processState struct {
	exited          bool
	unasked         bool // before its input or its session ended
	unaskedButClean bool // and with status 0
	killedByFault   bool
	survivors       string // the names of its descendants that outlived it
}

func (s *session) onExit(e *wire.Event) {
	s.server.leave()
	process := &s.process
	process.exited = true
	process.unasked = !s.http.ended && (s.client.leftSeq == 0 || s.client.leftSeq > s.server.leftSeq)
	if process.unasked {
		s.checker.agent.tools.serverGone = true
	}
	process.unaskedButClean = process.unasked && e.Exit != nil && e.Exit.Code == 0
	if e.Reason == wire.ReasonFault || len(e.Faults) > 0 && e.Reason != "" {
		process.killedByFault = true
	}
	s.judgeLeftBehind(e)
	switch e.Reason {
	case wire.ReasonLingered:
		since := "its input ended"
		if e.From == wire.Proxy && s.client.leftSeq == 0 {
			since = "the client's SIGTERM"
		}
		s.server.reportAt(leakedProcess, s.server.Revision(), s.here(), "the server was still running %s after %s", s.grace, since)
	case wire.ReasonFault, wire.ReasonSignal, wire.ReasonShutdown:
		s.excuseBoth(forever)
	}
}

func (s *session) onSurvivors(e *wire.Event) {
	if s.process.killedByFault || len(e.Survivors) == 0 {
		return
	}
	var names []string
	for _, process := range e.Survivors {
		names = append(names, fmt.Sprintf("%s (pid %d)", process.Name, process.PID))
	}
	left := strings.Join(names, ", ")
	s.process.survivors = short(left)
	if e.Text != "" {
		left += "; " + e.Text
	}
	v := violation{check: leakedProcess, revision: s.server.Revision(), place: s.here(), basis: wire.Practice}
	s.server.reportViolation(v, "the server left running: %s", left)
}
