package mutate

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Engine runs faults as a chain, in the order in which they were added: what one passes on, now or later, meets the
// next. It is not safe for concurrent use, and each slice of actions that it returns is valid until its next call.
type Engine struct {
	seed   uint64
	shared bool
	active []*activeFault
	lastID int
	links  map[*Link]*linkState
	seen   namesSeen

	unfinishedPadding func() int // nil unless padding is deferred

	sessionless *Link                        // stands in for the session of exchanges that have none
	challenges  map[string]map[string]string // the parameters of each server's latest one; nil if it gave none

	timers    timers
	held      map[int]*heldPacket
	heldAt    map[heldPlace]int
	heldBytes int
	lastHeld  int

	// The current step.
	now      time.Time
	out      []Action
	outBytes int // of the messages that it delivers
	freed    []heldPlace
}

// activeFault is a spec in force.
type activeFault struct {
	Spec
	id      int
	added   time.Time
	key     [sha256.Size]byte          // from which its random numbers derive
	counter counter                    // for all sessions, if they share one
	recent  [2]seenResponse            // the latest responses of two different sessions, newest first
	pending int                        // packets held and requests tracked, in all sessions
	removed bool                       // it stays in the chain, and fires no more, while anything is pending
	refused map[[sha256.Size]byte]bool // the digests of the tokens that it refuses

	matched int // messages that on, from, method, tool, where and after let in
	chosen  int // those of them that nth, every and chance picked
	fired   int // those of them that it could act on
	early   int // messages let go before their time
}

// linkState is what the engine keeps for one session.
type linkState struct {
	faults  map[*activeFault]*faultState
	drained map[wire.Side]bool
	ended   bool
}

// Status describes a fault in force.
type Status struct {
	ID    int    `json:"id"`
	Spec  string `json:"spec"`
	Fired int    `json:"fired"`
	Early int    `json:"released_early,omitempty"` // messages let go before their time, because too much was held
}

// NewEngine returns an engine with no faults. With sharedCounters, matches are counted across all sessions.
func NewEngine(seed uint64, sharedCounters bool) *Engine {
	return &Engine{
		seed: seed, shared: sharedCounters,
		links: map[*Link]*linkState{}, held: map[int]*heldPacket{}, heldAt: map[heldPlace]int{},
		challenges: map[string]map[string]string{},
	}
}

// Add puts a fault at the end of the chain and returns its id.
func (e *Engine) Add(spec Spec, now time.Time) int {
	e.lastID++
	f := &activeFault{Spec: spec, id: e.lastID, added: now, refused: map[[sha256.Size]byte]bool{}}
	f.key = sha256.Sum256(fmt.Appendf(nil, "%d %s %q", e.seed, spec.fault.Name, slices.Sorted(slices.Values(spec.words))))
	for slices.ContainsFunc(e.active, func(twin *activeFault) bool { return twin.key == f.key }) {
		f.key = sha256.Sum256(f.key[:])
	}
	e.active = append(e.active, f)
	return f.id
}

// Remove takes a fault out of the chain and releases what it holds. It reports whether there was such a fault.
func (e *Engine) Remove(id int, now time.Time) ([]Action, bool) {
	i := slices.IndexFunc(e.active, func(f *activeFault) bool { return f.id == id && !f.removed })
	if i < 0 {
		return nil, false
	}
	f := e.active[i]
	f.removed = true
	e.begin(now)
	for _, h := range e.allHeld() {
		if h.owner.activeFault == f {
			h.owner.release(h)
		}
	}
	e.active = slices.DeleteFunc(e.active, func(f *activeFault) bool { return f.removed && f.pending == 0 })
	for _, state := range e.links {
		if f.pending == 0 {
			delete(state.faults, f)
		}
	}
	return e.out, true
}

// Faults lists the faults in force, in the order of the chain.
func (e *Engine) Faults() []Status {
	list := []Status{}
	for _, f := range e.active {
		if !f.removed {
			list = append(list, Status{f.id, f.String(), f.fired, f.early})
		}
	}
	return list
}

// Message steps the faults with a message that has just been sent. No fault fires on an answer that the proxy gives in the
// server's place, but those that changed its request still undo that.
func (e *Engine) Message(p Packet, now time.Time) []Action {
	e.begin(now)
	if e.Idle() {
		e.out = append(e.out, Action{Verb: Deliver, Packet: p})
		return e.out
	}
	e.Saw(p)
	e.noteCancellations(&p)
	passes := e.answered(e.lastID+1, &p)
	switch {
	case !passes:
	case p.Origin != nil && p.Origin.Event.From == wire.Proxy:
		e.out = append(e.out, Action{Verb: Deliver, Packet: p})
	default:
		e.chain(0, p)
	}
	return e.out
}

// answered lets the faults before the one with the given id undo, in a response, what they did to its request. It returns
// false if one of them swallows it.
func (e *Engine) answered(before int, p *Packet) bool {
	for _, f := range slices.Backward(e.active) {
		if f.id >= before || f.fault.answered == nil || f.pending == 0 {
			continue
		}
		passes := f.fault.answered(e.stateOf(f, p.Link), p)
		if !passes {
			return false
		}
	}
	return true
}

// chain gives a packet to the first fault after the one with the given id, or else delivers it.
func (e *Engine) chain(after int, p Packet) {
	for _, f := range e.active {
		if f.id > after && !f.idle() && f.sees(&p) {
			e.stateOf(f, p.Link).step(p)
			return
		}
	}
	e.out = append(e.out, Action{Verb: Deliver, Packet: p})
	e.outBytes += len(p.Message.Raw) + p.Style.Spaces
}

func (e *Engine) begin(now time.Time) {
	clear(e.out)
	e.now, e.out = now, e.out[:0]
	e.outBytes, e.freed = 0, nil
}

func (e *Engine) stepIsFull() bool { return e.outBytes >= maxStepBytes }

func (f *activeFault) finished() bool {
	return f.removed || f.has("times") && int64(f.fired) >= f.number("times")
}

// idle reports whether the fault will fire no more, and has nothing left to see through.
func (f *activeFault) idle() bool { return f.pending == 0 && f.finished() && !f.refusesSomeToken() }

// Idle reports whether no fault could touch any message now.
func (e *Engine) Idle() bool {
	return !slices.ContainsFunc(e.active, func(f *activeFault) bool { return !f.idle() })
}

// MayMatch reports whether a fault might touch what comes back for a request.
//
// Deprecated: Only mcpmitm's own packages need this.
func (e *Engine) MayMatch(l *Link, call *sessions.Call) bool {
	return slices.ContainsFunc(e.active, func(f *activeFault) bool {
		switch {
		case f.idle(), f.step != "":
			return false
		case call == nil, f.fault.usesOtherStreams, f.from == wire.Server && f.on != wire.Response:
			return true
		}
		return f.matchesNames(call.Method, call.Tool) || f.pending > 0 && e.statesIn(l)[f].busy()
	})
}

// StreamOpened steps the faults with a stream on which the client can now be given messages.
func (e *Engine) StreamOpened(l *Link, _ string, now time.Time) []Action {
	return e.StreamClosed(l, "", now)
}

// StreamClosed steps the faults with a stream that the client has closed.
func (e *Engine) StreamClosed(l *Link, stream string, now time.Time) []Action {
	e.begin(now)
	for _, f := range e.active {
		if s := e.statesIn(l)[f]; s != nil && f.fault.streams != nil {
			f.fault.streams(s, stream)
		}
	}
	return e.out
}

// Drain is told that a side will send no more. It releases that side's messages, except those that only wait for a time.
func (e *Engine) Drain(l *Link, from wire.Side, now time.Time) []Action {
	e.begin(now)
	e.linkState(l).drained[from] = true
	e.expire(l, func(h *heldPacket) bool {
		return h.Packet.From == from && (h.due.IsZero() || !h.owner.fault.keepsTimers)
	})
	return e.out
}

// End releases all that is held for a session, and forgets it.
func (e *Engine) End(l *Link, now time.Time) []Action {
	e.begin(now)
	e.linkState(l).ended = true
	e.expire(l, func(*heldPacket) bool { return true })
	for f, s := range e.statesIn(l) {
		f.pending -= len(s.tracked)
	}
	delete(e.links, l)
	return e.out
}

// Remembers reports whether a fault has counted or kept anything in a session, which End would lose.
//
// Deprecated: Only mcpmitm's own packages need this.
func (e *Engine) Remembers(l *Link) bool { return len(e.statesIn(l)) > 0 }

func (e *Engine) statesIn(l *Link) map[*activeFault]*faultState {
	if state := e.links[l]; state != nil {
		return state.faults
	}
	return nil
}

func (e *Engine) linkState(l *Link) *linkState {
	if e.links[l] == nil {
		e.links[l] = &linkState{faults: map[*activeFault]*faultState{}, drained: map[wire.Side]bool{}}
	}
	return e.links[l]
}

func (e *Engine) stateOf(f *activeFault, l *Link) *faultState {
	state := e.linkState(l)
	if state.faults[f] == nil {
		s := &faultState{activeFault: f, engine: e, link: l, session: state, counter: &f.counter}
		if !e.shared {
			s.counter = &counter{}
		}
		if s.counter.since.IsZero() {
			s.counter.since = l.Started
			if f.added.After(l.Started) {
				s.counter.since = f.added
			}
		}
		state.faults[f] = s
	}
	return state.faults[f]
}
