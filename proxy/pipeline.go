package proxy

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// port is the way to one side of a session. Its methods are called under the proxy's lock, and only queue their work.
type port interface {
	// send returns the stream that the packet takes, if the transport has streams, and whether there was a way at all.
	send(pk *mutate.Packet) (stream string, ok bool)
	// cut ends the stream that the packet would have taken.
	cut(pk *mutate.Packet, abrupt bool)
	// waitTaken slows the sender to the receiver's pace: it returns once the receiver has taken enough of what is queued.
	waitTaken()
}

// session is a session on the forwarding path.
type session struct {
	mutate.Link
	toClient, toServer port
	kill               func(faults []string)
	changed            sync.Cond // the server sent something, or the session ended
	owed               int       // requests that the server was given and has yet to answer
	ended              bool

	// For HTTP clients only.
	exchanges    map[string]*exchange
	lastPost     caller // the model for requests that faults make up
	keys         []string
	closing      wire.Reason // the session is over, and the session ends with its last exchange
	oldSSE       bool        // the transport is HTTP+SSE
	didHandshake bool        // it has no id, and began with one client's handshake
	bridge       *bridge
}

func (p *Proxy) openSession(client wire.Transport, ownClient bool) *session {
	p.opened++
	s := &session{Link: mutate.Link{
		Session: sessions.New("s"+strconv.Itoa(p.opened), time.Now()),
		Client:  client, Server: p.opts.Target.transport(),
	}}
	p.initCond(&s.changed)
	p.sessions[s.Name], p.client = s, client
	opened := &wire.Event{Type: wire.EventSessionOpen, Client: s.Client, Server: s.Server}
	if ownClient {
		opened.Own = append(opened.Own, wire.Client)
	}
	if p.opts.Target.Own {
		opened.Own = append(opened.Own, wire.Server)
	}
	p.emit(s, opened)
	return s
}

func (p *Proxy) endSession(s *session, reason wire.Reason) {
	if s.ended {
		return
	}
	p.apply(p.engine.End(&s.Link, time.Now()), nil)
	s.ended = true
	s.changed.Broadcast()
	delete(p.sessions, s.Name)
	p.emit(s, &wire.Event{Type: wire.EventSessionClose, Reason: reason})
}

func (p *Proxy) newStream() string { return "h" + strconv.FormatInt(p.streams.Add(1), 10) }

func (s *session) portTo(side wire.Side) port {
	if side == wire.Client {
		return s.toClient
	}
	return s.toServer
}

// newOrigin reads a message that a peer sent. It is called before the lock is taken, since it is the costly step.
func newOrigin(from wire.Side, payload, frame string) *mutate.Origin {
	o := spareOrigins.Get().(*mutate.Origin)
	o.Event.Type, o.Event.From, o.Event.Message, o.Frame = wire.EventMessage, from, wire.Parse(payload), frame
	return o
}

// unread stands for a message over the size limit.
func unread(from wire.Side, size int64) *mutate.Origin {
	return &mutate.Origin{Event: wire.Event{Type: wire.EventMessage, From: from, Message: wire.Message{Kind: wire.Unread}, Size: size}}
}

// route works out which request a message belongs to.
func (p *Proxy) identify(s *session, o *mutate.Origin) mutate.Packet {
	e := &o.Event
	e.Time = time.Now()
	pk := mutate.Packet{Message: e.Message, From: e.From, Link: &s.Link, Stream: e.Stream, Origin: o}
	pk.Call = s.Observe(e.From, e.Stream, &e.Message, e.Time)
	if e.From == wire.Server {
		s.tally(&pk)
	}
	return pk
}

// submit takes a message through the faults and on to its receiver.
func (p *Proxy) submit(s *session, pk mutate.Packet) {
	if kind := pk.Message.Kind; kind == wire.Blank || kind == wire.Invalid || kind == wire.Unread {
		p.engine.Saw(pk)
		p.emit(s, &pk.Origin.Event)
		p.deliver(s, &pk)
		p.noteUnread(s, &pk.Origin.Event)
		return
	}
	p.apply(p.engine.Message(pk, pk.Origin.Event.Time), &pk)
}

// recordOnly records a message that faults cannot touch, and that its caller forwards or not.
func (p *Proxy) recordOnly(s *session, pk mutate.Packet, forwarded bool) {
	e := &pk.Origin.Event
	e.Undeliverable = !forwarded
	p.engine.Saw(pk)
	p.emit(s, e)
	if forwarded && e.From == wire.Client {
		s.tally(&pk)
	}
	p.noteUnread(s, e)
}

// noteUnread tells the user of a message that could not be understood, and so was not checked.
func (p *Proxy) noteUnread(s *session, e *wire.Event) {
	fate, why := "passed through unparsed", fmt.Sprintf("it is over --max-message (%d)", p.opts.MaxMessage)
	switch {
	case e.Message.Kind != wire.Unread:
		return
	case e.Message.Raw != "":
		why = fmt.Sprintf("it is nested more than %d deep", wire.MaxDepth)
	case e.Size <= p.opts.MaxMessage:
		why = "its content coding cannot be read"
	}
	if e.Undeliverable {
		fate = "could not be passed on"
	}
	p.notice(s, "a message of %d bytes from the %s %s: %s", max(e.Size, int64(len(e.Message.Raw))), e.From, fate, why)
}

// sendOwn delivers a message that the proxy must write itself, in order to join two transports.
func (p *Proxy) sendOwn(s *session, to wire.Side, stream, raw string) {
	o := newOrigin(wire.Proxy, raw, "")
	o.Event.To, o.Event.Stream = to, stream
	pk := mutate.Packet{Message: o.Event.Message, From: to.Other(), Link: &s.Link, Stream: stream, Origin: o}
	pk.Call = s.Observe(pk.From, stream, &pk.Message, time.Now())
	if to == wire.Client {
		s.tally(&pk)
	}
	p.emit(s, &o.Event)
	p.deliver(s, &pk)
}

// apply carries out the engine's actions. If a message caused them, its event comes before them, but for those that
// a fault puts ahead of it on the way to the same receiver.
func (p *Proxy) apply(actions []mutate.Action, cause *mutate.Packet) {
	pending, plain := cause != nil, cause != nil && len(actions) == 1
	for i := range actions {
		a := &actions[i]
		pk, s := &a.Packet, p.sessions[a.Packet.Link.Name]
		plain = plain && len(pk.Faults) == 0
		current := cause != nil && pk.Origin == cause.Origin
		if current {
			e := &pk.Origin.Event
			e.Faults, e.Sequels = mergeFaults(e.Faults, a), append(e.Sequels, sequels(a)...)
		}
		if pending && (current || pk.From != cause.From) {
			pending = false
			p.emit(p.sessions[cause.Link.Name], &cause.Origin.Event)
		}
		if s != nil {
			p.act(s, a, current)
		}
	}
	if pending {
		cause.Origin.Event.Undeliverable = true
		p.emit(p.sessions[cause.Link.Name], &cause.Origin.Event)
	}
	if !plain {
		for x := range p.waiting {
			x.touch()
		}
		p.released.Broadcast()
	}
	p.setTimer()
}

// mergeFaults adds what an action says about its message's faults to those known so far.
func mergeFaults(known []string, a *mutate.Action) []string {
	for i, name := range a.Packet.Faults {
		if a.Verb == mutate.Fired && i == len(a.Packet.Faults)-1 || !slices.Contains(known, name) {
			known = append(known, name)
		}
	}
	return known
}

// sequels names an action's fault if that only carries on from an earlier firing.
func sequels(a *mutate.Action) []string {
	if !a.Sequel {
		return nil
	}
	return slices.Clone(a.Packet.Faults[len(a.Packet.Faults)-1:])
}

func (p *Proxy) act(s *session, a *mutate.Action, current bool) {
	pk := &a.Packet
	switch a.Verb {
	case mutate.Deliver:
		p.deliver(s, pk)
	case mutate.Fired:
		if !current && pk.Origin != nil {
			p.emitAbout(s, &wire.Event{Type: wire.EventFault, Faults: slices.Clone(pk.Faults[len(pk.Faults)-1:]), Sequels: sequels(a)}, &pk.Origin.Event)
		}
	case mutate.Answer:
		if x := s.exchanges[pk.Stream]; x != nil {
			x.answer(a)
		}
	case mutate.Close:
		s.portTo(pk.From.Other()).cut(pk, a.Abrupt)
	case mutate.Kill:
		s.kill(slices.Clone(pk.Faults))
	}
}

func (p *Proxy) deliver(s *session, pk *mutate.Packet) {
	to := pk.From.Other()
	if len(pk.Faults) == 0 && pk.Origin != nil {
		stream, ok := s.portTo(to).send(pk)
		if e := &pk.Origin.Event; len(e.Faults) == 0 {
			e.Undeliverable = !ok
			if e.Stream == "" {
				e.Stream = stream
			}
		}
		if ok && to == wire.Server {
			s.tally(pk)
		}
		return
	}
	e := &wire.Event{Type: wire.EventDelivery, To: to, Message: pk.Message, Faults: slices.Clone(pk.Faults)}
	if pk.Style.Partial {
		e.Message, e.Unterminated = wire.Parse(pk.Message.Raw[:len(pk.Message.Raw)/2]), true
	}
	var of *wire.Event
	if pk.Origin != nil {
		of = &pk.Origin.Event
	} else {
		of = &wire.Event{Type: wire.EventMessage, From: wire.Proxy, To: to, Message: pk.Message, Faults: e.Faults}
		p.emit(s, of)
	}
	p.emitAbout(s, e, of)
	stream, ok := s.portTo(to).send(pk)
	e.Stream, e.Undeliverable = stream, !ok
	switch {
	case !ok:
		p.noticeOnce(s, "a message that the fault %s kept or made had no way left to the %s; it is recorded as undeliverable", e.Faults[0], to)
	case to == wire.Server:
		s.tally(pk)
	}
}

// tally keeps count of the answers that the server owes, given what it is delivered and what it sends.
func (s *session) tally(pk *mutate.Packet) {
	count := func(m *wire.Message) {
		switch unclear := m.Kind == wire.Unread || m.Kind == wire.Invalid && m.ID != ""; {
		case pk.From == wire.Client && (m.Kind == wire.Request && m.Method != "subscriptions/listen" || m.Kind == wire.Unread):
			s.owed++
		case pk.Call != nil && pk.Call.Method == "subscriptions/listen":
		case pk.From == wire.Client && m.Kind == wire.Notification && pk.Call != nil,
			pk.From == wire.Server && (m.Kind == wire.Response || unclear) && (pk.Call == nil || !pk.Call.Cancelled):
			s.owed = max(s.owed-1, 0)
			s.changed.Broadcast()
		}
	}
	count(&pk.Message)
	for i := range pk.Message.Items {
		count(&pk.Message.Items[i])
	}
}

func (p *Proxy) setTimer() {
	at, ok := p.engine.Next()
	switch {
	case !ok:
	case p.timer != nil:
		p.timer.Reset(time.Until(at))
	default:
		p.timer = time.AfterFunc(time.Until(at), func() {
			p.lock()
			p.apply(p.engine.Tick(time.Now()), nil)
			p.unlock()
		})
	}
}

// waitDrained says that a side will send no more, and waits until faults have let go of what it sent, or until stopped is true.
func (p *Proxy) waitDrained(s *session, from wire.Side, stopped func() bool) {
	p.apply(p.engine.Drain(&s.Link, from, time.Now()), nil)
	p.startWrites()
	for p.engine.Holding(&s.Link, from, "") && !p.closed && !stopped() {
		p.released.Wait()
	}
}
