// Package torture provokes a server's concurrency and isolation bugs, one probe at a time. A probe first learns what the
// server does with no other load and judges it only against that: without such evidence it makes a note, not a finding.
package torture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/arguments"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/finding"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/crash"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/glob"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Probe is one way to provoke a server. Its run returns an error of type skipped if the server's tools or transport rule it out.
type Probe struct {
	Name, Does string
	run        func(*probeRun) error
	// provokes is a glob for the checks that the probe sets off. Their findings fail it even if an earlier probe saw them first.
	provokes string
}

// Probes lists the probes in the order in which they run.
var Probes = []Probe{
	{"parallel", "many calls at once; all must complete, each with its own answer", parallel, ""},
	{"counter", "concurrent increments; none may be lost", counter, ""},
	{"writes", "many values are stored at once; all must be kept", writes, ""},
	{"leak", "one session stores a marker; no other may see it", leak, ""},
	{"crosstalk", "many callers use the same ids and progress tokens at once; none may see another's text", crosstalk, leakedResponse},
	{"sessions", "ids are distinct and unguessable; ended, unknown and stolen ones are refused", sessions, "session.*"},
	{"streams", "a dropped stream resumes exactly; each message is on one stream", streams, "sse.*"},
	{"origin", "foreign, look-alike and null origins are refused", origin, ""},
	{"cancel", "calls are cancelled or disconnected at every stage; the server still answers", cancel, "cancel.*"},
	{"batch", "mixed and large batches are answered in full", batch, "rpc.*"},
	{"churn", "abandoned sessions and calls; memory, descriptors and children level off", churn, ""},
	{"shutdown", "stdin is closed with calls in flight; the server must exit", shutdown, "leak.process"},
}

// Runner makes one run.
type Runner struct {
	Options
	proxy       *rig.Rig
	saving      saving
	outcomes    report.Probes
	coverage    coverage
	interrupted bool
	isolated    bool // the user says that sessions share nothing
	wantedTool  bool // a probe needed a tool to call
	calledTool  bool // and some probe had one that worked

	// What is known of the server.
	newest        wire.Revision // the newest revision that it speaks, or the one that the user chose
	tools         []driver.Tool
	work          *workload
	loggedAtStart crash.Exceptions
	lastID        atomic.Int64 // of requests made by hand
	down          atomic.Bool  // it cannot be reached, and is not ours to restart
}

// New returns a runner for valid options.
func New(o Options) *Runner {
	if len(o.Probes) == 0 {
		for _, p := range Probes {
			o.Probes = append(o.Probes, p.Name)
		}
	}
	o.Arguments = cmp.Or(o.Arguments, &arguments.Source{})
	return &Runner{Options: o}
}

// Configure makes the proxy fit for the run.
func (r *Runner) Configure(o *proxy.Options) {
	o.SkipUnanswered = true // probes abandon calls on purpose, and report real hangs themselves
	r.isolated = o.Isolated
	o.Secrets = cmp.Or(o.Secrets, secret.NewSet())
	o.Secrets.AddHeaders(r.OtherHeader)
	o.MaxSessions = max(proxy.DefaultMaxSessions, 8*r.Concurrency)
}

// Run runs the chosen probes until ctx ends. It fails if the server cannot be used at all, and with rig.EndedEarly if the
// work was cut short or next to nothing was tested.
func (r *Runner) Run(ctx context.Context, on *rig.Rig) error {
	r.proxy = on
	on.OnFinding(r.save)
	if err := r.inspectServer(ctx); err != nil {
		return err
	}
	r.loggedAtStart = on.Exceptions(rig.Mark{})
	for _, probe := range Probes {
		if slices.Contains(r.Probes, probe.Name) && ctx.Err() == nil {
			outcome := r.runProbe(ctx, probe)
			r.outcomes = append(r.outcomes, outcome)
			r.Log.Info().Str("probe", outcome.Name).Msg(outcome.String())
		}
	}
	r.interrupted = ctx.Err() != nil
	if r.Quick {
		r.notTested("narrow races, and what shows only after a long wait", "this was a quick run", "torture without --quick")
	}
	if cause := r.whyUnconvincing(); cause != nil && !r.interrupted {
		return rig.EndedEarly{Cause: cause, RanToEnd: r.cutShort() == nil}
	}
	return nil
}

// Complete adds the run's outcome to a report that has the findings of the closed rig.
func (r *Runner) Complete(out *report.Report) {
	r.saving.mu.Lock()
	defer r.saving.mu.Unlock()
	finding.CopyCommands(out.Findings, r.saving.saved)
	out.Probes = r.outcomes
	out.NotTested = append(out.NotTested, r.coverage.notTested...)
	if r.interrupted {
		out.AddNotTested(wire.NotTested{What: "the remaining probes", Why: "the run was interrupted, so not every probe ran"})
	}
}

// inspectServer learns the server's revision and tools. What the checks find meanwhile, any probe would find again.
func (r *Runner) inspectServer(ctx context.Context) error {
	t := r.begin(ctx, r.Probes[0])
	defer t.end()
	c, err := t.connect(r.Revision, nil)
	if errors.Is(err, driver.ErrTimeout) {
		return fmt.Errorf("%w; raise --timeout if the server is slow to start", err)
	}
	if err != nil {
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
	if err := driver.RequireTools("skip-tool", r.Skip, r.tools); err != nil {
		return err
	}
	r.tools = slices.DeleteFunc(r.tools, func(tool driver.Tool) bool { return glob.MatchAny(r.Skip, tool.Name) })
	names := driver.Names(r.tools)
	for _, n := range r.named() {
		if !slices.Contains(names, n.name) {
			hint := cmp.Or(human.DidYouMean(n.name, names), "; it lists: "+human.Clip(strings.Join(names, ", "), 300))
			return flagerr.ValueErrorf(strings.TrimPrefix(n.flag, "--"), n.name,
				"%s: the server has no tool %q%s", n.flag, n.name, hint)
		}
	}
	return nil
}
