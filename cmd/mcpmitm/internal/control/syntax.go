package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Mistake is the first place at which an edited message is not JSON. Lines and columns count characters from 1.
type Mistake struct {
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Problem string `json:"problem"`
}

func (m *Mistake) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", m.Line, m.Column, m.Problem)
}

// FindMistake returns nil for a text that is JSON.
func FindMistake(text string) *Mistake {
	// No JSON holds a NUL, so a text that ends too soon fails on it, and each error is at the last byte that was read.
	err := json.Unmarshal([]byte(text+"\x00"), new(json.RawMessage))
	syntax, _ := errors.AsType[*json.SyntaxError](err)
	at := int(syntax.Offset) - 1
	problem := syntax.Error()
	if at >= len(text) {
		if json.Valid([]byte(text)) {
			return nil
		}
		at, problem = len(text), "the text ends too soon"
	}
	if r, size := utf8.DecodeRuneInString(text[at:]); size > 1 {
		problem = fmt.Sprintf("invalid character %q", r) // the decoder names only its first byte
	}
	before := text[:at]
	lastLine := before[strings.LastIndexByte(before, '\n')+1:]
	return &Mistake{Line: 1 + strings.Count(before, "\n"), Column: 1 + utf8.RuneCountInString(lastLine), Problem: problem}
}
