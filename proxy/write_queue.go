package proxy

import (
	"io"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/mcpmitm/mcpmitm/internal/pause"
	"github.com/mcpmitm/mcpmitm/mutate"
)

const (
	maxJoin    = 128 << 10 // ops are copied into one write up to this size
	splitPause = 15 * time.Millisecond
)

// writeOp is something to write, or else something to do at that point in the order.
type writeOp struct {
	data    string
	padding padding
	step    int           // if not zero, the data goes out in writes of this size
	pause   time.Duration // after each write
	do      func() error
}

// writeQueue is an ordered queue of writes to one receiver. It has no goroutine while it is empty, and a message that
// nothing delays is written by the goroutine that read op. Its methods need the proxy's lock.
type writeQueue struct {
	p        *Proxy
	w        io.Writer
	stop     <-chan struct{} // cuts pauses short
	changed  sync.Cond
	ops      []writeOp
	spare    []writeOp
	deferred []writeOp // would have landed inside a frame that is partly written
	joined   []byte    // a buffer for write
	backlog  int       // bytes not yet written
	midFrame bool      // a frame is partly queued
	busy     bool      // a goroutine is writing
	shut     bool      // nothing more is accepted
	err      error     // of the first write that failed
}

func (p *Proxy) newWriteQueue(w io.Writer, stop <-chan struct{}) *writeQueue {
	q := &writeQueue{p: p, w: w, stop: stop}
	p.initCond(&q.changed)
	return q
}

func (q *writeQueue) usable() bool { return !q.shut && q.err == nil }

func (q *writeQueue) add(ops ...writeOp) {
	if !q.usable() {
		return
	}
	if q.midFrame {
		q.deferred = append(q.deferred, ops...)
		return
	}
	if len(q.ops) == 0 {
		q.p.dirty = append(q.p.dirty, q)
	}
	for _, op := range ops {
		q.addBacklog(op.size())
	}
	q.ops = append(q.ops, ops...)
}

func (q *writeQueue) addBacklog(bytes int) {
	q.backlog += bytes
	q.p.backlog += bytes
}

// addPart adds bytes of a frame that is forwarded as it arrives. Nothing else is let in before its last part.
func (q *writeQueue) addPart(data string, last bool) {
	q.midFrame = false
	q.add(writeOp{data: data})
	q.midFrame = !last
	if last && len(q.deferred) > 0 {
		q.add(q.deferred...)
		q.deferred = nil
	}
}

// addStyled adds a frame, to be written at the pace that a fault asked for.
func (q *writeQueue) addStyled(frame string, style mutate.Style) {
	op := withoutPadding(frame, style)
	switch {
	case style.Rate > 0:
		op.step = max(style.Rate/20, 1)
		op.pause = time.Second * time.Duration(op.step) / time.Duration(style.Rate)
		q.add(op)
	case style.Split && op.size() > 3:
		cut, last := splitPoint(&op), op.size()-1
		first, second := op.slice(0, cut), op.slice(cut, last)
		first.pause, second.pause = splitPause, splitPause
		q.add(first, second, op.slice(last, op.size()))
	default:
		q.add(op)
	}
}

// splitPoint is inside the first multi-byte character, or else halfway.
func splitPoint(op *writeOp) int {
	for i := 1; i < len(op.data)-1; i++ {
		switch {
		case utf8.RuneStart(op.data[i]):
		case i < op.padding.at:
			return i
		default:
			return i + op.padding.size
		}
	}
	return op.size() / 2
}

// finish adds a last thing to do.
func (q *writeQueue) finish(do func() error) {
	q.midFrame = false
	q.add(writeOp{do: do})
	q.shut = true
}

// start has the queue written in the background.
func (q *writeQueue) start() {
	if q.busy || len(q.ops) == 0 {
		return
	}
	q.busy = true
	go func() { // whoever closes the receiver waits for this in waitEmpty
		q.p.lock()
		defer q.p.unlock()
		q.waitWhileWriting()
	}()
}

// waitEmpty writes the queue, or waits for whoever is doing that.
func (q *writeQueue) waitEmpty() {
	for q.busy {
		q.changed.Wait()
	}
	if len(q.ops) > 0 {
		q.busy = true
		q.waitWhileWriting()
	}
}

// waitWhileWriting releases the lock during each write. The caller has set busy, so that nobody else writes meanwhile.
func (q *writeQueue) waitWhileWriting() {
	for len(q.ops) > 0 && q.err == nil {
		ops, size := q.ops, q.backlog
		q.ops = q.spare[:0]
		q.p.unlock()
		err := q.write(ops)
		q.p.lock()
		clear(ops)
		q.spare, q.err = ops, err
		q.addBacklog(-size)
		q.changed.Broadcast()
	}
	if q.err != nil {
		q.ops = nil
		q.addBacklog(-q.backlog)
	}
	q.busy = false
}

// write runs without the lock. Plain data that was queued together leaves in one write.
func (q *writeQueue) write(ops []writeOp) error {
	for len(ops) > 0 {
		n, size := 0, 0
		for n < len(ops) && ops[n].do == nil && ops[n].pause == 0 && ops[n].padding.size == 0 && size+len(ops[n].data) <= maxJoin {
			size += len(ops[n].data)
			n++
		}
		var err error
		if n > 1 {
			q.joined = q.joined[:0]
			for _, op := range ops[:n] {
				q.joined = append(q.joined, op.data...)
			}
			_, err = q.w.Write(q.joined)
		} else {
			n, err = 1, q.writeOne(ops[0])
		}
		if err != nil {
			return err
		}
		ops = ops[n:]
	}
	return nil
}

func (q *writeQueue) writeOne(op writeOp) error {
	if op.do != nil {
		return op.do()
	}
	for done := 0; done < op.size(); {
		end := op.size()
		if op.step > 0 {
			end = min(end, done+op.step)
		}
		for done < end {
			part := op.next(done, end-done)
			if _, err := io.WriteString(q.w, part); err != nil {
				return err
			}
			done += len(part)
		}
		if op.pause == 0 {
			continue
		}
		slept := pause.For(op.pause, q.stop)
		if !slept {
			op.step, op.pause = 0, 0
		}
	}
	return nil
}
