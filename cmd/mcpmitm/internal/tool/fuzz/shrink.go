package fuzz

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
)

// large is the size from which a hang is put down to size. Such a value is not narrowed down: the least that is too slow
// depends on the machine, and would not be too slow on the next run.
const large = 1000

// shrinker makes one input's value smaller.
type shrinker struct {
	*trial
	in            input
	before, after []input // the rest of its sequence
}

// sound reports whether a value is harmless and breaks the schema nowhere but where the input does, so that shrinking
// cannot slip from one bug to another.
func (s *shrinker) sound(value any) bool {
	if s.harm(s.in.subject, value) != "" {
		return false
	}
	if s.in.invalid != nil && len(s.in.Path) == 0 {
		return true
	} else if s.in.invalid != nil {
		value = s.in.Path.Set(value, s.in.Was)
	}
	return s.in.subject.fault(generate.Encode(value)) == nil
}

// try keeps another value at a path if the finding stays.
func (s *shrinker) try(ctx context.Context, path generate.Path, value any) bool {
	return !generate.Strays(path.Get(s.in.Value), value, s.Scratch) && s.tryWhole(ctx, path.Set(s.in.Value, value))
}

func (s *shrinker) tryWhole(ctx context.Context, value any) bool {
	if s.spent() || !s.sound(value) {
		return false
	}
	smaller := s.in.with(value)
	if smaller.call != s.in.call && !s.fails(ctx, slices.Concat(s.before, []input{smaller}, s.after)) {
		return false
	}
	s.in = smaller
	return true
}

func within(path, parent generate.Path) bool {
	return len(path) >= len(parent) && slices.Equal(path[:len(parent)], parent)
}

// prune drops, in one trial, every optional property but the one that was made awkward.
func (s *shrinker) prune(ctx context.Context) {
	value, tries := s.in.Value, 0
	generate.Walk(s.in.Value, func(path generate.Path, _ any) {
		tries++
		if within(s.in.Path, path) || len(s.in.Path) > 0 && within(path, s.in.Path) || generate.IsWait(path.Name()) || tries > 200 {
			return
		}
		if _, named := path[len(path)-1].(string); named && path.Get(value) != (generate.Removed{}) && s.sound(path.Set(value, generate.Removed{})) {
			value = path.Set(value, generate.Removed{})
		}
	})
	s.tryWhole(ctx, value)
}

func (s *shrinker) simplify(ctx context.Context, path generate.Path) {
	broken := len(path) > 0 && s.in.invalid != nil && slices.Equal(path, s.in.Path)
	// Without its wait a call may take a long default one; and what breaks the schema is what the finding is about.
	if generate.IsWait(path.Name()) || broken && s.want == idAcceptedInvalid {
		return
	}
	switch value := path.Get(s.in.Value).(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if member := append(slices.Clip(path), name); generate.IsWait(name) || !s.try(ctx, member, generate.Removed{}) {
				s.simplify(ctx, member)
			}
		}
	case []any:
		n := least(len(value), func(n int) bool { return s.try(ctx, path, value[:n]) })
		for i := min(n, 20) - 1; i >= 0; i-- {
			if item := append(slices.Clip(path), i); !s.try(ctx, item, generate.Removed{}) {
				s.simplify(ctx, item)
			}
		}
	case string:
		s.shorten(ctx, path, value)
	case json.Number:
		if n, err := strconv.Atoi(string(value)); !s.try(ctx, path, json.Number("0")) && !s.try(ctx, path, json.Number("1")) && err == nil && s.want != idHang {
			sign := 1
			if n < 0 {
				sign = -1
			}
			// A boundary is rarely a range, and one trial shows which it is.
			if s.try(ctx, path, json.Number(strconv.Itoa(n-sign))) {
				least((n-sign)*sign, func(m int) bool { return s.try(ctx, path, json.Number(strconv.Itoa(m*sign))) })
			}
		}
	}
}

func (s *shrinker) shorten(ctx context.Context, path generate.Path, text string) {
	// A path stays in the scratch folder.
	start := generate.ScratchOf(text, s.Scratch)
	try := func(rest string) bool { return s.try(ctx, path, start+rest) }
	text = text[len(start):]
	if text == "" || try("a") {
		return
	}
	// Part of the marker's name could be another command's, so it stays whole.
	if at := strings.Index(text, generate.Marker); at >= 0 {
		if from := strings.IndexAny(text[:at], "$;'\"`|&\n"); from > 0 {
			try(text[from:])
		}
		if s.want == idCommandRan {
			return
		}
		text = strings.ReplaceAll(text, generate.Marker, "")
		if !try(text) {
			for _, r := range `$('";|&` + "`\n" {
				if strings.ContainsRune(text, r) && try(string(r)) {
					break
				}
			}
			return
		}
	}
	runes := []rune(text)
	if len(runes) > large && s.want == idHang {
		return
	}
	runes = runes[:least(len(runes), func(n int) bool { return try(string(runes[:n])) })]
	least(len(runes), func(n int) bool { return try(string(runes[len(runes)-n:])) })
}

// mark is a part of a shrunk value without which the finding goes away.
type mark struct {
	path    generate.Path
	value   any
	scratch string // the start of the value, if shrinking kept that only for safety
	open    bool   // any value will do
	fixed   bool   // the schema allows no other value, so it only tells which branch this is
}

// marks tries other valid values in each leaf, to see which matter.
func (s *shrinker) marks(ctx context.Context) []mark {
	if s.in.invalid != nil && len(s.in.Path) > 0 {
		return []mark{{path: s.in.Path, value: s.in.Path.Get(s.in.Value)}}
	}
	s.trials, s.hangs = 0, maxHangs/2
	var samples []any
	for g := s.generator(s.in.subject); len(samples) < 30; {
		samples = append(samples, generate.Decode(g.Realistic()))
	}
	var marks []mark
	generate.Walk(s.in.Value, func(path generate.Path, value any) {
		object, _ := value.(map[string]any)
		array, _ := value.([]any)
		if len(path) == 0 || len(object) > 0 || len(array) > 0 && len(array) <= 3 || generate.IsWait(path.Name()) && !s.in.waits ||
			slices.ContainsFunc(marks, func(m mark) bool { return within(path, m.path) }) {
			return
		}
		m, seen := mark{path: path, value: value, fixed: true}, []string{generate.Encode(value), "null"}
		if text, ok := value.(string); ok {
			m.scratch = generate.ScratchOf(text, s.Scratch)
		}
		for _, sample := range samples {
			other := path.Get(sample)
			changed := path.Set(s.in.Value, other)
			if text := generate.Encode(other); len(seen) < 4 && !m.open && !slices.Contains(seen, text) && s.sound(changed) {
				seen, m.fixed, m.open = append(seen, text), false, s.fails(ctx, []input{s.in.with(changed)})
			}
		}
		// An optional part that shrinking left in matters by being there.
		if optional := s.sound(path.Set(s.in.Value, generate.Removed{})); optional || !m.open {
			m.fixed = m.fixed && !optional
			marks = append(marks, m)
		}
	})
	return marks
}
