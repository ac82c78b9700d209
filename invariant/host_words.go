package invariant

import (
	"encoding/base64"
	"html"
	"iter"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// Agents wrap, escape, re-indent and reorder what they pass on, so texts are compared by the words that they hold.

var (
	// An escape may have been escaped again, so any number of backslashes starts one.
	escapePattern = lazy.Regexp(`\\+(u[0-9a-fA-F]{4}|u\{[0-9a-fA-F]+\}|U[0-9a-fA-F]{8}|x[0-9a-fA-F]{2}|[nrtbf])`)
	// Codex puts this before every result. Its digits could pass for a result that is a number.
	timingPattern = lazy.Regexp(`^Wall time: [0-9.]+ seconds\s+Output:`)
	base64Pattern = lazy.Regexp(`[A-Za-z0-9+/]{2,}={0,2}`)
)

// plain returns a text in lower case, without the escapes of JSON, Python, Rust and HTML.
func plain(text string) string {
	text = timingPattern().ReplaceAllString(text, "")
	if strings.Contains(text, `\`) {
		text = escapePattern().ReplaceAllStringFunc(text, unescape)
	}
	return strings.ToLower(html.UnescapeString(html.UnescapeString(text)))
}

func unescape(escape string) string {
	code, err := strconv.ParseUint(strings.Trim(strings.TrimLeft(escape, `\`)[1:], "{}"), 16, 16)
	if err != nil {
		return " "
	}
	return string(rune(code))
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

// addBase64 counts the words of each text that another holds in base64.
func (b *wordBag) addBase64(text string, limit int) {
	text = escapePattern().ReplaceAllStringFunc(text, unescape)
	for _, run := range base64Pattern().FindAllString(text, -1) {
		if decoded, err := base64.StdEncoding.DecodeString(run); err == nil && utf8.Valid(decoded) {
			b.add(plain(string(decoded)), limit)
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
