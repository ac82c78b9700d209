package record

import (
	"cmp"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Recorder is a Writer that outlives accidents. While its destination refuses bytes it leaves events out, and afterwards it
// puts a gap in their place. On an Output it also starts new parts. It is not safe for concurrent use.
//
// Deprecated: Only mcpmitm's own packages need this.
type Recorder struct {
	header   Header
	redactor *Redactor
	warn     func(format string, args ...any)
	output   *Output // nil if the destination is some other writer
	spool    *spool
	writer   *Writer
	stopped  bool  // the user has been told that events are being left out
	rotating bool  // the file has been closed, and the next is not yet open
	missed   int64 // events left out since the last one written
	latest   Event // has the Seq and Time of the last event, written or not

	// What a new part repeats, so that it can be read alone.
	opens  map[string]Event // of the sessions that are open
	faults *Event           // the latest change of faults
}

// NewRecorder starts a recording as NewWriter does. Warn is told whenever something is lost.
//
// Deprecated: Only mcpmitm's own packages need this.
func NewRecorder(w io.Writer, h Header, redactor *Redactor, warn func(format string, args ...any)) *Recorder {
	r := &Recorder{header: h, redactor: redactor, warn: warn, opens: map[string]Event{}}
	r.output, _ = w.(*Output)
	r.start(w)
	return r
}

func (r *Recorder) start(w io.Writer) {
	r.spool = &spool{w: w}
	r.writer = NewWriter(r.spool, r.header, r.redactor)
}

// Write adds an event, which it does not change.
func (r *Recorder) Write(e *Event) {
	r.remember(e)
	if r.stopped {
		r.missed++
		return
	}
	r.stopOn(r.writer.Write(e))
}

// Flush writes what is in the buffer.
func (r *Recorder) Flush() { r.stopOn(r.writer.Flush()) }

func (r *Recorder) stopOn(err error) {
	err = cmp.Or(err, r.spool.err)
	if err != nil && !r.stopped {
		r.stopped = true
		r.warn("recording stopped: %v", err)
	}
}

func (r *Recorder) remember(e *Event) {
	r.latest.Seq, r.latest.Time = e.Seq, e.Time
	switch e.Type {
	case wire.EventSessionOpen:
		r.opens[e.Session] = *e
	case wire.EventSessionClose:
		delete(r.opens, e.Session)
	case wire.EventFaults:
		r.faults = new(*e)
	}
}

// Maintain replaces a file that was removed, resumes after a failure, and starts a new part if one is due. It asks the
// system, so call it before each batch of events and not before each event.
func (r *Recorder) Maintain() {
	switch {
	case r.rotating:
		r.finishRotation()
	case r.output != nil && r.output.isRemoved():
		r.replace()
	case r.stopped:
		r.resume()
	case r.output != nil && r.output.isFull():
		r.rotate()
	}
}

func (r *Recorder) replace() {
	if err := r.output.reopen(); err != nil {
		r.stopOn(err)
		return
	}
	r.warn("%s was removed; recording goes on in a new file of that name", r.output.Name())
	r.startPart()
}

func (r *Recorder) resume() {
	r.spool.retry()
	if r.spool.err != nil || r.writer.err != nil {
		return
	}
	r.noteResumed()
	if r.missed > 0 {
		r.writeGap(r.missed)
	}
}

func (r *Recorder) noteResumed() {
	if r.stopped {
		r.stopped = false
		r.warn("recording resumed, and lacks %s", human.Count(r.missed, "event"))
	}
}

func (r *Recorder) rotate() {
	r.Flush()
	if r.stopped {
		return
	}
	r.output.setAside(max(r.header.Part, 1))
	r.rotating = true
	r.finishRotation()
}

// finishRotation opens the next part, or the same one if that kept its name. Maintain repeats it until it works.
func (r *Recorder) finishRotation() {
	if !r.output.isRemoved() {
		err := r.output.open(os.O_APPEND)
		r.rotating = err != nil
		r.stopOn(err)
		if err == nil {
			r.resume()
		}
		return
	}
	if err := r.output.reopen(); err != nil {
		r.stopOn(err)
		return
	}
	r.rotating = false
	r.noteResumed()
	part := max(r.header.Part, 1)
	r.startPart()
	if firstLoss := r.output.trim(part); firstLoss {
		r.warn("%s has outgrown its limit, so its oldest parts are being removed; --record FILE keeps all", r.output.Name())
	}
}

// startPart begins a new file with a recap: the events that still hold, and a gap for all the others so far.
func (r *Recorder) startPart() {
	r.header.Part = max(r.header.Part, 1) + 1
	r.start(r.output)
	r.stopped = false
	recap := slices.Collect(maps.Values(r.opens))
	if r.faults != nil {
		recap = append(recap, *r.faults)
	}
	slices.SortFunc(recap, func(a, b Event) int { return cmp.Compare(a.Seq, b.Seq) })
	for i := range recap {
		r.stopOn(r.writer.Write(&recap[i]))
	}
	r.missed = 0
	if absent := r.latest.Seq - int64(len(recap)); absent > 0 {
		r.writeGap(absent)
	}
	r.Flush()
}

// writeGap stands in for events up to the latest, whose number it takes.
func (r *Recorder) writeGap(events int64) {
	r.missed = 0
	r.stopOn(r.writer.Write(&Event{Seq: r.latest.Seq, Time: r.latest.Time, Type: wire.EventGap, Size: events}))
}

// spool holds the bytes that its writer refused, so that a line or a compressed block that was cut can be completed later.
// It is given no new event while it holds any, which bounds it.
type spool struct {
	w    io.Writer
	held []byte
	err  error // why bytes are held
}

// Name tells NewWriter whether to compress.
func (s *spool) Name() string {
	if file, ok := s.w.(interface{ Name() string }); ok {
		return file.Name()
	}
	return ""
}

func (s *spool) Write(p []byte) (int, error) {
	written := 0
	if s.err == nil {
		written, s.err = s.w.Write(p)
	}
	s.held = append(s.held, p[written:]...)
	return len(p), nil
}

func (s *spool) WriteString(text string) (int, error) {
	written := 0
	if s.err == nil {
		written, s.err = io.WriteString(s.w, text)
	}
	s.held = append(s.held, text[written:]...)
	return len(text), nil
}

func (s *spool) retry() {
	if s.err == nil {
		return
	}
	var written int
	written, s.err = s.w.Write(s.held)
	s.held = s.held[written:]
	if s.err == nil {
		s.held = nil
	}
}
