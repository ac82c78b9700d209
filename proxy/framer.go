package proxy

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// frame is one line or one server-sent event, framing included.
type frame struct {
	text         string // of an oversize frame, only the part that has not been forwarded
	sent         int    // how much of text has been forwarded already
	oversize     int64  // the whole size, if that is over the limit
	unterminated bool
}

// begun reports whether the receiver has had part of the frame, which puts it beyond the reach of faults.
func (f frame) begun() bool { return f.sent > 0 || f.oversize > 0 }

// framer collects the frames of a stream, and keeps at most one message's worth of it.
type framer struct {
	split    wire.Splitter
	limit    int64 // on a frame
	partial  strings.Builder
	sent     int
	dropped  int64 // bytes of the current frame that were forwarded and not kept
	lastSize int
	frames   []frame
}

// feed returns the frames that chunk completes. They are valid until the next call.
func (f *framer) feed(chunk []byte) []frame {
	clear(f.frames)
	f.frames = f.frames[:0]
	for len(chunk) > 0 {
		n := f.split.End(chunk)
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

// keep appends to the current frame. Large frames tend to come in runs, so hint spares the copying of slow growth.
func (f *framer) keep(b []byte, hint int) {
	if f.partial.Len() > 0 || f.dropped > 0 {
		hint = 0
	}
	f.partial.Grow(max(len(b), min(hint, 4<<20)))
	f.partial.Write(b)
}

func (f *framer) take() frame {
	fr := frame{text: f.partial.String(), sent: f.sent}
	if size := f.dropped + int64(len(fr.text)); size > f.limit {
		fr.oversize = size
	} else if f.partial.Cap() > 2*len(fr.text)+64 {
		fr.text = strings.Clone(fr.text) // the queue counts a message by its length, not by the room behind it
	}
	f.partial.Reset()
	f.sent, f.dropped, f.lastSize = 0, 0, len(fr.text)+64
	return fr
}

// rest returns what the end of the stream left unfinished, if anything.
func (f *framer) rest() []frame {
	if f.partial.Len() == 0 && f.dropped == 0 {
		return nil
	}
	fr := f.take()
	fr.unterminated = true
	return []frame{fr}
}

// ahead returns the bytes of the unfinished frame that should be forwarded now: all of them if eager, if the frame has
// been begun that way, or if it is too large to keep.
func (f *framer) ahead(eager bool) string {
	text := f.partial.String()
	tooLarge := f.dropped+int64(len(text)) > f.limit
	if !eager && f.sent == 0 && !tooLarge {
		return ""
	}
	part := text[f.sent:]
	f.sent = len(text)
	if tooLarge {
		f.dropped += int64(len(text))
		f.sent = 0
		f.partial.Reset()
	}
	return part
}
