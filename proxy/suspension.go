package proxy

import (
	"fmt"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// No system tells a process that it was stopped or that the machine slept. So the proxy looks at the wall clock at every
// heartbeat and event, and takes a jump for a suspension.
const (
	heartbeatEvery = 500 * time.Millisecond
	restingBeat    = 5 * time.Second         // takes its place once nothing has happened for that long, and no call is open
	leastLateness  = 1500 * time.Millisecond // of a heartbeat, for the time to count as a suspension
)

// wakefulness is guarded by the proxy's lock.
type wakefulness struct {
	heartbeat *time.Timer
	every     time.Duration
	eventAt   time.Time // when the latest event was emitted
	seenAt    time.Time // when the proxy last ran; it has no monotonic reading, which stands still while the machine sleeps
	resumedAt time.Time // when the latest suspension ended
}

func (p *Proxy) startHeartbeat() {
	p.lock()
	defer p.unlock()
	p.awake.seenAt = time.Now().Round(0)
	p.awake.every, p.awake.eventAt = heartbeatEvery, time.Now()
	p.awake.heartbeat = time.AfterFunc(heartbeatEvery, func() {
		p.lock()
		defer p.unlock()
		p.noteAwake(time.Now())
		if p.awake.every != restingBeat && p.isResting() {
			p.awake.every = restingBeat
		}
		if !p.events.closed {
			p.awake.heartbeat.Reset(p.awake.every)
		}
	})
}

// isResting reports whether nobody waits for anything, so that a short suspension could not be held against a peer.
func (p *Proxy) isResting() bool {
	if time.Since(p.awake.eventAt) < restingBeat {
		return false
	}
	const fewCalls = 16 // more are not worth listing at every heartbeat
	isAwaited := func(call *sessions.Call) bool { return !call.Cancelled && !call.IsSubscription() }
	for _, s := range p.sessions {
		if s.Open > fewCalls || s.Open > 0 && slices.ContainsFunc(s.Calls(), isAwaited) {
			return false
		}
	}
	return true
}

// noteEventAt is called before each event, so that the notice of a suspension comes first.
func (p *Proxy) noteEventAt(at time.Time) {
	if at.After(p.awake.seenAt) { // some events are dated a while before they are emitted
		p.noteAwake(at)
	}
	p.awake.eventAt = at
	if p.awake.every == restingBeat && !p.events.closed {
		p.awake.every = heartbeatEvery
		p.awake.heartbeat.Reset(heartbeatEvery)
	}
}

// noteAwake records a suspension that has just ended.
func (p *Proxy) noteAwake(now time.Time) {
	lost := now.Sub(p.awake.seenAt)
	p.awake.seenAt = now.Round(0)
	if lost < p.awake.every+leastLateness {
		return
	}
	p.awake.resumedAt = now
	text := fmt.Sprintf("the proxy did not run for %v; that time counts against no peer", lost.Round(time.Second))
	p.events.push(&wire.Event{Type: wire.EventNotice, Time: now, Text: text, SuspendedMS: lost.Milliseconds()}, nil)
}
