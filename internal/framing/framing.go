// Package framing cuts a byte stream into lines or server-sent events. It keeps every byte as it came, and holds at most one
// message's worth of the stream.
package framing

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Frame is one line or one server-sent event, framing included.
type Frame struct {
	Text         string // of an oversize frame, only the part that Ahead has not dropped
	Sent         int    // how much of Text Ahead has returned already
	Oversize     int64  // the whole size, if that is over the limit
	Unterminated bool   // the stream ended inside it
	Outline      string // of an oversize frame, if the Framer Outlines; see Outline
}

// Begun reports whether part of the frame may have been forwarded already, which puts it beyond the reach of faults.
func (f Frame) Begun() bool { return f.Sent > 0 || f.Oversize > 0 }

// Framer collects the frames of one stream.
type Framer struct {
	Split wire.Splitter
	Limit int64 // on a frame
	// Outlines is for a reader that cannot pass an oversize frame on, and so must know whose message was lost.
	Outlines bool

	outline  outliner
	partial  strings.Builder
	sent     int
	dropped  int64 // bytes of the current frame that were not kept
	lastSize int
	frames   []Frame
}

// Feed returns the frames that chunk completes. They are valid until the next call.
func (f *Framer) Feed(chunk []byte) []Frame {
	clear(f.frames)
	f.frames = f.frames[:0]
	for len(chunk) > 0 {
		n := f.Split.End(chunk)
		if n < 0 {
			f.keep(chunk, f.lastSize)
			break
		}
		f.keep(chunk[:n], 0)
		f.frames = append(f.frames, f.take())
		chunk = chunk[n:]
	}
	return f.frames
}

// keep appends to the current frame. Large frames tend to come in runs, so a new one starts with room for expected bytes.
func (f *Framer) keep(b []byte, expected int) {
	if f.partial.Len() > 0 || f.dropped > 0 {
		expected = 0
	}
	f.partial.Grow(max(len(b), min(expected, 4<<20)))
	f.partial.Write(b)
}

func (f *Framer) take() Frame {
	frame := Frame{Text: f.partial.String(), Sent: f.sent}
	if size := f.dropped + int64(len(frame.Text)); size > f.Limit {
		frame.Oversize = size
		if f.Outlines {
			f.outline.add(frame.Text)
			frame.Outline = f.outline.take()
		}
	} else if f.partial.Cap() > 2*len(frame.Text)+64 {
		frame.Text = strings.Clone(frame.Text) // queues count a message by its length, not by the room behind it
	}
	f.partial.Reset()
	f.sent, f.dropped = 0, 0
	f.lastSize = len(frame.Text) + 64
	return frame
}

// Partial returns what is kept of the unfinished frame.
func (f *Framer) Partial() string { return f.partial.String() }

// Rest returns what the end of the stream left unfinished, if anything.
func (f *Framer) Rest() []Frame {
	if f.partial.Len() == 0 && f.dropped == 0 {
		return nil
	}
	frame := f.take()
	frame.Unterminated = true
	return []Frame{frame}
}

// Ahead returns the bytes of the unfinished frame that should be forwarded now: all of them if eager, if the frame has
// been begun that way, or if it is too large to keep. Call it after each Feed, since it is what enforces the limit on memory.
func (f *Framer) Ahead(eager bool) string {
	text := f.partial.String()
	tooLarge := f.dropped+int64(len(text)) > f.Limit
	if !eager && f.sent == 0 && !tooLarge {
		return ""
	}
	part := text[f.sent:]
	f.sent = len(text)
	if tooLarge {
		if f.Outlines {
			f.outline.add(text)
		}
		f.dropped += int64(len(text))
		f.sent = 0
		f.partial.Reset()
	}
	return part
}
