// Package gauntlet runs a real client once for every fault at every place in its conversation, and says how it, or its
// server, fared. Running and judging are apart: a verdict is a function of a run's events and the client's output, and is
// held against a peer only where a correct one could have done better.
package gauntlet

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/again"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/stage"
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
	Agent  stage.Agent   // with a host, there is no Client
	Host   *report.Host  // the name and version of the agent's host, if it has one
	Proxy  proxy.Options // for each run; faults and the recording are set here
	Self   string        // the path of mcpmitm

	Judge    wire.Side
	OAuth    bool // the client must sign in, and that is what the plan tests
	Filter   Filter
	Scenario []string // faults to try together, instead of a plan
	Depth    int      // 2 to add a fault wherever one made the client do something new
	Short    bool     // use the short plan

	Jobs     int // zero for one busy run a core, beside those that only wait
	Deadline time.Duration
	Grace    time.Duration
	ExitOnly bool

	Dir        string        // an empty folder for recordings and scenarios
	Baseline   report.Report // problems that are known
	OnlyFaults bool          // the caller has judged traffic like that of the clean runs
	Again      again.Command // what runs one scenario, once it is given --scenario
}

// Gauntlet is a plan that is ready to run.
type Gauntlet struct {
	Config
	Trials []Trial

	ref         *reference
	leftOut     int // by the short plan
	cleanRuns   atomic.Int64
	partialRuns atomic.Int64
	attempts    sync.Map // the result for each list of faults, by keyOf
	escaped     stage.Escaped
	thirdRun    sync.Once
	thirdRunRef *reference
	down        atomic.Bool // the server that all runs share did not recover
}

// Plan runs the client twice without faults, and plans the other runs from what it did.
func Plan(ctx context.Context, c Config) (*Gauntlet, error) {
	g := &Gauntlet{Config: c}
	defer g.escaped.Kill()
	c.Filter.signIn = c.OAuth
	if err := c.Filter.check(c.Judge); err != nil {
		return nil, err
	}
	var clean []*evidence
	for range 2 {
		e, err := g.clean(ctx)
		if err != nil {
			return nil, err
		}
		clean = append(clean, e)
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
	trials, err := g.wholePlan()
	if err != nil {
		return nil, err
	}
	if c.Short {
		short := g.ref.shorten(trials)
		g.leftOut = len(trials) - len(short)
		trials = short
	}
	g.Trials, err = c.Filter.apply(trials)
	return g, err
}

func (g *Gauntlet) wholePlan() ([]Trial, error) {
	if g.OAuth {
		return g.ref.planSignIn()
	}
	return g.ref.planAt(g.ref.places, g.Judge), nil
}

// Describe says what was learnt and what running the plan will do.
func (g *Gauntlet) Describe() string {
	first := g.ref.clean[0]
	text := fmt.Sprintf("a clean run takes %s over %s; making %s", round(g.ref.usual), first.client, human.Count(len(g.Trials), "run"))
	calls := 0
	for _, c := range first.calls {
		if c.Tool != "" {
			calls++
		}
	}
	if calls > 0 {
		text += ", each of which repeats the client's " + human.Count(calls, "tool call")
	}
	return text
}

// Run runs the plan, calling progress after each run. If ctx ends first, the report has the runs that were finished.
func (g *Gauntlet) Run(ctx context.Context, progress func(done, problems int)) (*report.Report, error) {
	defer g.escaped.Kill()
	var done, problems int
	count := func(r *result) {
		done++
		if r.isProblem() {
			problems++
		}
		progress(done, problems)
	}
	results, err := g.runFrom(ctx, 0, count)
	if g.Depth > 1 && len(results) == len(g.Trials) {
		g.Trials = append(g.Trials, g.deeper(results)...)
		var deeper []*result
		deeper, err = g.runFrom(ctx, len(results), count)
		results = append(results, deeper...)
	}
	return g.report(results), err
}

// runFrom makes the trials from some index on, and returns those that were finished. It gives each to count, one at a time.
func (g *Gauntlet) runFrom(ctx context.Context, from int, count func(*result)) ([]*result, error) {
	busy, all := g.slots()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	results := make([]*result, len(g.Trials))
	var (
		wg      sync.WaitGroup
		mu      sync.Mutex
		failure error
	)
	for i := from; i < len(g.Trials); i++ {
		err := all.take(ctx)
		if err == nil {
			err = busy.take(ctx)
		}
		if err != nil {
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
			results[i] = r
			count(r)
		})
	}
	wg.Wait()
	return slices.DeleteFunc(results, func(r *result) bool { return r == nil }), failure
}

// ServerIsDown reports whether the server that all runs share did not recover from one of them.
func (g *Gauntlet) ServerIsDown() bool { return g.down.Load() }

// slots limits how many runs there are at once.
type slots chan struct{}

// take waits for a free slot. It fails if ctx has ended.
func (s slots) take(ctx context.Context) error {
	select {
	case s <- struct{}{}:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (s slots) give() { <-s }

// slots returns the limits on the runs that are at work, and on all runs, those that only wait included.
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
