package fuzz

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// followUp turns what came of some inputs into findings. It corrects the verdicts of those that only failed because another
// input had stopped the server.
func (f *Fuzzer) followUp(ctx context.Context, sent []input, verdicts []verdict) error {
	if len(sent) == 0 {
		return nil
	}
	now := f.rig.Mark()
	checked := now.Since(f.followedUp).Found
	f.followedUp = now
	markerRuns := f.takeMarkerRuns()

	err := f.findFatalInputs(ctx, sent, verdicts)
	if err == nil {
		err = f.findLoggedDefect(ctx, sent, verdicts)
	}
	// After an error nothing more is sent, but an input still counts towards a known bug.
	follow := func(in input, v verdict) {
		if b := f.knownBug(in, v.finding); b != nil {
			b.countRepeat(in)
		} else if err == nil {
			_, err = f.investigate(ctx, []input{in}, v, false)
		}
	}
	var survived []input
	works := sent[0].subject.OK > 0 || slices.ContainsFunc(verdicts, func(v verdict) bool { return v.outcome == answered })
	for i, in := range sent {
		v := verdicts[i]
		if !v.fatal() && in.breakage != beforeHandshake {
			survived = append(survived, in)
		}
		if v.finding == idAcceptedInvalid || v.finding == idInternalError && (works || !v.unexplained) {
			follow(in, v)
		}
		if v.advice != nil {
			f.noteAdvice(in, v)
		}
		if v.excused {
			f.noteUntested(wire.NotTested{
				What: "calls under a fault", Why: "some calls failed while a fault fired, and are not held against the server",
			})
		}
		if ranMarker(in, markerRuns) {
			follow(in, verdict{finding: idCommandRan, place: v.place})
		}
	}
	for _, found := range checked {
		if err == nil && !isOwn(found.ID) && found.Side == wire.Server && len(survived) > 0 {
			err = f.traceToInput(ctx, survived, found)
		}
	}
	return err
}

// takeMarkerRuns returns the arguments with which the marker has run since the last call. It counts the runs of the other
// stand-ins.
func (f *Fuzzer) takeMarkerRuns() []string {
	if f.StandIns == nil {
		return nil
	}
	var markerRuns []string
	for _, run := range f.StandIns.Runs() {
		if run.Program == generate.Marker {
			markerRuns = append(markerRuns, run.Arguments)
		} else {
			f.safety.Launched[run.Program]++
			f.Log.Debug().Msgf("a stand-in ran instead of: %s %s", run.Program, f.clip(run.Arguments, 200))
		}
	}
	return markerRuns
}

// ranMarker reports whether one of the marker's runs had a number that the input holds.
func ranMarker(in input, markerRuns []string) bool {
	return slices.ContainsFunc(markerRuns, func(arguments string) bool {
		number := strings.TrimLeft(arguments, `"`)
		return len(number) >= 6 && strings.Contains(in.call, generate.Marker+" "+number[:6])
	})
}

// findFatalInputs finds which of the inputs in flight killed or stalled the server, by sending each alone. If none does it
// alone, it looks for a sequence that does.
func (f *Fuzzer) findFatalInputs(ctx context.Context, sent []input, verdicts []verdict) error {
	var suspects []int
	for i, v := range verdicts {
		if isFatal(v.finding) {
			suspects = append(suspects, i)
		}
	}
	if len(suspects) == 0 {
		return nil
	}
	original := verdicts[suspects[0]]
	explained := false
	for n, i := range suspects {
		in := sent[i]
		if b := f.knownBug(in, verdicts[i].finding); b != nil {
			b.countRepeat(in)
			explained = true
			continue
		}
		alone, err := f.send(ctx, []input{in}, timing{timeout: f.shortTimeout(in.subject)})
		if errors.Is(err, errGone) && ctx.Err() == nil && !explained {
			var untried []input
			for _, j := range suspects[n:] {
				untried = append(untried, sent[j])
			}
			const caveat = "the server did not come back, so this is neither confirmed nor shrunk"
			f.saveBug(&bug{subject: in.subject, caveat: caveat}, untried, verdicts[i])
		}
		if err != nil {
			return err
		}
		verdicts[i] = alone[0]
		if isFatal(alone[0].finding) {
			confirmed, err := f.investigate(ctx, []input{in}, alone[0], false)
			if err != nil {
				return err
			}
			explained = explained || confirmed
		}
	}
	if explained {
		return nil
	}
	verdicts[suspects[0]] = original
	_, err := f.investigate(ctx, sent, original, true)
	return err
}

// shortTimeout returns the timeout for attempts whose outcome is confirmed afterwards with the full one.
func (f *Fuzzer) shortTimeout(s *subject) time.Duration {
	return min(f.Timeout, max(f.Timeout/10, 3*s.slowest, 200*time.Millisecond))
}

// investigate shrinks inputs that gave a finding, confirms it on a fresh server, and saves it. It reports whether it could
// confirm. Together says that none of them gives the finding alone.
func (f *Fuzzer) investigate(ctx context.Context, inputs []input, v verdict, together bool) (bool, error) {
	s := inputs[0].subject
	r := &reproducer{Fuzzer: f, want: v.finding, restart: together}
	repeats := true
	if together {
		repeats = r.reproduces(ctx, inputs)
	}
	if !repeats {
		r.settle = true
		repeats = r.reproduces(ctx, inputs)
	}
	smallest := inputs
	var triggers []trigger
	if repeats {
		smallest, triggers = r.shrink(ctx, inputs)
	}
	b := &bug{subject: s, key: bugKey(smallest, triggers, v.finding), triggers: [][]trigger{triggers}}
	s.investigated[v.finding+inputs[0].Path.String()] = true
	if i := slices.IndexFunc(f.bugs, func(known *bug) bool { return known.key == b.key }); i >= 0 {
		f.bugs[i].triggers = append(f.bugs[i].triggers, triggers)
		f.bugs[i].countRepeat(inputs[0])
		s.rediscoveries++
		return true, r.err
	}
	r.settle = true
	confirmed, err := r.confirm(ctx, smallest)
	shrunk := len(smallest) != len(inputs) || smallest[0].call != inputs[0].call
	misled := err == nil && confirmed.finding == "" && shrunk
	if misled && v.finding == idHang && !s.shrunkAgain {
		s.shrunkAgain = true // within the short timeout of shrinking, a moment's slowness looks like a hang
		return f.investigate(ctx, inputs, v, together)
	}
	if misled {
		smallest, b.triggers = inputs, nil
		confirmed, err = r.confirm(ctx, inputs)
	}
	switch {
	case confirmed.finding != "":
		f.saveBug(b, smallest, confirmed)
		return true, err
	// These two are beyond doubt even if they happen once.
	case v.finding == idCommandRan, v.finding == idCrash && (together || err != nil):
		b.triggers = nil
		b.caveat = "it did not happen again on a fresh server"
		if err != nil {
			b.caveat = "the run ended before this was confirmed"
		}
		f.saveBug(b, inputs, v)
	case err == nil && (together || !v.fatal()):
		f.note("%s: what looked like %s did not happen again on a fresh server", s.Name, v.finding)
		if !v.fatal() {
			f.bugs = append(f.bugs, &bug{subject: s, key: b.key}) // so as not to restart the server for it again
		}
	}
	return false, err
}

// traceToInput finds the input behind a finding of the checks. One that no input repeats keeps the command of the whole run.
func (f *Fuzzer) traceToInput(ctx context.Context, inputs []input, found wire.Finding) error {
	f.closeSessions() // what a session has already been blamed for may not count a second time
	r := &reproducer{Fuzzer: f, want: found.ID}
	if !r.reproduces(ctx, inputs) {
		return r.err
	}
	smallest, _ := r.shrink(ctx, inputs)
	// A message that the server sends late seems to need the inputs after its cause. So each is tried alone, with a pause.
	r.restart, r.settle = true, true
	r.attempts = 0
	for i := 0; len(smallest) > 1 && i < min(len(smallest), 20); i++ {
		alone := smallest[i : i+1]
		if r.reproduces(ctx, alone) {
			smallest = alone
		}
	}
	v, err := r.confirm(ctx, smallest)
	if v.finding != "" {
		if len(smallest) == 1 {
			found.Excerpt = f.clip(smallest[0].call, 300)
		}
		found.Command = f.save(found, smallest)
		f.addBug(&bug{subject: inputs[0].subject, finding: found})
	}
	return err
}
