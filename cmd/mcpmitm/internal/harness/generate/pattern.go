package generate

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"unicode"
)

// pattern is a schema's regular expression, as far as Go can read it. Both fields are nil if it cannot.
type pattern struct {
	tree *syntax.Regexp
	re   *regexp.Regexp
}

var patterns sync.Map

func compile(source string) pattern {
	if known, ok := patterns.Load(source); ok {
		return known.(pattern)
	}
	var p pattern
	plain := withoutLookarounds(source)
	if re, err := regexp.Compile(plain); err == nil {
		p.re = re
		p.tree, _ = syntax.Parse(plain, syntax.Perl)
	}
	patterns.Store(source, p)
	return p
}

// withoutLookarounds respells an ECMA pattern for Go. Dropping lookarounds widens it, so its matches need validating.
func withoutLookarounds(source string) string {
	var b strings.Builder
	skipping := 0 // how deep in a lookaround
	inClass := false
	for len(source) > 0 {
		token, spelling := source[:1], ""
		switch {
		case strings.HasPrefix(source, `\u{`):
			token, spelling = source[:2], `\x`
		case strings.HasPrefix(source, `\u`) && len(source) >= 6:
			token, spelling = source[:6], `\x{`+source[2:6]+`}`
		case token == `\` && len(source) > 1:
			token = source[:2]
		case inClass || token == "[":
			inClass = token != "]"
		case token == "(" && (skipping > 0 || isLookaround(source)):
			skipping++
		case token == ")" && skipping > 0:
			skipping--
			source = source[1:]
			continue
		}
		if spelling == "" {
			spelling = token
		}
		source = source[len(token):]
		if skipping == 0 {
			b.WriteString(spelling)
		}
	}
	return b.String()
}

func isLookaround(s string) bool {
	return strings.HasPrefix(s, "(?=") || strings.HasPrefix(s, "(?!") || strings.HasPrefix(s, "(?<=") || strings.HasPrefix(s, "(?<!")
}

// matches gives a pattern that cannot be read the benefit of the doubt.
func matches(source, text string) bool {
	re := compile(source).re
	return re == nil || re.MatchString(text)
}

// matching returns text that a pattern matches, repeating what may be repeated up to stretch more times than it must.
func (g *Generator) matching(source string, stretch int) (string, bool) {
	tree := compile(source).tree
	if tree == nil {
		return "", false
	}
	var b strings.Builder
	steps := 1 << 16
	var write func(*syntax.Regexp)
	write = func(re *syntax.Regexp) {
		steps--
		if steps < 0 {
			return
		}
		least, most := 1, 1
		switch re.Op {
		case syntax.OpLiteral:
			b.WriteString(string(re.Rune))
		case syntax.OpCharClass:
			b.WriteRune(g.oneOfClass(re.Rune))
		case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
			b.WriteRune(g.oneOfClass([]rune{0, unicode.MaxRune}))
		case syntax.OpAlternate:
			write(pick(g, re.Sub))
			return
		case syntax.OpQuest:
			least = 0
		case syntax.OpStar:
			least, most = 0, stretch
		case syntax.OpPlus:
			most = 1 + stretch
		case syntax.OpRepeat:
			least, most = re.Min, re.Min+stretch
			if re.Max >= 0 {
				most = min(most, re.Max)
			}
		}
		for range least + g.rand.IntN(most-least+1) {
			for _, sub := range re.Sub {
				write(sub)
			}
		}
	}
	write(tree)
	return b.String(), true
}

// oneOfClass picks from pairs of first and last characters, and prefers those that mean nothing to a shell.
func (g *Generator) oneOfClass(ranges []rune) rune {
	var plain []rune
	for _, r := range "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789" {
		for i := 0; i < len(ranges); i += 2 {
			if ranges[i] <= r && r <= ranges[i+1] {
				plain = append(plain, r)
			}
		}
	}
	switch {
	case len(plain) > 0:
		return pick(g, plain)
	case len(ranges) == 0:
		return 'x'
	}
	i := 2 * g.rand.IntN(len(ranges)/2)
	return ranges[i] + g.rand.Int32N(ranges[i+1]-ranges[i]+1)
}
