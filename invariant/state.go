package invariant

import (
	"math"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	always = math.MaxInt64 // a seq after all others

	// Each ledger remembers up to maxRecent requests, and fewer as the sessions that share allRecent grow in number.
	maxRecent = 4096
	minRecent = 32
	allRecent = 16 * maxRecent
)

// session is what is known of one conversation.
type session struct {
	*Checker
	name           string
	client, server peer
	first          int64   // the seq of its first event
	opened         bool    // its session.open was seen
	started        bool    // it has been seen from its start
	spoken         bool    // it has had a request
	firstID        wire.ID // of that request, if it was the client's
	exited         bool
	quit           bool  // the server exited unasked
	retired        bool  // and in good order
	killed         bool  // by a fault
	hole           int64 // the seq of the last message that could not be read
	faultAt        int64 // the seq of the last fault that may have cost time
	cursors        bounded[uint64, *step]
	hadRounds      bounded[uint64, bool] // by method and name
	web
}

// peer is one side of a session, with its own view of it.
type peer struct {
	sessions.View[note]
	session   *session
	side      wire.Side
	transport wire.Transport
	own       bool // played by mcpmitm, and so never blamed

	left     int64 // the seq at which it could send no more
	leftAt   time.Duration
	hindered int64 // a fault may have kept it from answering the requests before this seq
	debts
	handshake
	cancelling
	toolList
	tasks       bounded[uint64, *task]
	ranTasks    bool
	unaddressed bool // it acknowledged a listen without saying which
}

// request is a request in one peer's view.
type request = sessions.Entry[note]

// note is what the checks remember of a request.
type note struct {
	seq, cancelled int64
	at, ended      time.Duration // ended by its answer or its cancellation
	method, name   string
	excerpt        string // until it is answered
	revision       wire.Revision
	named          bool // it names its revision itself

	doubtful  bool // it or its answer was malformed or refused, so neither an answer nor the lack of one proves anything
	ambiguous bool // see confuse
	faulted   bool // a fault changed or delayed it
	stranded  bool // the stream for its answer was taken away

	progress                 float64
	progressLane, answerLane uint64 // digests of lanes; zero before the first
	sharedToken              bool   // another request may still be using its token

	page      *step
	continues bool // it has a cursor
	wantsTask bool
	task      uint64 // the digest of the id of the task that it became

	offers       capabilities // of a modern request
	logs         bool         // it sets a log level
	changes      uint8        // what a listen asks for
	acknowledged bool
}

func newSession(c *Checker, name string) *session {
	s := &session{Checker: c, name: name, first: c.seq}
	s.client = peer{session: s, side: wire.Client, transport: wire.Stdio}
	s.server = peer{session: s, side: wire.Server, transport: wire.Stdio}
	return s
}

// peer returns one side of the session, or nil for the proxy.
func (s *session) peer(side wire.Side) *peer {
	switch side {
	case wire.Client:
		return &s.client
	case wire.Server:
		return &s.server
	}
	return nil
}

func (p *peer) other() *peer { return p.session.peer(p.side.Other()) }

// seenSince reports whether nothing in the session has been missed since an event.
func (s *session) seenSince(seq int64) bool { return seq > s.hole && seq > s.gap }

// whole reports whether what was not seen in the session did not happen.
func (s *session) whole() bool { return s.started && s.seenSince(s.first) }

func (s *session) recentLimit() int {
	return min(maxRecent, max(minRecent, allRecent/s.sessions.len()))
}

func (s *session) observe(e *wire.Event) {
	if !s.opened && e.Stream != "" {
		s.client.transport, s.server.transport = wire.HTTP, wire.HTTP
	}
	if len(e.Faults) > 0 {
		s.noteFaults(e)
	}
	switch e.Type {
	case wire.EventMessage, wire.EventDelivery:
		s.onMessage(e)
	case wire.EventHTTPRequest:
		s.onHTTPRequest(e)
	case wire.EventHTTPResponse:
		s.onHTTPResponse(e)
	case wire.EventSSE:
		s.onSSE(e)
	case wire.EventStreamClose:
		if e.Stream != "" {
			s.onExchangeEnd(e)
		} else {
			s.onPipeEnd(e)
		}
	case wire.EventExit:
		s.onExit(e)
	case wire.EventSurvivors:
		s.onSurvivors(e)
	case wire.EventSessionClose:
		s.end(e.Reason)
		s.sessions.remove(s.name)
		s.depart()
		s.latest = nil
	}
}

// harmless reports whether faults leave a message legal, whole and on time.
func harmless(faults []string) bool {
	return !slices.ContainsFunc(faults, func(name string) bool { return !mutate.EffectsOf(name).Has(mutate.Legal) })
}

// stopsTraffic reports whether a fault may keep all later messages from arriving. One that this version does not know may.
func stopsTraffic(fault string) bool {
	return mutate.EffectsOf(fault).HasAny(mutate.BlocksStream | mutate.KillsServer)
}

// noteFaults excuses the peers from answering where a fault may be why they did not.
func (s *session) noteFaults(e *wire.Event) {
	if harmless(e.Faults) {
		return
	}
	s.faultAt = s.seq
	m, from := &e.Message, e.From
	if e.Type == wire.EventDelivery || from == wire.Proxy {
		from = e.To.Other()
	}
	switch {
	case slices.ContainsFunc(e.Faults, stopsTraffic), e.Unterminated, wire.IsHandshake(m.Method),
		e.Stream == "" && e.Type == wire.EventStreamClose, e.Type == wire.EventExit:
		s.client.hindered, s.server.hindered = always, always
	case e.Type == wire.EventHTTPResponse && e.Status < 300: // the client may be unable to read the rest of that stream
		s.client.hindered = always
	case e.Type == wire.EventStreamClose, e.Type == wire.EventHTTPResponse, e.Type == wire.EventFault, m.Kind == wire.Batch,
		from == wire.Client && m.Kind == wire.Response, from == wire.Server && m.Kind == wire.Request:
		s.client.hindered, s.server.hindered = max(s.client.hindered, s.seq), max(s.server.hindered, s.seq)
	case from == wire.Server:
		s.client.hindered = max(s.client.hindered, s.seq)
	}
}

func (s *session) onPipeEnd(e *wire.Event) {
	if e.Reason == wire.ReasonShutdown {
		s.client.hindered, s.server.hindered = always, always
	}
	if p := s.peer(e.From); p != nil {
		p.leave()
	}
}

func (p *peer) leave() {
	if p.left == 0 {
		p.left, p.leftAt = p.session.seq, p.session.now
	}
}

// lastWord is how a session ended whose recording stops before it says so.
func (s *session) lastWord() wire.Reason {
	if s.exited {
		return wire.ReasonEnd
	}
	return wire.ReasonShutdown
}

func (s *session) end(reason wire.Reason) {
	for _, p := range [...]*peer{&s.client, &s.server} {
		p.settleSuspects(true)
		p.settleCancellations("")
	}
	interrupted := reason == wire.ReasonShutdown || reason == wire.ReasonEvicted
	if !interrupted {
		s.client.judgeUnanswered()
		s.server.judgeUnanswered()
	}
	s.client.judgeInitialized(interrupted)
	s.judgeClosing(reason)
}

// blameAt charges the peer with a breach that was seen at an earlier or another event than its current message.
func (p *peer) blameAt(check *Check, revision wire.Revision, at place, format string, args ...any) bool {
	return p.session.report(charge{check: check, against: p, revision: revision, place: at}, format, args...)
}
