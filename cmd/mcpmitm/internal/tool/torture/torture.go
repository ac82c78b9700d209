// Package torture provokes a server's concurrency and isolation bugs, one probe at a time. A probe first learns what the
// server does when left in peace and judges it only against that: without such evidence it makes a note, not a finding.
package torture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/corpus"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Probe is one way to provoke a server. Its run returns a skipped if the server's tools or transport rule it out.
type Probe struct {
	Name, Does string
	run        func(*probeRun) error
	subject    string // how the ids begin of the checks that it provokes, if an earlier probe can set them off too
}

// Probes lists the probes in the order in which they run.
var Probes = []Probe{
	{"parallel", "many calls at once; all must complete, each with its own answer", parallel, ""},
	{"counter", "concurrent increments; none may be lost", counter, ""},
	{"leak", "one session stores a marker; no other may see it", leak, ""},
	{"crosstalk", "many callers use the same ids and progress tokens at once", crosstalk, "leak.cross-session-response"},
	{"sessions", "ids are distinct and unguessable; ended, unknown and stolen ones are refused", sessions, "session."},
	{"streams", "a dropped stream resumes exactly; each message is on one stream", streams, "sse."},
	{"origin", "foreign, look-alike and null origins are refused", origin, ""},
	{"cancel", "calls are cancelled or disconnected at every stage; the server still answers", cancel, "cancel."},
	{"batch", "mixed and large batches are answered in full", batch, "rpc."},
	{"churn", "abandoned sessions and calls; memory, descriptors and children level off", churn, ""},
	{"shutdown", "stdin is closed with calls in flight; the server must exit", shutdown, "leak.process"},
}

// Runner makes one run.
type Runner struct {
	Options
	journal
	proxy *proxy.Proxy

	// What is known of the server.
	newest wire.Revision // the newest revision that it speaks, or the one that the user chose
	tools  []driver.Tool
	work   *workload
	lastID atomic.Int64 // of requests made by hand
	down   atomic.Bool  // it cannot be reached, and is not ours to restart
}

// New returns a runner for valid options. The proxy that is given to Run must pass its events to Observe.
func New(o Options) *Runner {
	if len(o.Probes) == 0 {
		for _, p := range Probes {
			o.Probes = append(o.Probes, p.Name)
		}
	}
	r := &Runner{Options: o}
	r.onFinding = func(c corpus.Case) { r.OnFinding(c) }
	return r
}

// Run runs the chosen probes until ctx ends. It fails only if the server cannot be used at all.
func (r *Runner) Run(ctx context.Context, p *proxy.Proxy) (report.Probes, error) {
	r.proxy = p
	if err := r.inspectServer(ctx); err != nil {
		return nil, err
	}
	var outcomes report.Probes
	for _, probe := range Probes {
		if slices.Contains(r.Probes, probe.Name) && ctx.Err() == nil {
			outcomes = append(outcomes, r.try(ctx, probe))
			r.OnProbe(outcomes[len(outcomes)-1])
		}
	}
	return outcomes, nil
}

// inspectServer learns the server's revision and tools. What the checks find meanwhile, any probe would find again.
func (r *Runner) inspectServer(ctx context.Context) error {
	t := r.begin(ctx, r.Probes[0])
	defer t.end()
	c, err := t.connect(r.Revision, nil)
	if errors.Is(err, driver.ErrTimeout) {
		return fmt.Errorf("%w; raise --timeout if the server is slow to start", err)
	} else if err != nil {
		return err
	}
	r.newest = c.Revision
	if r.Revision != "" && c.Revision != r.Revision {
		return fmt.Errorf("the server answered revision %s with %s; choose that, or leave out --revision", r.Revision, c.Revision)
	}
	r.tools, err = c.Tools(t.ctx)
	if err != nil && c.Offers("tools") {
		return err
	}
	var names []string
	for _, tool := range r.tools {
		names = append(names, tool.Name)
	}
	for _, n := range r.named() {
		if !slices.Contains(names, n.name) {
			return fmt.Errorf("%s: the server has no tool %q%s", n.flag, n.name,
				cmp.Or(human.DidYouMean(n.name, names), "; it lists: "+human.Clip(strings.Join(names, ", "), 300)))
		}
	}
	return nil
}

func (r *Runner) try(ctx context.Context, probe Probe) report.Probe {
	start, t := time.Now(), r.begin(ctx, probe.Name)
	if probe.subject != "" {
		r.checkAfresh(wire.Header{GraceMS: r.Grace.Milliseconds(), Allow: r.Allow})
	}
	err := probe.run(t)
	if lost, ok := errors.AsType[handshakeError](err); ok && t.ctx.Err() == nil {
		t.judgeFailedHandshake(lost)
	}
	late := t.ctx.Err() != nil
	t.end()
	outcome := report.Probe{Name: probe.Name, Status: report.Passed, Notes: t.notes, Seconds: time.Since(start).Seconds()}
	outcome.Measure(t.latencies, t.lastAnswer.Sub(t.firstCall))
	switch {
	case ctx.Err() != nil:
		err = skipped("interrupted")
	case late:
		err = skipped("its deadline of four times --timeout passed; raise --timeout or lower --concurrency")
	case err == nil && t.excused:
		err = skipped("what went wrong may be the doing of a fault; leave out --fault to judge the server")
	}
	if err != nil && !errors.Is(err, errProbeDone) {
		outcome.Status, outcome.Notes = report.Skipped, append([]string{err.Error()}, outcome.Notes...)
	}
	for _, f := range append(r.findings(), r.foundAfresh(probe.subject)...) {
		if outcome.Status != report.Failed {
			outcome.Status = map[wire.Severity]report.Status{wire.Error: report.Failed, wire.Warning: report.Warned}[f.Severity]
		}
		if !slices.Contains(outcome.Findings, f.ID) {
			outcome.Findings = append(outcome.Findings, f.ID)
		}
	}
	return outcome
}

// skipped says why a probe could not judge the server, and what would let it.
type skipped string

func (s skipped) Error() string { return string(s) }

// errProbeDone ends a probe early that has said all it has to say.
var errProbeDone = errors.New("the probe is over")
