package invariant

import (
	"slices"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// observe hands each event of a session to the code that judges it.
func (s *session) observe(e *wire.Event) {
	if !s.sawOpen && e.Stream != "" {
		s.client.transport, s.server.transport = wire.HTTP, wire.HTTP
	}
	if len(e.Faults) > 0 {
		s.noteFaults(e)
	}
	if e.Stream != "" && e.Type == wire.EventStreamClose {
		s.followAttempt(e)
	}
	if e.Reason != "" {
		s.noteEndOfWaiting(e)
	}
	s.noteForStory(e)
	switch e.Type {
	case wire.EventHTTPFailure:
		s.onHTTPFailure(e)
	case wire.EventMessage, wire.EventDelivery:
		s.onMessage(e)
	case wire.EventHTTPRequest:
		s.onHTTPRequest(e)
	case wire.EventHTTPResponse:
		s.onHTTPResponse(e)
	case wire.EventHTTPBody:
		if x := s.http.exchanges.get(e.Stream); x != nil && e.From == wire.Server {
			x.noteRefusalBody(e.Text)
		}
	case wire.EventSSE:
		s.onSSE(e)
	case wire.EventStreamClose:
		if e.Stream != "" {
			s.onExchangeEnd(e)
		} else {
			s.onPipeEnd(e)
		}
	case wire.EventStartFailed:
		s.onStartFailed(e)
	case wire.EventStderr:
		s.stderr.add(e.Text, s.seq, s.now)
	case wire.EventExit:
		s.onExit(e)
		s.noteExit(e)
	case wire.EventSurvivors:
		s.ending.survivors = true
		s.onSurvivors(e)
	case wire.EventSessionClose:
		s.closed = true
		s.end(e.Reason)
		s.checker.accounts.close(s)
		s.checker.sessions.remove(s.name)
		s.checker.latest = nil
		s.rememberClosed()
	}
	if e.Stream != "" && e.Type != wire.EventStreamClose {
		s.followAttempt(e)
	}
}

// allLegal reports whether faults leave a message legal, whole and on time.
func allLegal(faults []string) bool {
	return !slices.ContainsFunc(faults, func(name string) bool { return !mutate.EffectsOf(name).Has(mutate.Legal) })
}

// stopsTraffic reports whether a fault may keep all later messages from arriving. One that this version does not know may.
func stopsTraffic(fault string) bool {
	return mutate.EffectsOf(fault).HasAny(mutate.BlocksStream | mutate.KillsServer)
}

// noteFaults excuses the peers from answering where a fault may be why they did not.
func (s *session) noteFaults(e *wire.Event) {
	if allLegal(e.Faults) {
		return
	}
	s.lastFault = s.seq
	m, from := &e.Message, e.From
	if e.Type == wire.EventDelivery || from == wire.Proxy {
		from = e.To.Other()
	}
	if from != wire.Server {
		s.noteProvocation(e.Faults)
	}
	switch {
	case slices.ContainsFunc(e.Faults, stopsTraffic), e.Unterminated, wire.IsHandshake(m.Method),
		e.Stream == "" && e.Type == wire.EventStreamClose, e.Type == wire.EventExit:
		s.excuseBoth(forever)
	case e.Type == wire.EventHTTPResponse && e.Status < 300: // the client may be unable to read the rest of that stream
		s.client.excuse(forever)
	case e.Type == wire.EventStreamClose, e.Type == wire.EventHTTPResponse, e.Type == wire.EventFault, m.Kind == wire.Batch,
		from == wire.Client && m.Kind == wire.Response, from == wire.Server && m.Kind == wire.Request:
		s.excuseBoth(s.seq)
	case from == wire.Server:
		s.client.excuse(s.seq)
	}
}

// excuse frees the peer from answering the requests up to a seq.
func (p *peer) excuse(until int64) { p.excusedUntil = max(p.excusedUntil, until) }

func (s *session) excuseBoth(until int64) {
	s.client.excuse(until)
	s.server.excuse(until)
}

func (s *session) onPipeEnd(e *wire.Event) {
	if e.Reason == wire.ReasonShutdown {
		s.excuseBoth(forever)
	}
	switch p := s.peer(e.From); {
	case p == nil:
	case e.Reason == wire.ReasonBrokenPipe: // it has not left, but its answers cannot be seen
		p.excuse(forever)
	default:
		if p.side == wire.Server && p.transport == wire.Stdio && s.client.leftSeq == 0 {
			s.ending.closedEarly = true
		}
		p.leave()
	}
}

// leave notes that the peer can send no more.
func (p *peer) leave() {
	if p.leftSeq == 0 {
		p.leftSeq, p.leftAt = p.session.seq, p.session.now
	}
}

// end runs the checks that only the end of a session decides.
func (s *session) end(reason wire.Reason) {
	// Only a bridge ends a quiet session. Before a server on HTTP the proxy forgets it, and the peers may go on.
	forgotten := reason == wire.ReasonEvicted || reason == wire.ReasonExpired && s.server.transport == wire.HTTP
	s.judgeClosedOutput()
	s.judgeDropped()
	for _, p := range [...]*peer{&s.client, &s.server} {
		p.judgeResponsesWithoutID(true)
		p.judgeEarlyCancellations()
	}
	s.judgeExit(reason)
	s.judgeOpenAttempts()
	interrupted := reason == wire.ReasonShutdown || forgotten
	s.judgeOffer(interrupted && s.client.leftSeq == 0 && !forgotten)
	if reason == wire.ReasonShutdown {
		s.onStopped()
	}
	if !interrupted {
		s.client.judgeUnanswered()
		s.server.judgeUnanswered()
	}
	s.client.judgeInitialized(interrupted)
	if !forgotten {
		s.judgeClosing(reason)
	}
}
