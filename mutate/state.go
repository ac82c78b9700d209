package mutate

import (
	"container/list"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// maxTracked bounds the requests that one fault tracks in one session.
const maxTracked = 10_000

// faultState is one fault in one session: its state, and the means by which it acts.
type faultState struct {
	*activeFault
	engine  *Engine
	link    *Link
	session *linkState
	counter *counter

	match   wire.Message                 // the part of the current packet that matched
	random  *rand.Rand                   // for the current match; see rand
	held    list.List                    // of *heldPacket, oldest first
	ready   int                          // how many of those are ready
	tracked map[wire.ID]trackedRequest   // by the key of an id that the receiver was given
	renamed map[wire.ID]map[wire.ID]bool // the keys of tracked, by the key of the id that was sent
	ids     idsUsed
}

type counter struct {
	since   time.Time
	matches int64
}

// trackedRequest is what a fault remembers about a request whose id it chose.
type trackedRequest struct {
	id   wire.ID // as it was sent
	call *sessions.Call
}

func (s *faultState) step(p Packet) {
	part, matched := s.find(&p)
	matched = matched && s.engine.now.Sub(s.counter.since) >= s.duration("after")
	if p.Style.Spaces > 0 && !s.fault.onlyPaces && (matched || s.busy()) { // what a fault may act on, it must see whole
		p = p.Whole()
		part, _ = s.find(&p)
	}
	if matched {
		s.match, s.random = part, nil
		s.counter.matches++
		s.matched++
	}
	defer func() { s.match = wire.Message{} }()
	if s.fault.watch != nil {
		handled := s.fault.watch(s, p, matched)
		if handled {
			return
		}
	}
	if matched && !s.finished() && s.chooses() {
		s.chosen++
		before := len(s.engine.out)
		fired := s.fault.fire(s, s.record(p, false))
		if fired {
			s.fired++
			return
		}
		s.engine.out = s.engine.out[:before] // takes back the record of the firing
	}
	s.pass(p)
}

func (s *faultState) chooses() bool {
	switch n := s.counter.matches; {
	case s.has("nth") && n != s.number("nth"):
		return false
	case s.has("every") && n%s.number("every") != 0:
		return false
	}
	return !s.has("chance") || s.rand().Int64N(certain) < s.number("chance")
}

// rand gives the random numbers of the current match. They depend on the seed, the spec, and the numbers of the session and
// the match alone, so that the traffic of other sessions cannot disturb them.
func (s *faultState) rand() *rand.Rand {
	if s.random == nil {
		seed := s.key
		binary.LittleEndian.PutUint64(seed[:], uint64(s.counter.matches))
		if !s.engine.shared { // a shared counter already gives each session other matches
			binary.LittleEndian.PutUint64(seed[8:], binary.LittleEndian.Uint64(seed[8:])^s.link.Number)
		}
		s.random = rand.New(rand.NewChaCha8(seed))
	}
	return s.random
}

// record adds the fault's name to a packet and tells the proxy so. It must come before the packet is changed, held or dropped.
func (s *faultState) record(p Packet, followUp bool) Packet {
	p.Faults = append(slices.Clip(p.Faults), s.fault.Name)
	s.act(Action{Verb: Fired, Packet: p, Sequel: followUp})
	return p
}

// recordFollowUp is record for a packet that the selectors did not choose, such as the answer to a renamed request.
func (s *faultState) recordFollowUp(p Packet) Packet { return s.record(p, true) }

// pass sends a packet on to the next fault, or to the receiver.
func (s *faultState) pass(p Packet) { s.engine.chain(s.id, p) }

func (s *faultState) act(a Action) { s.engine.out = append(s.engine.out, a) }

// makeUp returns a message that travels the same way as p.
func (s *faultState) makeUp(p Packet, raw string) Packet {
	made := Packet{Message: wire.Parse(raw), From: p.From, Link: p.Link, Faults: []string{s.fault.Name}}
	if p.From == wire.Server {
		made.Stream = p.Stream
	}
	return made
}

func (s *faultState) busy() bool { return s != nil && s.held.Len()+len(s.tracked) > 0 }

// canTrack reports whether there is room to track n more requests.
func (s *faultState) canTrack(n int) bool { return len(s.tracked)+n <= maxTracked }

func (s *faultState) track(id wire.ID, n trackedRequest) {
	if s.tracked == nil {
		s.tracked, s.renamed = map[wire.ID]trackedRequest{}, map[wire.ID]map[wire.ID]bool{}
	}
	s.untrack(id)
	s.tracked[id.Key()] = n
	s.pending++
	if sent := n.id.Key(); sent != "" {
		if s.renamed[sent] == nil {
			s.renamed[sent] = map[wire.ID]bool{}
		}
		s.renamed[sent][id.Key()] = true
	}
}

// untrack returns what was remembered about a request, and forgets it.
func (s *faultState) untrack(id wire.ID) (trackedRequest, bool) {
	n, ok := s.tracked[id.Key()]
	if ok {
		delete(s.tracked, id.Key())
		s.pending--
		sent := n.id.Key()
		delete(s.renamed[sent], id.Key())
		if len(s.renamed[sent]) == 0 {
			delete(s.renamed, sent)
		}
	}
	return n, ok
}

// swallowAnswers is the answered step of a fault that makes requests of its own, whose answers nobody expects.
func swallowAnswers(s *faultState, p *Packet) bool {
	ours := false
	for _, part := range p.Message.Parts() {
		if part.Kind == wire.Response && p.From != s.from {
			_, tracked := s.untrack(part.ID)
			ours = ours || tracked
		}
	}
	if ours {
		s.recordFollowUp(*p)
	}
	return !ours
}
