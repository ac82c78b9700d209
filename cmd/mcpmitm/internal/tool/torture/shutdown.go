package torture

import (
	"cmp"
	"context"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/proxy"
)

func shutdown(t *probeRun) error {
	if t.URL != "" {
		return skipped("an HTTP server has no stdin; give the command that starts it after --")
	}
	c, err := t.prepare()
	if err != nil {
		return err
	}
	// The writes below bypass the driver's queue, where the end of the handshake may still be.
	if _, err := t.ask(c, "with no other call in flight", driver.Ping(c.Revision), ""); err != nil {
		return err
	}
	// A server that takes its calls one at a time may finish them all first, so they are few enough for that.
	slow, child := t.work.slow, c.Conn.(*proxy.Client)
	calls := min(t.Concurrency, max(1, int(t.Timeout/4/(t.work.slowest+time.Millisecond))))
	defer context.AfterFunc(t.ctx, child.Kill)() // a write blocks for as long as the server does not read
	pending := make([]*driver.Pending, calls)
	for i := range pending {
		pending[i] = c.Expect(c.NextID())
		request := driver.Request(c.Revision, pending[i].ID, slow.methodIn(c.Revision), slow.params)
		if err := child.Write([]byte(request)); err != nil {
			return t.judge(c, "with calls in flight", driver.Reply{Err: cmp.Or(t.ctx.Err(), driver.ErrClosed)})
		}
	}
	if err := child.CloseWrite(); err != nil {
		return err
	}
	answered := 0
	for _, p := range pending {
		reply := p.Wait(t.ctx)
		if reply.Err == nil {
			t.countCall(reply.Latency)
			answered++
		}
	}
	if answered < calls {
		t.note("%d of %d calls in flight were answered, which is allowed", answered, calls)
	}
	// The proxy itself stops a server that lingers with nothing to answer. One that still owes answers is left to the probe.
	if answered < calls && t.ctx.Err() == nil {
		select {
		case <-c.Done():
		case <-t.ctx.Done():
		case <-time.After(t.Grace):
			t.reportFinding("leak.process", callRef{session: c.session},
				"the server was still running %s after its stdin was closed, with %d calls unanswered",
				t.Timeout+t.Grace, calls-answered)
			c.Kill()
		}
	}
	return nil
}
