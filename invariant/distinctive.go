package invariant

import "strings"

// This file picks out the values that leak.cross-session-data follows.

const phraseWords = 5

// scan visits the distinctive values in raw JSON: words that look random, and the random-looking parts of words. Where
// sessions are said to share nothing, long words and runs of several words count as well.
func (t *tracer) scan(raw string, visit func(h uint64, value string)) {
	var starts [phraseWords]int // of the last words in this string
	words := 0
	for i := 0; i < len(raw); {
		start := i
		for i < len(raw) && classOf(raw[i]) != other {
			i++
		}
		if i == start {
			if raw[i] != ' ' {
				words = 0
			}
			i = skipEscape(raw, i)
			continue
		}
		if word := raw[start:i]; len(word) >= 12 && !strings.HasPrefix(raw[i:], `":`) && !strings.Contains(word, redacted) {
			t.scanWord(word, visit)
		}
		starts[words%phraseWords] = start
		words++
		if t.isolated && words >= phraseWords {
			if phrase := raw[starts[words%phraseWords]:i]; len(phrase) >= 24 {
				visit(digest(phrase), phrase)
			}
		}
	}
}

func (t *tracer) scanWord(word string, visit func(h uint64, value string)) {
	whole := looksRandom(word) || t.isolated && len(word) >= 24
	if whole {
		visit(digest(word), word)
	}
	if strings.ContainsAny(word, "-_") {
		labelled := false
		for part := range strings.FieldsFuncSeq(word, func(r rune) bool { return r == '-' || r == '_' }) {
			if len(part) >= 16 && looksRandom(part) {
				visit(digest(part), part)
			}
			labelled = labelled || len(part) == 6 && (strings.EqualFold(part, "secret") || strings.EqualFold(part, "canary"))
		}
		if labelled && !whole && hasNumber(word) {
			visit(digest(word), word)
		}
	}
}

// hasNumber reports whether a word has a run of four digits or more that is no year, and does not begin with one.
func hasNumber(word string) bool {
	for run := range strings.FieldsFuncSeq(word, func(r rune) bool { return r < '0' || r > '9' }) {
		if len(run) >= 4 && run[:2] != "19" && run[:2] != "20" {
			return true
		}
	}
	return false
}

// skipEscape returns the index after the separator at i. The letter of an escape, at any depth of quoting, is part of it.
func skipEscape(raw string, i int) int {
	if raw[i] == '\\' && i+1 < len(raw) {
		switch raw[i+1] {
		case 'n', 'r', 't', 'b', 'f':
			return i + 2
		case 'u':
			return i + 6
		}
	}
	return i + 1
}

type charClass uint8

const (
	other charClass = iota
	lower
	upper
	digit
	joiner
)

func classOf(c byte) charClass {
	switch {
	case 'a' <= c && c <= 'z':
		return lower
	case 'A' <= c && c <= 'Z':
		return upper
	case '0' <= c && c <= '9':
		return digit
	case c == '-' || c == '_':
		return joiner
	}
	return other
}

// looksRandom tells keys, hashes and generated ids from words, names with a version in them, and dates.
func looksRandom(word string) bool {
	var count [joiner + 1]int
	var (
		switches   int  // between a letter and a digit
		humps      int  // from a small letter to a capital
		run        int  // of digits, up to here
		longNumber bool // seven digits that do not start like a year
	)
	before := other
	for i := range len(word) {
		c := classOf(word[i])
		count[c]++
		if (c == digit) != (before == digit) && c != joiner && before != joiner && before != other {
			switches++
		}
		if c == upper && before == lower {
			humps++
		}
		run++
		if c != digit {
			run = 0
		}
		longNumber = longNumber || run == 7 && !strings.HasPrefix(word[i-6:], "20") && !strings.HasPrefix(word[i-6:], "19")
		before = c
	}
	letters := count[lower] + count[upper]
	return letters >= 3 && (switches >= 3 && count[digit] >= 3 || longNumber) || letters >= 20 && humps*5 >= letters
}
