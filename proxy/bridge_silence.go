package proxy

import (
	"time"

	"github.com/mcpmitm/mcpmitm/proxy/internal/routing"
)

// This file has what a bridge does while its server says nothing.

// keepAliveEvery is short because clients and gateways drop a response that stays silent.
const keepAliveEvery = 15 * time.Second

// keepAlive writes a comment on each open stream. It runs on a timer, without the lock.
func (b *bridge) keepAlive() {
	b.p.lock()
	defer b.p.unlock()
	if b.serverGone {
		return
	}
	b.carryOut(b.router.Tick())
	b.p.startWrites() // which commits the responses that have just begun
	for _, x := range b.session.exchanges {
		b.beginHeld(x)
		if x.phase == phaseStreaming {
			x.putRaw(": keep-alive\n\n")
		}
	}
	b.keepAliveTimer.Reset(keepAliveEvery)
}

// beginHeld makes a stream of a response that a fault has long kept from beginning. The handshake and the probe are left to
// wait, because their heads depend on their answers.
func (b *bridge) beginHeld(x *exchange) {
	if x.call == nil || !x.uncommitted() || !x.readable() || time.Since(x.call.Time) < keepAliveEvery {
		return
	}
	if x.head == nil {
		if x.forwarded() || x.initializes() || b.uselessAfter(x) {
			return
		}
		b.setHead(x, &routing.Action{Verb: routing.BeginSSE})
	}
	setStreamHeaders(x.head.header)
	x.commit(asEvents)
}
