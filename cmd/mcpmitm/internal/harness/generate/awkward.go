package generate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// injections leave a shell's unquoted, single-quoted or double-quoted word, run the marker and nothing else, and keep the
// quotes balanced. The first works in all three.
var injections = []string{"$(%[1]s)'$(%[1]s)'", "$(%s)", ";%s", "';%s '", "\";%s \"", "`%s`", "|%s", "&&%s", "\n%s"}

// injection appends the nth way of running the marker to text. The marker's argument tells which value it came from.
func (g *Generator) injection(text string, n int) string {
	return text + fmt.Sprintf(injections[n], fmt.Sprintf("%s %06d", Marker, g.rand.IntN(1e6)))
}

var awkwardTexts = []struct{ note, text string }{
	{"Unicode of many kinds", "é😀e\u0301ß\u202e日本\u200d\ufeffİ"},
	{"quotes", `'"\`},
	{"a NUL", "\x00"},
	{"a line break", "\n"},
	{"an emoji", "😀"},
	{"format directives", "%s%d%n{0}{{7}}"},
	{"an accented letter", "é"},
	{"white space", " \t "},
	{"control characters", "\r\x1b\x7f\u0085\u2028"},
	{"an apostrophe", "'"},
	{"brackets", "[({"},
	{"right-to-left text", "שלום\u202eمرحبا"},
	{"letters whose case changes their length", "İßǅﬃ"},
	{"noncharacters", "\ufffd\uffff\U0010ffff"},
	{"a bad percent escape", "%zz%"},
	{"an option", "--mcpmitm"},
	{"a keyword", "null"},
	{"a name that JavaScript objects inherit", "__proto__"},
	{"a number", "-1"},
}

func (g *Generator) textVariants(at site) []variant {
	s := at.shape
	current, _ := at.value.(string)
	// A path or an address keeps its harmless start, so that what is added cannot lead elsewhere.
	var prefix string
	if s.format != "" || impliedFormat(at.path.Name()) != "" {
		prefix = current
	}
	var awkward, shell, sizes []variant
	for i, a := range awkwardTexts {
		text := prefix + a.text
		text += strings.Repeat("a", max(0, min(s.length.min, 1000)-len([]rune(text))))
		if runes := []rune(text); len(runes) > s.length.max {
			text = string(runes[:s.length.max])
		}
		awkward = append(awkward, variant{value: text, note: a.note, edge: i < 5})
	}
	for n := range injections {
		text := g.injection(current, n)
		if !s.fits(text) {
			text = g.injection(prefix, n)
		}
		shell = append(shell, variant{value: text, note: "shell metacharacters", edge: n < 2})
	}
	sized := func(n int, note, rule string) variant {
		return variant{note: note, rule: rule, once: n > 10_000, value: func() any { return g.sized(s, current, span{n, n}) }}
	}
	if s.length.max < maxTextLength {
		sizes = append(sizes, sized(s.length.max, "as long as allowed", ""), sized(s.length.max+1, "too long", "maxLength"))
	}
	if s.length.min > 0 {
		sizes = append(sizes, sized(s.length.min, "as short as allowed", ""), sized(s.length.min-1, "too short", "minLength"))
	}
	if unmatched := current + " !"; !s.fits(unmatched) && len(s.patterns) > 0 {
		if runes := []rune(unmatched); len(runes) > s.length.max {
			unmatched = string(runes[len(runes)-s.length.max:])
		}
		sizes = append(sizes, variant{value: unmatched, note: "not matching the pattern", rule: "pattern"})
	}
	rest := []variant{
		{value: json.RawMessage(strings.TrimSuffix(Encode(prefix), `"`) + `\ud800"`), note: "half a surrogate pair"},
		{value: strings.TrimSuffix(prefix, ".txt") + "/harbour/./../" + Marker + ".txt", note: "path metacharacters"},
		{value: "meadow", note: "a plain word"},
	}
	if prefix == "" {
		rest[1].value = cmp.Or(g.Scratch, ".") + "/harbour/../" + Marker + ".txt"
	}
	if s.length.max >= maxTextLength {
		sizes = append(sizes, sized(70_000, "70,000 characters long", ""))
		rest = append(rest, sized(maxTextLength, "a mebibyte long", ""))
	}
	empty := []variant{{value: "", note: "empty", edge: true}}
	return slices.Concat(shell[:1], awkward[:1], empty, sizes, awkward[1:4], rest[:1], shell[1:4], awkward[4:], shell[4:], rest[1:])
}
