// Package rawjson looks into JSON that wire.Scan has already accepted, without validating it again. On any other text its
// results mean nothing.
package rawjson

import (
	"iter"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Members yields the key and raw value of each member of an object, or an empty key and each element of an array. For any
// other value it yields nothing. Raw has no space before it.
func Members(raw string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		key, value, end := memberAfter(raw, 1)
		for value != "" && yield(key, value) {
			key, value, end = memberAfter(raw, end)
		}
	}
}

// memberAfter returns the first member from index i on, and the index after it. The value is empty if there is none.
func memberAfter(raw string, i int) (key, value string, end int) {
	if raw == "" || raw[0] != '{' && raw[0] != '[' {
		return "", "", i
	}
	i = skipSeparators(raw, i)
	if raw[0] == '{' && i < len(raw) && raw[i] == '"' {
		key, end = keyAt(raw, i)
		i = skipSeparators(raw, end)
	}
	end = valueEnd(raw, i)
	return key, raw[i:end], end
}

// keyAt returns the text of the string that opens at i, and the index after it. Keys are short, and seldom have an escape.
func keyAt(raw string, i int) (key string, end int) {
	for end = i + 1; end < len(raw) && raw[end] != '\\'; end++ {
		if raw[end] == '"' {
			return raw[i+1 : end], end + 1
		}
	}
	end = stringEnd(raw, i)
	return wire.Unquote(raw[i:end]), end
}

func isSeparator(c byte) bool { return c <= ' ' || c == ',' || c == ':' }

func skipSeparators(raw string, i int) int {
	for i < len(raw) && isSeparator(raw[i]) {
		i++
	}
	return i
}

// valueEnd returns the index after the value that starts at i, or i if a closing bracket stands there.
func valueEnd(raw string, i int) int {
	depth := 0
	for i < len(raw) {
		switch c := raw[i]; {
		case c == '"':
			i = stringEnd(raw, i)
			continue
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == '}' || c == ']' || isSeparator(c)):
			return i
		case c == '}' || c == ']':
			depth--
		}
		i++
	}
	return i
}

// stringEnd returns the index after the string that opens at i.
func stringEnd(raw string, i int) int {
	for {
		n := strings.IndexByte(raw[i+1:], '"')
		if n < 0 {
			return len(raw)
		}
		i += 1 + n
		backslashes := 0
		for raw[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i + 1
		}
	}
}
