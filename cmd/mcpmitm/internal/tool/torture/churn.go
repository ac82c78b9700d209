package torture

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func churn(t *probeRun) error {
	if t.URL == "" {
		return t.churnProcess()
	}
	c, err := t.connectLegacy(wire.Sessions)
	if c == nil {
		return cmp.Or[error](err, errNoSessions)
	}
	if err := t.abandonSessions(c.Revision); err != nil {
		return err
	}
	t.notTested("leaks of memory, descriptors and children", "only a process that torture starts is measured", "-- COMMAND")
	reply, err := t.ask(c, "after many sessions were abandoned", "ping", "")
	if reply.Status() == http.StatusNotFound {
		t.note("the oldest session was ended to make room")
	}
	return err
}

// abandonSessions opens sessions and leaves them, some half-way through the handshake, until the server refuses one.
// They are deleted only when the probe is over.
func (t *probeRun) abandonSessions(revision wire.Revision) error {
	open := 0
	for round, last := 0, false; !last; round++ {
		openings := make([]*exchange, t.Concurrency)
		last = !t.hasRound(round)
		if last { // a whole burst can slip past a limit, which then shows only to the session after it
			openings = openings[:1]
		}
		t.inParallel(len(openings), func(i int) {
			s := &session{probeRun: t, revision: revision, once: true}
			openings[i] = s.initialize()
			if openings[i].ok() && i%2 == 0 {
				s.post(driver.Initialized).finish()
			}
		})
		tried := len(openings)
		refusals := slices.DeleteFunc(openings, (*exchange).ok)
		open += tried - len(refusals)
		if len(refusals) == 0 {
			continue
		}
		for _, x := range refusals {
			switch {
			case x.status == 0, x.status == http.StatusUnauthorized:
				return x.failure(fmt.Sprintf("with %d sessions abandoned", open))
			case x.status >= 500 && !x.busy():
				t.reportFinding("session.bad-refusal", x.ref(),
					"with %d sessions abandoned, initialize got status %d", open, x.status)
				return errProbeDone
			case open == 0 && x.notStreamable():
				return errNotStreamable
			}
		}
		t.note("the server refused a session cleanly, with status %d", refusals[0].status)
		break
	}
	return nil
}

// The resources that are measured.
const (
	memory = iota
	descriptors
	children
)

// usage is how much of each resource a process and its descendants hold.
type usage [len(resources)]int64

// A resource leaks if it grows by at least its step in each of leakRounds rounds, and then stays. Heaps, pools and caches
// grow too, but by less, or not for so long.
const leakRounds = 12

var resources = [...]struct {
	name       string
	unit, step int64
}{
	memory:      {"MiB of memory", 1 << 20, 4 << 20},
	descriptors: {"descriptors", 1, 1},
	children:    {"child processes", 1, 1},
}

// measure leaves out what the system does not tell, which then never grows.
func measure(ctx context.Context, pid int32) (u usage) {
	p := &process.Process{Pid: pid}
	if info, err := p.MemoryInfoWithContext(ctx); err == nil {
		u[memory] = int64(info.RSS)
	}
	if n, err := p.NumFDsWithContext(ctx); err == nil {
		u[descriptors] = int64(n)
	}
	below, _ := p.ChildrenWithContext(ctx)
	for _, child := range below {
		u[children]++
		for i, n := range measure(ctx, child.Pid) {
			u[i] += n
		}
	}
	return u
}

func (t *probeRun) churnProcess() error {
	c, err := t.prepare()
	if err != nil {
		return err
	}
	pid := int32(c.Conn.(*proxy.Client).PID())
	calls := max(4*t.Concurrency, 128)
	history := []usage{measure(t.ctx, pid)}
	growing := []int{memory, descriptors, children}
	for round := 0; round < leakRounds && len(growing) > 0; round++ {
		if !t.inTime() {
			return skipped("the calls are too slow to tell whether growth stops; raise --timeout")
		}
		replies := make([]driver.Reply, calls)
		t.inParallel(calls, func(i int) {
			j := t.work.job(i)
			if i%5 == 0 {
				p, _ := c.Start(j.methodIn(c.Revision), j.params)
				p.Cancel()
			} else {
				replies[i] = t.do(c, j)
			}
		})
		if err := t.judge(c, "with some calls abandoned", replies...); err != nil {
			return err
		}
		before, now := history[round], measure(t.ctx, pid)
		history = append(history, now)
		growing = slices.DeleteFunc(growing, func(i int) bool { return now[i]-before[i] < resources[i].step })
	}
	if len(growing) == 0 {
		return nil
	}
	if !t.pause(t.Grace) {
		return nil
	}
	settled := measure(t.ctx, pid)
	for _, i := range growing {
		if r := resources[i]; settled[i] >= history[leakRounds-1][i] {
			t.reportFinding("leak.resources", callRef{},
				"%s went from %d to %d, growing in each of %d rounds of %d calls, and stayed there",
				r.name, history[0][i]/r.unit, settled[i]/r.unit, leakRounds, calls)
		}
	}
	return nil
}
