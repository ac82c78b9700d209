package torture

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/driver"
	"github.com/mcpmitm/mcpmitm/internal/wire"
	"github.com/mcpmitm/mcpmitm/invariant"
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
	if t.Revision == wire.Modern {
		return nil, nil
	}
	if options.Revision = min(options.Revision, t.newest); t.Revision != "" {
		options.Revision = t.Revision
	}
	c, err := t.connectWith(options, header)
	if errors.Is(err, driver.ErrRefused) && (t.newest == wire.Modern || options.Revision != t.newest) {
		return nil, nil
	}
	return c, err
}

// cannotConnect judges a server that took a session before, and now takes none.
func (t *trial) cannotConnect(err error) {
	switch {
	case t.down.Load() || t.URL == "": // a new process that fails to start has not been tortured yet
	case errors.Is(err, driver.ErrTimeout):
		t.down.Store(true)
		t.accuse("torture.hang", evidence{}, "the server no longer answers a handshake")
	case errors.Is(err, driver.ErrUnreachable):
		t.down.Store(true)
		t.accuse("torture.crash", evidence{}, "the server has gone: %v", err)
	}
}

// evidence is the request that a finding is about, and the answer if there was one.
type evidence struct{ session, request, answer string }

func (c *caller) evidence(reply driver.Reply) evidence {
	return evidence{c.session, reply.Request, reply.Message.Raw}
}

// accuse makes a finding, once in a probe, unless the checks have made it or a fault may be to blame.
func (t *trial) accuse(id string, e evidence, format string, args ...any) {
	t.mu.Lock()
	again := slices.Contains(t.accused, id)
	t.accused = append(t.accused, id)
	t.mu.Unlock()
	if again {
		return
	}
	t.proxy.Sync()
	check, _ := invariant.Lookup(id)
	at := t.locate(e.session, e.request)
	f := check.Finding(wire.Server, at.Session, at.Seq, fmt.Sprintf(format, args...))
	if f.Excerpt = e.answer; id == "leak.cross-session-data" {
		f.Severity = wire.Error // the probe has proved what traffic alone can only suggest
	}
	switch {
	case slices.ContainsFunc(t.findings(), func(o wire.Finding) bool { return o.ID == id && o.Severity == f.Severity }):
	case t.mayBeFault(id):
		t.note("not counted, because a fault fired: %s", f.Message)
		t.mu.Lock()
		t.withheld = true
		t.mu.Unlock()
	default:
		t.proxy.Report(f)
	}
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

// judge reports a crash or a hang among replies to calls that were made together, and then returns errOver.
func (t *trial) judge(c *caller, when string, replies ...driver.Reply) error {
	failed := slices.DeleteFunc(slices.Clone(replies), func(r driver.Reply) bool { return r.Err == nil })
	with := func(err error) int {
		return slices.IndexFunc(failed, func(r driver.Reply) bool { return errors.Is(r.Err, err) })
	}
	switch {
	case len(failed) == 0:
		return nil
	case with(driver.ErrClosed) >= 0 && t.URL == "":
		t.accuse("torture.crash", c.evidence(failed[with(driver.ErrClosed)]), "%s, %s", when, c.Obituary())
		return errOver
	case with(driver.ErrClosed) >= 0:
		lost := failed[with(driver.ErrClosed)]
		return t.judgeRemote(c.evidence(lost), when, lost.Err)
	case with(driver.ErrTimeout) >= 0:
		err := t.hung(c.evidence(failed[with(driver.ErrTimeout)]), when, len(failed), len(replies))
		c.Kill()
		return err
	case with(driver.ErrBusy) >= 0:
		return errBusy
	}
	return failed[0].Err
}

// judgeRemote tells a server that has gone from one that lost a connection.
func (t *trial) judgeRemote(e evidence, when string, cause error) error {
	_, err := t.connectWith(driver.Options{Revision: t.newest}, nil)
	if errors.Is(err, driver.ErrUnreachable) {
		t.accuse("torture.crash", e, "%s, the server went away and did not come back: %v", when, cause)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.down.Store(!t.withheld)
		return errOver
	}
	if !errors.Is(cause, driver.ErrDropped) {
		return skipped(fmt.Sprintf("%s, a connection failed though the server is up (%v); lower --concurrency", when, cause))
	}
	t.accuse("rpc.unanswered", e, "%s, the server dropped %s: %v", when, describe(e.request), cause)
	return errOver
}

// hung reports a hang, unless the server was still working through the calls when their time was up.
func (t *trial) hung(e evidence, when string, lost, of int) error {
	t.mu.Lock()
	quiet := time.Since(t.lastAnswer)
	t.mu.Unlock()
	if quiet < t.Timeout/2 || t.work != nil && quiet < 2*t.work.slowest {
		return skipped(fmt.Sprintf("%s, the server was slow but still answering; raise --timeout or lower --concurrency", when))
	}
	if of > 1 {
		t.accuse("torture.hang", e, "%s, %d got no answer in %s, among them %s", when, lost, t.Timeout, describe(e.request))
	} else {
		t.accuse("torture.hang", e, "%s, %s got no answer in %s", when, describe(e.request), t.Timeout)
	}
	return errOver
}

// describe names a request for a person.
func describe(request string) string {
	m := wire.Parse(request)
	switch {
	case m.Tool() != "":
		return m.Tool() + " " + wire.Clip(m.Param("arguments").Raw, 100)
	case m.Method != "":
		return m.Method
	}
	return "a request"
}

// inTime reports whether the deadline leaves room for another round, even one that hangs.
func (t *trial) inTime() bool {
	deadline, _ := t.ctx.Deadline()
	return t.ctx.Err() == nil && time.Until(deadline) > t.Timeout
}
