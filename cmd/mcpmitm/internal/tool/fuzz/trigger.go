package fuzz

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
)

// trigger is a part of a shrunk value without which the finding goes away.
type trigger struct {
	path     generate.Path
	value    any
	scratch  string // the start of the value, if shrinking kept that only for safety
	anyValue bool   // the part only has to be there
	fixed    bool   // the schema allows no other value, so it only tells which branch this is
}

func fieldsOf(triggers []trigger) string {
	var fields []string
	for _, t := range triggers {
		if !t.fixed {
			fields = append(fields, t.path.String())
		}
	}
	return strings.Join(fields, ", ")
}

// isIn reports whether an input has the trigger of a finding. With anyValues it is enough that it has the field.
func (t trigger) isIn(in input, id string, anyValues bool) bool {
	value := t.path.Get(in.Value)
	text, _ := value.(string)
	wanted, _ := t.value.(string)
	absent, wantsAbsent := isAbsent(value), isAbsent(t.value)
	switch {
	case absent || wantsAbsent:
		return absent == wantsAbsent
	case t.anyValue || anyValues && !t.fixed:
		return true
	case id == idHang && !t.fixed && isLarge(t.value):
		return isLarge(value) && in.invalid == nil
	case strings.Contains(wanted, generate.Marker):
		return strings.Contains(text, generate.Marker)
	case wanted != "" && !t.fixed:
		return strings.Contains(text, strings.TrimPrefix(wanted, t.scratch))
	}
	return generate.Encode(value) == generate.Encode(t.value)
}

func isAbsent(value any) bool { return value == generate.Removed{} }

func isLarge(value any) bool {
	text, _ := value.(string)
	number, _ := value.(json.Number)
	n, _ := number.Float64()
	return len(text) > large || n > large
}

// findTriggers tries other valid values in each leaf of the shrunk input, to see which matter.
func (s *shrinker) findTriggers(ctx context.Context) []trigger {
	if s.in.invalid != nil && len(s.in.Path) > 0 {
		return []trigger{{path: s.in.Path, value: s.in.Path.Get(s.in.Value)}}
	}
	s.attempts, s.hangs = 0, maxHangs/2
	generator := s.newGenerator(s.in.subject)
	samples := make([]any, 30)
	for i := range samples {
		samples[i] = generate.Decode(generator.Realistic())
	}
	var triggers []trigger
	generate.Walk(s.in.Value, func(path generate.Path, value any) {
		covered := slices.ContainsFunc(triggers, func(t trigger) bool { return within(path, t.path) })
		harmlessWait := generate.IsWait(path.Name()) && !s.in.waits
		if len(path) == 0 || !isLeaf(value) || covered || harmlessWait {
			return
		}
		t := s.vary(ctx, path, samples)
		// An optional part that shrinking left in matters by being there.
		optional := s.mayTry(path.Set(s.in.Value, generate.Removed{}))
		if optional {
			t.fixed = false
		}
		if optional || !t.anyValue {
			triggers = append(triggers, t)
		}
	})
	return triggers
}

// isLeaf reports whether a value is varied as a whole. A long array is, since its length is probably what matters.
func isLeaf(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0 || len(v) > 3
	}
	return true
}

// vary tries at a path what two of the samples have there, and describes the part as a trigger.
func (s *shrinker) vary(ctx context.Context, path generate.Path, samples []any) trigger {
	t := trigger{path: path, value: path.Get(s.in.Value), fixed: true}
	if text, ok := t.value.(string); ok {
		t.scratch = generate.ScratchOf(text, s.Scratch)
	}
	const mostTries = 2
	own := generate.Encode(t.value)
	var tried []string
	for _, sample := range samples {
		other := path.Get(sample)
		text, changed := generate.Encode(other), path.Set(s.in.Value, other)
		if text == own || text == "null" || slices.Contains(tried, text) || !s.mayTry(changed) {
			continue
		}
		tried = append(tried, text)
		t.fixed = false
		t.anyValue = s.reproduces(ctx, []input{s.in.with(changed)})
		if t.anyValue || len(tried) == mostTries {
			break
		}
	}
	return t
}
