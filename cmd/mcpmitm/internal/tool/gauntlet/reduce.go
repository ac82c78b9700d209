package gauntlet

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/mutate"
)

// with returns the result of a run with only some of a result's faults. No such run is made twice.
func (g *Gauntlet) with(ctx context.Context, whole *result, faults []*fault, busy slots) (*result, error) {
	trial := whole.Trial
	trial.faults = faults
	if made, ok := g.attempts.Load(keyOf(faults)); ok {
		r := made.(result)
		r.Trial = trial
		return &r, nil
	}
	if err := busy.take(ctx); err != nil {
		return nil, err
	}
	return g.attempt(ctx, trial, fmt.Sprintf("%s-part-%d", whole.stem, g.partialRuns.Add(1)), busy)
}

func keyOf(faults []*fault) string { return strings.Join(titlesOf(faults), "\n") }

func titlesOf(faults []*fault) []string {
	var titles []string
	for _, f := range faults {
		titles = append(titles, f.title())
	}
	return titles
}

func without(faults []*fault, left *fault) []*fault {
	return slices.DeleteFunc(slices.Clone(faults), func(f *fault) bool { return f.spec == left.spec })
}

// trySuspects runs each of a result's suspects alone. The first run that is a problem takes the result's place. A legal fault that
// does harm only beside the others is to blame if the client survives those.
func (g *Gauntlet) trySuspects(ctx context.Context, together *result, busy slots) (*result, error) {
	for _, s := range together.suspects {
		alone, err := g.with(ctx, together, []*fault{s.fault}, busy)
		if err != nil || alone.bad() {
			return alone, err
		}
		if !s.effects.Has(mutate.Legal) {
			continue
		}
		others, err := g.with(ctx, together, without(together.faults, s.fault), busy)
		if err != nil {
			return nil, err
		}
		if others.verdict == Survived {
			together.judgement, together.convicted = s.judgement, s.spec
			return together, nil
		}
	}
	return together, nil
}

// reduce leaves out each fault of a problem that the problem does not need. If it is interrupted, it returns what it has.
func (g *Gauntlet) reduce(ctx context.Context, r *result, busy slots) (*result, error) {
	for i := 0; i < len(r.faults) && len(r.faults) > 1 && g.serverRecovered(ctx); {
		if r.verdict == Raced && r.faults[i].effects == mutate.Delays {
			i++ // without its delay, a race repeats only by luck
			continue
		}
		fewer, err := g.with(ctx, r, slices.Delete(slices.Clone(r.faults), i, i+1), busy)
		if err == nil {
			fewer, err = g.trySuspects(ctx, fewer, busy)
		}
		switch {
		case ctx.Err() != nil:
			return r, nil
		case err != nil:
			return nil, err
		case r.confirmedBy(fewer.judgement):
			r, i = fewer, 0
		default:
			i++
		}
	}
	return r, nil
}
