package invariant

import (
	"iter"
	"strconv"
	"strings"
	"unicode"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// Agents wrap, escape, re-indent and reorder what they pass on, so texts are compared by the words that they hold.

// Codex puts this before every result. Its digits could pass for a result that is a number.
var timingPattern = lazy.Regexp(`^Wall time: [0-9.]+ seconds\s+Output:`)

// plain returns a text in lower case and without escapes. A plus sign becomes the space that it is in a form.
func plain(text string) string {
	text = unescaped(timingPattern().ReplaceAllString(text, ""))
	return strings.ToLower(strings.ReplaceAll(text, "+", " "))
}

// wordsOf yields the runs of letters and digits in a plain text. A character whose escape is a surrogate pair is no letter.
func wordsOf(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(text, func(r rune) bool { return !isInWord(r) })
}

func isInWord(r rune) bool { return r <= 0xffff && (unicode.IsLetter(r) || unicode.IsDigit(r)) }

// wordBag counts the words of a text.
type wordBag struct {
	counts map[uint64]int // of the first distinct words, by digest
	total  int            // of all words
}

// add counts the words of a plain text, and tells at most limit distinct ones apart.
func (b *wordBag) add(text string, limit int) {
	if b.counts == nil {
		b.counts = map[uint64]int{}
	}
	for word := range wordsOf(text) {
		b.total++
		if key := digest(word); len(b.counts) < limit || b.counts[key] > 0 {
			b.counts[key]++
		}
	}
}

// addJSON counts the words of a JSON value's strings, numbers and booleans. It leaves out what another spelling of the same
// value may lack: the keys, the nulls, and a number that is not in its shortest form.
func (b *wordBag) addJSON(raw string, limit, depth int) {
	value, isNumber := number(raw)
	switch {
	case isString(raw):
		b.add(plain(text(raw)), limit)
	case isNumber && strings.ContainsAny(raw, ".eE") && strconv.FormatFloat(value, 'g', -1, 64) != raw:
	case isNumber && strings.ContainsAny(raw, "eE"):
	case isNumber, raw == "true", raw == "false":
		b.add(raw, limit)
	case depth < maxJSONDepth:
		ms := members(nil).read(raw)
		for _, m := range ms {
			b.addJSON(m.value, limit, depth+1)
		}
	}
}

const maxJSONDepth = 32 // of the values and schemas that are compared

// foundIn returns how many of the bag's words another holds, and whether that is all of them.
func (b *wordBag) foundIn(other *wordBag) (found int, whole bool) {
	whole = other.total >= b.total
	for key, count := range b.counts {
		found += min(count, other.counts[key])
		whole = whole && other.counts[key] >= count
	}
	return found, whole
}
