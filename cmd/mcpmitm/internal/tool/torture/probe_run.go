package torture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/internal/pause"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// probeRun is one run of one probe. Its sessions are its own, so a server that died is started afresh for the next.
type probeRun struct {
	*Runner
	start   rig.Mark
	ctx     context.Context
	stop    context.CancelFunc
	readers sync.WaitGroup
	closing context.Context // ends one timeout after ctx, which leaves time to clean up
	closed  context.CancelFunc

	private       privateMarkers
	usedWorkload  bool
	toolSucceeded atomic.Bool // after the trials

	mu                    sync.Mutex
	cleanups              []func()
	notes                 []string
	reported              []string // the ids given to reportFinding
	excused               bool     // a finding was left out, because a fault may have caused it
	failures              []failure
	denied                string // the params of a call that works, and that was turned away as if for its credentials
	latencies             []time.Duration
	firstCall, lastAnswer time.Time
}

func (r *Runner) begin(ctx context.Context, name string) *probeRun {
	deadline := 4 * r.Timeout
	if name == "sessions" && r.TTL > 0 {
		deadline += r.expiry()
	}
	t := &probeRun{Runner: r, start: r.proxy.Mark()}
	r.saving.setProbe(name, t.start)
	t.ctx, t.stop = context.WithTimeout(ctx, deadline)
	t.closing, t.closed = context.WithCancel(context.WithoutCancel(ctx))
	return t
}

func (t *probeRun) end() {
	t.stop()
	timer := time.AfterFunc(t.Timeout, t.closed)
	t.inParallel(len(t.cleanups), func(i int) { t.cleanups[i]() })
	timer.Stop()
	t.closed()
	t.readers.Wait()
	t.wantedTool = t.wantedTool || t.usedWorkload
	t.calledTool = t.calledTool || t.toolSucceeded.Load() || t.work.callsTool()
	t.proxy.Sync()
}

func (t *probeRun) atEnd(cleanup func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cleanups = append(t.cleanups, cleanup)
}

// inParallel does n things, as many at once as --concurrency allows.
func (t *probeRun) inParallel(n int, do func(i int)) {
	var all sync.WaitGroup
	slots := make(chan struct{}, t.Concurrency)
	for i := range n {
		slots <- struct{}{}
		all.Go(func() {
			defer func() { <-slots }()
			do(i)
		})
	}
	all.Wait()
}

// pause waits, and reports whether the probe may go on.
func (t *probeRun) pause(d time.Duration) bool {
	return pause.For(d, t.ctx.Done()) && t.ctx.Err() == nil
}

func (t *probeRun) note(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if text := fmt.Sprintf(format, args...); !slices.Contains(t.notes, text) {
		t.notes = append(t.notes, text)
	}
}

// handshakeError is a handshake that failed.
type handshakeError struct{ error }

func (u handshakeError) Unwrap() error { return u.error }

// caller is a session of a probe.
type caller struct {
	*driver.Client
	session   string
	otherUser bool
}

// connect opens a session. A header makes it another user's.
func (t *probeRun) connect(revision wire.Revision, header http.Header) (*caller, error) {
	c := &caller{otherUser: len(header) > 0}
	options := driver.Options{Revision: revision, OnMessage: func(m *wire.Message) { t.private.watch(c, m) }}
	options.Secrets = t.proxy.Invocation.Secrets
	options.Timeout, options.Once = t.Timeout, t.down.Load()
	client, err := driver.Connect(t.ctx, func() (driver.Conn, error) {
		conn, err := t.proxy.Dial(header)
		if err == nil {
			c.session = conn.Session()
		}
		return conn, err
	}, options)
	if err != nil {
		if !c.otherUser && t.newest != "" {
			t.endRunIfUnauthorized(driver.StatusOf(err))
		}
		return nil, handshakeError{err}
	}
	c.Client = client
	t.saving.setRevision(c.Revision)
	t.atEnd(c.Close)
	return c, nil
}

// has reports whether a revision certainly has a feature. A server may answer a handshake with one that is not known.
func has(revision wire.Revision, feature wire.Feature) bool {
	return revision.Known() && revision.Has(feature)
}

// connectLegacy opens a session with a handshake: in the revision that the user chose, or else in the newest that has a
// feature and is not too new for the server. It returns nil if the user or the server rules that out.
func (t *probeRun) connectLegacy(feature wire.Feature) (*caller, error) {
	if has(t.Revision, wire.Stateless) {
		return nil, nil
	}
	revision := cmp.Or(t.Revision, min(wire.LatestWith(wire.Handshake|feature), t.newest))
	c, err := t.connect(revision, nil)
	if errors.Is(err, driver.ErrRefused) && revision != t.newest && t.cutShort() == nil {
		return nil, nil
	}
	return c, err
}

// countCall counts an exchange that has just been answered.
func (t *probeRun) countCall(latency time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latencies, t.lastAnswer = append(t.latencies, latency), time.Now()
	if start := t.lastAnswer.Add(-latency); t.firstCall.IsZero() || start.Before(t.firstCall) {
		t.firstCall = start
	}
}

// call makes a request and counts it. Its reply is still to be judged.
func (t *probeRun) call(c *caller, method, params string) driver.Reply {
	reply := c.Call(t.ctx, method, params)
	t.countReply(c, method, reply)
	return reply
}

// countReply notes how a request ended, which tells later whether the probe has tested anything.
func (t *probeRun) countReply(c *caller, method string, reply driver.Reply) {
	if reply.Err != nil {
		return
	}
	t.countCall(reply.Latency)
	if !c.otherUser {
		t.endRunIfUnauthorized(reply.Status())
	}
	switch {
	case method != "tools/call":
	case reply.OK():
		t.toolSucceeded.Store(true)
	default:
		t.noteFailure(c, reply, false)
		if !c.otherUser && reply.Denial() != "" && t.work.hasDone(reply.Request) {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.denied = wire.Parse(reply.Request).Params
		}
	}
}

// ask makes one request, whose failure ends the probe.
func (t *probeRun) ask(c *caller, when, method, params string) (driver.Reply, error) {
	reply := t.call(c, method, params)
	return reply, t.judge(c, when, reply)
}

// inTime reports whether the deadline leaves room for another round, even one that hangs.
func (t *probeRun) inTime() bool {
	deadline, _ := t.ctx.Deadline()
	return t.ctx.Err() == nil && time.Until(deadline) > t.Timeout
}

// hasRound reports whether a burst is to be made again, since a race is not lost every time. The first always is.
func (t *probeRun) hasRound(round int) bool {
	wanted := rounds
	if t.Quick {
		wanted = quickRounds
	}
	return round == 0 || round < wanted && t.inTime()
}

// patience is how long to wait for something that is already due, such as the end of a stream.
func (t *probeRun) patience() time.Duration {
	if t.Quick {
		return min(t.Timeout, t.Grace+t.Grace/4+t.work.slowest)
	}
	return t.Timeout
}
