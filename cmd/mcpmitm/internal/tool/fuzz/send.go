package fuzz

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	startUp   = 10 * time.Second      // the least time allowed for a handshake
	restart   = time.Minute           // the same for a program that is known to start, but may be slow to
	lingering = 10 * time.Millisecond // how long a tool's answer is awaited when none is due
)

// pace says how long to wait.
type pace struct {
	timeout time.Duration // for each answer
	settle  time.Duration // at the end, for a server that dies a moment after answering
	until   time.Time     // when to stop sending, if not zero
}

// session returns the open session that carries the given credentials, starting the server if need be.
func (f *Fuzzer) session(ctx context.Context, header http.Header) (*driver.Client, error) {
	key := fmt.Sprint(header)
	if c := f.sessions[key]; c != nil {
		return c, nil
	}
	dial := func() (driver.Conn, error) { return f.pipeline.Dial(header) }
	c, err := driver.Connect(ctx, dial, f.driverOptions())
	if err != nil && len(f.subjects) > 0 {
		return nil, fmt.Errorf("%w: %w", errGone, err)
	} else if err != nil {
		return nil, err
	}
	f.sessions[key], f.Revision = c, c.Revision
	return c, nil
}

func (f *Fuzzer) driverOptions() driver.Options {
	o := driver.Options{Revision: f.Revision, Timeout: max(f.Timeout, startUp), OnMessage: func(m *wire.Message) {
		if m.Error != "" && (m.ID == "" || m.ID == "null") {
			f.unread.Add(1)
		}
	}}
	if f.Target.URL == "" && len(f.subjects) > 0 {
		o.Timeout = max(f.Timeout, restart)
	}
	return o
}

// hangUp ends every session, so that the next input meets a fresh server.
func (f *Fuzzer) hangUp(force bool) {
	for key, c := range f.sessions {
		if force || f.waiting {
			c.Kill()
		}
		c.Close()
		delete(f.sessions, key)
	}
	f.waiting = false
}

// flight is an input that has been sent.
type flight struct {
	input
	pending *driver.Pending // nil if it has no id to be answered by
	since   time.Time       // when it was sent, or the input before it was answered
	unread  int64           // the fuzzer's count when it was sent
}

// send sends inputs of one subject in order, several at a time, and then sees whether the server still answers. It stops
// early if the server dies or hangs, which also ends the session. It returns a verdict for each input that it sent.
func (f *Fuzzer) send(ctx context.Context, inputs []input, p pace) ([]verdict, error) {
	if len(inputs) == 0 {
		return nil, nil
	}
	bare := func(in input) bool { return in.breakage == beforeHandshake }
	if i := slices.IndexFunc(inputs, bare); i >= 0 {
		inputs = inputs[:max(i, 1)]
	}
	c, err := f.connect(ctx, inputs[0].subject.header, bare(inputs[0]))
	if err != nil {
		return nil, err
	}
	if bare(inputs[0]) {
		defer c.Kill()
	}
	before := f.firings()
	var verdicts []verdict
	var flying []flight
	over := false
	landUntil := func(left int) {
		for ; len(flying) > left; flying = flying[1:] {
			v := f.land(ctx, c, flying[0], p)
			verdicts, over = append(verdicts, v), over || v.fatal() || v.spent
			// A server may take one call at a time, and is not to blame for the time that the others queue.
			for i := 1; i < len(flying) && !v.fatal(); i++ {
				flying[i].since = time.Now()
			}
		}
	}
	for _, in := range inputs {
		// An input that may be ignored travels alone, so that the next answer speaks for it.
		landUntil(f.Concurrency - 1)
		if in.optional || over {
			landUntil(0)
		}
		if over || ctx.Err() != nil || !p.until.IsZero() && len(verdicts) > 0 && time.Now().After(p.until) {
			break
		}
		flying = append(flying, f.launch(c, in))
		if in.optional {
			landUntil(0)
		}
	}
	landUntil(0)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if !over {
		if v := f.pulse(ctx, c, p.timeout, p.settle); v.fatal() {
			verdicts[len(verdicts)-1], over = v, true
		} else {
			over = v.spent
		}
	}
	if over {
		f.bury(c, verdicts)
	}
	f.excuse(verdicts, before)
	return verdicts, ctx.Err()
}

func (f *Fuzzer) connect(ctx context.Context, header http.Header, bare bool) (*driver.Client, error) {
	if !bare {
		return f.session(ctx, header)
	}
	f.hangUp(true) // two of some servers cannot run at once
	conn, err := f.pipeline.Dial(header)
	if err != nil {
		return nil, err
	}
	return driver.New(conn, f.driverOptions()), nil
}

func (f *Fuzzer) launch(c *driver.Client, in input) flight {
	raw, fl := f.numbered(in), flight{input: in, since: time.Now(), unread: f.unread.Load()}
	if m := wire.Parse(raw); m.Kind == wire.Request && (m.ID.IsString() || m.ID.IsInteger()) {
		fl.pending = c.Expect(m.ID)
	}
	f.watchFor(raw)
	c.Send(raw)
	return fl
}

// land waits for what comes of an input.
func (f *Fuzzer) land(ctx context.Context, c *driver.Client, fl flight, p pace) verdict {
	deadline := fl.since.Add(p.timeout)
	if fl.optional {
		if fl.breakage == beforeHandshake {
			p.timeout = f.driverOptions().Timeout
		}
		if v := f.pulse(ctx, c, p.timeout, 0); v.outcome == hung && fl.waits {
			return verdict{outcome: unanswered, spent: true}
		} else if v.fatal() || v.spent {
			return v
		}
		deadline = time.Now()
		if !fl.subject.Method || p.settle > 0 {
			deadline = deadline.Add(max(lingering, p.settle))
		}
	}
	if fl.pending == nil {
		return verdict{outcome: unanswered}
	}
	reply := fl.pending.WaitUntil(ctx, deadline)
	switch {
	case errors.Is(reply.Err, driver.ErrBusy):
		driver.NewBackoff(f.Timeout).Wait(ctx, reply.RetryAfter())
	case errors.Is(reply.Err, driver.ErrClosed):
		// Over HTTP, hanging up is a fair way to refuse a request that is too large or unreadable.
		if reply.Message.Raw != "" && (fl.optional || len(fl.call) > 64<<10) && !f.pulse(ctx, c, p.timeout, 0).fatal() {
			return verdict{outcome: refused}
		}
	case reply.Err != nil:
		fl.pending.Cancel()
		if fl.optional {
			f.waiting = f.waiting || fl.waits
			return verdict{outcome: unanswered}
		}
		// A server that cannot read a request, for its size or for a number in it, has no id to refuse it by.
		if f.unread.Load() > fl.unread && !f.pulse(ctx, c, p.timeout, 0).fatal() {
			return verdict{outcome: refused}
		}
	}
	if reply.Err == nil && !fl.waits {
		fl.subject.slowest = max(fl.subject.slowest, reply.Latency)
	}
	return judge(fl.input, reply)
}

// pulse sees whether the server still answers.
func (f *Fuzzer) pulse(ctx context.Context, c *driver.Client, timeout, settle time.Duration) verdict {
	if settle > 0 {
		select {
		case <-c.Done():
		case <-ctx.Done():
		case <-time.After(settle):
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	method := driver.Ping(c.Revision)
	if f.noPing {
		method = "tools/list"
	}
	reply := c.Call(ctx, method, "")
	if reply.Err != nil {
		return failure(reply.Err, "the server stopped answering")
	}
	return verdict{outcome: unanswered, spent: reply.Status() == http.StatusNotFound}
}

// tryPing takes the pulse of a server that has had no input yet, so that no input is blamed for a ping that is never answered.
func (f *Fuzzer) tryPing(ctx context.Context) error {
	c, err := f.session(ctx, nil)
	if err != nil {
		return err
	}
	if f.pulse(ctx, c, f.Timeout, 0).fatal() {
		f.note("the server did not answer %s, so tools/list was used to see whether it still runs", driver.Ping(c.Revision))
		f.noPing = true
		f.hangUp(true)
	}
	return nil
}

// bury ends a session whose server died or hangs, and adds how it died to the verdicts.
func (f *Fuzzer) bury(c *driver.Client, verdicts []verdict) {
	if slices.ContainsFunc(verdicts, func(v verdict) bool { return v.outcome == crashed }) {
		obituary := "the connection ended without an answer"
		if f.Target.URL == "" {
			obituary = c.ExitSummary()
		}
		for i := range verdicts {
			if verdicts[i].fatal() {
				verdicts[i] = verdict{outcome: crashed, finding: idCrash, detail: obituary}
			}
		}
	}
	f.hangUp(true)
}
