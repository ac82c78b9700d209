package fuzz

import (
	"context"
	"slices"
	"time"
)

const (
	maxTrials = 200                    // for shrinking one finding
	maxHangs  = 15                     // among them, since each takes a while
	settling  = 200 * time.Millisecond // for what follows an answer: a late death, or a command run in the background
)

// trial asks again and again whether some inputs give one finding.
type trial struct {
	*Fuzzer
	want   string
	fresh  bool // each trial meets a fresh server, since what no single input does depends on what came before
	settle bool

	trials, hangs int
	err           error // after which nothing more is sent
}

// run returns the verdict that has the wanted finding, or else one that has none.
func (t *trial) run(ctx context.Context, inputs []input, timeout time.Duration) (last verdict, err error) {
	p, before := pace{timeout: timeout}, 0
	if t.settle {
		p.settle = settling
	}
	if !isOwn(t.want) {
		if _, err := t.session(ctx, inputs[0].subject.header); err != nil {
			return last, err
		}
		before = t.occurrences(t.want)
	}
	t.collectRuns()
	t.markers = nil
	for rest := inputs; len(rest) > 0 && !last.fatal(); {
		verdicts, err := t.send(ctx, rest, p)
		if err != nil {
			return verdict{}, err
		}
		if i := slices.IndexFunc(verdicts, func(v verdict) bool { return v.finding == t.want }); i >= 0 {
			return verdicts[i], nil
		}
		last, rest = verdicts[len(verdicts)-1], rest[len(verdicts):]
	}
	t.collectRuns()
	last.finding = ""
	if t.want == idCommandRan && slices.ContainsFunc(inputs, func(in input) bool { return ranMarker(in, t.markers) }) ||
		!isOwn(t.want) && t.occurrences(t.want) > before {
		last.finding = t.want
	}
	return last, nil
}

// confirm runs inputs on a fresh server, with the full timeout.
func (t *trial) confirm(ctx context.Context, inputs []input) (verdict, error) {
	if t.err != nil {
		return verdict{}, t.err
	}
	t.hangUp(true)
	t.judgeAfresh(!isOwn(t.want))
	return t.run(ctx, inputs, t.Timeout)
}

// fails reports whether inputs give the finding. It says no once the trials are used up.
func (t *trial) fails(ctx context.Context, inputs []input) bool {
	t.trials++
	if t.spent() || len(inputs) == 0 {
		return false
	}
	t.showProgress("shrinking for " + inputs[0].subject.Name)
	if t.fresh {
		t.hangUp(true)
	}
	var v verdict
	v, t.err = t.run(ctx, inputs, t.briefly(inputs[0].subject))
	if v.outcome == hung {
		t.hangs++
	}
	return v.finding != ""
}

func (t *trial) spent() bool { return t.err != nil || t.trials > maxTrials || t.hangs >= maxHangs }

// least returns the smallest n up to most that fails, given that most does, as if every larger one did too.
func least(most int, fails func(n int) bool) int {
	for low := 0; low < most; {
		if middle := low + (most-low)/2; fails(middle) {
			most = middle
		} else {
			low = middle + 1
		}
	}
	return most
}

// shrink returns fewer and simpler inputs that give the finding, and if it is one input, the parts of it that matter.
func (t *trial) shrink(ctx context.Context, inputs []input) ([]input, []mark) {
	if len(inputs) > 1 {
		inputs = inputs[:least(len(inputs), func(n int) bool { return t.fails(ctx, inputs[:n]) })]
		inputs = inputs[len(inputs)-least(len(inputs), func(n int) bool { return t.fails(ctx, inputs[len(inputs)-n:]) }):]
		for i := len(inputs) - 2; i > 0 && len(inputs) <= 20; i-- {
			if fewer := slices.Delete(slices.Clone(inputs), i, i+1); t.fails(ctx, fewer) {
				inputs = fewer
			}
		}
	}
	inputs = slices.Clone(inputs)
	for i, in := range inputs {
		if in.breakage != "" || len(inputs) > 4 {
			continue
		}
		s := &shrinker{trial: t, before: inputs[:i], in: in, after: inputs[i+1:]}
		s.prune(ctx)
		s.simplify(ctx, nil)
		inputs[i] = s.in
		if len(inputs) == 1 {
			return inputs, s.marks(ctx)
		}
	}
	return inputs, nil
}
