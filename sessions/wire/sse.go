package wire

import (
	"bytes"
	"strings"
)

// Events is the Splitter for server-sent events. A frame ends after each blank line. The zero value is ready for use.
type Events struct {
	midLine  bool // the current line has content
	midFrame bool // the current frame has a finished line
	afterCR  bool // an LF that comes next belongs to the line ending before it
}

// End implements Splitter. If a chunk stops between the CR and the LF that end an event, the event ends at the CR, so that
// it is not delayed. The LF is then a frame of its own, with no fields.
func (e *Events) End(chunk []byte) int {
	for i := 0; i < len(chunk); {
		if e.afterCR && chunk[i] == '\n' {
			e.afterCR = false
			i++
			if !e.midFrame {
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
		e.midLine = false
		e.midFrame = !blank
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
	Name  string // the "event" field
	ID    string // only an id that this event states itself
	Retry string
	Data  string // the data lines, joined with LF

	ClearsID bool // the event states an empty id, so the stream can no longer be resumed from an earlier one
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
			e.ClearsID = value == ""
		case "retry":
			e.Retry = strings.Clone(value)
		}
	}
	e.Data = strings.Join(data, "\n")
	return e
}

// String writes the event as it stands in a stream, with LF line endings.
func (e SSE) String() string {
	var b strings.Builder
	for _, field := range [][2]string{{"event: ", e.Name}, {"id: ", e.ID}, {"retry: ", e.Retry}} {
		if field[1] != "" {
			b.WriteString(field[0] + field[1] + "\n")
		}
	}
	if e.ClearsID {
		b.WriteString("id:\n")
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
