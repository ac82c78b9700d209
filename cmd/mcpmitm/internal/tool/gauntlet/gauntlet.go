// Package gauntlet runs a real client once for every fault at every place in its conversation, and says how it, or its
// server, fared. Running and judging are apart: a verdict is a function of a run's events and the client's output, and is
// held against a peer only where a correct one could have done better.
package gauntlet

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// mostWaiting bounds the runs that exist at once when Jobs is left to the gauntlet.
const mostWaiting = 32

// Config says what to run.
type Config struct {
	Client []string // the command, with {server} or {url} in it
	Env    []string
	Proxy  proxy.Options // for each run; faults and the recording are set here
	Relay  []string      // the command that calls Relay with one more argument

	Judge    wire.Side
	Filter   Filter
	Scenario []string // faults to try together, instead of a plan

	Jobs     int // zero for one busy run a core, beside those that only wait
	Deadline time.Duration
	Grace    time.Duration
	ExitOnly bool

	Dir      string                       // an empty folder for recordings and scenarios
	Baseline report.Runs                  // problems that are known
	Again    func(scenario string) string // the command that runs one scenario
}

// Gauntlet is a plan that is ready to run.
type Gauntlet struct {
	Config
	Trials []Trial

	ref         *reference
	cleanRuns   atomic.Int64
	servers     sync.Map // every path that {server} has had
	thirdRun    sync.Once
	thirdRunRef *reference
	down        atomic.Bool // the server that all runs share did not recover
}

// Plan runs the client twice without faults, and plans the other runs from what it did.
func Plan(ctx context.Context, c Config) (_ *Gauntlet, err error) {
	g := &Gauntlet{Config: c}
	defer killEscaped(&g.servers)
	if err := c.Filter.check(c.Judge); err != nil {
		return nil, err
	}
	clean := make([]*evidence, 2)
	for i := range clean {
		clean[i], err = g.clean(ctx)
		if err != nil {
			return nil, err
		}
	}
	g.ref = learn(clean, c.Judge)
	if len(c.Scenario) > 0 {
		trial, err := g.ref.scenarioTrial(c.Scenario)
		g.Trials = []Trial{trial}
		return g, err
	}
	if len(g.ref.places) == 0 {
		return nil, fmt.Errorf("the %s received no message, so there is nowhere to put a fault; see %s", c.Judge, g.path("clean-1.jsonl"))
	}
	g.Trials, err = c.Filter.apply(g.ref.plan(c.Judge))
	return g, err
}

// Describe says what was learnt and what running the plan will do.
func (g *Gauntlet) Describe() string {
	first := g.ref.clean[0]
	text := fmt.Sprintf("a clean run takes %s over %s; making %s", round(g.ref.usual), first.client, human.Count(len(g.Trials), "run"))
	if calls := len(slices.DeleteFunc(slices.Clone(first.calls), func(c *call) bool { return c.Tool == "" })); calls > 0 {
		text += ", each of which repeats the client's " + human.Count(calls, "tool call")
	}
	return text
}

// result is a finished trial.
type result struct {
	Trial
	judgement
	base     string // of its files
	flaky    bool
	firing   *wire.Firing
	duration time.Duration
}

// Run runs the plan, calling progress after each run. If ctx ends first, the report has the runs that were finished.
func (g *Gauntlet) Run(ctx context.Context, progress func(done, problems int)) (*report.Report, error) {
	defer killEscaped(&g.servers)
	busy, all := g.slots()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	results := make([]*result, len(g.Trials))
	var (
		wg             sync.WaitGroup
		mu             sync.Mutex
		done, problems int
		failure        error
	)
	for i := range g.Trials {
		if !all.take(ctx) || !busy.take(ctx) {
			break
		}
		wg.Go(func() {
			defer all.give()
			r, err := g.try(ctx, i, busy)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				if ctx.Err() == nil {
					failure = err
					cancel(err)
				}
				return
			}
			results[i], done = r, done+1
			if r.bad() && !r.flaky {
				problems++
			}
			progress(done, problems)
		})
	}
	wg.Wait()
	return g.report(slices.DeleteFunc(results, func(r *result) bool { return r == nil })), failure
}

type slots chan struct{}

func (s slots) take(ctx context.Context) bool {
	select {
	case s <- struct{}{}:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

func (s slots) give() { <-s }

func (g *Gauntlet) slots() (busy, all slots) {
	switch {
	case g.Jobs > 0:
		return make(slots, g.Jobs), make(slots, g.Jobs)
	case g.sharesServer():
		return make(slots, 1), make(slots, 1)
	}
	cores := runtime.GOMAXPROCS(0)
	return make(slots, cores), make(slots, max(cores, mostWaiting))
}

// sharesServer reports whether what one run does to the judged server can spoil another.
func (g *Gauntlet) sharesServer() bool { return g.Judge == wire.Server && g.Proxy.Target.URL != "" }

// try makes one trial, and makes it again if it ends badly. It is called with a busy slot, and gives that back.
func (g *Gauntlet) try(ctx context.Context, i int, busy slots) (*result, error) {
	r := &result{Trial: g.Trials[i]}
	r.base = g.path(fmt.Sprintf("%03d-%s", i+1, slug(r.Form+" "+r.Place)))
	attempt := func(base string) (*evidence, error) {
		release := sync.OnceFunc(busy.give)
		defer release()
		return g.once(ctx, base, r.faults, release)
	}
	if g.down.Load() {
		busy.give()
		r.judgement, r.base = judgement{verdict: Skipped, evidence: "the server did not recover from an earlier run"}, ""
		return r, nil
	}
	e, err := attempt(r.base)
	if err != nil {
		return nil, err
	}
	r.duration = e.ended.Sub(e.started)
	if e.hit != nil {
		r.firing = &wire.Firing{Fault: e.faults[0], Session: e.hit.Session, Seq: e.hit.Seq}
	}
	ref, by := g.ref, criteria{g.Judge, g.Grace, g.ExitOnly}
	r.judgement = ref.judge(e, r.faults, by)
	if r.bad() && r.verdict == Failed && e.exit.Code == 0 && g.Judge == wire.Client {
		ref = g.withThirdCleanRun(ctx)
		r.judgement = ref.judge(e, r.faults, by)
	}
	if err := g.writeScenario(r); err != nil || !r.bad() {
		return r, err
	}
	if g.sharesServer() {
		if _, err := g.clean(ctx); errors.As(err, new(*CleanError)) {
			g.down.Store(true)
			return r, nil
		}
	}
	// An interruption leaves the verdict unconfirmed, which is better than losing it.
	if !busy.take(ctx) {
		return r, nil
	}
	e, err = attempt(r.base + "-again")
	if ctx.Err() != nil {
		return r, nil
	} else if err != nil {
		return nil, err
	}
	r.flaky = !r.confirmedBy(ref.judge(e, r.faults, by))
	return r, nil
}

// withThirdCleanRun learns from one more clean run, because two may agree on a word by chance or on a value that drifts.
func (g *Gauntlet) withThirdCleanRun(ctx context.Context) *reference {
	g.thirdRun.Do(func() {
		g.thirdRunRef = g.ref
		if e, err := g.clean(ctx); err == nil {
			g.thirdRunRef = learn(append(slices.Clip(g.ref.clean), e), g.Judge)
		}
	})
	return g.thirdRunRef
}

func slug(text string) string {
	words := strings.FieldsFunc(strings.NewReplacer("as=", "", "code=", "").Replace(strings.ToLower(text)), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9')
	})
	name := strings.Join(words, "-")
	return name[:min(len(name), 60)]
}
