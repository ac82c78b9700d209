// Package record writes, reads, redacts and keeps recordings. Its rule: a message comes back from the file with exactly
// the bytes that went in, unless they held a secret. docs/format.md describes the file.
package record

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The types that a recording holds.
type (
	// Header is a recording's first line.
	Header = wire.Header
	// Event is any later line.
	Event = wire.Event
)

// bufferSize is how much a Writer gathers before it writes, and the size above which a message bypasses the buffer.
const bufferSize = 64 << 10

const jsonSpace = " \t\r\n"

// Writer appends events to a recording. After its first error it writes nothing more. It is not safe for concurrent use.
type Writer struct {
	w        io.Writer
	gzip     *compressor // w, if that compresses
	redactor *Redactor
	buf      []byte
	err      error
	second   int64  // the Unix time that date spells
	date     []byte // the part of a timestamp before its fraction
}

// NewWriter starts a recording with h, in which it masks secrets. The redactor may be nil. A file whose name ends in .gz is
// compressed, and is whole once the end event has been written and flushed.
func NewWriter(w io.Writer, h Header, r *Redactor) *Writer {
	h.Format, h.Time = wire.Format, h.Time.UTC().Truncate(time.Microsecond)
	h = secret.MaskHeader(h)
	if r != nil {
		h = r.secrets.Header(h)
	}
	writer := &Writer{w: w, gzip: compressorFor(w), redactor: r}
	if writer.gzip != nil {
		writer.w = writer.gzip
	}
	writer.marshal(h)
	writer.buf = append(writer.buf, '\n')
	return writer
}

// Write adds an event, which it neither changes nor keeps. The event may stay in a buffer until Flush.
func (w *Writer) Write(e *Event) error {
	if w.err != nil {
		return w.err
	}
	if w.gzip != nil && e.Type == wire.EventEnd {
		w.gzip.ended = true
	}
	if w.redactor != nil {
		e = w.redactor.secrets.Event(e)
	}
	w.buf = strconv.AppendInt(append(w.buf, `{"seq":`...), e.Seq, 10)
	w.time(e.Time)
	w.text(`,"type":`, string(e.Type))
	w.text(`,"session":`, e.Session)
	w.text(`,"stream":`, e.Stream)
	w.text(`,"from":`, string(e.From))
	w.text(`,"to":`, string(e.To))
	w.number(`,"of":`, e.Of)
	list(w, `,"faults":`, e.Faults)
	list(w, `,"sequels":`, e.Sequels)
	w.number(`,"size":`, e.Size)
	w.flag(`,"unterminated":true`, e.Unterminated)
	w.flag(`,"undeliverable":true`, e.Undeliverable)
	w.text(`,"event":`, e.Name)
	w.text(`,"event_id":`, e.EventID)
	w.text(`,"retry":`, e.Retry)
	w.text(`,"method":`, e.Method)
	w.text(`,"url":`, e.URL)
	w.number(`,"status":`, int64(e.Status))
	w.headers(e.Header)
	w.text(`,"caller":`, e.Caller)
	w.text(`,"remote":`, e.Remote)
	w.text(`,"client":`, string(e.Client))
	w.text(`,"server":`, string(e.Server))
	list(w, `,"own":`, e.Own)
	w.text(`,"reason":`, string(e.Reason))
	w.text(`,"text":`, e.Text)
	w.number(`,"suspended_ms":`, e.SuspendedMS)
	list(w, `,"specs":`, e.Specs)
	if e.Token != nil {
		w.buf = append(w.buf, `,"token":`...)
		w.marshal(e.Token)
	}
	if e.Exit != nil {
		w.buf = append(w.buf, `,"exit":`...)
		w.marshal(e.Exit)
	}
	if len(e.Survivors) > 0 {
		w.buf = append(w.buf, `,"survivors":`...)
		w.marshal(e.Survivors)
	}
	if e.Finding != nil {
		w.buf = append(w.buf, `,"finding":`...)
		w.marshal(e.Finding)
	}
	if e.Account != nil {
		w.buf = append(w.buf, `,"account":`...)
		w.marshal(e.Account)
	}
	if e.Model != nil {
		w.buf = append(w.buf, `,"model":`...)
		w.marshal(e.Model)
	}
	if e.Message.Raw != "" || e.Size == 0 && carriesMessage(e.Type) {
		w.message(&e.Message)
	}
	w.buf = append(w.buf, '}', '\n')
	if len(w.buf) >= bufferSize || len(e.Message.Raw) >= bufferSize {
		return w.Flush()
	}
	return w.err
}

// Flush writes what is in the buffer.
func (w *Writer) Flush() error {
	if w.err == nil && len(w.buf) > 0 {
		_, w.err = w.w.Write(w.buf)
	}
	if w.err == nil && w.gzip != nil {
		w.err = w.gzip.flush()
	}
	w.buf = w.buf[:0]
	return w.err
}

func carriesMessage(t wire.EventType) bool {
	return t == wire.EventMessage || t == wire.EventDelivery || t == wire.EventBridgeMessage || t == wire.EventResend
}

// message writes the "message" member last, which lets a reader take it without scanning it twice.
func (w *Writer) message(m *wire.Message) {
	body := trimSpace(m.Raw)
	switch {
	case !m.IsJSON() && !utf8.ValidString(m.Raw):
		w.buf = append(w.buf, `,"raw_base64":"`...)
		for rest := m.Raw; rest != ""; {
			n := min(len(rest), bufferSize/4*3)
			w.buf, rest = base64.StdEncoding.AppendEncode(w.buf, []byte(rest[:n])), rest[n:]
			w.spill(rest)
		}
		w.buf = append(w.buf, '"')
	case !m.IsJSON():
		w.raw(m.Raw)
	case strings.IndexByte(body, '\n') >= 0 || strings.IndexByte(body, '\r') >= 0:
		w.raw(m.Raw)
		w.buf = append(w.buf, `,"message":`...)
		for line := range strings.FieldsFuncSeq(body, func(r rune) bool { return r == '\n' || r == '\r' }) {
			w.verbatim(strings.TrimLeft(line, jsonSpace))
			if len(body) >= bufferSize && len(w.buf) >= bufferSize {
				_ = w.Flush() // the error stays in w.err
			}
		}
	default:
		start := strings.IndexByte(m.Raw, body[0])
		w.text(`,"prefix":`, m.Raw[:start])
		w.text(`,"suffix":`, m.Raw[start+len(body):])
		w.buf = append(w.buf, `,"message":`...)
		w.verbatim(body)
	}
}

func (w *Writer) verbatim(s string) {
	if len(s) < bufferSize {
		w.buf = append(w.buf, s...)
	} else if w.Flush() == nil {
		_, w.err = io.WriteString(w.w, s)
	}
}

// raw quotes text a piece at a time, so that a large one is never in memory twice.
func (w *Writer) raw(text string) {
	w.buf = append(w.buf, `,"raw":"`...)
	for text != "" {
		n := min(len(text), bufferSize)
		for n < len(text) && !utf8.RuneStart(text[n]) {
			n++
		}
		start := len(w.buf)
		w.buf, text = wire.AppendQuote(w.buf, text[:n]), text[n:]
		w.buf = append(w.buf[:start], w.buf[start+1:len(w.buf)-1]...)
		w.spill(text)
	}
	w.buf = append(w.buf, '"')
}

func (w *Writer) spill(rest string) {
	if rest != "" {
		_ = w.Flush() // the error stays in w.err
	}
}

func (w *Writer) time(t time.Time) {
	if second := t.Unix(); second != w.second || w.date == nil {
		w.second, w.date = second, t.UTC().AppendFormat(w.date[:0], `,"time":"2006-01-02T15:04:05`)
	}
	// The leading 1 pads the microseconds to six digits, and gives its place to the point.
	point := len(w.buf) + len(w.date)
	w.buf = strconv.AppendInt(append(w.buf, w.date...), int64(1e6+t.Nanosecond()/1e3), 10)
	w.buf[point] = '.'
	w.buf = append(w.buf, 'Z', '"')
}

func (w *Writer) text(key, value string) {
	if value != "" {
		w.quoted(key, value) // a function of its own, so that this test is inlined
	}
}

func (w *Writer) quoted(key, value string) { w.buf = wire.AppendQuote(append(w.buf, key...), value) }

func (w *Writer) number(key string, value int64) {
	if value != 0 {
		w.buf = strconv.AppendInt(append(w.buf, key...), value, 10)
	}
}

func (w *Writer) flag(member string, set bool) {
	if set {
		w.buf = append(w.buf, member...)
	}
}

func list[S ~string](w *Writer, key string, values []S) {
	if len(values) == 0 {
		return
	}
	w.buf = append(append(w.buf, key...), '[')
	for _, v := range values {
		w.buf = append(wire.AppendQuote(w.buf, string(v)), ',')
	}
	w.buf[len(w.buf)-1] = ']'
}

func (w *Writer) headers(h http.Header) {
	if len(h) == 0 {
		return
	}
	names := make([]string, 0, 32)
	for name, values := range h {
		if len(values) > 0 {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return
	}
	slices.Sort(names)
	w.buf = append(w.buf, `,"headers":{`...)
	for _, name := range names {
		w.buf = wire.AppendQuote(w.buf, name)
		list(w, ":", h[name])
		w.buf = append(w.buf, ',')
	}
	w.buf[len(w.buf)-1] = '}'
}

func (w *Writer) marshal(v any) {
	out := bytes.NewBuffer(w.buf)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil && w.err == nil {
		w.err = err
	}
	w.buf = bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
