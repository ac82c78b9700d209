package httpbody

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// MaxSample is how much is recorded of a body that carries no message.
const MaxSample = 64 << 10

// Sample keeps the start of a body that carries no message, and counts the rest.
type Sample struct {
	coding    string
	multipart bool
	start     []byte
	size      int64
}

// NewSample returns an empty sample of the body that follows these headers. It does not keep them.
func NewSample(h http.Header) *Sample {
	return &Sample{coding: Coding(h), multipart: strings.HasPrefix(MediaType(h), "multipart/")}
}

// Write takes the next bytes of the body, as they were sent. It never fails.
func (s *Sample) Write(b []byte) (int, error) {
	s.start = append(s.start, b[:min(len(b), MaxSample+1-len(s.start))]...)
	s.size += int64(len(b))
	return len(b), nil
}

// WriteString is Write for a string.
func (s *Sample) WriteString(text string) (int, error) {
	s.start = append(s.start, text[:min(len(text), MaxSample+1-len(s.start))]...)
	s.size += int64(len(text))
	return len(text), nil
}

// Event returns the record of the body, or nil if it was empty. Whole says that the body has ended in good order.
func (s *Sample) Event(from wire.Side, stream string, whole bool) *wire.Event {
	if s.size == 0 {
		return nil
	}
	text, complete := s.text()
	cut := !whole || !complete
	if len(text) > MaxSample {
		text = human.Clip(text, MaxSample)
	} else if cut && text != "" {
		text += human.Ellipsis // by which the start of a secret is known, also where the text is quoted without this event
	}
	return &wire.Event{Type: wire.EventHTTPBody, From: from, Stream: stream, Text: text, Size: s.size, Unterminated: cut}
}

// text returns as much of the content as can be decoded up to a byte beyond the limit, and whether that is all of it. A
// multipart form or a text in UTF-16 has none, because nothing would find the passwords in it.
func (s *Sample) text() (text string, complete bool) {
	r, err := Decode(bytes.NewReader(s.start), s.coding)
	if err != nil {
		return "", false
	}
	defer r.Close()
	content, err := io.ReadAll(io.LimitReader(r, MaxSample+1))
	kind := http.DetectContentType(content)
	if s.multipart || !strings.HasPrefix(kind, "text/") || strings.Contains(kind, "utf-16") {
		return "", false
	}
	return string(content), err == nil && len(content) <= MaxSample
}
