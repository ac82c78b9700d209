package torture

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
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
	sleepTool *candidate // one that takes as long as it is told to, if there is one
	slowest   time.Duration
}

func (w *workload) job(i int) *job { return w.jobs[i%len(w.jobs)] }

// callsTool reports whether there is a workload, and a tool in it that works.
func (w *workload) callsTool() bool {
	return w != nil && slices.ContainsFunc(w.jobs, func(j *job) bool { return j.tool != "" && j.result != "" })
}

// hasDone reports whether a request is a call that succeeded in the trials.
func (w *workload) hasDone(request string) bool {
	m := wire.Parse(request)
	params := driver.ToolParams(m.Tool(), m.Param("arguments").Raw)
	return w != nil && slices.ContainsFunc(w.jobs, func(j *job) bool { return j.params == params && j.result != "" })
}

func (w *workload) oneJobPerTool() []*job { return firstOfEachTool(w.jobs) }

// markedJobs returns a job for each tool whose arguments hold a marker.
func (w *workload) markedJobs() []*job {
	unmarked := func(j *job) bool { return j.tool == "" || !strings.Contains(j.params, j.marker) }
	return firstOfEachTool(slices.DeleteFunc(slices.Clone(w.jobs), unmarked))
}

func firstOfEachTool(jobs []*job) (first []*job) {
	for _, j := range jobs {
		if !slices.ContainsFunc(first, func(earlier *job) bool { return earlier.tool == j.tool }) {
			first = append(first, j)
		}
	}
	return first
}

func byLatency(a, b *job) int { return cmp.Compare(a.latency, b.latency) }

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
	if err != nil {
		return nil, err
	}
	return c, t.useWorkload(c)
}

// useWorkload is buildWorkload for a probe that shows little unless a tool can be called.
func (t *probeRun) useWorkload(c *caller) error {
	t.usedWorkload = true
	return t.buildWorkload(c)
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
	args := a.slowArguments(t.marker("slow"), wanted)
	if args == "" {
		return t.work.slow
	}
	return &job{tool: a.tool.Name, method: "tools/call", params: driver.ToolParams(a.tool.Name, args), latency: wanted}
}
