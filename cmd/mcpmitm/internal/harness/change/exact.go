package change

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
)

// leaves returns, if the options ask for them, the innermost places at which two values differ. Ignore applies from path on.
func (p *pass) leaves(path, old, now string, ignore jsondiff.Paths) []jsondiff.Difference {
	if !p.options.Exact {
		return nil
	}
	var kept []jsondiff.Difference
	for _, d := range jsondiff.Diff(old, now, jsondiff.Options{Ignore: ignore, Shape: p.options.Shape}) {
		if !p.isExcused(d, ignore) {
			d.Path = strings.Trim(path+"."+d.Path, ".")
			kept = append(kept, d)
		}
	}
	return kept
}

// isExcused reports whether a difference is only a redacted secret, a generated value, or an ignored part of JSON in a text.
func (p *pass) isExcused(d jsondiff.Difference, ignore jsondiff.Paths) bool {
	if _, redacted := transcript.Unredact(d.Old, d.New); redacted {
		return true
	}
	old, now := embedded(d.Old), embedded(d.New)
	if old == "" || now == "" {
		return p.generated.explains(lastKey(d.Path), d.Old, d.New)
	}
	inside, _ := ignore.At(d.Path)
	for _, inner := range jsondiff.Diff(old, now, jsondiff.Options{Ignore: inside}) {
		if !p.isExcused(inner, inside) {
			return false
		}
	}
	return jsondiff.Canonical(old, nil) != jsondiff.Canonical(now, nil) // or else the text was only spelt differently
}

// finish returns the changes that the options ask for.
func (p *pass) finish(leaves []jsondiff.Difference) []Change {
	if p.options.Exact {
		return label(leaves, p.found, p.subject)
	}
	if p.options.Shape {
		return slices.DeleteFunc(p.found, func(c Change) bool {
			return !c.Breaking && jsondiff.Diff(c.Old, c.New, jsondiff.Options{Shape: true}) == nil
		})
	}
	return p.found
}

// label gives each leaf the meaning of the changes at, above or below it. A breaking change with no leaf is listed by itself.
func label(leaves []jsondiff.Difference, changes []Change, subject string) []Change {
	at, below := map[string][]int{}, map[string][]int{}
	for i, c := range changes {
		at[c.Path] = append(at[c.Path], i)
		for path := parent(c.Path); path != ""; path = parent(path) {
			below[path] = append(below[path], i)
		}
	}
	var labelled []Change
	told := map[int]bool{}
	for _, leaf := range leaves {
		related := slices.Clone(below[leaf.Path])
		for path := leaf.Path; path != ""; path = parent(path) {
			related = append(related, at[path]...)
		}
		c := Change{Kind: Value, Message: subject + " answers differently"}
		for n, i := range related {
			other := changes[i]
			switch {
			case n == 0, other.Breaking && !c.Breaking:
				c = other
			case other.Breaking && len(c.Message) < 1000:
				c.Message += "; " + other.Message
			case c.Ignore != nil && other.Ignore != nil:
				c.Ignore = slices.Concat(c.Ignore, other.Ignore)
			default:
				c.Ignore = nil
			}
			told[i] = true
		}
		c.Difference = leaf
		labelled = append(labelled, c)
	}
	for i, c := range changes {
		if c.Breaking && !told[i] {
			labelled = append(labelled, c)
		}
	}
	return labelled
}

// parent returns a path without its last key.
func parent(path string) string {
	end := 0
	for i := 0; i < len(path); i++ {
		switch path[i] {
		case '\\':
			i++
		case '.':
			end = i
		}
	}
	return path[:end]
}

// lastKey returns the last key of a path that is not an index.
func lastKey(path string) string {
	for ; path != ""; path = parent(path) {
		key := strings.TrimPrefix(path[len(parent(path)):], ".")
		if !isDigits(key) {
			return key
		}
	}
	return ""
}
