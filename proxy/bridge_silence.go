package proxy

import (
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file has what a bridge does while its server says nothing.

const (
	keepAliveEvery = 15 * time.Second // clients and gateways drop a response that stays silent
	probeWait      = 10 * time.Second // long enough for most servers to start
)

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
		if x.phase == phaseStreaming {
			x.putRaw(": keep-alive\n\n")
		}
	}
	b.keepAliveTimer.Reset(keepAliveEvery)
}

// limitProbe refuses a server/discover that the server ignores, as a legacy one on stdio may. An HTTP client falls back to
// initialize only when it is refused.
func (b *bridge) limitProbe(x *exchange) {
	if x.call.Method != "server/discover" || !b.router.NeedsHandshake() || b.p.opts.Target.Bridge {
		return
	}
	time.AfterFunc(probeWait, func() {
		b.p.lock()
		defer b.p.unlock()
		if x.head == nil && b.router.NeedsHandshake() {
			x.respondWithError(badRequest(wire.CodeMethodNotFound, "the server does not answer server/discover; try initialize"))
		}
	})
}
