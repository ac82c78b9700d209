package torture

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/quirk"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// batchLag is how far the answer to a batch may trail that to a later request.
const batchLag = 500 * time.Millisecond

func batch(t *probeRun) error {
	only := fmt.Sprintf("only revision %s has batches", wire.LatestWith(wire.Batches))
	if t.Revision != "" && !has(t.Revision, wire.Batches) {
		return skipped(only + "; choose it with --revision")
	}
	c, err := t.connectLegacy(wire.Batches)
	if err != nil {
		return err
	}
	if c == nil || !has(c.Revision, wire.Batches) {
		return skipped(only + ", and the server does not speak it")
	}
	if err := t.takesBatches(c); err != nil {
		return err
	}
	if err := t.useWorkload(c); err != nil {
		return err
	}
	ping := &job{method: "ping"}
	answered, err := t.ask(c, "between batches", "ping", "")
	if err != nil {
		return err
	}
	// Cancelling a request that is over is the one notification that has no effect and needs no capability.
	notification := driver.Cancellation(answered.Message.ID)
	if err := t.sendBatch(c, []*job{ping, t.work.job(0), t.work.slow}, notification); err != nil {
		return err
	}
	if err := t.sendBatch(c, []*job{{method: "mcpmitm/unknown"}, ping}); err != nil {
		return err
	}
	c.Send("[" + notification + "]")
	if err := t.sendBatch(c, slices.Repeat([]*job{ping}, 8*t.Concurrency)); err != nil {
		return err
	}
	_, err = t.ask(c, "after batches", "ping", "")
	return err
}

// takesBatches skips the probe if the server ignores or refuses a batch of one ping. That takes no long wait to see: pings that
// were sent later have been answered.
func (t *probeRun) takesBatches(c *caller) error {
	pending, raw := startBatch(c, []*job{{method: "ping"}})
	later, err := t.ask(c, "after a batch", "ping", "")
	if err != nil {
		return err
	}
	reply := pending[0].WaitUntil(t.ctx, time.Now().Add(min(t.Timeout, batchLag+4*later.Latency)))
	reply.Request = raw
	t.endRunIfUnauthorized(reply.Status())
	switch {
	case errors.Is(reply.Err, driver.ErrTimeout), errors.Is(reply.Err, driver.ErrDropped):
		pending[0].Cancel()
	case reply.Err != nil:
		return t.judge(c, "in a batch", reply)
	case !reply.OK():
		return skipped(fmt.Sprintf("the server refuses batches, with %q", human.Clip(reply.Text(), 100)))
	default:
		return nil
	}
	if _, err := t.ask(c, "after a batch", "ping", ""); err != nil {
		return err
	}
	if len(t.proxy.Since(t.start).Faults) > 0 {
		return skipped("a batch got no answer, which may be the doing of a fault; leave out --fault to judge the server")
	}
	at, _ := t.proxy.Locate(t.start, c.session, raw)
	t.proxy.Report(quirk.IgnoredBatch.Advice(at))
	return skipped("the server ignores batches")
}

// startBatch sends the jobs, after some other messages, as one batch. It returns that too.
func startBatch(c *caller, jobs []*job, others ...string) ([]*driver.Pending, string) {
	pending, items := make([]*driver.Pending, len(jobs)), slices.Clone(others)
	for i, j := range jobs {
		pending[i] = c.Expect(c.NextID())
		items = append(items, driver.Request(c.Revision, pending[i].ID, j.methodIn(c.Revision), j.params))
	}
	raw := "[" + strings.Join(items, ",") + "]"
	c.Send(raw)
	return pending, raw
}

func (t *probeRun) sendBatch(c *caller, jobs []*job, others ...string) error {
	pending, raw := startBatch(c, jobs, others...)
	size := len(jobs) + len(others)
	when := fmt.Sprintf("in a batch of %d messages", size)
	unanswered := 0
	for _, p := range pending {
		reply := p.Wait(t.ctx)
		reply.Request = raw
		switch {
		case reply.Err == nil && reply.Status() != 0:
			t.endRunIfUnauthorized(reply.Status())
			t.note("a batch of %d messages was refused whole, with status %d", size, reply.Status())
		case reply.Err == nil:
			t.countCall(reply.Latency)
		case errors.Is(reply.Err, driver.ErrTimeout), errors.Is(reply.Err, driver.ErrDropped):
			unanswered++
			p.Cancel()
		default:
			return t.judge(c, when, reply)
		}
	}
	if unanswered == 0 {
		return nil
	}
	if _, err := t.ask(c, "after a batch", "ping", ""); err != nil {
		return err
	}
	t.reportFinding("rpc.unanswered", callRef{session: c.session, request: raw},
		"%s, %d of the %d requests got no answer, though revision %s requires batches", when, unanswered, len(jobs), c.Revision)
	return errProbeDone
}
