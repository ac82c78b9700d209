package proxy

import (
	"sync"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// spareOrigins holds zeroed values. They are most of what forwarding a small message would otherwise allocate.
var spareOrigins = sync.Pool{New: func() any { return new(mutate.Origin) }}

// newOrigin reads a message that a peer sent. It is called before the lock is taken, since it is the costly step.
func newOrigin(from wire.Side, payload, frame string) *mutate.Origin {
	o := spareOrigins.Get().(*mutate.Origin)
	o.Event.Type, o.Event.From = wire.EventMessage, from
	o.Event.Message, o.Frame = wire.Parse(payload), frame
	return o
}

// ownMessage is a message that the proxy must write itself, in order to join two transports.
func ownMessage(to wire.Side, stream, raw string) *mutate.Origin {
	o := newOrigin(wire.Proxy, raw, "")
	o.Event.To, o.Event.Stream = to, stream
	return o
}

// unread stands for a message over the size limit.
func unread(from wire.Side, size int64) *mutate.Origin {
	e := wire.Event{Type: wire.EventMessage, From: from, Message: wire.Message{Kind: wire.Unread}, Size: size}
	return &mutate.Origin{Event: e}
}

// consumeOrigins calls take for each origin, and then empties the slice. It is the only way into the pool, and decides for
// itself whether that is safe: between two stdio peers with no fault in force, nothing but the event queue keeps an origin.
// Faults, bridges and HTTP exchanges all do.
func (p *Proxy) consumeOrigins(s *session, origins []*mutate.Origin, take func(i int, o *mutate.Origin)) {
	unshared := p.engine.Idle() && s.bytesTo(wire.Server) != nil
	for i, o := range origins {
		take(i, o)
	}
	if q := &p.events; unshared && !q.stalled && !q.closed {
		q.spent = append(q.spent, origins...)
	}
	clear(origins)
}

// recycle is for the event queue, once the origins' events have been observed.
func recycle(origins []*mutate.Origin) {
	for _, o := range origins {
		*o = mutate.Origin{}
		spareOrigins.Put(o)
	}
}
