package fuzz

import (
	"context"
	"slices"
	"sort"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/progress"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
)

const (
	maxAttempts = 200                    // for shrinking one finding
	maxHangs    = 15                     // among them, since each takes a while
	settleTime  = 200 * time.Millisecond // for what follows an answer: a late death, or a command run in the background
)

// reproducer asks again and again whether some inputs give one finding.
type reproducer struct {
	*Fuzzer
	want    string // the finding's id
	restart bool   // each attempt meets a fresh server, for a finding that depends on what came before
	settle  bool   // each attempt ends with a pause of settleTime

	attempts, hangs int
	err             error // after which nothing more is sent
}

// run returns the verdict that has the wanted finding, or else one that has none.
func (r *reproducer) run(ctx context.Context, inputs []input, timeout time.Duration) (verdict, error) {
	t := timing{timeout: timeout}
	if r.settle {
		t.settle = settleTime
	}
	if !isOwn(r.want) {
		// The session is opened first, so that what the checks find in its handshake is not put down to the inputs.
		if _, err := r.session(ctx, inputs[0].subject.header); err != nil {
			return verdict{}, err
		}
	}
	before := r.rig.Mark()
	r.takeMarkerRuns() // those of earlier inputs
	var last verdict
	for rest := inputs; len(rest) > 0 && !last.fatal(); {
		verdicts, err := r.send(ctx, rest, t)
		if err != nil {
			return verdict{}, err
		}
		if i := slices.IndexFunc(verdicts, func(v verdict) bool { return v.finding == r.want }); i >= 0 {
			return verdicts[i], nil
		}
		last, rest = verdicts[len(verdicts)-1], rest[len(verdicts):]
	}
	last.finding = ""
	if r.sawBesideReplies(inputs, before) {
		last.finding = r.want
	}
	return last, nil
}

// sawBesideReplies reports whether the wanted finding is one that the marker or the checks have seen since a mark.
func (r *reproducer) sawBesideReplies(inputs []input, before rig.Mark) bool {
	markerRuns := r.takeMarkerRuns()
	if r.want == idCommandRan {
		return slices.ContainsFunc(inputs, func(in input) bool { return ranMarker(in, markerRuns) })
	}
	return !isOwn(r.want) && r.rig.Since(before).Saw(r.want)
}

// confirm runs inputs on a fresh server, with the full timeout.
func (r *reproducer) confirm(ctx context.Context, inputs []input) (verdict, error) {
	if r.err != nil {
		return verdict{}, r.err
	}
	r.killSessions()
	return r.run(ctx, inputs, r.Timeout)
}

// reproduces reports whether inputs give the finding. It says no once the attempts are used up.
func (r *reproducer) reproduces(ctx context.Context, inputs []input) bool {
	r.attempts++
	if r.exhausted() || len(inputs) == 0 {
		return false
	}
	r.showProgress("shrinking for "+inputs[0].subject.Name, progress.Unknown)
	if r.restart {
		r.killSessions()
	}
	var v verdict
	v, r.err = r.run(ctx, inputs, r.shortTimeout(inputs[0].subject))
	if v.outcome == hung {
		r.hangs++
	}
	return v.finding != ""
}

func (r *reproducer) exhausted() bool {
	return r.err != nil || r.attempts > maxAttempts || r.hangs >= maxHangs
}

// shrink returns fewer and simpler inputs that give the finding, and if it is one input, the parts of it that matter.
func (r *reproducer) shrink(ctx context.Context, inputs []input) ([]input, []trigger) {
	if len(inputs) > 1 {
		inputs = r.shortenSequence(ctx, inputs)
	}
	inputs = slices.Clone(inputs)
	for i, in := range inputs {
		if in.breakage != "" || len(inputs) > 4 {
			continue
		}
		s := &shrinker{reproducer: r, before: inputs[:i], in: in, after: inputs[i+1:]}
		s.prune(ctx)
		s.simplify(ctx, nil)
		inputs[i] = s.in
		if len(inputs) == 1 {
			return inputs, s.findTriggers(ctx)
		}
	}
	return inputs, nil
}

// shortenSequence cuts inputs off the end, then off the start, and then drops single ones from the middle.
func (r *reproducer) shortenSequence(ctx context.Context, inputs []input) []input {
	kept := sort.Search(len(inputs), func(n int) bool { return r.reproduces(ctx, inputs[:n]) })
	inputs = inputs[:kept]
	kept = sort.Search(len(inputs), func(n int) bool { return r.reproduces(ctx, inputs[len(inputs)-n:]) })
	inputs = inputs[len(inputs)-kept:]
	if len(inputs) > 20 {
		return inputs
	}
	for i := len(inputs) - 2; i > 0; i-- {
		fewer := slices.Delete(slices.Clone(inputs), i, i+1)
		if r.reproduces(ctx, fewer) {
			inputs = fewer
		}
	}
	return inputs
}
