// Package httpbody reads HTTP bodies, whole or as event streams, in any content coding and in bounded memory.
package httpbody

import (
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/mcpmitm/mcpmitm/internal/framing"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The media types that carry messages.
const (
	JSON = "application/json"
	SSE  = "text/event-stream"
)

// HTML is the media type of a web page.
const HTML = "text/html"

const (
	bufferSize = 32 << 10
	// eventOverhead is the room that an event has for its fields and framing, beside the message in it.
	eventOverhead = 1024
)

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// MediaType returns the Content-Type in lower case, without its parameters.
func MediaType(h http.Header) string {
	kind, _, _ := strings.Cut(h.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(kind))
}

// ReadUpTo reads a body of the declared length (-1 if unknown). If it is over the limit, rest is what remains of it.
func ReadUpTo(body io.Reader, length, limit int64) (text string, rest io.Reader, err error) {
	if length > limit {
		return "", body, nil
	}
	var b strings.Builder
	b.Grow(int(min(max(length, 0), 4<<20)))
	buf := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buf)
	for err == nil && int64(b.Len()) <= limit {
		var n int
		n, err = body.Read(buf[:])
		b.Grow(n)
		b.Write(buf[:n])
	}
	switch {
	case err != nil && err != io.EOF:
		return b.String(), nil, err
	case int64(b.Len()) > limit:
		return b.String(), body, nil
	}
	return b.String(), nil, nil
}

// ReadChunks reads a body to its end, and calls take with each piece as it arrives.
func ReadChunks(body io.Reader, take func(string)) error {
	buf := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buf)
	for {
		n, err := body.Read(buf[:])
		if n > 0 {
			take(string(buf[:n]))
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// ReadEvents reads an event stream to its end. After each read it calls take with the frames that are now complete, and take
// must call the framer's Ahead. Limit is on the message in an event.
func ReadEvents(body io.Reader, limit int64, take func(*framing.Framer, []framing.Frame)) error {
	f := framing.Framer{Split: &wire.Events{}, Limit: limit + eventOverhead, Outlines: true}
	buf := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buf)
	for {
		n, err := body.Read(buf[:])
		frames := f.Feed(buf[:n])
		if err != nil {
			frames = append(frames, f.Rest()...)
		}
		if n > 0 || len(frames) > 0 {
			take(&f, frames)
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}
