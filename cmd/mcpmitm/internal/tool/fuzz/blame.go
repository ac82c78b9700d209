package fuzz

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// followUp turns what came of some inputs into findings. It corrects the verdicts of those that only shared another's fate.
func (f *Fuzzer) followUp(ctx context.Context, sent []input, verdicts []verdict) error {
	if len(sent) == 0 {
		return nil
	}
	var checked []wire.Finding
	f.synced(func() { checked, f.fresh = f.fresh, nil })
	f.collectRuns()
	markers := f.markers
	f.markers = nil

	err := f.blame(ctx, sent, verdicts)
	var survived []input
	working := sent[0].subject.OK > 0 || slices.ContainsFunc(verdicts, func(v verdict) bool { return v.outcome == answered })
	for i, in := range sent {
		v := verdicts[i]
		if !v.fatal() && in.breakage != beforeHandshake {
			survived = append(survived, in)
		}
		// A tool that fails whatever it is given says nothing about its input.
		telling := working || in.invalid != nil || in.breakage != ""
		if v.finding == idAcceptedInvalid || v.finding == idInternalError && telling {
			err = errors.Join(err, f.account(ctx, in, v, err == nil))
		}
		if v.finding == excused {
			f.note("some calls failed while a fault fired, and are not held against the server")
		}
		if ranMarker(in, markers) {
			err = errors.Join(err, f.account(ctx, in, verdict{finding: idCommandRan, place: v.place}, err == nil))
		}
	}
	for _, found := range checked {
		if err == nil && found.Side == wire.Server && len(survived) > 0 {
			err = f.trace(ctx, survived, found)
		}
	}
	return err
}

// ranMarker reports whether one of the marker's runs had a number that the input holds.
func ranMarker(in input, markers []string) bool {
	return slices.ContainsFunc(markers, func(arguments string) bool {
		number := strings.TrimLeft(arguments, `"`)
		return len(number) >= 6 && strings.Contains(in.call, generate.Marker+" "+number[:6])
	})
}

// blame finds which of the inputs in flight killed or stalled the server, by sending each alone. If none does it alone, it
// looks for a sequence that does.
func (f *Fuzzer) blame(ctx context.Context, sent []input, verdicts []verdict) error {
	guilty := func(v verdict) bool { return v.finding == idCrash || v.finding == idHang }
	first := slices.IndexFunc(verdicts, guilty)
	if first < 0 {
		return nil
	}
	original, blamed := verdicts[first], false
	for i, in := range sent {
		if !guilty(verdicts[i]) {
			continue
		}
		if c := f.known(in, verdicts[i].finding); c != nil {
			c.recur(in)
			blamed = true
			continue
		}
		alone, err := f.send(ctx, sent[i:i+1], pace{timeout: f.briefly(in.subject)})
		if errors.Is(err, errGone) && ctx.Err() == nil && !blamed {
			var suspects []input
			for j := i; j < len(sent); j++ {
				if guilty(verdicts[j]) {
					suspects = append(suspects, sent[j])
				}
			}
			f.keep(&cause{subject: in.subject, doubt: "the server did not come back, so this is neither confirmed nor shrunk"}, suspects, verdicts[i])
		}
		if err != nil {
			return err
		}
		verdicts[i] = alone[0]
		if guilty(alone[0]) {
			found, err := f.pursue(ctx, sent[i:i+1], alone[0], false)
			blamed = blamed || found
			if err != nil {
				return err
			}
		}
	}
	if blamed {
		return nil
	}
	verdicts[first] = original
	_, err := f.pursue(ctx, sent, original, true)
	return err
}

// briefly returns the timeout for trials whose outcome is confirmed afterwards with the full one.
func (f *Fuzzer) briefly(s *subject) time.Duration {
	return min(f.Timeout, max(f.Timeout/10, 3*s.slowest, 200*time.Millisecond))
}

// account counts an input towards a known cause, or else pursues it if the server can still be asked.
func (f *Fuzzer) account(ctx context.Context, in input, v verdict, reachable bool) error {
	if c := f.known(in, v.finding); c != nil {
		c.recur(in)
		return nil
	}
	if !reachable {
		return nil
	}
	_, err := f.pursue(ctx, []input{in}, v, false)
	return err
}

// pursue shrinks inputs that gave a finding, confirms it on a fresh server, and keeps it. It reports whether it could
// confirm. Together says that none of them gives the finding alone.
func (f *Fuzzer) pursue(ctx context.Context, inputs []input, v verdict, together bool) (bool, error) {
	s := inputs[0].subject
	t := &trial{Fuzzer: f, want: v.finding, fresh: together}
	smallest, marks := inputs, []mark(nil)
	repeats := !together || t.fails(ctx, inputs)
	if !repeats {
		t.settle = true
		repeats = t.fails(ctx, inputs)
	}
	if repeats {
		smallest, marks = t.shrink(ctx, inputs)
	}
	c := &cause{subject: s, key: causeKey(smallest, marks, v.finding), marks: [][]mark{marks}}
	s.pursued[v.finding+inputs[0].Path.String()] = true
	if i := slices.IndexFunc(f.causes, func(known *cause) bool { return known.key == c.key }); i >= 0 {
		f.causes[i].marks = append(f.causes[i].marks, marks)
		f.causes[i].recur(inputs[0])
		s.repeats++
		return true, t.err
	}
	t.settle = true
	confirmed, err := t.confirm(ctx, smallest)
	if err == nil && confirmed.finding == "" && (len(smallest) != len(inputs) || smallest[0].call != inputs[0].call) {
		smallest, c.marks = inputs, nil
		confirmed, err = t.confirm(ctx, inputs)
	}
	switch {
	case confirmed.finding != "":
		f.keep(c, smallest, confirmed)
		return true, err
	// These two are beyond doubt even if they happen once.
	case v.finding == idCommandRan, v.finding == idCrash && (together || err != nil):
		c.doubt, c.marks = "it did not happen again on a fresh server", nil
		if err != nil {
			c.doubt = "the run ended before this was confirmed"
		}
		f.keep(c, inputs, v)
	case err == nil && (together || !v.fatal()):
		f.note("%s: what looked like %s did not happen again on a fresh server", s.Name, v.finding)
		if !v.fatal() {
			f.causes = append(f.causes, &cause{subject: s, key: c.key}) // so as not to restart the server for it again
		}
	}
	return false, err
}

// trace finds the input behind a finding of the checks. One that no input repeats keeps the command of the whole run.
func (f *Fuzzer) trace(ctx context.Context, inputs []input, found wire.Finding) error {
	f.hangUp(false)
	f.judgeAfresh(true)
	defer f.judgeAfresh(false)
	t := &trial{Fuzzer: f, want: found.ID}
	if !t.fails(ctx, inputs) {
		return t.err
	}
	smallest, _ := t.shrink(ctx, inputs)
	// What comes late seems to need the inputs that follow its cause, or to be theirs. Given time, the cause is enough.
	t.fresh, t.settle, t.trials = true, true, 0
	for i := 0; len(smallest) > 1 && i < min(len(smallest), 20); i++ {
		if alone := smallest[i : i+1]; t.fails(ctx, alone) {
			smallest = alone
		}
	}
	v, err := t.confirm(ctx, smallest)
	if v.finding != "" {
		if len(smallest) == 1 {
			found.Excerpt = human.Clip(smallest[0].call, 300)
		}
		found.Command = f.save(found, smallest)
		f.open(&cause{subject: inputs[0].subject, finding: found})
	}
	return err
}
