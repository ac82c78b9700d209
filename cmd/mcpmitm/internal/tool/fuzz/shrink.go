package fuzz

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
)

// large is the size from which a hang is put down to size. Such a value is not narrowed down: the least that is too slow
// depends on the machine, and would not be too slow on the next run.
const large = 1000

// shrinker makes one input's value smaller.
type shrinker struct {
	*reproducer
	in            input
	before, after []input // the rest of its sequence
}

// mayTry reports whether a value is harmless and breaks the schema nowhere but where the input does, so that shrinking
// cannot slip from one bug to another.
func (s *shrinker) mayTry(value any) bool {
	if s.harm(s.in.subject, value) != "" {
		return false
	}
	if s.in.invalid != nil {
		if len(s.in.Path) == 0 {
			return true
		}
		value = s.in.Path.Set(value, s.in.Was)
	}
	return s.in.subject.validate(generate.Encode(value)) == nil
}

// try keeps another value at a path if the finding stays, and reports whether it did.
func (s *shrinker) try(ctx context.Context, path generate.Path, value any) bool {
	if generate.CouldBeReal(path.Get(s.in.Value), value, s.Scratch) {
		return false
	}
	return s.tryWhole(ctx, path.Set(s.in.Value, value))
}

func (s *shrinker) tryWhole(ctx context.Context, value any) bool {
	if s.exhausted() || !s.mayTry(value) {
		return false
	}
	smaller := s.in.with(value)
	kept := smaller.call == s.in.call || s.reproduces(ctx, slices.Concat(s.before, []input{smaller}, s.after))
	if kept {
		s.in = smaller
	}
	return kept
}

func within(path, parent generate.Path) bool {
	return len(path) >= len(parent) && slices.Equal(path[:len(parent)], parent)
}

// prune drops, in one attempt, every optional property but the one that was made awkward.
func (s *shrinker) prune(ctx context.Context) {
	value := s.in.Value
	visited := 0
	generate.Walk(s.in.Value, func(path generate.Path, _ any) {
		visited++
		awkward := within(s.in.Path, path) || len(s.in.Path) > 0 && within(path, s.in.Path)
		if awkward || generate.IsWait(path.Name()) || visited > 200 {
			return
		}
		if _, isProperty := path[len(path)-1].(string); !isProperty || isAbsent(path.Get(value)) {
			return
		}
		if without := path.Set(value, generate.Removed{}); s.mayTry(without) {
			value = without
		}
	})
	s.tryWhole(ctx, value)
}

func (s *shrinker) simplify(ctx context.Context, path generate.Path) {
	if generate.IsWait(path.Name()) {
		return // without its wait, a call may take a long default one
	}
	if s.want == idAcceptedInvalid && len(path) > 0 && s.in.invalid != nil && slices.Equal(path, s.in.Path) {
		return // this is what breaks the schema, and so what the finding is about
	}
	switch value := path.Get(s.in.Value).(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if !generate.IsWait(name) {
				s.dropOrSimplify(ctx, path.Child(name))
			}
		}
	case []any:
		length := sort.Search(len(value), func(n int) bool { return s.try(ctx, path, value[:n]) })
		for i := min(length, 20) - 1; i >= 0; i-- {
			s.dropOrSimplify(ctx, path.Child(i))
		}
	case string:
		s.shorten(ctx, path, value)
	case json.Number:
		s.lower(ctx, path, value)
	}
}

func (s *shrinker) dropOrSimplify(ctx context.Context, path generate.Path) {
	dropped := s.try(ctx, path, generate.Removed{})
	if !dropped {
		s.simplify(ctx, path)
	}
}

// lower moves a number towards zero.
func (s *shrinker) lower(ctx context.Context, path generate.Path, number json.Number) {
	try := func(n int) bool { return s.try(ctx, path, json.Number(strconv.Itoa(n))) }
	if try(0) || try(1) {
		return
	}
	n, err := strconv.Atoi(string(number))
	if err != nil || s.want == idHang {
		return
	}
	sign := 1
	if n < 0 {
		sign = -1
	}
	// Often only one number fails, such as a bound. Its neighbour shows whether there is a range to search.
	if try(n - sign) {
		sort.Search((n-sign)*sign, func(m int) bool { return try(m * sign) })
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
	// Part of the marker's name could be another command's, so it stays whole or goes.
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
	length := sort.Search(len(runes), func(n int) bool { return try(string(runes[:n])) })
	sort.Search(length, func(n int) bool { return try(string(runes[length-n : length])) })
}
