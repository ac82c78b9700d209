package proxy

import (
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// newOrigin reads a message that a peer sent. It is called before the lock is taken, since it is the costly step.
func newOrigin(from wire.Side, payload, frame string) *mutate.Origin {
	return originOf(from, wire.Parse(payload), frame)
}

func originOf(from wire.Side, m wire.Message, frame string) *mutate.Origin {
	return &mutate.Origin{Event: wire.Event{Type: wire.EventMessage, From: from, Message: m}, Frame: frame}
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
