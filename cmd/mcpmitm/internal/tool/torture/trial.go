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

// candidates returns the tools that may be called.
func (t *probeRun) candidates() []*candidate {
	var all []*candidate
	var unsafe []string
	for _, tool := range t.tools {
		switch {
		case slices.Contains(t.Tools, tool.Name) || len(t.Tools) == 0 && tool.ReadOnly:
			all = append(all, &candidate{properties: propertiesOf(tool, t.Scratch)})
		case len(t.Tools) == 0 && !t.BelongsToProbe(tool.Name):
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
		queue = queue[1:]
		v, found := t.nextVariant(a)
		if !found {
			continue
		}
		marker := t.marker(i)
		args := strings.ReplaceAll(wire.OneLine(t.Args), "{marker}", marker)
		if args == "" {
			args = a.argumentsOf(v, marker, 0)
		}
		j, err := t.tryTool(c, a, marker, args)
		if err != nil {
			return err
		}
		a.noteTrial(v, j != nil)
		if j != nil {
			w.jobs = append(w.jobs, j)
		}
		queue = append(queue, a)
	}
	for _, a := range candidates {
		if a.wait == "" || t.Args != "" || w.sleepTool != nil || a.unsafeToRepeat || len(a.accepted) == 0 {
			continue
		}
		marker := t.marker("slow")
		j, err := t.tryTool(c, a, marker, a.slowArguments(marker, slowCall))
		if err != nil {
			return err
		}
		if j != nil && j.latency >= slowCall*3/4 {
			w.sleepTool, w.slow = a, j
		}
	}
	return nil
}

// trialTime is how long after the first trial a tool may still have one. A quick run saves on repeats, but tries every tool.
func (t *probeRun) trialTime(a *candidate) time.Duration {
	if t.Quick && a.trials > 0 {
		return t.Timeout / 4
	}
	return t.Timeout
}

func (w *workload) has(a *candidate) bool {
	return slices.ContainsFunc(w.jobs, func(j *job) bool { return j.tool == a.tool.Name })
}

// tryTool makes one call alone. It returns nil if the call is of no use: made-up arguments may well be refused, or
// ask for long work, and neither is the server's fault.
func (t *probeRun) tryTool(c *caller, a *candidate, marker, args string) (*job, error) {
	if args == "" {
		a.why = noHarmlessArguments
		return nil, nil
	}
	j := &job{tool: a.tool.Name, method: "tools/call", params: driver.ToolParams(a.tool.Name, args), marker: marker}
	limit := t.Timeout / 4
	if t.Args != "" {
		limit = 2 * t.Timeout
	}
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
		t.noteFailure(c, reply, true)
		a.why = fmt.Sprintf("it refused its arguments with %q", human.Clip(reply.Text(), 100))
		return nil, nil
	case !reply.OK():
		t.note("%s answers these --args with an error: %s", j.tool, human.Clip(reply.Text(), 200))
	}
	j.latency = reply.Latency
	if reply.OK() {
		j.result, j.answer = reply.Message.Result, answerOf(reply)
	}
	t.Arguments.LearnExcept(j.tool, j.result, args)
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
