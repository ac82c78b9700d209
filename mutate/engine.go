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
	seed     uint64
	shared   bool
	rules    []*rule
	lastRule int
	links    map[*Link]*linkState
	seen     namesSeen

	sessionless *Link // stands in for the session of exchanges that have none

	timers    timers
	held      map[int]*held
	heldBytes int
	lastHeld  int

	now time.Time
	out []Action
}

// rule is a spec in force.
type rule struct {
	Spec
	id      int
	added   time.Time
	key     [sha256.Size]byte // from which its random numbers derive
	counter counter           // for all sessions, if they share one
	recent  [2]sighting       // the latest responses of two different sessions, newest first
	pending int               // packets held and notes kept, in all sessions
	removed bool              // it stays in the chain, and fires no more, while anything is pending

	matched, chosen, fired, early int
}

// linkState is what the engine keeps for one session.
type linkState struct {
	sites   map[*rule]*site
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
	return &Engine{seed: seed, shared: sharedCounters, links: map[*Link]*linkState{}, held: map[int]*held{}}
}

// Add puts a fault at the end of the chain and returns its id.
func (e *Engine) Add(spec Spec, now time.Time) int {
	e.lastRule++
	r := &rule{Spec: spec, id: e.lastRule, added: now}
	r.key = sha256.Sum256(fmt.Appendf(nil, "%d %s %q", e.seed, spec.fault.Name, slices.Sorted(slices.Values(spec.words))))
	for slices.ContainsFunc(e.rules, func(twin *rule) bool { return twin.key == r.key }) {
		r.key = sha256.Sum256(r.key[:])
	}
	e.rules = append(e.rules, r)
	return r.id
}

// Remove takes a fault out of the chain and releases what it holds. It reports whether there was such a fault.
func (e *Engine) Remove(id int, now time.Time) ([]Action, bool) {
	i := slices.IndexFunc(e.rules, func(r *rule) bool { return r.id == id && !r.removed })
	if i < 0 {
		return nil, false
	}
	r := e.rules[i]
	r.removed = true
	e.begin(now)
	for _, h := range e.allHeld() {
		if h.site.rule == r {
			h.site.release(h)
		}
	}
	e.rules = slices.DeleteFunc(e.rules, func(r *rule) bool { return r.removed && r.pending == 0 })
	for _, state := range e.links {
		if r.pending == 0 {
			delete(state.sites, r)
		}
	}
	return e.out, true
}

// Faults lists the faults in force, in the order of the chain.
func (e *Engine) Faults() []Status {
	list := []Status{}
	for _, r := range e.rules {
		if !r.removed {
			list = append(list, Status{r.id, r.String(), r.fired, r.early})
		}
	}
	return list
}

// Message steps the faults with a message that has just been sent.
func (e *Engine) Message(p Packet, now time.Time) []Action {
	e.begin(now)
	if e.Idle() {
		e.out = append(e.out, Action{Verb: Deliver, Packet: p})
		return e.out
	}
	e.Saw(p)
	if e.answered(e.lastRule+1, &p) {
		e.chain(0, p)
	}
	return e.out
}

// answered lets the faults before the one with the given id undo, in a response, what they did to its request. It returns
// false if one of them swallows it.
func (e *Engine) answered(before int, p *Packet) bool {
	for _, r := range slices.Backward(e.rules) {
		if r.id < before && r.fault.answered != nil && r.pending > 0 && !r.fault.answered(e.site(r, p.Link), p) {
			return false
		}
	}
	return true
}

// chain gives a packet to the first fault after the one with the given id, or else delivers it.
func (e *Engine) chain(after int, p Packet) {
	for _, r := range e.rules {
		if r.id > after && !r.idle() {
			e.site(r, p.Link).step(p)
			return
		}
	}
	e.out = append(e.out, Action{Verb: Deliver, Packet: p})
}

func (e *Engine) begin(now time.Time) {
	clear(e.out)
	e.now, e.out = now, e.out[:0]
}

func (r *rule) spent() bool {
	return r.removed || r.has("times") && int64(r.fired) >= r.number("times")
}
func (r *rule) idle() bool { return r.pending == 0 && r.spent() }

// Idle reports whether no fault could touch any message now.
func (e *Engine) Idle() bool {
	return !slices.ContainsFunc(e.rules, func(r *rule) bool { return !r.idle() })
}

// MayMatch reports whether a fault might touch what comes back for a request.
func (e *Engine) MayMatch(l *Link, call *sessions.Call) bool {
	return slices.ContainsFunc(e.rules, func(r *rule) bool {
		switch {
		case r.idle():
			return false
		case call == nil, r.fault.borrows, r.from == wire.Server && r.on != wire.Response:
			return true
		}
		return r.matchesNames(call.Method, call.Tool) || r.pending > 0 && e.sites(l)[r].busy()
	})
}

// StreamOpened steps the faults with a stream on which the client can now be given messages.
func (e *Engine) StreamOpened(l *Link, _ string, now time.Time) []Action {
	return e.StreamClosed(l, "", now)
}

// StreamClosed steps the faults with a stream that the client has closed.
func (e *Engine) StreamClosed(l *Link, stream string, now time.Time) []Action {
	e.begin(now)
	for _, r := range e.rules {
		if s := e.sites(l)[r]; s != nil && r.fault.streams != nil {
			r.fault.streams(s, stream)
		}
	}
	return e.out
}

// Drain is told that a side will send no more. It releases that side's messages, except those that only wait for a time.
func (e *Engine) Drain(l *Link, from wire.Side, now time.Time) []Action {
	e.begin(now)
	e.state(l).drained[from] = true
	e.expire(l, func(h *held) bool { return h.Packet.From == from && (h.due.IsZero() || !h.site.fault.punctual) })
	return e.out
}

// End releases all that is held for a session, and forgets it.
func (e *Engine) End(l *Link, now time.Time) []Action {
	e.begin(now)
	e.state(l).ended = true
	e.expire(l, func(*held) bool { return true })
	for r, s := range e.sites(l) {
		r.pending -= len(s.notes)
	}
	delete(e.links, l)
	return e.out
}

func (e *Engine) sites(l *Link) map[*rule]*site {
	if state := e.links[l]; state != nil {
		return state.sites
	}
	return nil
}

func (e *Engine) state(l *Link) *linkState {
	if e.links[l] == nil {
		e.links[l] = &linkState{sites: map[*rule]*site{}, drained: map[wire.Side]bool{}}
	}
	return e.links[l]
}

func (e *Engine) site(r *rule, l *Link) *site {
	state := e.state(l)
	if state.sites[r] == nil {
		s := &site{rule: r, engine: e, link: l, state: state, counter: &r.counter}
		if !e.shared {
			s.counter = &counter{}
		}
		if s.counter.since.IsZero() {
			s.counter.since = l.Started
			if r.added.After(l.Started) {
				s.counter.since = r.added
			}
		}
		state.sites[r] = s
	}
	return state.sites[r]
}
