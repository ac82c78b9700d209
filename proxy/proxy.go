// Package proxy stands between an MCP client and an MCP server. It does all transport I/O and timing: it forwards
// messages, carries out what faults ask for, and feeds the checks and the recording.
//
// Its one rule is that, until a fault says otherwise, each side gets the other's exact bytes, in order and at once.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

type (
	// Event is one line of a recording.
	Event = wire.Event
	// Finding is one thing that a peer did wrong.
	Finding = wire.Finding
	// Firing is one fault acting on one message.
	Firing = wire.Firing
	// Exit is how a server ended.
	Exit = wire.Exit
	// Failure is how HTTP failed to carry a request.
	Failure = wire.Failure
)

// The defaults of Options.
const (
	DefaultMaxMessage  = 64 << 20
	DefaultGrace       = 2 * time.Second
	DefaultIdleTimeout = 5 * time.Minute
	DefaultMaxSessions = 1000
)

// ErrClosed is returned by a Proxy that has been closed.
var ErrClosed = errors.New("the proxy is closed")

// Options configures a Proxy. Only Target is needed.
type Options struct {
	Target Target

	Faults         []string // specs, such as "timeout tool=search nth=3"
	Seed           uint64
	SharedCounters bool // faults count the messages of all sessions together

	Record                 io.Writer // gets the recording
	Redact                 []string  // paths and patterns to keep out of it
	SecretHeaders          []string  // headers, beside the usual ones and those of Target, that hold credentials
	Name, Command, Version string    // for its first line

	Allow    []string // globs of checks to silence
	Isolated bool     // sessions share nothing, so one caller's data reaching another is an error

	MaxMessage  int64         // larger messages are not parsed
	Grace       time.Duration // how long a server may take to stop
	IdleTimeout time.Duration // after which an HTTP session with no open stream ends
	MaxSessions int
	NoResume    bool     // a bridge gives its events no ids, so a stream that ends cannot be resumed
	Hosts       []string // names, beside loopback ones, under which HTTP clients may reach the proxy
	Origins     []string // origins, beside loopback ones, whose pages may use a bridge

	Log     zerolog.Logger // gets findings and notices
	OnEvent func(*Event)   // gets every event after it was checked and recorded, and must not keep it
}

// Proxy serves any number of clients of one target. It is safe for concurrent use.
type Proxy struct {
	opts      Options
	upstream  upstream
	far       *Proxy // see farSide
	masker    *secret.Masker
	observer  *observer
	ctx       context.Context // ends when the proxy is closed
	cancel    context.CancelFunc
	workers   sync.WaitGroup
	streams   atomic.Int64 // ever opened
	closeOnce sync.Once
	summary   Summary

	// mu guards the fields below and all that they lead to: links, exchanges, outlets and the event queue. It is never
	// held during I/O. One lock makes a message's event, its faults and its delivery a single step.
	mu        sync.Mutex
	closed    bool
	events    queue
	engine    *mutate.Engine
	timer     *time.Timer // for the engine
	janitor   *time.Timer // for idle sessions
	released  sync.Cond   // the engine may have let go of something
	links     map[string]*link
	keys      map[string]*link // HTTP sessions, by what identifies them in a request
	children  map[*child]struct{}
	exchanges map[*exchange]struct{}
	touched   []*exchange            // whose state changed during this step
	waiting   map[*exchange]struct{} // kept open for something that the engine holds
	dirty     []*outlet              // given something to write during this step
	told      map[string]bool        // notices that are given only once
	sessions  int                    // ever opened
	endpoints int                    // open sessions of HTTP+SSE
	client    wire.Transport         // of the latest session, by which faults added later are vetted
}

// Summary is what a Proxy saw.
type Summary struct {
	Findings []Finding
	Faults   []Firing // the first 100,000
	Silenced int
	Messages int64
	Unfired  []string // a sentence for each fault that never fired
	Unseen   []string // a sentence for each reason why something was not checked or recorded
}

// New returns a proxy that is ready to serve. It does not yet start or contact the server.
func New(opts Options) (*Proxy, error) {
	if err := invariant.ValidateAllow(opts.Allow); err != nil {
		return nil, err
	}
	opts.MaxMessage = cmp.Or(opts.MaxMessage, DefaultMaxMessage)
	opts.Grace = cmp.Or(opts.Grace, DefaultGrace)
	opts.IdleTimeout = cmp.Or(opts.IdleTimeout, DefaultIdleTimeout)
	opts.MaxSessions = cmp.Or(opts.MaxSessions, DefaultMaxSessions)
	p := &Proxy{
		opts:      opts,
		masker:    secret.NewMasker(append(opts.Target.secretHeaders(), opts.SecretHeaders...)...),
		engine:    mutate.NewEngine(opts.Seed, opts.SharedCounters),
		links:     map[string]*link{},
		keys:      map[string]*link{},
		children:  map[*child]struct{}{},
		waiting:   map[*exchange]struct{}{},
		exchanges: map[*exchange]struct{}{},
		told:      map[string]bool{},
		client:    wire.HTTP,
	}
	p.released.L = &p.mu
	var err error
	p.upstream, err = opts.Target.upstream()
	if err != nil {
		return nil, err
	}
	for _, text := range opts.Faults {
		spec, err := p.parseFault(text)
		if err != nil {
			return nil, err
		}
		p.engine.Add(spec, time.Now())
	}
	p.observer, err = newObserver(p)
	if err != nil {
		return nil, err
	}
	if opts.Target.Bridge {
		p.far, err = farSide(opts)
		if err != nil {
			return nil, err
		}
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.events.init(&p.mu)
	go p.observer.run()
	return p, nil
}

// Close ends every session, stops the servers that the proxy started, and finishes the recording.
func (p *Proxy) Close() Summary {
	p.closeOnce.Do(func() {
		p.lock()
		for _, l := range p.links {
			p.apply(p.engine.End(&l.Link, time.Now()), nil)
		}
		p.commit(nil)
		p.closed = true
		p.cancel()
		for x := range p.exchanges {
			x.shutDown()
		}
		for _, l := range p.links {
			if l.Client == wire.HTTP {
				p.closeHTTP(l, wire.ReasonShutdown)
			}
		}
		p.released.Broadcast()
		p.unlock(nil)
		p.workers.Wait()
		if p.far != nil {
			p.far.Close()
		}
		if t, ok := p.upstream.transport.(*http.Transport); ok {
			t.CloseIdleConnections()
		}

		p.mu.Lock()
		for _, t := range []*time.Timer{p.timer, p.janitor} {
			if t != nil {
				t.Stop()
			}
		}
		unfired := p.engine.Unfired()
		p.events.close(&wire.Event{Type: wire.EventEnd, Time: time.Now()})
		p.mu.Unlock()
		p.summary = p.observer.wait()
		p.summary.Unfired = unfired
	})
	return p.summary
}

// Sync returns once every event so far has been checked and recorded.
func (p *Proxy) Sync() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.events.sync()
}

// enter registers work that Close must wait for; the caller ends it with p.workers.Done.
func (p *Proxy) enter() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return ErrClosed
	}
	p.workers.Add(1)
	return nil
}

// lock begins a step that will emit events, first letting the observer catch up.
func (p *Proxy) lock() {
	p.mu.Lock()
	p.events.waitForRoom()
}

// commit sets in motion what the step so far has decided. The caller itself writes to own, and so is slowed by that
// receiver and by no other.
func (p *Proxy) commit(own *outlet) {
	for i := 0; i < len(p.touched); i++ {
		p.touched[i].settle()
	}
	clear(p.touched)
	p.touched = p.touched[:0]
	for _, o := range p.dirty {
		if o != own {
			o.start()
		}
	}
	clear(p.dirty)
	p.dirty = p.dirty[:0]
	if own != nil {
		own.flush()
	}
}

// unlock ends a step.
func (p *Proxy) unlock(own *outlet) {
	p.commit(own)
	p.mu.Unlock()
}

// emit queues an event of a session, or of none if l is nil.
func (p *Proxy) emit(l *link, e *wire.Event) { p.emitAbout(l, e, nil) }

func (p *Proxy) emitAbout(l *link, e, of *wire.Event) {
	if l != nil {
		e.Session = l.Name
	}
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	p.events.push(e, of)
}

// note emits an event as a step of its own.
func (p *Proxy) note(l *link, e *wire.Event) {
	p.lock()
	p.emit(l, e)
	p.unlock(nil)
}

// notice tells the user something, by way of the recording.
func (p *Proxy) notice(l *link, format string, args ...any) {
	p.emit(l, &wire.Event{Type: wire.EventNotice, Text: fmt.Sprintf(format, args...)})
}

// noticeOnce gives a notice unless one with the same format has been given.
func (p *Proxy) noticeOnce(l *link, format string, args ...any) {
	if !p.told[format] {
		p.told[format] = true
		p.notice(l, format, args...)
	}
}
