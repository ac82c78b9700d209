package proxy

import (
	"fmt"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// identify works out which request a message belongs to, and returns it as a packet.
func (p *Proxy) identify(s *session, o *mutate.Origin) mutate.Packet {
	e := &o.Event
	e.Time = time.Now()
	pk := mutate.Packet{Message: e.Message, From: e.From, Link: &s.Link, Stream: e.Stream, Origin: o}
	if e.From == wire.Proxy {
		pk.From = e.To.Other() // it travels as if its receiver's peer had sent it
	}
	p.pair(s, &pk, e.Time)
	return pk
}

// pair sets a packet's Call, and takes note of the message as it was sent.
func (p *Proxy) pair(s *session, pk *mutate.Packet, now time.Time) {
	pk.Call = s.Observe(pk.From, pk.Stream, &pk.Message, now)
	p.noteNames(pk)
	if pk.From == wire.Server {
		s.owed.answered(pk)
	}
}

// receive takes a whole message that an end has read through the pipeline.
func (p *Proxy) receive(s *session, o *mutate.Origin) {
	if o.Event.Size > 0 { // it was too large to keep, so there is nothing to pass on
		p.recordOnly(s, p.identify(s, o), false)
	} else {
		p.submit(s, p.identify(s, o))
	}
}

// waitInBurst is for a step that takes in many messages, between two of them. Faults can make each far larger than it came, so
// it lets the observer catch up.
func (p *Proxy) waitInBurst(s *session) (waited bool) {
	if p.events.hasRoom(s) || p.engine.Idle() {
		return false
	}
	p.startWrites()
	p.events.waitForRoom(s)
	return true
}

// submit takes a message through the faults and on to its receiver.
func (p *Proxy) submit(s *session, pk mutate.Packet) {
	if !pk.Message.IsJSON() || p.engine.Idle() {
		p.engine.Saw(pk)
		p.emit(s, &pk.Origin.Event)
		p.deliver(s, &pk)
		p.noteUnread(s, &pk.Origin.Event)
		return
	}
	p.apply(p.engine.Message(pk, pk.Origin.Event.Time), &pk)
}

// recordOnly records a message that faults cannot touch. Forwarded says whether the caller passes its bytes on.
func (p *Proxy) recordOnly(s *session, pk mutate.Packet, forwarded bool) {
	e := &pk.Origin.Event
	e.Undeliverable = !forwarded
	p.engine.Saw(pk)
	p.emit(s, e)
	if forwarded && e.From == wire.Client {
		s.owed.given(&pk)
	}
	p.noteUnread(s, e)
}

// recordPlainLine is recordOnly for a plain line whose bytes the caller passes on. Nothing will refer to it again, so it is
// spared an origin, which is several times its size.
func (p *Proxy) recordPlainLine(s *session, from wire.Side, m *wire.Message, now time.Time) {
	pk := mutate.Packet{Message: *m, From: from, Link: &s.Link}
	p.pair(s, &pk, now)
	p.engine.Saw(pk)
	p.noteEventAt(now)
	p.events.pushLine(s.Name, from, m, now)
	if from == wire.Client {
		s.owed.given(&pk)
	}
}

// noteUnread tells the user of a message that could not be understood, and so was not checked.
func (p *Proxy) noteUnread(s *session, e *wire.Event) {
	if e.Message.Kind != wire.Unread {
		return
	}
	fate, why := "passed through unparsed", fmt.Sprintf("it is over --max-message (%d)", p.opts.MaxMessage)
	switch {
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

// apply carries out the engine's actions. The cause is the message with which the engine was stepped, if there was one.
func (p *Proxy) apply(actions []mutate.Action, cause *mutate.Packet) {
	for link, stream := range p.engine.Freed { // their exchanges may have been open only for what was held
		if s := p.sessions[link.Name]; s != nil && s.exchanges[stream] != nil {
			s.exchanges[stream].touch()
		}
	}
	unrecorded := cause != nil
	untouched := cause != nil && len(actions) == 1 && len(actions[0].Packet.Faults) == 0
	for i := range actions {
		a := &actions[i]
		pk := &a.Packet
		aboutCause := cause != nil && pk.Origin == cause.Origin
		if aboutCause {
			e := &pk.Origin.Event
			e.Faults, e.Sequels = mergeFaults(e.Faults, a), append(e.Sequels, sequels(a)...)
		}
		// The cause is recorded before its effects, except for messages that a fault sends ahead of it to the same receiver.
		if unrecorded && (aboutCause || pk.From != cause.From) {
			unrecorded = false
			p.emit(p.sessionOf(cause), &cause.Origin.Event)
		}
		if pk.Step != "" {
			p.actOnStep(a)
		} else if s := p.sessionOf(pk); s != nil {
			p.act(s, a, aboutCause)
		}
	}
	if unrecorded {
		cause.Origin.Event.Undeliverable = true
		p.emit(p.sessionOf(cause), &cause.Origin.Event)
	}
	if !untouched {
		p.released.Broadcast() // the engine may have let go of what a session was waiting for
	}
	p.setTimer()
}

// sessionOf returns nil for a packet whose session has ended, or that has none.
func (p *Proxy) sessionOf(pk *mutate.Packet) *session {
	if pk.Link == nil {
		return nil
	}
	return p.sessions[pk.Link.Name]
}

// mergeFaults adds what an action says about its message's faults to those known so far.
func mergeFaults(known []string, a *mutate.Action) []string {
	for i, name := range a.Packet.Faults {
		justFired := a.Verb == mutate.Fired && i == len(a.Packet.Faults)-1 // a fault that fires twice is listed twice
		if justFired || !slices.Contains(known, name) {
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
	return lastFault(&a.Packet)
}

func lastFault(pk *mutate.Packet) []string { return []string{pk.Faults[len(pk.Faults)-1]} }

func (p *Proxy) act(s *session, a *mutate.Action, aboutCause bool) {
	pk := &a.Packet
	switch a.Verb {
	case mutate.Deliver:
		p.deliver(s, pk)
	case mutate.Fired:
		if !aboutCause && pk.Origin != nil { // its message was recorded in an earlier step
			p.emitAbout(s, &wire.Event{Type: wire.EventFault, Faults: lastFault(pk), Sequels: sequels(a)}, &pk.Origin.Event)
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

// deliver gives a packet to its receiver. If no fault touched it, its own event says all there is to say.
func (p *Proxy) deliver(s *session, pk *mutate.Packet) {
	if len(pk.Faults) > 0 || pk.Origin == nil {
		p.deliverFaulted(s, pk)
		return
	}
	stream, ok := s.send(pk)
	if e := &pk.Origin.Event; len(e.Faults) == 0 {
		e.Undeliverable = !ok
		if e.Stream == "" {
			e.Stream = stream
		}
	}
}

// deliverFaulted also records what the receiver is given, which may differ from what was sent.
func (p *Proxy) deliverFaulted(s *session, pk *mutate.Packet) {
	to := pk.From.Other()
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
		p.events.padLast(pk.Style.Spaces)
	}
	p.emitAbout(s, e, of)
	p.events.padLast(pk.Style.Spaces)
	stream, ok := s.send(pk)
	e.Stream, e.Undeliverable = stream, !ok
	if x := s.exchanges[stream]; x != nil && to == wire.Server {
		x.altered = x.w == nil || slices.ContainsFunc(pk.Faults, changesRequest)
	}
	if !ok {
		const format = "a message that the fault %s kept or made had no way left to the %s; it is recorded as undeliverable"
		p.noticeOnce(s, format, e.Faults[0], to)
	}
}

func changesRequest(fault string) bool {
	return mutate.EffectsOf(fault).HasAny(mutate.Alters | mutate.Adds)
}

// setTimer has the engine stepped when its next fault is due.
func (p *Proxy) setTimer() {
	at, ok := p.engine.Next()
	switch {
	case !ok:
	case p.engineTimer != nil:
		p.engineTimer.Reset(time.Until(at))
	default:
		p.engineTimer = time.AfterFunc(time.Until(at), func() {
			p.lock()
			p.events.waitUntil(p.events.isShort) // what is due may be large, and of any session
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
