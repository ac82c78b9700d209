package gauntlet

import (
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// timings matches what differs from run to run even where two runs happen to agree, and a terminal's escapes.
var timings = lazy.Regexp(`(?i)\x1b\[[0-9;?]*[a-z]` +
	`|\b\d{4}[-/]\d\d[-/]\d\d(?:t|\b)|\d?\d:\d\d(?::\d\d)?(?:[.,]\d+)?z?|\b1\d{9}(?:\d{3}|\.\d+)?\b` +
	`|\b(?:\d+(?:[.,]\d+)? ?(?:[nuµμm]?s|(?:nano|micro|milli|m)?sec(?:ond)?s?|min(?:ute)?s?|[mh]))+\b` +
	`|\b\w*(?:took|elapsed|duration|latency|time|_ms|millis|seconds)\w*["']?[ :=(]*\d+(?:[.,]\d+)?`)

var decimalPoint = lazy.Regexp(`(\d)\.(\d)`)

// words splits a text, less its timings. A decimal point becomes a symbol, so that the number stays one word: otherwise the
// whole part of a measurement would seem stable.
func words(text string) []string {
	text = decimalPoint().ReplaceAllString(timings().ReplaceAllString(text, " "), "${1}\u00b0$2")
	return strings.FieldsFunc(text, func(r rune) bool {
		inWord := unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsSymbol(r) && r > unicode.MaxASCII
		return !inWord
	})
}

// vocabulary counts words.
type vocabulary map[string]int

func (v vocabulary) add(text string) {
	for _, word := range words(text) {
		v[word]++
	}
}

// addJSON adds keys and values, both as written and without their escapes, since a client may print either.
func (v vocabulary) addJSON(value gjson.Result, depth int) {
	if value.Type != gjson.JSON || depth > 32 {
		v.add(value.Raw + " " + value.Str)
		return
	}
	for key, item := range value.ForEach {
		v.addJSON(key, depth+1)
		v.addJSON(item, depth+1)
	}
}

// pattern is what several clean runs wrote alike on one stream.
type pattern struct {
	stable  vocabulary     // the words that came equally often in each run
	known   vocabulary     // every word of any run
	random  map[string]int // for each shape of line, the most words in one that vary between runs, not counting numbers
	lines   []string       // the stable words of each line that every run wrote
	ordered bool           // each run wrote those lines in one order
	length  int            // the most lines that any run wrote
}

func learnPattern(outputs [][]string) *pattern {
	p := &pattern{stable: vocabulary{}, known: vocabulary{}, random: map[string]int{}, ordered: true}
	for i, lines := range outputs {
		counts := vocabulary{}
		counts.add(strings.Join(lines, "\n"))
		if i == 0 {
			p.stable = counts
		}
		for word := range counts {
			p.known[word]++
		}
		for word, n := range p.stable {
			if counts[word] != n {
				delete(p.stable, word)
			}
		}
		p.length = max(p.length, len(lines))
	}
	for _, line := range slices.Concat(outputs...) {
		random := slices.DeleteFunc(words(line), func(word string) bool {
			return p.known[word] == len(outputs) || !strings.ContainsFunc(word, unicode.IsLetter)
		})
		shape := p.shape(line)
		p.random[shape] = max(p.random[shape], len(random))
	}
	p.lines = p.shapes(outputs[0])
	for _, lines := range outputs[1:] {
		shapes := p.shapes(lines)
		p.ordered = p.ordered && slices.Equal(p.lines, shapes)
		p.lines = inBoth(p.lines, shapes)
	}
	return p
}

// inBoth returns the items of a that b has too, each no more often than b has it.
func inBoth(a, b []string) []string {
	var both []string
	left := tally(b)
	for _, item := range a {
		if left[item] > 0 {
			left[item]--
			both = append(both, item)
		}
	}
	return both
}

// shape reduces a line to its stable words. Those are sorted, because the keys of a printed result may come in any order.
func (p *pattern) shape(line string) string {
	stable := slices.DeleteFunc(words(line), func(word string) bool { return p.stable[word] == 0 })
	slices.Sort(stable)
	return strings.Join(stable, " ")
}

func (p *pattern) shapes(lines []string) []string {
	var shapes []string
	for _, line := range lines {
		if shape := p.shape(line); shape != "" {
			shapes = append(shapes, shape)
		}
	}
	return shapes
}

// missing returns the stable words of a line that the clean runs wrote and that lines lack, or "". Lines may come in any
// order, and may have gained words.
func (p *pattern) missing(lines []string) string {
	spare := tally(p.shapes(lines))
	var wanted []string
	for _, shape := range p.lines {
		if spare[shape] > 0 {
			spare[shape]--
		} else {
			wanted = append(wanted, shape)
		}
	}
	for _, want := range wanted {
		best := ""
		for shape, n := range spare {
			closer := best == "" || len(shape) < len(best) || len(shape) == len(best) && shape < best
			if n > 0 && closer && covers(shape, want) {
				best = shape
			}
		}
		if best == "" {
			return want
		}
		spare[best]--
	}
	return ""
}

// novel returns a line with a word that neither the clean runs nor the traffic explain, or "". A word with a digit may be
// an id or a measurement, and proves nothing. Nor does any word that stands where the clean runs had random ones.
func (p *pattern) novel(lines []string, traffic func() vocabulary) string {
	for _, line := range lines {
		unexplained := slices.DeleteFunc(words(line), func(word string) bool {
			return p.known[word] > 0 || strings.ContainsFunc(word, unicode.IsDigit) || traffic()[word] > 0
		})
		room := 0
		if shape := p.shape(line); shape != "" || len(lines) <= p.length {
			room = p.random[shape]
		}
		if len(unexplained) > room {
			return line
		}
	}
	return ""
}

// covers reports whether a shape has all the words of another.
func covers(shape, want string) bool {
	wanted := strings.Fields(want)
	for word := range strings.FieldsSeq(shape) {
		if len(wanted) > 0 && word == wanted[0] {
			wanted = wanted[1:]
		}
	}
	return len(wanted) == 0
}

func tally(items []string) map[string]int {
	counts := map[string]int{}
	for _, item := range items {
		counts[item]++
	}
	return counts
}
