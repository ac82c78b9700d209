package torture

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// slowCall is how long a call is asked to take, where a probe needs one in flight.
const slowCall = 120 * time.Millisecond

// job is a request that may be made freely, with what it gave when it was made alone.
type job struct {
	tool, method, params string
	marker               string
	result, answer       string // the first is empty if the call failed
	latency              time.Duration
}

// workload is the jobs that probes share. There is always at least one.
type workload struct {
	jobs      []*job
	slow      *job       // the one that stays in flight for longest
	sleepTool *arguments // of a tool that takes as long as it is told to, if there is one
	slowest   time.Duration
}

func (w *workload) job(i int) *job { return w.jobs[i%len(w.jobs)] }

// answerOf returns the part of a good reply that does not depend on the revision or the request's id.
func answerOf(reply driver.Reply) string {
	if !reply.OK() {
		return ""
	}
	if content := reply.Result("content").Raw; content != "" && content != "[]" {
		return content
	}
	return reply.Result("structuredContent").Raw
}

// prepare opens a session in the server's newest revision, and makes sure that there is a workload.
func (t *probeRun) prepare() (*caller, error) {
	c, err := t.connect(t.newest, nil)
	if err == nil && t.work == nil {
		err = t.buildWorkload(c)
	}
	return c, err
}

// buildWorkload calls the tools one at a time, for at most one timeout, and keeps the calls that went well.
func (t *probeRun) buildWorkload(c *caller) error {
	var tools []*arguments
	for _, tool := range t.tools {
		if slices.Contains(t.Tools, tool.Name) || len(t.Tools) == 0 && tool.ReadOnly {
			tools = append(tools, newArguments(tool, t.proxy.Invocation.Seed))
		}
	}
	w := &workload{}
	until := time.Now().Add(t.Timeout)
	// The workload stays even if a tool kills the server, so that the later probes do not kill it again.
	defer func() { t.work = t.finishWorkload(w) }()
	candidates := slices.Clone(tools)
	wanted := max(t.Concurrency, 2*len(tools))
	// The tools take turns. One that is of no use leaves the queue.
	for i := 0; len(tools) > 0 && len(w.jobs) < wanted && time.Now().Before(until); i++ {
		a := tools[0]
		j, err := t.tryTool(c, a, t.marker(i), 0)
		if err != nil {
			return err
		}
		tools = tools[1:]
		if j != nil {
			w.jobs = append(w.jobs, j)
			tools = append(tools, a)
		}
	}
	for _, a := range candidates {
		if a.wait == "" || t.Args != "" || w.sleepTool != nil || !slices.Contains(tools, a) {
			continue
		}
		j, err := t.tryTool(c, a, t.marker("slow"), slowCall)
		if err != nil {
			return err
		}
		if j != nil && j.latency >= slowCall*3/4 {
			w.sleepTool, w.slow = a, j
		}
	}
	return nil
}

// tryTool makes one call alone. It returns nil if the tool is of no use: made-up arguments may well be refused, or
// ask for long work, and neither is the server's fault.
func (t *probeRun) tryTool(c *caller, a *arguments, marker string, wait time.Duration) (*job, error) {
	j := &job{tool: a.tool.Name, method: "tools/call", marker: marker}
	limit := t.Timeout / 4
	args := strings.ReplaceAll(wire.OneLine(t.Args), "{marker}", marker)
	if t.Args != "" {
		limit = 2 * t.Timeout
	} else {
		args = a.generate(marker, wait)
	}
	if args == "" {
		t.note("%s is left out: no harmless arguments were found; give some with --tool and --args", j.tool)
		return nil, nil
	}
	j.params = driver.ToolParams(j.tool, args)
	ctx, stop := context.WithTimeout(t.ctx, limit)
	defer stop()
	reply := c.Call(ctx, j.method, j.params)
	switch {
	case errors.Is(reply.Err, context.DeadlineExceeded) && t.ctx.Err() == nil:
		t.note("%s is left out: alone it took over a quarter of --timeout", j.tool)
		ping := t.call(c, driver.Ping(c.Revision), "")
		if ping.Err != nil {
			return nil, skipped(j.tool + " keeps the server busy; name quicker tools with --tool, or raise --timeout")
		}
		return nil, nil
	case reply.Err != nil:
		return nil, t.judge(c, "with no other call in flight", reply)
	case !reply.OK() && t.Args == "":
		t.note("%s is left out: it refused made-up arguments; give real ones with --tool and --args", j.tool)
		return nil, nil
	case !reply.OK():
		t.note("%s answers these --args with an error: %s", j.tool, human.Clip(reply.Text(), 200))
	}
	j.latency = reply.Latency
	if reply.OK() {
		j.result, j.answer = reply.Message.Result, answerOf(reply)
	}
	return j, nil
}

func (t *probeRun) finishWorkload(w *workload) *workload {
	if len(w.jobs) == 0 {
		t.note("no tool could be called, so only the protocol is under load; name one with --tool")
		w.jobs = []*job{{method: driver.Ping(t.newest)}}
		if len(t.tools) > 0 {
			w.jobs[0].method = "tools/list"
		}
	}
	slowest := slices.MaxFunc(w.jobs, func(a, b *job) int { return cmp.Compare(a.latency, b.latency) })
	if w.slow == nil {
		w.slow = slowest
	}
	w.slowest = max(slowest.latency, w.slow.latency)
	return w
}

// methodIn returns the job's method in a revision, since the eras have different ways to ping.
func (j *job) methodIn(revision wire.Revision) string {
	if j.method == "ping" || j.method == "server/discover" {
		return driver.Ping(revision)
	}
	return j.method
}

func (t *probeRun) do(c *caller, j *job) driver.Reply {
	return t.call(c, j.methodIn(c.Revision), j.params)
}

// jobLasting returns a job that takes about as long as wanted if a tool can be told to, and else the slowest there is.
func (t *probeRun) jobLasting(wanted time.Duration) *job {
	t.mu.Lock()
	defer t.mu.Unlock()
	a := t.work.sleepTool
	if a == nil {
		return t.work.slow
	}
	args := a.generate(t.marker("slow"), wanted)
	if args == "" {
		return t.work.slow
	}
	return &job{tool: a.tool.Name, method: "tools/call", params: driver.ToolParams(a.tool.Name, args), latency: wanted}
}
