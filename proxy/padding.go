package proxy

import (
	"strings"
	"sync"
)

// padding is a run of spaces that was taken out of a write's data, so that a slow receiver costs no memory for it.
type padding struct{ at, size int }

// cutPadding returns a copy of data without its first long run of spaces.
func cutPadding(data string) (string, padding) {
	at := strings.Index(data, strings.Repeat(" ", 64))
	if at < 0 {
		return strings.Clone(data), padding{}
	}
	rest := strings.TrimLeft(data[at:], " ")
	return strings.Clone(data[:at] + rest), padding{at, len(data) - at - len(rest)}
}

func (op *writeOp) size() int { return len(op.data) + op.padding.size }

// next returns the bytes that follow the first done, up to a limit.
func (op *writeOp) next(done, limit int) string {
	switch start, end := op.padding.at, op.padding.at+op.padding.size; {
	case done < start:
		return op.data[done:min(start, done+limit)]
	case done < end:
		return spaces()[:min(end-done, limit, maxJoin)]
	}
	rest := op.data[done-op.padding.size:]
	return rest[:min(len(rest), limit)]
}

var spaces = sync.OnceValue(func() string { return strings.Repeat(" ", maxJoin) })
