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
		ID: "leak.cross-session-response", Severity: wire.Error, Side: wire.Server,
		page:   pageSecurity,
		Rule:   "A response or progress goes to the session that asked, and from 2026-07-28 on the POST that asked.",
		Except: "An id or token that this session has used too; another stream of the same session; legacy HTTP without sessions.",
		Hint:   "give each session its own transport and pending-request table; a request id alone does not name a caller",
	}
	crossSessionData = &Check{
		ID: "leak.cross-session-data", Severity: wire.Warning, Side: wire.Server,
		page: pageSecurity,
		Rule: "A distinctive value that one caller sent does not reach a caller with other credentials. With `--isolated` " +
			"it reaches no other session at all, and this is an error.",
		Except: "Short or common values; values that the server said first or the other caller sent too; the same credentials; " +
			"a sender without credentials; two tokens that one session has used.",
		Hint: "key stored state by the authenticated user or the session; if it is meant to be shared, use --allow",
	}
	leakedProcess = &Check{
		ID: "leak.process", Severity: wire.Warning, Side: wire.Server,
		page:   page{"basic/lifecycle", "basic/transports/stdio"},
		Rule:   "A stdio server exits when its input ends, and none of its descendants outlives it.",
		Except: "An exit within the grace period; zombies; processes that it did not start; a server that a fault killed.",
		Hint:   "exit at the end of stdin, clearing timers and stopping child processes; have a launcher exec the server",
	}
)

// lately is how long an answered request can still be taken for the origin of a stray.
const lately = time.Minute

const maxDeparted = 16

// depart remembers a closed session for a while: a server that has lost a caller may give its answer to the next.
func (s *session) depart() {
	if s.server.transport != wire.HTTP {
		return
	}
	s.server.leave()
	s.client.tools, s.server.tools = nil, nil
	s.departed = append(s.departed, s)
	if len(s.departed) > maxDeparted {
		s.departed = slices.Delete(s.departed, 0, 1)
	}
}

// leaks reports whether a message that belongs to no request of its own caller belongs to another's.
func (p *peer) leaks(m *message, what string, match func(*request) bool) bool {
	if p.side != wire.Server || m.scope != "" && m.x.modern == "" || m.scope == "" && p.Given.Forgot {
		return false
	}
	s, r := p.session.searchCallers(m.stream(), func(r *request) bool {
		return match(r) && (r.IsOpen() || p.session.now-r.Note.ended < lately) && (r.Scope == "" || isModern(r.Note.revision))
	})
	return r != nil && m.blameLeak(what, s, r)
}

func (m *message) blameLeak(what string, origin *session, r *request) bool {
	r.Note.doubtful = true
	where := "session " + m.peer.session.name
	if origin == m.peer.session {
		where = "another request's POST"
	}
	return m.charge(charge{check: crossSessionResponse, origin: &wire.Place{Session: origin.name, Seq: r.Note.seq}},
		"%s %s of session %s arrived on %s", what, describe(r), origin.name, where)
}

// searchCallers returns the newest matching request that the same server was given by another caller: in another session,
// or where ids belong to one POST, on another than stream. It prefers an open one.
func (s *session) searchCallers(stream string, match func(*request) bool) (origin *session, found *request) {
	if s.opened && s.server.transport != wire.HTTP {
		return nil, nil // each session has a server of its own
	}
	recent := slices.DeleteFunc(slices.Clone(s.departed), func(other *session) bool { return s.now-other.server.leftAt > lately })
	for _, other := range slices.AppendSeq(recent, s.sessions.values()) {
		if other.host != s.host || other == s && !s.perPost {
			continue
		}
		r := other.server.Given.Latest(func(r *request) bool { return match(r) && (other != s || r.Scope != "" && r.Stream != stream) })
		if r != nil && (found == nil || r.IsOpen() && !found.IsOpen() || r.IsOpen() == found.IsOpen() && r.Note.seq > found.Note.seq) {
			origin, found = other, r
		}
	}
	return origin, found
}

// judgeStream catches a modern response on another request's POST, where one client made both.
func (p *peer) judgeStream(m *message, r *request) {
	if p.side == wire.Server && isModern(r.Note.revision) && p.Modern && m.lane() != "" && r.Stream != "" &&
		r.Stream != m.lane() && len(m.x.given) > 0 {
		p.misanswer()
		m.blameLeak("a message for", p.session, r)
	}
}

func (s *session) onExit(e *wire.Event) {
	s.exited = true
	s.server.leave()
	s.quit = !s.ended && (s.client.left == 0 || s.client.left > s.server.left)
	s.retired = s.quit && e.Exit != nil && e.Exit.Code == 0
	switch e.Reason {
	case wire.ReasonLingered:
		s.server.blameAt(leakedProcess, s.server.Revision(), place{seq: s.seq}, "the server was still running %s after its input ended", s.grace)
	case wire.ReasonFault:
		s.killed = true
		fallthrough
	case wire.ReasonSignal, wire.ReasonShutdown:
		s.client.hindered, s.server.hindered = always, always
	}
	s.killed = s.killed || len(e.Faults) > 0 && e.Reason != ""
}

func (s *session) onSurvivors(e *wire.Event) {
	if s.killed || len(e.Survivors) == 0 {
		return
	}
	var names []string
	for _, process := range e.Survivors {
		names = append(names, fmt.Sprintf("%s (pid %d)", process.Name, process.PID))
	}
	s.server.blameAt(leakedProcess, s.server.Revision(), place{seq: s.seq}, "the server left running: %s", strings.Join(names, ", "))
}
