package proxy

import (
	"fmt"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// No system tells a process that it was stopped or that the machine slept. So the proxy looks at the wall clock at every
// heartbeat and event, and takes a jump for a suspension.
const (
	heartbeatEvery  = 500 * time.Millisecond
	leastSuspension = 2 * time.Second
)

// wakefulness is guarded by the proxy's lock.
type wakefulness struct {
	heartbeat *time.Timer
	seenAt    time.Time // when the proxy last ran; it has no monotonic reading, which stands still while the machine sleeps
	resumedAt time.Time // when the latest suspension ended
}

func (p *Proxy) startHeartbeat() {
	p.lock()
	defer p.unlock()
	p.awake.seenAt = time.Now().Round(0)
	p.awake.heartbeat = time.AfterFunc(heartbeatEvery, func() {
		p.lock()
		defer p.unlock()
		p.noteAwake(time.Now())
		if !p.events.closed {
			p.awake.heartbeat.Reset(heartbeatEvery)
		}
	})
}

// noteAwake records a suspension that has just ended. It is called before each event, so that the notice comes first.
func (p *Proxy) noteAwake(now time.Time) {
	lost := now.Sub(p.awake.seenAt)
	p.awake.seenAt = now.Round(0)
	if lost < leastSuspension {
		return
	}
	p.awake.resumedAt = now
	text := fmt.Sprintf("the proxy did not run for %v; that time counts against no peer", lost.Round(time.Second))
	p.events.push(&wire.Event{Type: wire.EventNotice, Time: now, Text: text, SuspendedMS: lost.Milliseconds()}, nil)
}
