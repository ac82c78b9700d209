package invariant

import (
	"cmp"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// story is what a session's account is made from. It follows the client's view, since a session has worked if the client
// got what it asked for. It outlives its session, and so holds on to none of it.
type story struct {
	session string
	number  int // counts the sessions

	fatal, brokenRule *wire.Finding // the first of each
	whyUnused         *wire.Finding
	missedTools       *wire.Finding
	misled            *wire.Finding // the first warning about what an agent told its model
	silenced          string        // the id of the first check that found an error, and that the user allows
	fatalIsSilenced   bool

	clientSpoke, usedHTTP bool
	clientOnHTTP          bool
	connected             bool // a handshake or another request succeeded
	opening               setback
	calls, others         requestCounts
	firstError            setback
	firstCallError        setback
	firstBlocked          setback
	toRepeat              []repeatable
	wentOnIn              string // the session in which a request that this one was denied has succeeded
	fault                 firing // the first that could keep a request from its answer
	tampering             firing // the first that did more than delay
	gaveUp                setback

	held map[int64]heldMessage // by seq

	// As of updateStory.
	closed     bool
	ended      bool
	unseen     bool
	isTest     bool
	unanswered setback
}

type firing struct {
	name string
	seq  int64
}

// noteViolation keeps a violation if it is the first of its kind in the session, even if its finding is another session's.
func (st *story) noteViolation(v violation, side wire.Side, allow []string, format string, args ...any) {
	kept, fatal := &st.brokenRule, v.check.Fatal || v.fatal
	switch {
	case v.check.Family() == "host" && v.gravity() == wire.Warning:
		kept, fatal = &st.misled, false
	case fatal:
		kept = &st.fatal
	case v.check == neverListed:
		kept = &st.whyUnused
	case v.check == pagesUnread:
		kept = &st.missedTools
	case v.gravity() != wire.Error:
		return
	}
	if *kept != nil && (*kept).Seq <= v.seq {
		return
	}
	silenced := Allowed(allow, v.check.ID)
	if fatal {
		st.fatalIsSilenced = silenced
	} else if silenced && (kept == &st.brokenRule || kept == &st.misled) {
		st.silenced = cmp.Or(st.silenced, v.check.ID)
		return
	}
	v.hint = cmp.Or(v.hint, v.check.forUser)
	*kept = new(v.finding(side, st.session, format, args...))
}

// noteForStory takes what an event shows apart from its message. It runs before the checks, which forget an exchange at its end.
func (s *session) noteForStory(e *wire.Event) {
	st := s.story
	for _, name := range e.Faults {
		st.noteFault(name, s.seq)
	}
	st.noteHold(e, s.seq)
	switch e.Type {
	case wire.EventMessage:
		st.clientSpoke = st.clientSpoke || e.From == wire.Client
	case wire.EventHTTPRequest:
		st.usedHTTP = true
	case wire.EventHTTPResponse:
		if x := s.http.exchanges.get(e.Stream); x != nil && e.Status >= 300 {
			s.noteRefusedRequests(x, e)
		}
	case wire.EventStreamClose:
		x := s.http.exchanges.get(e.Stream)
		if x != nil && e.From == wire.Client && e.Reason != wire.ReasonShutdown && x.modern.KnownToHave(wire.CancelByClosing) {
			for _, r := range x.asked {
				s.noteCancelled(r)
			}
		}
	}
}

func (st *story) noteFault(name string, seq int64) {
	if st.tampering.name != "" {
		return
	}
	effects := mutate.EffectsOf(name)
	if effects.Has(mutate.Legal) {
		return
	}
	if st.fault.name == "" {
		st.fault = firing{short(name), seq}
	}
	if effects.Has(mutate.WaitsForUser) {
		return
	}
	if effects.HasAny(mutate.Loses | mutate.Alters | mutate.Adds | mutate.Stray | mutate.ReportsFailure | mutate.EndsConnection) {
		st.tampering = firing{short(name), seq}
	}
}

// updateStory copies into the story what only the session knows.
func (s *session) updateStory() {
	st := s.story
	st.ended = st.closed || s.process.exited || s.checker.accounts.sawEnd
	st.clientOnHTTP = s.client.transport == wire.HTTP
	st.unseen = !s.seenSince(s.firstSeq)
	st.isTest = s.client.ours && s.checker.skipUnanswered
	st.unanswered = setback{request: "a request"}
	isWaiting := func(r *request) bool { return r.Note.fate == fateWaiting && st.countsOf(r) != nil }
	if st.calls.unanswered()+st.others.unanswered() <= len(st.toRepeat) {
		return
	}
	waiting := s.client.Asked.Latest(isWaiting)
	for r := range s.client.Asked.Open() {
		if isWaiting(r) {
			waiting = r
			break
		}
	}
	if waiting != nil {
		st.unanswered = setback{request: plainName(waiting), seq: waiting.Note.seq}
	}
}
