package torture

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// trial is one run of one probe. Its sessions are its own, so a server that died is started afresh for the next.
type trial struct {
	*Runner
	ctx     context.Context
	stop    context.CancelFunc
	readers sync.WaitGroup
	closing context.Context // ends one timeout after ctx, which leaves time to clean up
	closed  context.CancelFunc

	mu                    sync.Mutex
	cleanups              []func()
	notes                 []string
	accused               []string
	withheld              bool
	latencies             []time.Duration
	firstCall, lastAnswer time.Time
}

func (r *Runner) begin(ctx context.Context, name string) *trial {
	r.reset(name)
	deadline := 4 * r.Timeout
	if name == "sessions" && r.TTL > 0 {
		deadline += r.expiry()
	}
	t := &trial{Runner: r}
	t.ctx, t.stop = context.WithTimeout(ctx, deadline)
	t.closing, t.closed = context.WithCancel(context.WithoutCancel(ctx))
	return t
}

func (t *trial) end() {
	t.stop()
	timer := time.AfterFunc(t.Timeout, t.closed)
	t.each(len(t.cleanups), func(i int) { t.cleanups[i]() })
	timer.Stop()
	t.closed()
	t.readers.Wait()
	t.proxy.Sync()
}

func (t *trial) atEnd(cleanup func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cleanups = append(t.cleanups, cleanup)
}

// each does n things, as many at once as --concurrency allows.
func (t *trial) each(n int, do func(i int)) {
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
func (t *trial) pause(d time.Duration) bool { return driver.Sleep(t.ctx, d) == nil }

func (t *trial) note(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if text := fmt.Sprintf(format, args...); !slices.Contains(t.notes, text) {
		t.notes = append(t.notes, text)
	}
}

// unreachable is a handshake that failed.
type unreachable struct{ error }

func (u unreachable) Unwrap() error { return u.error }

// caller is a session of a probe.
type caller struct {
	*driver.Client
	session string
}

func (t *trial) connect(revision wire.Revision, header http.Header) (*caller, error) {
	return t.connectWith(driver.Options{Revision: revision}, header)
}

func (t *trial) connectWith(options driver.Options, header http.Header) (*caller, error) {
	c := &caller{}
	options.Timeout, options.Once = t.Timeout, t.down.Load()
	client, err := driver.Connect(t.ctx, func() (driver.Conn, error) {
		conn, err := t.proxy.Dial(header)
		if err == nil {
			c.session = conn.Session()
		}
		return conn, err
	}, options)
	if err != nil {
		return nil, unreachable{err}
	}
	c.Client = client
	t.speaking(c.Revision)
	t.atEnd(c.Close)
	return c, nil
}

// connectLegacy opens a session in the given revision or the nearest, or returns nil if that era is not on offer.
func (t *trial) connectLegacy(options driver.Options, header http.Header) (*caller, error) {
	if t.Revision == wire.Jul26 {
		return nil, nil
	}
	options.Revision = min(options.Revision, t.newest)
	if t.Revision != "" {
		options.Revision = t.Revision
	}
	c, err := t.connectWith(options, header)
	if errors.Is(err, driver.ErrRefused) && (t.newest == wire.Jul26 || options.Revision != t.newest) {
		return nil, nil
	}
	return c, err
}

// timed counts an exchange that has just been answered.
func (t *trial) timed(latency time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latencies, t.lastAnswer = append(t.latencies, latency), time.Now()
	if start := t.lastAnswer.Add(-latency); t.firstCall.IsZero() || start.Before(t.firstCall) {
		t.firstCall = start
	}
}

// call makes a request and counts it. Its reply is still to be judged.
func (t *trial) call(c *caller, method, params string) driver.Reply {
	reply := c.Call(t.ctx, method, params)
	if reply.Err == nil {
		t.timed(reply.Latency)
	}
	return reply
}

// ask makes one request, whose failure ends the probe.
func (t *trial) ask(c *caller, when, method, params string) (driver.Reply, error) {
	reply := t.call(c, method, params)
	return reply, t.judge(c, when, reply)
}

// inTime reports whether the deadline leaves room for another round, even one that hangs.
func (t *trial) inTime() bool {
	deadline, _ := t.ctx.Deadline()
	return t.ctx.Err() == nil && time.Until(deadline) > t.Timeout
}
