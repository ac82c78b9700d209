// Package glob matches the patterns that users write for tools, methods, checks and hosts. A * stands for any text, / included,
// ? for one character, and [a-z] or [^a-z] for one of a class; \ takes the next character as it is. A tool's name may hold
// any of these, so each also matches itself, and no pattern is malformed.
package glob

import (
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// Match reports whether the whole of text fits the pattern. Its time is at most the product of their lengths.
func Match(pattern, text string) bool {
	if !HasWildcards(pattern) {
		return pattern == text
	}
	// reached[i] says that pattern[:i] fits the text read so far.
	reached, next := make([]bool, len(pattern)+1), make([]bool, len(pattern)+1)
	reached[0] = true
	skipStars(pattern, reached)
	for text != "" {
		_, size := utf8.DecodeRuneInString(text)
		clear(next)
		for i := range len(pattern) {
			if reached[i] {
				step(pattern[i:], text[:size], next[i:])
			}
		}
		skipStars(pattern, next)
		reached, next = next, reached
		text = text[size:]
	}
	return reached[len(pattern)]
}

// MatchAny reports whether text fits one of the patterns.
func MatchAny(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Match(pattern, text) })
}

// HasWildcards reports whether a pattern can match anything but itself.
func HasWildcards(pattern string) bool { return strings.ContainsAny(pattern, `*?[\`) }

// skipStars lets each * that has been reached stand for nothing.
func skipStars(pattern string, reached []bool) {
	for i := range len(pattern) {
		if reached[i] && pattern[i] == '*' {
			reached[i+1] = true
		}
	}
}

// step marks in next each length of the pattern's start that one character can use up.
func step(pattern, char string, next []bool) {
	if strings.HasPrefix(pattern, char) {
		next[len(char)] = true
	}
	switch pattern[0] {
	case '*':
		next[0] = true
	case '?':
		next[1] = true
	case '\\':
		if strings.HasPrefix(pattern[1:], char) {
			next[1+len(char)] = true
		}
	case '[':
		class := pattern[:classEnd(pattern)]
		if fits, _ := path.Match(class, char); fits { // a malformed class matches only itself
			next[len(class)] = true
		}
	}
}

// classEnd returns the length of the class at the start of a pattern, or 0 if it is not closed.
func classEnd(pattern string) int {
	for i := 1; i < len(pattern); i++ {
		switch pattern[i] {
		case '\\':
			i++
		case ']':
			return i + 1
		}
	}
	return 0
}
