package mutate

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// maxNotes bounds the requests that one fault follows in one session.
const maxNotes = 10_000

// site is one fault in one session: its state, and the means by which it acts.
type site struct {
	*rule
	engine  *Engine
	link    *Link
	state   *linkState
	counter *counter

	subject wire.Message     // the part of the current packet that matched
	random  *rand.Rand       // for the current match; see rand
	held    []*held          // oldest first
	notes   map[wire.ID]note // by the key of an id that the receiver was given
	ids     idsUsed
}

type counter struct {
	since   time.Time
	matches int64
}

// note is what a fault remembers about a request whose id it chose.
type note struct {
	id   wire.ID // as it was sent
	call *sessions.Call
}

func (s *site) step(p Packet) {
	subject, matched := s.selector.subject(&p)
	matched = matched && s.engine.now.Sub(s.counter.since) >= s.duration("after")
	if matched {
		s.subject, s.random = subject, nil
		s.counter.matches++
		s.matched++
	}
	defer func() { s.subject = wire.Message{} }()
	if s.fault.see != nil && s.fault.see(s, p, matched) {
		return
	}
	if matched && !s.spent() && s.chooses() {
		s.chosen++
		before := len(s.engine.out)
		if s.fault.fire(s, s.name(p, false)) {
			s.fired++
			return
		}
		s.engine.out = s.engine.out[:before]
	}
	s.pass(p)
}

func (s *site) chooses() bool {
	n := s.counter.matches
	return (!s.has("nth") || n == s.number("nth")) && (!s.has("every") || n%s.number("every") == 0) &&
		(!s.has("chance") || s.rand().Int64N(certain) < s.number("chance"))
}

// rand gives the random numbers of the current match. They depend on the seed, the spec and the match's number alone, so
// that other sessions cannot disturb them.
func (s *site) rand() *rand.Rand {
	if s.random == nil {
		seed := s.key
		binary.LittleEndian.PutUint64(seed[:], uint64(s.counter.matches))
		s.random = rand.New(rand.NewChaCha8(seed))
	}
	return s.random
}

// name records that the fault acts on a packet. It must come before the packet is changed, held or dropped.
func (s *site) name(p Packet, sequel bool) Packet {
	p.Faults = append(slices.Clip(p.Faults), s.fault.Name)
	s.act(Action{Verb: Fired, Packet: p, Sequel: sequel})
	return p
}

// touch is name for a packet that the selectors did not choose, such as the answer to a renamed request.
func (s *site) touch(p Packet) Packet { return s.name(p, true) }

// pass sends a packet on to the next fault, or to the receiver.
func (s *site) pass(p Packet) { s.engine.chain(s.id, p) }

func (s *site) act(a Action) { s.engine.out = append(s.engine.out, a) }

// invent makes up a message that travels the same way as p.
func (s *site) invent(p Packet, raw string) Packet {
	made := Packet{Message: wire.Parse(raw), From: p.From, Link: p.Link, Faults: []string{s.fault.Name}}
	if p.From == wire.Server {
		made.Stream = p.Stream
	}
	return made
}

func (s *site) busy() bool { return s != nil && len(s.held)+len(s.notes) > 0 }

// canNote reports whether there is room to follow n more requests.
func (s *site) canNote(n int) bool { return len(s.notes)+n <= maxNotes }

func (s *site) note(id wire.ID, n note) {
	if s.notes == nil {
		s.notes = map[wire.ID]note{}
	}
	s.recall(id)
	s.notes[id.Key()] = n
	s.pending++
}

// recall returns a note and forgets it.
func (s *site) recall(id wire.ID) (note, bool) {
	n, ok := s.notes[id.Key()]
	if ok {
		delete(s.notes, id.Key())
		s.pending--
	}
	return n, ok
}

// swallowAnswers is the answered step of a fault that makes requests of its own, whose answers nobody expects.
func swallowAnswers(s *site, p *Packet) bool {
	ours := false
	for _, part := range p.Message.Parts() {
		if part.Kind == wire.Response && p.From != s.from {
			_, noted := s.recall(part.ID)
			ours = ours || noted
		}
	}
	if ours {
		s.touch(*p)
	}
	return !ours
}
