package mutate

import (
	"cmp"
	"container/heap"
	"container/list"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Beyond these bounds a fault lets its oldest message go early.
const (
	maxHeld      = 10_000    // messages, by one fault in one session
	maxHeldBytes = 128 << 20 // by all faults together; one larger message may still be held
)

// maxStepBytes is how much one step may deliver before faults leave the rest to the next. Between steps the proxy can write
// and record what it was given, so that a burst is never in memory all at once.
const maxStepBytes = 32 << 20

// forever is the wait of a packet that no timer releases.
const forever time.Duration = -1

type heldPacket struct {
	Held
	owner *faultState
	place *list.Element // in its owner's held
	due   time.Time     // zero if there is no timer
	index int           // in the engine's timers
	ready bool          // the fault has decided to let it go, and only waits for its turn or for a stream

	cancelled bool // its call was cancelled while it was held
}

// hold keeps a packet back. Where nothing could end the wait any more, it passes the packet on and returns nil.
func (s *faultState) hold(p Packet, wait time.Duration) *heldPacket {
	e := s.engine
	if s.session.ended || wait == forever && s.session.drained[p.From] {
		s.pass(p)
		return nil
	}
	tooMuch := func() bool {
		return s.held.Len() >= maxHeld || e.heldBytes > 0 && e.heldBytes+len(p.Message.Raw) > maxHeldBytes
	}
	for tooMuch() {
		s.early++
		if s.held.Len() == 0 {
			s.pass(p)
			return nil
		}
		s.release(s.oldestHeld())
	}
	e.lastHeld++
	h := &heldPacket{Held: Held{ID: e.lastHeld, Fault: s.fault.Name, Since: e.now, Packet: p}, owner: s}
	e.held[h.ID] = h
	h.place = s.held.PushBack(h)
	e.countHeld(&p, +1)
	e.heldBytes += len(p.Message.Raw)
	s.pending++
	s.setTimer(h, wait)
	return h
}

func (s *faultState) setTimer(h *heldPacket, wait time.Duration) {
	if !h.due.IsZero() {
		heap.Remove(&s.engine.timers, h.index)
		h.due = time.Time{}
	}
	if wait != forever {
		h.due = s.engine.now.Add(wait)
		heap.Push(&s.engine.timers, h)
	}
}

// take stops holding a packet, and returns it.
func (s *faultState) take(h *heldPacket) Packet {
	s.setTimer(h, forever)
	s.held.Remove(h.place)
	if h.ready {
		s.ready--
	}
	s.engine.countHeld(&h.Packet, -1)
	delete(s.engine.held, h.ID)
	s.engine.heldBytes -= len(h.Packet.Message.Raw)
	s.pending--
	return h.Packet
}

// oldestHeld needs a packet to be held.
func (s *faultState) oldestHeld() *heldPacket { return s.held.Front().Value.(*heldPacket) }

// heldList returns the held packets, oldest first, in a list that releasing them does not change.
func (s *faultState) heldList() (all []*heldPacket) {
	for place := s.held.Front(); place != nil; place = place.Next() {
		all = append(all, place.Value.(*heldPacket))
	}
	return all
}

func (s *faultState) markReady(h *heldPacket) {
	if !h.ready {
		h.ready = true
		s.ready++
	}
}

func (s *faultState) release(h *heldPacket) { s.pass(s.take(h)) }

// endWait leaves h released, or held for a later time or another reason.
func (s *faultState) endWait(h *heldPacket) {
	s.setTimer(h, forever)
	if s.fault.due != nil {
		s.fault.due(s, h)
	} else {
		s.release(h)
	}
}

// expire ends the wait of some of a session's packets, fault by fault and oldest first.
func (e *Engine) expire(l *Link, which func(*heldPacket) bool) {
	for _, f := range e.active {
		if s := e.statesIn(l)[f]; s != nil {
			held := s.heldList()
			slices.SortStableFunc(held, func(a, b *heldPacket) int { return a.due.Compare(b.due) })
			for _, h := range held {
				if e.held[h.ID] != nil && which(h) {
					s.endWait(h)
				}
			}
		}
	}
}

// Next returns the time at which Tick should be called, if there is one.
func (e *Engine) Next() (time.Time, bool) {
	if len(e.timers) == 0 {
		return time.Time{}, false
	}
	return e.timers[0].due, true
}

// Tick steps the faults whose timers have run out. If that is very much, it leaves some for another call, and Next says so.
func (e *Engine) Tick(now time.Time) []Action {
	e.begin(now)
	for len(e.timers) > 0 && !e.timers[0].due.After(now) && !e.stepIsFull() {
		e.timers[0].owner.endWait(e.timers[0])
	}
	return e.out
}

// Held lists the messages that faults are keeping back, oldest first.
func (e *Engine) Held() []Held {
	all := []Held{}
	for _, h := range e.allHeld() {
		if h.Packet.Step == "" {
			held := h.Held
			held.Caller = h.departure()
			all = append(all, held)
		}
	}
	return all
}

func (e *Engine) allHeld() []*heldPacket {
	return slices.SortedFunc(maps.Values(e.held), func(a, b *heldPacket) int { return cmp.Compare(a.ID, b.ID) })
}

// Release lets a held message go: as it is, or replaced by edited if that is not empty, or to nowhere.
func (e *Engine) Release(id int, edited string, drop bool, now time.Time) ([]Action, error) {
	h := e.held[id]
	if h == nil {
		return nil, fmt.Errorf("no message %d is held", id)
	}
	if edited != "" && wire.Scan(edited, nil) != nil {
		return nil, fmt.Errorf("the edit is not JSON, so message %d is still held", id)
	}
	e.begin(now)
	p := h.owner.take(h)
	if edited != "" {
		p = p.with(strings.TrimSpace(edited))
	}
	if !drop {
		h.owner.pass(p)
	}
	return e.out, nil
}

// timers is a heap of the held packets that have a time, soonest and then oldest first.
type timers []*heldPacket

func (t timers) Len() int { return len(t) }
func (t timers) Less(i, j int) bool {
	return cmp.Or(t[i].due.Compare(t[j].due), cmp.Compare(t[i].ID, t[j].ID)) < 0
}
func (t timers) Swap(i, j int) {
	t[i], t[j] = t[j], t[i]
	t[i].index, t[j].index = i, j
}
func (t *timers) Push(h any) {
	h.(*heldPacket).index = len(*t)
	*t = append(*t, h.(*heldPacket))
}
func (t *timers) Pop() any {
	h := (*t)[len(*t)-1]
	*t = slices.Delete(*t, len(*t)-1, len(*t))
	return h
}
