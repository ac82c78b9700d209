package wire

import (
	"bytes"
	"strings"
)

// A Splitter finds where frames end in a byte stream that arrives in arbitrary pieces. A frame is a line on stdio, or one
// server-sent event on HTTP.
type Splitter interface {
	// End is given the next bytes of the stream. It returns how many of them complete the current frame, or -1 if the
	// frame goes on beyond them.
	End(chunk []byte) int
}

// Lines is the Splitter for stdio. A frame ends after each LF.
type Lines struct{}

// End implements Splitter.
func (Lines) End(chunk []byte) int {
	if i := bytes.IndexByte(chunk, '\n'); i >= 0 {
		return i + 1
	}
	return -1
}

// OneLine returns a JSON text without the line breaks that stdio cannot carry. In JSON they can only be white space.
func OneLine(raw string) string {
	raw = strings.ReplaceAll(strings.TrimRight(raw, "\r\n"), "\n", " ")
	return strings.ReplaceAll(raw, "\r", " ") // some readers end a line at a bare CR
}
