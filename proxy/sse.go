package proxy

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/framing"
	"github.com/mcpmitm/mcpmitm/internal/httpbody"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// sseEvent is a frame of an event stream, with its fields.
type sseEvent struct {
	framing.Frame
	wire.SSE
	message *mutate.Origin // nil if it carries none
}

// readEvents reads a server's event stream to its end, and calls handle after each read with the events that it
// completed. It returns nil for an ending in good order.
func (p *Proxy) readEvents(r io.Reader, handle func(f *framing.Framer, events []sseEvent)) error {
	var events []sseEvent
	return httpbody.ReadEvents(r, p.opts.MaxMessage, func(f *framing.Framer, frames []framing.Frame) {
		events = events[:0]
		for _, frame := range frames {
			events = append(events, parseEvent(frame))
		}
		handle(f, events)
		clear(events)
	})
}

func parseEvent(f framing.Frame) sseEvent {
	e := sseEvent{Frame: f}
	if f.Oversize > 0 {
		e.message = unread(wire.Server, f.Oversize)
		e.message.Event.Unterminated = f.Unterminated
		return e
	}
	e.SSE = wire.ParseSSE(f.Text)
	if e.IsMessage() {
		e.message = newOrigin(wire.Server, e.Data, f.Text)
		m := &e.message.Event
		m.Name, m.EventID = e.Name, e.ID
		m.Retry, m.Unterminated = e.Retry, f.Unterminated
	}
	return e
}

// noteEvent records an event that carries no message, unless it is only a comment or was never finished.
func (p *Proxy) noteEvent(s *session, stream string, from wire.Side, e wire.SSE) {
	if e != (wire.SSE{}) {
		p.emit(s, &wire.Event{
			Type: wire.EventSSE, Stream: stream, From: from, Name: e.Name, EventID: e.ID, Retry: e.Retry,
			Text: p.opts.Secrets.Clip(e.Data, 4096),
		})
	}
}

func wantsSSE(s mutate.Style) bool {
	return s.Stream || s.Comment || s.Primed || s.Unnamed || s.Multiline
}

// sseFrame frames a packet as an event on a stream. Only on its own stream does it keep its event id.
func sseFrame(pk *mutate.Packet, stream, primingID string) string {
	e, style := wire.SSE{Name: "message", Data: strings.TrimRight(pk.Message.Raw, "\r\n")}, pk.Style
	text := ""
	if o := pk.Origin; o != nil && o.Event.Stream == stream && (o.Frame != "" || o.Event.Name != "") {
		e = wire.SSE{Name: o.Event.Name, ID: o.Event.EventID, Retry: o.Event.Retry, Data: e.Data}
		if pk.Message.Raw == o.Event.Message.Raw && !style.Unnamed && !style.Multiline {
			text = o.Frame
		}
	}
	if text == "" {
		if style.Unnamed {
			e.Name = ""
		}
		if at := strings.IndexAny(e.Data, "{["); style.Multiline && at >= 0 && len(e.Data) > at+2 {
			e.Data = e.Data[:at+1] + "\n" + e.Data[at+1:len(e.Data)-1] + "\n" + e.Data[len(e.Data)-1:]
		}
		text = e.String()
	}
	if style.Partial {
		return text[:len(text)-len(e.Data)/2-2]
	}
	if style.Primed {
		text = "id: " + primingID + "\ndata:\n\n" + text
	}
	if style.Comment {
		text = ": comment\n\n" + text
	}
	if style.CRLF {
		text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\n", "\r\n")
	}
	return text
}

// flushWriter sends each write to the client at once.
type flushWriter struct{ w http.ResponseWriter }

func (f flushWriter) Write(b []byte) (int, error) {
	n, err := f.w.Write(b)
	return n, errors.Join(err, flushNow(f.w))
}

func (f flushWriter) WriteString(s string) (int, error) {
	n, err := io.WriteString(f.w, s)
	return n, errors.Join(err, flushNow(f.w))
}

func flushNow(w http.ResponseWriter) error {
	if err := http.NewResponseController(w).Flush(); !errors.Is(err, http.ErrNotSupported) {
		return err
	}
	return nil
}
