package fuzz

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/finding"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func (f *Fuzzer) isSilenced(id string) bool { return invariant.Allowed(f.Allow, id) }

// saveBug gives a new bug its finding, saves the inputs that show it, and reports it.
func (f *Fuzzer) saveBug(b *bug, inputs []input, v verdict) {
	var triggers []trigger
	if len(b.triggers) > 0 {
		triggers = b.triggers[0]
	}
	b.finding = f.newFinding(inputs, triggers, v)
	b.variants = []string{variantOf(inputs[0])}
	if b.caveat != "" {
		b.finding.Message += "; " + b.caveat
	}
	if !f.isSilenced(v.finding) {
		b.finding.Command = f.save(b.finding, inputs)
	}
	f.addBug(b)
}

// addBug reports a bug's finding, unless the checks have made it.
func (f *Fuzzer) addBug(b *bug) {
	f.bugs = append(f.bugs, b)
	if isOwn(b.finding.ID) {
		f.rig.Report(b.finding)
	}
	b.reported = !f.isSilenced(b.finding.ID)
	b.countAgainst(b.subject)
}

func (f *Fuzzer) newFinding(inputs []input, triggers []trigger, v verdict) wire.Finding {
	in := inputs[len(inputs)-1]
	message := f.describeInput(in)
	if len(inputs) > 1 {
		message = fmt.Sprintf("%d calls of %s, the last with %s", len(inputs), in.subject.Name, f.abridged(in.Value))
	}
	if fields := fieldsOf(triggers); fields != "" && v.finding != idAcceptedInvalid {
		message += " (what matters: " + fields + ")"
	}
	switch v.finding {
	case idCrash:
		message += ": " + v.detail
	case idHang:
		message += fmt.Sprintf(": %s within %v", v.detail, f.Timeout)
	case idCommandRan:
		message += " made the server run the command in it"
	case idAcceptedInvalid:
		message += " succeeded, though the schema refuses it: " + v.detail
	case idInternalError:
		message += " " + v.detail
	}
	return finding.Make(wire.Finding{
		ID: v.finding, Session: v.place.Session, Seq: v.place.Seq, Message: message, Said: v.said, Excerpt: f.clip(in.call, 300),
	})
}

func (f *Fuzzer) describeInput(in input) string {
	if in.breakage != "" {
		return in.subject.Name + " " + in.breakage
	}
	return in.subject.Name + " with " + f.abridged(in.Value)
}

func (f *Fuzzer) clip(text string, n int) string { return f.rig.Invocation.Secrets.Clip(text, n) }

// abridged writes a value with its long strings cut, so that the rest of it can be seen.
func (f *Fuzzer) abridged(value any) string {
	generate.Walk(value, func(path generate.Path, part any) {
		if text, _ := part.(string); len(text) > 100 {
			value = path.Set(value, fmt.Sprintf("%s (%d characters)", f.clip(text, 12), len([]rune(text))))
		}
	})
	return f.clip(generate.Encode(value), 300)
}

// describe adds to a finding of the report what the fuzzer has learnt of it.
func (f *Fuzzer) describe(found *wire.Finding) {
	i := slices.IndexFunc(f.bugs, func(b *bug) bool { return finding.Same(b.finding, *found) })
	switch {
	case i < 0:
		found.Command = f.commandForRun()
	case isOwn(found.ID):
		*found = f.bugs[i].findingWithVariants()
	default:
		found.Command, found.Excerpt = f.bugs[i].finding.Command, f.bugs[i].finding.Excerpt
		if s := f.bugs[i].subject; !s.Method && !strings.Contains(found.Message, s.Name) {
			found.Message += " (in a call of " + s.Name + ")"
		}
	}
}
