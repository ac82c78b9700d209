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

	// Secrets is shared with whatever else the run prints. Left nil, the proxy has a set of its own.
	//
	// Deprecated: Only mcpmitm's own packages need this.
	Secrets *secret.Set

	Allow    []string // globs of checks to silence
	Isolated bool     // sessions share nothing, so one caller's data reaching another is an error
	// SkipUnanswered turns rpc.unanswered off, for a client that abandons requests on purpose and reports real hangs itself.
	SkipUnanswered bool
	// CheckEverything keeps in memory whatever waits for a slow check, until Sync gives up on that. Otherwise at most 32 MiB
	// wait, and the rest is recorded but not checked, as Summary.Unseen then says.
	CheckEverything bool

	MaxMessage  int64         // larger messages are not parsed
	Grace       time.Duration // how long a server may take to stop
	IdleTimeout time.Duration // after which an HTTP session with no open stream is forgotten, or ended by a bridge
	MaxSessions int
	NoResume    bool     // a bridge gives its events no ids, so a stream that ends cannot be resumed
	Hosts       []string // names, beside loopback ones, under which HTTP clients may reach the proxy
	Origins     []string // origins, beside loopback ones, whose pages may use a bridge

	Log     zerolog.Logger // gets findings and notices
	OnEvent func(*Event)   // gets every event in the order of the recording, and must not keep it

	// Unlogged chooses findings that Log does not get. They are still recorded and summed up.
	//
	// Deprecated: Only mcpmitm's own packages need this.
	Unlogged func(Finding) bool
}

// The rule of the lock. One mutex guards a Proxy's state and all that it leads to: sessions, exchanges, write queues, the
// engine and the event queue. That makes a message's event, its faults and its delivery a single step.
//
//   - A step begins with lock and ends with unlock. Only lock.go names the mutex.
//   - A step does no I/O. It queues writes, and its end sets them going.
//   - A step that takes traffic in first calls events.waitForRoom, so that a sender cannot outrun the observer.
//   - A function whose name begins with "wait" may release the lock until it returns, so what was read before it must be
//     read again. No other function that is called with the lock releases it.

// Proxy serves any number of clients of one target. It is safe for concurrent use.
type Proxy struct {
	opts      Options
	upstream  upstream
	bridged   bool // HTTP clients are served by a bridge, not relayed to the server
	masker    *secret.Masker
	observer  *observer
	ctx       context.Context // ends when the proxy is closed
	cancel    context.CancelFunc
	workers   sync.WaitGroup
	streams   atomic.Int64 // ever opened
	closeOnce sync.Once
	summary   Summary

	// Guarded by mu.
	primings     int // the priming events that faults have made up
	mu           sync.Mutex
	closed       bool
	events       eventQueue
	engine       *mutate.Engine
	engineTimer  *time.Timer
	idleTimer    *time.Timer
	awake        wakefulness
	overdue      overdueWatch
	released     sync.Cond // the engine may have let go of something
	sessions     map[string]*session
	keys         map[string]*session // HTTP sessions, by what identifies them in a request
	forgotten    forgottenSessions
	methodNames  nameSet
	toolNames    nameSet
	children     map[*child]struct{}
	exchanges    map[*exchange]struct{}
	touched      []*exchange     // whose state changed during this step
	dirty        []*writeQueue   // given something to write during this step
	backlog      int             // bytes in all write queues
	noticesGiven map[string]bool // the formats of those that are given only once
	opened       int             // sessions ever opened in the recording
	begun        uint64          // the same, but one that was forgotten and came back counts once
	endpoints    int             // open sessions of HTTP+SSE
	client       wire.Transport  // of the latest session, by which faults added later are vetted
}

// Summary is what a Proxy saw.
type Summary struct {
	Findings  []Finding
	Advice    []Finding
	NotTested []wire.NotTested // what the checks could not judge; see also Unseen
	Accounts  []wire.Account   // how each session went, the worst first; nil if the checks did not finish
	Faults    []Firing         // the first 100,000
	Fired     int64            // the number of all firings
	Silenced  int
	Messages  int64
	Unfired   []string // a sentence for each fault that never fired
	Unseen    []string // a sentence for each reason why something was not checked or recorded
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
		opts:         opts,
		bridged:      opts.Target.Transport() != wire.HTTP,
		engine:       mutate.NewEngine(opts.Seed, opts.SharedCounters),
		sessions:     map[string]*session{},
		keys:         map[string]*session{},
		children:     map[*child]struct{}{},
		exchanges:    map[*exchange]struct{}{},
		noticesGiven: map[string]bool{},
		client:       wire.HTTP,
	}
	p.initCond(&p.released)
	p.engine.DeferPadding(p.events.unrecordedPadding)
	var err error
	p.upstream, err = opts.Target.upstream()
	if err != nil {
		return nil, err
	}
	p.learnSecrets()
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
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.initCond(&p.events.consumed)
	p.events.init()
	p.startHeartbeat()
	p.watchOverdue()
	go p.observer.run()
	return p, nil
}

// Close ends every session, stops the servers that the proxy started, and finishes the recording.
func (p *Proxy) Close() Summary {
	p.closeOnce.Do(func() {
		p.lock()
		for _, s := range p.sessions {
			p.apply(p.engine.End(&s.Link, time.Now()), nil)
		}
		p.startWrites()
		p.closed = true
		p.cancel()
		for x := range p.exchanges {
			x.shutDown()
		}
		for _, s := range p.sessions {
			if s.Client == wire.HTTP {
				p.closeHTTP(s, wire.ReasonShutdown)
			}
		}
		p.released.Broadcast()
		p.unlock()
		p.workers.Wait()
		if t, ok := p.upstream.transport.(*http.Transport); ok {
			t.CloseIdleConnections()
		}

		p.lock()
		for _, t := range []*time.Timer{p.engineTimer, p.idleTimer, p.awake.heartbeat, p.overdue.timer} {
			if t != nil {
				t.Stop()
			}
		}
		unfired := p.engine.Unfired()
		p.events.close(&wire.Event{Type: wire.EventEnd, Time: time.Now()})
		p.unlock()
		p.summary = p.observer.wait()
		p.summary.Unfired = unfired
	})
	return p.summary
}

// Sync returns once every event so far has been checked and recorded. It gives up on a check that takes over ten seconds,
// or a minute with CheckEverything.
func (p *Proxy) Sync() {
	p.lock()
	p.events.waitObserved()
	stalled := p.events.stalled
	p.unlock()
	if !stalled {
		p.observer.waitChecked()
	}
}

// enter registers work that Close must wait for; the caller ends it with p.workers.Done.
func (p *Proxy) enter() error {
	p.lock()
	defer p.unlock()
	if p.closed {
		return ErrClosed
	}
	p.workers.Add(1)
	return nil
}

// emit queues an event of a session, or of none if s is nil.
func (p *Proxy) emit(s *session, e *wire.Event) { p.emitAbout(s, e, nil) }

func (p *Proxy) emitAbout(s *session, e, of *wire.Event) {
	if s != nil {
		e.Session = s.Name
	}
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	p.noteEventAt(e.Time)
	p.events.push(e, of)
	if s != nil && sizeOf(e) >= largeEvent {
		s.lastLarge = p.events.pushed
	}
}

// note emits an event as a step of its own.
func (p *Proxy) note(s *session, e *wire.Event) {
	p.lock()
	p.events.waitForRoom(s)
	p.emit(s, e)
	p.unlock()
}

// notice tells the user something, by way of the recording.
func (p *Proxy) notice(s *session, format string, args ...any) {
	p.emit(s, &wire.Event{Type: wire.EventNotice, Text: fmt.Sprintf(format, args...)})
}

// noticeOnce gives a notice unless one with the same format has been given.
func (p *Proxy) noticeOnce(s *session, format string, args ...any) {
	if !p.noticesGiven[format] {
		p.noticesGiven[format] = true
		p.notice(s, format, args...)
	}
}
