package proxy

import (
	"sync"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// spareOrigins holds zero values. An origin is several times the size of a small message, so new ones would be most of the
// garbage of a burst.
var spareOrigins = sync.Pool{New: func() any { return new(mutate.Origin) }}

// recycle takes an origin to which nothing refers any more.
func recycle(o *mutate.Origin) {
	*o = mutate.Origin{}
	spareOrigins.Put(o)
}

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
