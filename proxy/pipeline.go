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
}

// link is a session on the forwarding path.
type link struct {
	mutate.Link
	toClient, toServer port
	kill               func(faults []string)
	changed            sync.Cond // the server sent something, or the link ended
	owed               int       // requests that the server was given and has yet to answer
	ended              bool

	// For HTTP clients only.
	exchanges map[string]*exchange
	lastPost  caller // the model for requests that faults make up
	keys      []string
	closing   wire.Reason // the session is over, and the link ends with its last exchange
	oldSSE    bool        // the transport is HTTP+SSE
	greeted   bool        // it has no id, and began with one client's handshake
	bridge    *bridge
}

func (p *Proxy) openLink(client wire.Transport, ownClient bool) *link {
	p.sessions++
	l := &link{Link: mutate.Link{
		Session: sessions.New("s"+strconv.Itoa(p.sessions), time.Now()),
		Client:  client, Server: p.opts.Target.transport(),
	}}
	l.changed.L = &p.mu
	p.links[l.Name], p.client = l, client
	opened := &wire.Event{Type: wire.EventSessionOpen, Client: l.Client, Server: l.Server}
	if ownClient {
		opened.Own = append(opened.Own, wire.Client)
	}
	if p.opts.Target.Own {
		opened.Own = append(opened.Own, wire.Server)
	}
	p.emit(l, opened)
	return l
}

func (p *Proxy) endLink(l *link, reason wire.Reason) {
	if l.ended {
		return
	}
	p.apply(p.engine.End(&l.Link, time.Now()), nil)
	l.ended = true
	l.changed.Broadcast()
	delete(p.links, l.Name)
	p.emit(l, &wire.Event{Type: wire.EventSessionClose, Reason: reason})
}

func (p *Proxy) newStream() string { return "h" + strconv.FormatInt(p.streams.Add(1), 10) }

func (l *link) portTo(side wire.Side) port {
	if side == wire.Client {
		return l.toClient
	}
	return l.toServer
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
func (p *Proxy) route(l *link, o *mutate.Origin) mutate.Packet {
	e := &o.Event
	e.Time = time.Now()
	pk := mutate.Packet{Message: e.Message, From: e.From, Link: &l.Link, Stream: e.Stream, Origin: o}
	pk.Call = l.Observe(e.From, e.Stream, &e.Message, e.Time)
	if e.From == wire.Server {
		l.tally(&pk)
	}
	return pk
}

// submit takes a message through the faults and on to its receiver.
func (p *Proxy) submit(l *link, pk mutate.Packet) {
	if kind := pk.Message.Kind; kind == wire.Blank || kind == wire.Invalid || kind == wire.Unread {
		p.engine.Saw(pk)
		p.emit(l, &pk.Origin.Event)
		p.deliver(l, &pk)
		p.noteUnread(l, &pk.Origin.Event)
		return
	}
	p.apply(p.engine.Message(pk, pk.Origin.Event.Time), &pk)
}

// witness records a message that faults cannot touch, and that its caller forwards or not.
func (p *Proxy) witness(l *link, pk mutate.Packet, forwarded bool) {
	e := &pk.Origin.Event
	e.Undeliverable = !forwarded
	p.engine.Saw(pk)
	p.emit(l, e)
	if forwarded && e.From == wire.Client {
		l.tally(&pk)
	}
	p.noteUnread(l, e)
}

// noteUnread tells the user of a message that could not be understood, and so was not checked.
func (p *Proxy) noteUnread(l *link, e *wire.Event) {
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
	p.notice(l, "a message of %d bytes from the %s %s: %s", max(e.Size, int64(len(e.Message.Raw))), e.From, fate, why)
}

// invent delivers a message that the proxy must write itself, in order to join two transports.
func (p *Proxy) invent(l *link, to wire.Side, stream, raw string) {
	o := newOrigin(wire.Proxy, raw, "")
	o.Event.To, o.Event.Stream = to, stream
	pk := mutate.Packet{Message: o.Event.Message, From: to.Other(), Link: &l.Link, Stream: stream, Origin: o}
	pk.Call = l.Observe(pk.From, stream, &pk.Message, time.Now())
	if to == wire.Client {
		l.tally(&pk)
	}
	p.emit(l, &o.Event)
	p.deliver(l, &pk)
}

// apply carries out the engine's actions. If a message caused them, its event comes before them, but for those that
// a fault puts ahead of it on the way to the same receiver.
func (p *Proxy) apply(actions []mutate.Action, cause *mutate.Packet) {
	pending, plain := cause != nil, cause != nil && len(actions) == 1
	for i := range actions {
		a := &actions[i]
		pk, l := &a.Packet, p.links[a.Packet.Link.Name]
		plain = plain && len(pk.Faults) == 0
		current := cause != nil && pk.Origin == cause.Origin
		if current {
			e := &pk.Origin.Event
			e.Faults, e.Sequels = mergeFaults(e.Faults, a), append(e.Sequels, sequels(a)...)
		}
		if pending && (current || pk.From != cause.From) {
			pending = false
			p.emit(p.links[cause.Link.Name], &cause.Origin.Event)
		}
		if l != nil {
			p.act(l, a, current)
		}
	}
	if pending {
		cause.Origin.Event.Undeliverable = true
		p.emit(p.links[cause.Link.Name], &cause.Origin.Event)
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

func (p *Proxy) act(l *link, a *mutate.Action, current bool) {
	pk := &a.Packet
	switch a.Verb {
	case mutate.Deliver:
		p.deliver(l, pk)
	case mutate.Fired:
		if !current && pk.Origin != nil {
			p.emitAbout(l, &wire.Event{Type: wire.EventFault, Faults: slices.Clone(pk.Faults[len(pk.Faults)-1:]), Sequels: sequels(a)}, &pk.Origin.Event)
		}
	case mutate.Answer:
		if x := l.exchanges[pk.Stream]; x != nil {
			x.answer(a)
		}
	case mutate.Close:
		l.portTo(pk.From.Other()).cut(pk, a.Abrupt)
	case mutate.Kill:
		l.kill(slices.Clone(pk.Faults))
	}
}

func (p *Proxy) deliver(l *link, pk *mutate.Packet) {
	to := pk.From.Other()
	if len(pk.Faults) == 0 && pk.Origin != nil {
		stream, ok := l.portTo(to).send(pk)
		if e := &pk.Origin.Event; len(e.Faults) == 0 {
			e.Undeliverable = !ok
			if e.Stream == "" {
				e.Stream = stream
			}
		}
		if ok && to == wire.Server {
			l.tally(pk)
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
		p.emit(l, of)
	}
	p.emitAbout(l, e, of)
	stream, ok := l.portTo(to).send(pk)
	e.Stream, e.Undeliverable = stream, !ok
	switch {
	case !ok:
		p.noticeOnce(l, "a message that the fault %s kept or made had no way left to the %s; it is recorded as undeliverable", e.Faults[0], to)
	case to == wire.Server:
		l.tally(pk)
	}
}

// tally keeps count of the answers that the server owes, given what it is delivered and what it sends.
func (l *link) tally(pk *mutate.Packet) {
	count := func(m *wire.Message) {
		switch unclear := m.Kind == wire.Unread || m.Kind == wire.Invalid && m.ID != ""; {
		case pk.From == wire.Client && (m.Kind == wire.Request && m.Method != "subscriptions/listen" || m.Kind == wire.Unread):
			l.owed++
		case pk.Call != nil && pk.Call.Method == "subscriptions/listen":
		case pk.From == wire.Client && m.Kind == wire.Notification && pk.Call != nil,
			pk.From == wire.Server && (m.Kind == wire.Response || unclear) && (pk.Call == nil || !pk.Call.Cancelled):
			l.owed = max(l.owed-1, 0)
			l.changed.Broadcast()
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
			p.unlock(nil)
		})
	}
}

// drain says that a side will send no more, and waits until faults have let go of what it sent, or until stopped is true.
func (p *Proxy) drain(l *link, from wire.Side, stopped func() bool) {
	p.apply(p.engine.Drain(&l.Link, from, time.Now()), nil)
	p.commit(nil)
	for p.engine.Holding(&l.Link, from, "") && !p.closed && !stopped() {
		p.released.Wait()
	}
}
