package proxy

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	queueLimit = 4 << 20 // bytes, beyond which senders wait
	// Events of largeEvent bytes or more take long to record, so up to largeLimit they hold up only their own session.
	largeEvent = 1 << 20
	largeLimit = 128 << 20
	eventSize  = 640 // what an event costs beside its text
	// batchDelay lets events gather, since waking the observer for each one would cost more than forwarding it.
	batchDelay = 20 * time.Millisecond
	batchSize  = 512 << 10
	// stallLimit is how long the observer may make no progress before traffic passes unobserved.
	stallLimit = time.Second
	// waitSlices is the number of timers that make up a wait for the observer. The clock runs on while the process is
	// suspended, but however long that lasts, it uses up only one of them.
	waitSlices = 10
)

func sizeOf(e *wire.Event) int {
	size := eventSize + len(e.Message.Raw) + len(e.Text)
	if e.Model != nil {
		size += len(e.Model.Told) + len(e.Model.Arguments)
	}
	return size
}

// scaledTo lengthens a time limit for very large messages, in proportion to their size.
func scaledTo(bytes int, limit time.Duration) time.Duration {
	return limit * time.Duration(1+bytes/(8<<20))
}

type queuedEvent struct {
	event  *wire.Event // if it is nil, line stands for it
	of     *wire.Event // the event that Of must name, whose Seq only the observer knows
	spaces int         // that the observer must add to the message, as in mutate.Style
	line   passedLine
}

// passedLine is the event of a message that passed as it was, without the many fields that it does not use.
type passedLine struct {
	time    time.Time
	session string
	from    wire.Side
	message wire.Message
}

// copyTo writes the event into e, with its number. The path may still be reading the original.
func (queued *queuedEvent) copyTo(e *wire.Event, seq int64) {
	if queued.event == nil {
		line := &queued.line
		*e = wire.Event{Seq: seq, Time: line.time, Type: wire.EventMessage, Session: line.session, From: line.from, Message: line.message}
		return
	}
	queued.event.Seq = seq
	*e = *queued.event
	if queued.spaces > 0 {
		e.Message = mutate.Packet{Message: e.Message, Style: mutate.Style{Spaces: queued.spaces}}.Whole().Message
	}
	if queued.of != nil {
		e.Of = queued.of.Seq
	}
}

// eventQueue carries events from the forwarding path to the observer. Its methods need the proxy's lock, except consume.
// An event may be changed until the step that pushed it releases the lock; after that it is the observer's.
type eventQueue struct {
	consumed sync.Cond
	entries  []queuedEvent
	fresh    int       // bytes in entries
	bytes    int       // the same, and those that the observer is working on
	large    int       // the part of bytes that is in large events
	padding  int       // spaces that the observer has yet to add and record; they slow the fault that asks for them, and no sender
	movedAt  time.Time // when padding last fell, or rose from zero
	pushed   int64
	progress atomic.Int64 // entries consumed
	flushed  int64        // entries consumed and written out
	missed   int64
	stalled  bool
	closed   bool
	wake     chan struct{} // there are entries
	hurry    chan struct{} // they should not wait for batchDelay
}

func (q *eventQueue) init() {
	q.wake, q.hurry = make(chan struct{}, 1), make(chan struct{}, 1)
}

func (q *eventQueue) push(e, of *wire.Event) { q.add(&queuedEvent{event: e, of: of}, sizeOf(e)) }

func (q *eventQueue) pushLine(session string, from wire.Side, m *wire.Message, at time.Time) {
	q.add(&queuedEvent{line: passedLine{at, session, from, *m}}, eventSize+len(m.Raw))
}

func (q *eventQueue) add(entry *queuedEvent, size int) {
	if q.closed {
		return
	}
	if q.stalled {
		q.missed++
		return
	}
	if len(q.entries) == 0 {
		nudge(q.wake)
	}
	q.entries = append(q.entries, *entry)
	q.pushed++
	q.bytes += size
	q.fresh += size
	if size >= largeEvent {
		q.large += size
	}
	if q.fresh >= batchSize {
		nudge(q.hurry)
	}
}

// padLast says that the message of the event just pushed lacks so many spaces.
func (q *eventQueue) padLast(spaces int) {
	if spaces == 0 || q.closed || q.stalled {
		return
	}
	if q.padding == 0 {
		q.movedAt = time.Now()
	}
	q.entries[len(q.entries)-1].spaces = spaces
	q.padding += spaces
	nudge(q.hurry)
}

// unrecordedPadding is zero while the observer is stuck, because traffic does not wait for that.
func (q *eventQueue) unrecordedPadding() int {
	if time.Since(q.movedAt) > scaledTo(q.padding, stallLimit) {
		return 0
	}
	return q.padding
}

// hasRoom reports whether a sender may go on. Its session is nil if it has none yet.
func (q *eventQueue) hasRoom(s *session) bool {
	if s != nil && s.lastLarge > q.flushed {
		return q.isShort()
	}
	return q.bytes-q.large < queueLimit && q.large < largeLimit
}

func (q *eventQueue) isShort() bool { return q.bytes < queueLimit }

// waitForRoom holds a sender back while the observer is too far behind.
func (q *eventQueue) waitForRoom(s *session) {
	if !q.hasRoom(s) {
		q.waitUntil(func() bool { return q.hasRoom(s) })
	}
}

func (q *eventQueue) waitObserved() {
	goal := q.pushed
	q.waitUntil(func() bool { return q.flushed >= goal })
}

// waitUntil waits for the observer for as long as it makes progress.
func (q *eventQueue) waitUntil(done func() bool) {
	quiet := 0
	for !done() && !q.stalled {
		nudge(q.hurry)
		before := q.progress.Load()
		inTime := waitFor(&q.consumed, scaledTo(q.bytes, stallLimit)/waitSlices, done)
		quiet++
		if inTime || q.progress.Load() != before {
			quiet = 0
		}
		if quiet == waitSlices {
			q.stalled = true
		}
	}
}

// resume ends a stall, and accounts for what was missed during it.
func (q *eventQueue) resume() {
	q.stalled = false
	if q.missed > 0 {
		q.push(&wire.Event{Type: wire.EventGap, Time: time.Now(), Size: q.missed}, nil)
		q.missed = 0
	}
}

func (q *eventQueue) close(last *wire.Event) {
	q.resume()
	q.push(last, nil)
	q.closed = true
	nudge(q.hurry)
}

// consume gives the observer the next batch, and reports whether more may follow.
func (q *eventQueue) consume(spare []queuedEvent, observe func([]queuedEvent, int)) (batch []queuedEvent, more bool) {
	<-q.wake
	select {
	case <-q.hurry:
	case <-time.After(batchDelay):
	}
	q.consumed.L.Lock()
	batch = q.entries
	size, last := q.fresh, q.closed
	large, padding := q.large, q.padding
	q.entries = spare[:0]
	q.fresh = 0
	q.consumed.L.Unlock()

	observe(batch, size+padding)
	clear(batch)

	q.consumed.L.Lock()
	defer q.consumed.L.Unlock()
	q.bytes -= size
	q.large -= large
	if padding > 0 {
		q.padding -= padding
		q.movedAt = time.Now()
	}
	q.flushed += int64(len(batch))
	q.resume()
	q.consumed.Broadcast()
	return batch, !last
}

// nudge signals on a channel of capacity one, unless a signal is waiting there already.
func nudge(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
