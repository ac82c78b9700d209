package torture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file builds the workload, by trying each tool alone.

// maxRefusals is how many sets of made-up arguments a tool may refuse before it is offered no more.
const maxRefusals = 3

// candidate is a tool that may be called, and how its trials went.
type candidate struct {
	*arguments
	tried          bool
	refusals       int
	unsafeToRepeat bool   // a call was slow or got no answer, so none of its calls is used
	why            string // the last trial failed
}

func (a *candidate) exhausted() bool { return a.unsafeToRepeat || a.refusals >= maxRefusals }

// candidates returns the tools that may be called.
func (t *probeRun) candidates() []*candidate {
	var all []*candidate
	var unsafe []string
	for _, tool := range t.tools {
		switch {
		case slices.Contains(t.Tools, tool.Name) || len(t.Tools) == 0 && tool.ReadOnly:
			all = append(all, &candidate{arguments: newArguments(tool, t.proxy.Invocation.Seed)})
		case len(t.Tools) == 0 && !t.belongsToProbe(tool.Name):
			unsafe = append(unsafe, tool.Name)
		}
	}
	if len(unsafe) > 0 {
		what := human.Count(len(unsafe), "tool") + " (" + human.Clip(strings.Join(unsafe, ", "), 300) + ")"
		t.notTested(what, "not marked read-only", "--tool")
	}
	return all
}

// buildWorkload calls the tools one at a time, for at most one timeout, and keeps the calls that went well. It does so once a run.
func (t *probeRun) buildWorkload(c *caller) error {
	if t.work != nil {
		return nil
	}
	w, candidates := &workload{}, t.candidates()
	// The workload stays even if a tool kills the server, so that the later probes do not kill it again.
	defer func() { t.work = t.finishWorkload(w, candidates) }()
	start, queue := time.Now(), slices.Clone(candidates)
	wanted := max(t.Concurrency, 2*len(queue))
	// The tools take turns. One that is of no use leaves the queue.
	for i := 0; len(queue) > 0 && len(w.jobs) < wanted && time.Since(start) < t.trialTime(queue[0]); i++ {
		a := queue[0]
		j, err := t.tryTool(c, a, t.marker(i), 0)
		if err != nil {
			return err
		}
		if j != nil {
			w.jobs = append(w.jobs, j)
		}
		queue = queue[1:]
		if !a.exhausted() {
			queue = append(queue, a)
		}
	}
	for _, a := range candidates {
		if a.wait == "" || t.Args != "" || w.sleepTool != nil || a.unsafeToRepeat || !w.has(a) {
			continue
		}
		j, err := t.tryTool(c, a, t.marker("slow"), slowCall)
		if err != nil {
			return err
		}
		if j != nil && j.latency >= slowCall*3/4 {
			w.sleepTool, w.slow = a.arguments, j
		}
	}
	return nil
}

// trialTime is how long after the first trial a tool may still have one. A quick run saves on repeats, but tries every tool.
func (t *probeRun) trialTime(a *candidate) time.Duration {
	if t.Quick && a.tried {
		return t.Timeout / 4
	}
	return t.Timeout
}

func (w *workload) has(a *candidate) bool {
	return slices.ContainsFunc(w.jobs, func(j *job) bool { return j.tool == a.tool.Name })
}

// tryTool makes one call alone. It returns nil if the call is of no use: made-up arguments may well be refused, or
// ask for long work, and neither is the server's fault.
func (t *probeRun) tryTool(c *caller, a *candidate, marker string, wait time.Duration) (*job, error) {
	a.tried = true
	j := &job{tool: a.tool.Name, method: "tools/call", marker: marker}
	limit := t.Timeout / 4
	args := strings.ReplaceAll(wire.OneLine(t.Args), "{marker}", marker)
	if t.Args != "" {
		limit = 2 * t.Timeout
	} else {
		args = a.generate(marker, wait)
	}
	if args == "" {
		a.refusals++
		a.why = "no harmless arguments were found"
		return nil, nil
	}
	j.params = driver.ToolParams(j.tool, args)
	ctx, stop := context.WithTimeout(t.ctx, limit)
	defer stop()
	reply := c.Call(ctx, j.method, j.params)
	switch {
	case errors.Is(reply.Err, context.DeadlineExceeded) && t.ctx.Err() == nil:
		a.unsafeToRepeat = true
		a.why = "alone it took over a quarter of --timeout"
		ping := t.call(c, driver.Ping(c.Revision), "")
		if ping.Err != nil {
			return nil, skipped(j.tool + " keeps the server busy; name quicker tools with --tool, or raise --timeout")
		}
		return nil, nil
	case reply.Err != nil:
		a.unsafeToRepeat = true
		a.why = "it got no answer"
		return nil, t.judge(c, "with no other call in flight", reply)
	case !reply.OK() && t.Args == "":
		a.refusals++
		a.why = fmt.Sprintf("it refused its arguments with %q", human.Clip(reply.Text(), 100))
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

// finishWorkload takes out the tools that are of no use, and says which those are.
func (t *probeRun) finishWorkload(w *workload, candidates []*candidate) *workload {
	for _, a := range candidates {
		name := a.tool.Name
		if a.unsafeToRepeat {
			w.jobs = slices.DeleteFunc(w.jobs, func(j *job) bool { return j.tool == name })
		}
		if !w.has(a) {
			why := cmp.Or(a.why, "the trials ended before its turn")
			t.notTested("tool "+name, name+" is left out: "+why, "--tool and --args, or --from")
		}
	}
	if len(w.jobs) == 0 {
		w.jobs = []*job{{method: driver.Ping(t.newest)}}
		if len(t.tools) > 0 {
			w.jobs[0].method = "tools/list"
		}
	}
	slowest := slices.MaxFunc(w.jobs, byLatency)
	if w.slow == nil {
		w.slow = slowest
	}
	w.slowest = max(slowest.latency, w.slow.latency)
	return w
}
