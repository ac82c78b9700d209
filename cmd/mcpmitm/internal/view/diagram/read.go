package diagram

import (
	"errors"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// largeEvent is the size, in bytes, from which the words of an event's row are kept.
const largeEvent = 4 << 10

var errChanged = errors.New("the file has changed")

// locate notes where an event that has just been read can be found again.
func (d *Diagram) locate(e *entry, event *wire.Event) {
	// The size of a gap between parts is worked out, and is not that in its line.
	if d.file == nil || e.Type == wire.EventGap {
		put(&d.whole, e, event)
		return
	}
	start, end := d.file.Span()
	e.start = start
	if end-start >= largeEvent {
		put(&d.briefs, e, new(briefOf(e.shown(event))))
	}
}

// Event returns the whole of the event at seq, or nil if there is none.
func (d *Diagram) Event(seq int64) *wire.Event {
	if e := d.find(seq); e != nil {
		return d.read(e)
	}
	return nil
}

// FirstEvent returns a session's first event of a type, or nil if there is none.
func (d *Diagram) FirstEvent(session string, eventType wire.EventType) *wire.Event {
	for _, e := range d.entries {
		if e.Type == eventType && e.session.name == session {
			return d.read(e)
		}
	}
	return nil
}

// read returns the whole of an event. If the file no longer has it, a notice that says why takes its place.
func (d *Diagram) read(e *entry) *wire.Event {
	if event := d.whole[e]; event != nil {
		return event
	}
	event, err := d.file.EventAt(e.start)
	if err == nil && (event.Type != e.Type || event.Session != e.session.name || event.Message.Kind != e.Kind) {
		err = errChanged
	}
	if err != nil {
		event = &wire.Event{Type: wire.EventNotice, Text: "This event cannot be read again: " + err.Error()}
	}
	event.Seq = e.seq
	if event.Time.IsZero() {
		event.Time = e.time().UTC()
	}
	return event
}

// brief returns the words of an event's row.
func (d *Diagram) brief(e *entry) brief {
	if kept := d.briefs[e]; kept != nil {
		return *kept
	}
	return briefOf(e.shown(d.read(e)))
}

// sizeOf returns the size of an event's message as it was, even if it was too large to be recorded.
func sizeOf(e *wire.Event) int { return max(len(e.Message.Raw), int(e.Size)) }
