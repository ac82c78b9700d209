package torture

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func cancel(t *probeRun) error {
	c, err := t.prepare()
	if err != nil {
		return err
	}
	// A server may run cancelled calls to their end, one at a time, and must not look hung for it.
	if 8*t.work.slowest > t.Timeout {
		return skipped("a call takes over an eighth of --timeout; raise it, or name a quicker call with --tool")
	}
	if t.work.sleepTool == nil && t.work.slow.latency < slowCall/4 {
		t.notTested("cancelling a call half-way", "every call is over almost at once", "--tool and --args, with a slower call")
	}
	if err := t.cancelBackToBack(c); err != nil {
		return err
	}
	if err := t.cancelAtEveryStage(c); err != nil {
		return err
	}
	if t.URL == "" {
		return t.watchCancelled(c)
	}
	if err := t.disconnectAtEveryStage(c); err != nil {
		return err
	}
	if !has(c.Revision, wire.CancelByClosing) {
		return nil
	}
	// In older revisions, cancelling and disconnecting are different things, with different code behind them.
	c, err = t.connectLegacy(wire.Handshake)
	if c == nil {
		return err
	}
	if err := t.cancelAtEveryStage(c); err != nil {
		return err
	}
	return t.disconnectAtEveryStage(c)
}

// stages returns the times after its start at which a call is interrupted: at once, early, half-way and at its very end.
func (t *probeRun) stages() []time.Duration {
	length := t.work.slow.latency
	return []time.Duration{0, length / 20, length / 2, length}
}

// interruptions is how many calls are interrupted at a stage: so few that a server which runs them all to their end, one
// at a time, is still free well within the timeout.
func (t *probeRun) interruptions() int {
	return max(1, min(t.Concurrency/4, int(t.Timeout/16/(t.work.slowest+time.Millisecond))))
}

// cancelBackToBack sends runs of calls, each followed at once by its cancellation, as a user does who keeps pressing stop.
// Cancellations then meet calls that are starting or being answered, whatever the server's speed.
func (t *probeRun) cancelBackToBack(c *caller) error {
	const runs, longestRun = 8, 10
	quickest := slices.MinFunc(t.work.jobs, byLatency)
	pairs := max(1, min(longestRun, int(t.Timeout/16/(quickest.latency+time.Millisecond))))
	until := time.Now().Add(t.Timeout / 8)
	for run := 0; run < runs && time.Now().Before(until); run++ {
		for range pairs {
			p, _ := c.Start(quickest.methodIn(c.Revision), quickest.params)
			p.Cancel()
		}
		if err := t.judge(c, "after calls were cancelled as soon as they were made", t.do(c, quickest)); err != nil {
			return err
		}
	}
	return nil
}

func (t *probeRun) cancelAtEveryStage(c *caller) error {
	slow := t.work.slow
	for _, stage := range t.stages() {
		t.inParallel(t.interruptions(), func(int) {
			id := c.NextID()
			c.Send(driver.Request(c.Revision, id, slow.methodIn(c.Revision), driver.WithToken(slow.params, id)))
			t.pause(stage)
			c.Send(driver.Cancellation(id))
		})
	}
	finished := t.do(c, t.work.job(0))
	if err := t.judge(c, "after calls were cancelled", finished); err != nil {
		return err
	}
	c.Send(driver.Cancellation(finished.Message.ID))
	c.Send(driver.Cancellation(finished.Message.ID))
	return t.judge(c, "after a finished call was cancelled", t.do(c, slow))
}

func (t *probeRun) disconnectAtEveryStage(c *caller) error {
	s, err := t.openSession(c.Revision)
	if errors.Is(err, errNotStreamable) {
		return t.disconnectSessions(c)
	}
	if err != nil {
		return err
	}
	for _, stage := range t.stages() {
		t.inParallel(t.interruptions(), func(int) {
			ctx, stop := context.WithTimeout(t.ctx, stage+time.Millisecond)
			defer stop()
			s.postUntil(ctx, s.request(t.work.slow)).until(t.Timeout, never)
		})
	}
	const when = "after calls were disconnected"
	x := s.post(s.request(t.work.job(0)))
	if !x.ok() {
		return x.failure(when)
	}
	if x.finish().Kind != wire.Response && !x.ended {
		return t.reportHang(x.ref(), when, 1, 1)
	}
	return t.judge(c, when, t.do(c, t.work.slow))
}

// disconnectSessions disconnects calls over HTTP+SSE, where that can only be done by ending their whole session.
func (t *probeRun) disconnectSessions(c *caller) error {
	for _, stage := range t.stages() {
		leaver, err := t.connect(c.Revision, nil)
		if err != nil {
			return err
		}
		leaver.Start(t.work.slow.methodIn(c.Revision), t.work.slow.params)
		t.pause(stage)
		leaver.Kill()
	}
	t.pause(t.work.slow.latency)
	return t.judge(c, "after other sessions were disconnected", t.do(c, t.work.slow))
}

// watchCancelled cancels a call that would outlast the grace period, and stays for the checks to see if it is answered.
// Only the modern revisions forbid that.
func (t *probeRun) watchCancelled(c *caller) error {
	length := t.Grace + t.Grace/4 + slowCall
	if t.Quick || !has(c.Revision, wire.Stateless) || t.work.sleepTool == nil || length > t.Timeout {
		return nil
	}
	long := t.jobLasting(length)
	p, _ := c.Start(long.method, long.params)
	if _, err := t.ask(c, "with a long call in flight", driver.Ping(c.Revision), ""); err != nil {
		return err
	}
	p.Cancel()
	if _, err := t.ask(c, "after a long call was cancelled", driver.Ping(c.Revision), ""); err != nil {
		return err
	}
	t.pause(length + t.Grace/4)
	return nil
}
