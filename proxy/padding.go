package proxy

import (
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/mcpmitm/mcpmitm/mutate"
)

// padding is a run of spaces that was taken out of a write's data, so that a slow receiver costs no memory for it.
type padding struct{ at, size int }

// withoutPadding returns an op that writes data, as a fault styled it, but does not keep its padding.
func withoutPadding(data string, style mutate.Style) writeOp {
	if !style.Padded {
		return writeOp{data: data}
	}
	at := strings.Index(data, spaces()[:64])
	if at < 0 {
		return writeOp{data: strings.Clone(data)}
	}
	rest := data[at:]
	for strings.HasPrefix(rest, spaces()) {
		rest = rest[len(spaces()):]
	}
	rest = strings.TrimLeft(rest, " ")
	return writeOp{data: strings.Clone(data[:at] + rest), padding: padding{at, len(data) - at - len(rest) + style.Spaces}}
}

// reader returns the op's bytes, with their padding.
func (op *writeOp) reader() io.Reader {
	at := op.padding.at
	parts := []io.Reader{strings.NewReader(op.data[:at])}
	for left := op.padding.size; left > 0; left -= maxJoin {
		parts = append(parts, strings.NewReader(spaces()[:min(left, maxJoin)]))
	}
	return io.MultiReader(append(parts, strings.NewReader(op.data[at:]))...)
}

// bytes is reader for a receiver that takes whole messages.
func (op *writeOp) bytes() []byte {
	if op.padding.size == 0 {
		return []byte(op.data)
	}
	all := make([]byte, op.size())
	_, _ = io.ReadFull(op.reader(), all) // it has exactly that many
	return all
}

// setAsBody makes the op's bytes the body of a request.
func (op *writeOp) setAsBody(r *http.Request) {
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(op.reader()), nil }
	r.Body, _ = r.GetBody()
	r.ContentLength = int64(op.size())
}

func (op *writeOp) size() int { return len(op.data) + op.padding.size }

// slice returns an op that writes a part of the op's bytes.
func (op *writeOp) slice(from, to int) writeOp {
	spacesBefore := func(i int) int { return min(max(i-op.padding.at, 0), op.padding.size) }
	start, end := from-spacesBefore(from), to-spacesBefore(to)
	part := writeOp{data: op.data[start:end]}
	if size := spacesBefore(to) - spacesBefore(from); size > 0 {
		part.padding = padding{op.padding.at - start, size}
	}
	return part
}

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
