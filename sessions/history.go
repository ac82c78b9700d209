package sessions

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// What a History remembers unless it is told to keep everything.
const (
	maxAnswered    = 64      // calls of each side of a session, for a second response or late progress
	maxUndelivered = 100_000 // messages that faults kept back or dropped
	maxDelivered   = 1_000   // messages that faults have delivered, and may deliver again
)

// History reads the events of a recording, or of a running proxy, as calls. It holds no message's text, and lets go of calls
// that have ended, so its memory is bounded. The zero value is ready for use; set any fields before the first event.
type History struct {
	// View, if set, makes it the history that one peer knows: what that peer sent and what it was delivered, as if no proxy
	// stood between. No step is then from the proxy, and none is a delivery.
	View wire.Side
	// Keep is for a reader that holds the whole recording. Each step gets its Message, and answered calls stay known.
	Keep bool
	// OnEnd is called once for each call, when its outcome can no longer change. Until then it can: a caller may resume a
	// stream that it lost, or show by cancelling that it could not use an answer.
	OnEnd func(*Call)

	sessions               map[string]*sessionHistory
	undelivered, delivered stepsBySeq
	uses                   toolUses
}

// sessionHistory is one open session. The ledgers of Session hold the requests as their callers sent them.
type sessionHistory struct {
	*Session
	history *History
	// The requests as their receivers got them, which may be under other ids, twice, or not at all.
	givenToServer, givenToClient Ledger[*Call]
	exchanges                    map[string]*exchange
	clientOffHTTP                bool // so the exchanges are the proxy's own, as a bridge
	oldSSE                       bool // the transport is HTTP+SSE, where no answer comes on its request's exchange
}

// Add is given every event, in order. It returns a step for each message in the event, and for each call that an event of
// another type bears on. It keeps no part of the event, unless Keep is set. The events of a model have no steps;
// see ToolUse.
func (h *History) Add(e *wire.Event) []*Step {
	switch e.Type {
	case wire.EventSessionOpen:
		h.session(e).clientOffHTTP = e.Client != wire.HTTP
	case wire.EventSSE:
		if e.Name == "endpoint" {
			h.session(e).oldSSE = true
		}
	case wire.EventMessage, wire.EventDelivery:
		return h.session(e).addMessages(e)
	case wire.EventModelCall:
		h.addModelCall(e)
	case wire.EventModelResult:
		h.addModelResult(e)
	case wire.EventFault:
		return h.addFault(e)
	case wire.EventHTTPResponse:
		if len(e.Faults) == 0 || h.View != wire.Server {
			return h.session(e).addStatus(e)
		}
	case wire.EventStreamClose:
		if s := h.sessions[e.Session]; s != nil {
			return s.closeExchange(e)
		}
	case wire.EventSessionClose:
		if s := h.sessions[e.Session]; s != nil {
			delete(h.sessions, e.Session)
			return s.close(e)
		}
	}
	return nil
}

// Observe is Add for a reader that needs less. For a message as it was sent, it returns the request that the message is, first
// answers or cancels; for a batch, the first such request.
func (h *History) Observe(e *wire.Event) *Call {
	steps := h.Add(e)
	if e.Type != wire.EventMessage {
		return nil
	}
	for _, step := range steps {
		repeats := step.Role == RoleResponse && step.Call != nil && step.Call.Response != step && step.From != wire.Proxy
		if step.Call != nil && step.Role != RoleNews && !repeats {
			return step.Call
		}
	}
	return nil
}

// Finish says that no event follows, and passes to OnEnd the calls that it has not had. Some may still be Waiting.
func (h *History) Finish() {
	for _, name := range slices.Sorted(maps.Keys(h.sessions)) {
		for _, call := range h.sessions[name].Calls() {
			h.finalize(call)
		}
	}
}

// Session returns an open session by name, or nil. Its open requests are those that their callers may still be waiting for.
func (h *History) Session(name string) *Session {
	if s := h.sessions[name]; s != nil {
		return s.Session
	}
	return nil
}

func (h *History) session(e *wire.Event) *sessionHistory {
	if s := h.sessions[e.Session]; s != nil {
		return s
	}
	if h.sessions == nil {
		h.sessions = map[string]*sessionHistory{}
	}
	limits := Ledger[*Call]{MaxOpen: maxOpen, MaxCancelled: h.limit(maxAnswered)}
	s := &sessionHistory{Session: New(strings.Clone(e.Session), e.Time), history: h, givenToServer: limits, givenToClient: limits}
	h.sessions[s.Name] = s
	return s
}

func (h *History) limit(n int) int {
	if h.Keep {
		return math.MaxInt
	}
	return n
}

func (h *History) finalize(call *Call) {
	if call.final {
		return
	}
	call.final = true
	if h.OnEnd != nil {
		h.OnEnd(call)
	}
}

// given returns the ledger of the requests that a side was given.
func (s *sessionHistory) given(receiver wire.Side) *Ledger[*Call] {
	if receiver == wire.Client {
		return &s.givenToClient
	}
	return &s.givenToServer
}

// letGo makes a call's outcome final, and forgets that its caller asked.
func (s *sessionHistory) letGo(call *Call) {
	s.Abandon(call)
	s.history.finalize(call)
}

func (s *sessionHistory) close(e *wire.Event) []*Step {
	var steps []*Step
	for _, call := range s.Calls() {
		if call.Outcome == Waiting {
			call.endWith(Lost, newStep(e, RoleClose, call))
			steps = append(steps, call.End)
		}
		s.history.finalize(call)
	}
	return steps
}

// newStep copies the event's strings, which may be parts of its line and would keep that in memory.
func newStep(e *wire.Event, role Role, call *Call) *Step {
	step := &Step{Seq: e.Seq, Time: e.Time, Stream: strings.Clone(e.Stream), Faults: cloneAll(e.Faults), Role: role, Call: call}
	for _, side := range [...]wire.Side{wire.Client, wire.Server, wire.Proxy} {
		if side == e.From {
			step.From = side
		}
	}
	return step
}

func cloneAll(names []string) []string {
	var clones []string
	for _, name := range names {
		clones = append(clones, strings.Clone(name))
	}
	return clones
}

// addFault notes a fault that fired on a message which an earlier one had kept back.
func (h *History) addFault(e *wire.Event) []*Step {
	var steps []*Step
	for _, sent := range h.sentAt(e.Of) {
		if sent.Call != nil && sent.Role != RoleNews {
			step := newStep(e, RoleFault, sent.Call)
			sent.touchCall(step.Faults)
			steps = append(steps, step)
		}
	}
	return steps
}

// sentAt returns the steps of a message that faults touched, or nil if it is not known.
func (h *History) sentAt(seq int64) []*Step {
	if steps := h.undelivered.get(seq); steps != nil {
		return steps
	}
	return h.delivered.get(seq)
}

// stepsBySeq remembers at least the latest limit/2 messages that it was given, and at most limit.
type stepsBySeq struct{ newer, older map[int64][]*Step }

func (m *stepsBySeq) put(seq int64, steps []*Step, limit int) {
	if m.newer == nil || len(m.newer) >= limit/2 {
		m.newer, m.older = map[int64][]*Step{}, m.newer
	}
	m.newer[seq] = steps
}

func (m *stepsBySeq) get(seq int64) []*Step {
	if steps := m.newer[seq]; steps != nil {
		return steps
	}
	return m.older[seq]
}

func (m *stepsBySeq) delete(seq int64) {
	delete(m.newer, seq)
	delete(m.older, seq)
}
