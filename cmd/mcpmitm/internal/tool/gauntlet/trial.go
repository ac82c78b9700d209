package gauntlet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// result is a finished trial.
type result struct {
	Trial
	judgement
	ref      *reference // that it was judged against
	base     string     // of its files
	flaky    bool
	firings  []wire.Firing // the first of each fault
	duration time.Duration

	reactions []reaction // the places that only its faults led to
	convicted string     // the spec of the suspect that it was judged by, if any
	reduced   bool       // it has only those of the trial's faults that matter
}

// isProblem reports whether a run counts against the peer: by a verdict that repeated, or by what an agent told its model.
func (r *result) isProblem() bool {
	isHostError := func(f wire.Finding) bool { return isHostFinding(f) && f.Severity == wire.Error }
	return r.bad() && !r.flaky || slices.ContainsFunc(r.brokenRules, isHostError)
}

// try makes one trial, and makes it again if it ends badly. It is called with a busy slot, and gives that back.
func (g *Gauntlet) try(ctx context.Context, i int, busy slots) (*result, error) {
	trial := g.Trials[i]
	if g.down.Load() {
		busy.give()
		return &result{Trial: trial, judgement: judgement{verdict: Skipped, detail: "the server did not recover from an earlier run"}}, nil
	}
	trial.stem = g.path(fmt.Sprintf("%03d-%s", i+1, slug(trial.Form+" "+trial.Place)))
	whole, err := g.attempt(ctx, trial, trial.stem, busy)
	if err != nil {
		return nil, err
	}
	r, err := g.trySuspects(ctx, whole, busy)
	if err != nil || !r.bad() {
		return r, err
	}
	r, err = g.reduce(ctx, r, busy)
	if err != nil {
		return nil, err
	}
	if len(r.faults) < len(trial.faults) {
		r.reduced = true
		r.detail += " (with only " + strings.Join(titlesOf(r.faults), "; ") + ")"
		err = g.confirm(ctx, r, trial.stem+"-part-again", busy)
		if err != nil || !r.flaky || !whole.bad() {
			return r, err
		}
		// With fewer faults the problem came by luck. With all of them it may still come every time.
		r = whole
	}
	return r, g.confirm(ctx, r, trial.stem+"-again", busy)
}

// attempt makes one run, judges it and saves its scenario. It is called with a busy slot, and gives that back.
func (g *Gauntlet) attempt(ctx context.Context, trial Trial, base string, busy slots) (*result, error) {
	e, err := g.onceInSlot(ctx, base, trial.faults, busy)
	if err != nil {
		return nil, err
	}
	r := &result{Trial: trial, ref: g.ref, base: base, duration: e.ended.Sub(e.started)}
	fired := e.firings()
	for _, f := range fired.faults() {
		r.firings = append(r.firings, fired.of(f)[0].recorded())
	}
	r.judgement = r.ref.judge(e, g.criteria())
	onlyOutputDiffers := r.verdict == Failed && e.exit.Code == 0 && g.Judge == wire.Client
	if (r.bad() || len(r.suspects) > 0) && onlyOutputDiffers {
		r.ref = g.withThirdCleanRun(ctx)
		r.judgement = r.ref.judge(e, g.criteria())
	}
	if trial.After != "" && len(e.unfired) > 0 && !r.bad() {
		r.judgement = judgement{verdict: Skipped, detail: "the second fault never fired"}
	}
	if g.Depth > 1 && trial.After == "" {
		r.reactions = g.ref.reactions(e)
	}
	err = g.writeScenario(r)
	g.attempts.Store(keyOf(trial.faults), *r)
	return r, err
}

func (g *Gauntlet) criteria() criteria {
	return criteria{judged: g.Judge, grace: g.Grace, exitOnly: g.ExitOnly}
}

// onceInSlot gives a busy slot back as soon as the run is over, or only waiting.
func (g *Gauntlet) onceInSlot(ctx context.Context, base string, faults []*fault, busy slots) (*evidence, error) {
	release := sync.OnceFunc(busy.give)
	defer release()
	return g.once(ctx, base, faults, release)
}

// serverRecovered reports whether a server that all runs share still serves a clean one.
func (g *Gauntlet) serverRecovered(ctx context.Context) bool {
	if g.sharesServer() && !g.down.Load() {
		_, err := g.clean(ctx)
		if errors.As(err, new(*CleanError)) {
			g.down.Store(true)
		}
	}
	return !g.down.Load()
}

// confirm repeats a run that was a problem, and marks it as flaky if that is not. An interruption leaves the verdict
// unconfirmed, which is better than losing it.
func (g *Gauntlet) confirm(ctx context.Context, r *result, base string, busy slots) error {
	if !g.serverRecovered(ctx) {
		return nil
	}
	var e *evidence
	err := busy.take(ctx)
	if err == nil {
		e, err = g.onceInSlot(ctx, base, r.faults, busy)
	}
	if err == nil {
		again := r.ref.judge(e, g.criteria())
		if i := slices.IndexFunc(again.suspects, func(s suspect) bool { return s.spec == r.convicted }); i >= 0 {
			again = again.suspects[i].judgement
		}
		r.flaky = !r.confirmedBy(again)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// withThirdCleanRun learns from one more clean run, because two may agree on a word by chance or on a value that drifts.
func (g *Gauntlet) withThirdCleanRun(ctx context.Context) *reference {
	g.thirdRun.Do(func() {
		g.thirdRunRef = g.ref
		e, err := g.clean(ctx)
		if err == nil {
			g.thirdRunRef = learn(append(slices.Clip(g.ref.clean), e), g.Judge)
		}
	})
	return g.thirdRunRef
}

// slug makes a file's name from a trial's.
func slug(text string) string {
	text = strings.NewReplacer("as=", "", "code=", "").Replace(strings.ToLower(text))
	words := strings.FieldsFunc(text, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	name := strings.Join(words, "-")
	return name[:min(len(name), 60)]
}
