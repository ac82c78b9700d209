// Package rig is what every tool runs on: a proxy, with its faults and checks, and a watch on its events. The tool, or a
// real client, makes the traffic, and the rig says what came of it. It judges nothing itself.
package rig

import (
	"context"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Rig is a proxy that is being watched. It is safe for concurrent use.
type Rig struct {
	*proxy.Proxy
	Invocation Invocation // set by whoever starts the rig, before any traffic

	// Events arrive on the proxy's goroutine. mu guards what follows, and whatever the tool's own OnEvent keeps.
	mu        sync.Mutex
	onEvent   func(*wire.Event)
	onFinding func(wire.Finding)
	changed   chan struct{} // closed at the next event; nil if nobody waits
	latest    wire.Place
	sent      sentLog
	stderr    stderrLog
	acts      map[string]int // for each fault, how many events it had a hand in
	largeIDs  int            // the requests that a fault delivered with an id above 2^53
}

// Start makes the proxy. A tool that keeps more of the events than the rig does sets the options' OnEvent, and looks at
// what that keeps only within Read and Await.
func Start(options proxy.Options) (*Rig, error) {
	r := &Rig{onEvent: options.OnEvent, acts: map[string]int{}}
	options.OnEvent = r.observe
	options.CheckEverything = true
	var err error
	r.Proxy, err = proxy.New(options)
	if err != nil {
		return nil, err
	}
	return r, nil
}

// AlsoOnEvent has a function see each event, ahead of the options' present OnEvent if they have one.
func AlsoOnEvent(options *proxy.Options, observe func(*wire.Event)) {
	next := options.OnEvent
	options.OnEvent = func(e *wire.Event) {
		observe(e)
		if next != nil {
			next(e)
		}
	}
}

// OnFinding has each new finding given to a function, at once. That function holds up the checks, so of the rig's methods
// it may call only Sent.
func (r *Rig) OnFinding(take func(wire.Finding)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.onFinding = take
}

func (r *Rig) observe(e *wire.Event) {
	r.mu.Lock()
	r.keep(e)
	onFinding := r.onFinding
	r.mu.Unlock()
	if e.Type == wire.EventFinding && onFinding != nil {
		onFinding(*e.Finding)
	}
}

func (r *Rig) keep(e *wire.Event) {
	for _, name := range e.Faults {
		r.acts[name]++
	}
	if e.Type == wire.EventDelivery && e.Message.Kind == wire.Request && e.Message.ID.IsLarge() {
		r.largeIDs++
	}
	if e.Session != "" && e.Type != wire.EventFinding && e.Type != wire.EventAdvice {
		r.latest = wire.Place{Session: e.Session, Seq: e.Seq}
	}
	if e.Type == wire.EventMessage && e.From == wire.Client {
		r.sent.add(r.latest, e.Message.Raw)
	}
	if e.Type == wire.EventStderr {
		r.stderr.add(e.Seq, e.Text)
	}
	if r.onEvent != nil {
		r.onEvent(e)
	}
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}

// Read calls look once every event so far has been seen. No event is handled while it runs.
func (r *Rig) Read(look func()) {
	r.Sync()
	r.mu.Lock()
	defer r.mu.Unlock()
	look()
}

// Await reports whether a condition comes to hold before the limit has passed or ctx ends. It is asked as in Read.
func (r *Rig) Await(ctx context.Context, limit time.Duration, condition func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for ctx.Err() == nil {
		holds, changed := r.ask(condition)
		if holds {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	r.Sync()
	holds, _ := r.ask(condition)
	return holds
}

// ask also returns a channel that the next event closes.
func (r *Rig) ask(condition func() bool) (bool, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	return condition(), r.changed
}

// Detach gives the tool's OnEvent every event so far, and no later one. What it kept may then be read freely.
func (r *Rig) Detach() {
	r.Read(func() { r.onEvent = nil })
}
