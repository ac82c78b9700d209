package wire

import (
	"bytes"
	"strings"
)

// A Splitter finds where frames end in a byte stream that arrives in arbitrary pieces.
type Splitter interface {
	// End is given the next bytes of the stream. It returns how many of them complete the current frame, or -1 if the
	// frame goes on beyond them.
	End(chunk []byte) int
}

// Lines splits a stdio stream after each LF.
type Lines struct{}

// End implements Splitter.
func (Lines) End(chunk []byte) int {
	if i := bytes.IndexByte(chunk, '\n'); i >= 0 {
		return i + 1
	}
	return -1
}

// Events splits a stream of server-sent events after each blank line. The zero value is ready for use.
type Events struct {
	midLine bool // the current line has content
	midway  bool // the current frame has a finished line
	afterCR bool // an LF that comes next belongs to the line ending before it
}

// End implements Splitter. Where a chunk stops between the CR and the LF that end an event, the LF is an empty frame.
func (e *Events) End(chunk []byte) int {
	for i := 0; i < len(chunk); {
		if e.afterCR && chunk[i] == '\n' {
			e.afterCR = false
			i++
			if !e.midway {
				return i
			}
			continue
		}
		e.afterCR = false
		n := lineEnd(chunk[i:])
		if n < 0 {
			e.midLine = true
			break
		}
		blank := n == 0 && !e.midLine
		i += n + 1
		if chunk[i-1] == '\r' {
			e.afterCR = i == len(chunk)
			if !e.afterCR && chunk[i] == '\n' {
				i++
			}
		}
		e.midLine, e.midway = false, !blank
		if blank {
			return i
		}
	}
	return -1
}

// lineEnd returns the index of the first CR or LF, or -1. It looks a window at a time, so that a stream which uses only
// one of the two is not searched to its end for the other.
func lineEnd(b []byte) int {
	const window = 512
	for start := 0; start < len(b); start += window {
		part := b[start:min(start+window, len(b))]
		end := bytes.IndexByte(part, '\n')
		if end >= 0 {
			part = part[:end]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			end = cr
		}
		if end >= 0 {
			return start + end
		}
	}
	return -1
}

// SSE is one server-sent event.
type SSE struct {
	Name, ID, Retry string
	Data            string // the data lines, joined with LF
}

// IsMessage reports whether the event carries a protocol message.
func (e SSE) IsMessage() bool {
	return (e.Name == "" || e.Name == "message") && skipSpace(e.Data, 0) < len(e.Data)
}

// ParseSSE reads the fields of one frame that Events split off.
func ParseSSE(frame string) SSE {
	var e SSE
	data := make([]string, 0, 1)
	for line := range strings.SplitSeq(unixLines(strings.TrimPrefix(frame, "\ufeff")), "\n") {
		field, value, _ := strings.Cut(line, ":")
		value = strings.TrimPrefix(value, " ")
		switch field {
		case "data":
			data = append(data, value)
		case "event":
			e.Name = strings.Clone(value)
		case "id":
			e.ID = strings.Clone(value)
		case "retry":
			e.Retry = strings.Clone(value)
		}
	}
	e.Data = strings.Join(data, "\n")
	return e
}

// String frames the event, with LF line endings.
func (e SSE) String() string {
	var b strings.Builder
	for _, field := range [][2]string{{"event: ", e.Name}, {"id: ", e.ID}, {"retry: ", e.Retry}} {
		if field[1] != "" {
			b.WriteString(field[0] + field[1] + "\n")
		}
	}
	for line := range strings.SplitSeq(unixLines(e.Data), "\n") {
		b.WriteString("data: ")
		b.WriteString(line)
		b.WriteByte('\n')
	}
	b.WriteByte('\n')
	return b.String()
}

func unixLines(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(s, "\r\n", "\n"), "\r", "\n")
}

// OneLine returns a JSON text without the line breaks that stdio cannot carry. In JSON they can only be white space.
func OneLine(raw string) string {
	return strings.ReplaceAll(strings.TrimRight(raw, "\r\n"), "\n", " ")
}
