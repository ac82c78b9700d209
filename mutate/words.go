package mutate

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

const whitespace = " \t\r\n"

// splitWords splits a spec as a shell would, with one kindness: a JSON object or array straight after an = is taken as
// it stands, since a shell would strip its quotes and leave a string that nobody meant.
func splitWords(spec string) ([]string, error) {
	var words []string
	for rest := strings.TrimLeft(spec, whitespace); rest != ""; rest = strings.TrimLeft(rest, whitespace) {
		var word strings.Builder
		for rest != "" && !strings.Contains(whitespace, rest[:1]) {
			text, n := nextPiece(rest)
			if n == 0 {
				return nil, fmt.Errorf("the quote at %s is never closed; add another %c", human.Clip(rest, 40), rest[0])
			}
			word.WriteString(text)
			rest = rest[n:]
		}
		words = append(words, word.String())
	}
	return words, nil
}

// nextPiece returns what the start of s stands for and how many bytes that takes, which is 0 for an open quote.
func nextPiece(s string) (string, int) {
	switch {
	case s[0] == '\'':
		if text, _, closed := strings.Cut(s[1:], "'"); closed {
			return text, len(text) + 2
		}
		return "", 0
	case s[0] == '"':
		var text strings.Builder
		for i := 1; i < len(s); i++ {
			if s[i] == '"' {
				return text.String(), i + 1
			}
			if s[i] == '\\' && i+1 < len(s) && strings.Contains("\"\\$`", s[i+1:i+2]) {
				i++
			}
			text.WriteByte(s[i])
		}
		return "", 0
	case s[0] == '\\' && len(s) > 1:
		return s[1:2], 2
	case strings.HasPrefix(s, "={") || strings.HasPrefix(s, "=["):
		var raw json.RawMessage
		if json.NewDecoder(strings.NewReader(s[1:])).Decode(&raw) == nil {
			return s[:1+len(raw)], 1 + len(raw)
		}
	}
	return s[:1], 1
}

// quoteValue writes a value so that splitWords reads it back.
func quoteValue(text string) string {
	if text != "" && !strings.ContainsAny(text, whitespace+`'"\[{`) {
		return text
	}
	return human.ShellJoin(text)
}
