package torture

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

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
	if t.work == nil {
		if err := t.buildWorkload(c); err != nil {
			return err
		}
	}
	ping := &job{method: "ping"}
	answered, err := t.ask(c, "before any batch", "ping", "")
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

func (t *probeRun) sendBatch(c *caller, jobs []*job, others ...string) error {
	pending, items := make([]*driver.Pending, len(jobs)), slices.Clone(others)
	for i, j := range jobs {
		pending[i] = c.Expect(c.NextID())
		items = append(items, driver.Request(c.Revision, pending[i].ID, j.methodIn(c.Revision), j.params))
	}
	raw := "[" + strings.Join(items, ",") + "]"
	c.Send(raw)
	when := fmt.Sprintf("in a batch of %d messages", len(items))
	unanswered := 0
	for _, p := range pending {
		reply := p.Wait(t.ctx)
		reply.Request = raw
		switch {
		case reply.Err == nil && reply.Status() != 0:
			t.note("a batch of %d messages was refused whole, with status %d", len(items), reply.Status())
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
