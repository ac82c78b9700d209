package proxy

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const bufferSize = 32 << 10

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// sseEvent is a frame of an event stream, understood.
type sseEvent struct {
	frame
	wire.SSE
	message *mutate.Origin // nil if it carries none
}

// readEvents reads a server's event stream to its end, and calls handle after each read with the events that it
// completed. It returns nil for an ending in good order.
func (p *Proxy) readEvents(r io.Reader, handle func(f *framer, events []sseEvent)) error {
	f := framer{split: &wire.Events{}, limit: p.opts.MaxMessage + 1024}
	buf := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buf)
	var events []sseEvent
	for {
		n, err := r.Read(buf[:])
		frames := f.feed(buf[:n])
		if err != nil {
			frames = append(frames, f.rest()...)
		}
		events = events[:0]
		for _, fr := range frames {
			events = append(events, understand(fr))
		}
		if n > 0 || len(events) > 0 {
			handle(&f, events)
		}
		clear(events)
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func understand(f frame) sseEvent {
	e := sseEvent{frame: f}
	if f.oversize > 0 {
		e.message = unread(wire.Server, f.oversize)
		e.message.Event.Unterminated = f.unterminated
		return e
	}
	e.SSE = wire.ParseSSE(f.text)
	if e.IsMessage() {
		e.message = newOrigin(wire.Server, e.Data, f.text)
		m := &e.message.Event
		m.Name, m.EventID, m.Retry, m.Unterminated = e.Name, e.ID, e.Retry, f.unterminated
	}
	return e
}

// noteEvent records an event that carries no message, unless it is only a comment or was never finished.
func (p *Proxy) noteEvent(s *session, stream string, from wire.Side, e wire.SSE) {
	if e != (wire.SSE{}) {
		p.emit(s, &wire.Event{
			Type: wire.EventSSE, Stream: stream, From: from, Name: e.Name, EventID: e.ID, Retry: e.Retry, Text: human.Clip(e.Data, 4096),
		})
	}
}

func wantsSSE(s mutate.Style) bool {
	return s.Stream || s.Comment || s.Primed || s.Unnamed || s.Multiline
}

// sseFrame frames a packet as an event on a stream. Only on its own stream does it keep its event id.
func sseFrame(pk *mutate.Packet, stream string) string {
	e, style := wire.SSE{Name: "message", Data: strings.TrimRight(pk.Message.Raw, "\r\n")}, pk.Style
	text := ""
	if o := pk.Origin; o != nil && o.Event.Stream == stream && (o.Frame != "" || o.Event.Name != "") {
		e.Name, e.ID, e.Retry = o.Event.Name, o.Event.EventID, o.Event.Retry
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
		text = "id: " + stream + "-primed\ndata:\n\n" + text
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
