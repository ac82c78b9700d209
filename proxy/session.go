package proxy

import (
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// port is the way to one side of a session. Its methods are called under the proxy's lock.
type port interface {
	// send queues a packet. It returns the stream that this takes, if the transport has streams, and whether there was a way.
	send(pk *mutate.Packet) (stream string, ok bool)
	// cut ends the stream that the packet would have taken.
	cut(pk *mutate.Packet, abrupt bool)
	// waitTaken slows the sender to the receiver's pace: it returns once the receiver has taken enough of what is queued.
	waitTaken()
}

// session is what the forwarding path keeps for one client and its server.
type session struct {
	mutate.Link
	toClient, toServer port
	receive            func(o *mutate.Origin) // takes a whole message that an end has read
	kill               func(faults []string)  // carries out a fault's Kill
	owed               owedAnswers
	changed            sync.Cond // the server owes less, or the session ended
	ended              bool
	lastLarge          int64     // how many events had been pushed with its latest large one
	ownClient          bool      // mcpmitm plays the client itself
	resends            *resends  // nil until the user has the proxy make a call
	serverStderr       io.Writer // if it is nil, the target's is used

	stdioToClient, stdioToServer *writeQueue // nil for a peer that is not on stdio
	brokenPipes                  []wire.Side // the peers whose writes fail, because the other has closed its reading end

	// For HTTP clients only.
	backend      backend
	exchanges    map[string]*exchange
	lastPost     caller // the model for requests that faults make up
	keys         []string
	closing      wire.Reason // it has left the table, and ends with its last exchange
	oldSSE       bool        // the transport is HTTP+SSE
	didHandshake bool        // it has no id, and began with one client's handshake
}

func (p *Proxy) openSession(client wire.Transport, ownClient bool) *session {
	s := &session{ownClient: ownClient, Link: mutate.Link{
		Session: sessions.New("", time.Now()),
		Client:  client, Server: p.opts.Target.Transport(), Number: p.begun,
	}}
	p.begun++
	s.receive = func(o *mutate.Origin) { p.receive(s, o) }
	p.initCond(&s.changed)
	if client != wire.HTTP || p.bridged {
		s.owed.track(&s.changed)
	}
	p.client = client
	p.list(s)
	return s
}

// list gives a session its name, and opens it in the recording.
func (p *Proxy) list(s *session) {
	p.opened++
	s.Name = "s" + strconv.Itoa(p.opened)
	p.sessions[s.Name] = s
	opened := &wire.Event{Type: wire.EventSessionOpen, Client: s.Client, Server: s.Server}
	if s.ownClient {
		opened.Own = append(opened.Own, wire.Client)
	}
	if p.opts.Target.Own {
		opened.Own = append(opened.Own, wire.Server)
	}
	p.emit(s, opened)
}

func (p *Proxy) endSession(s *session, reason wire.Reason) {
	if s.ended {
		return
	}
	p.apply(p.engine.End(&s.Link, time.Now()), nil)
	s.ended = true
	s.changed.Broadcast()
	p.unlist(s, reason)
}

// unlist closes a session in the recording.
func (p *Proxy) unlist(s *session, reason wire.Reason) {
	delete(p.sessions, s.Name)
	p.emit(s, &wire.Event{Type: wire.EventSessionClose, Reason: reason})
}

// newStream names an HTTP exchange.
func (p *Proxy) newStream() string { return "h" + strconv.FormatInt(p.streams.Add(1), 10) }

func (s *session) portTo(side wire.Side) port {
	if side == wire.Client {
		return s.toClient
	}
	return s.toServer
}

// send queues a packet for its receiver. It returns what port.send does.
func (s *session) send(pk *mutate.Packet) (stream string, ok bool) {
	to := pk.From.Other()
	stream, ok = s.portTo(to).send(pk)
	if ok && to == wire.Server {
		s.owed.given(pk)
	}
	return stream, ok
}

// whyOutputEnded is the reason for which nothing more is read from a peer that has one connection.
func (s *session) whyOutputEnded(side wire.Side) wire.Reason {
	if slices.Contains(s.brokenPipes, side) {
		return wire.ReasonBrokenPipe
	}
	return wire.ReasonEnd
}

// bytesTo returns the queue to a side if both peers are on stdio, so that bytes can pass before their line is whole.
// Otherwise it returns nil.
func (s *session) bytesTo(side wire.Side) *writeQueue {
	switch {
	case s.stdioToClient == nil || s.stdioToServer == nil:
		return nil
	case side == wire.Client:
		return s.stdioToClient
	}
	return s.stdioToServer
}
