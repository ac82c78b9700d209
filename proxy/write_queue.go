package proxy

import (
	"io"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/mcpmitm/mcpmitm/mutate"
)

const (
	maxJoin    = 128 << 10 // items are copied into one write up to this size
	splitPause = 15 * time.Millisecond
)

// item is something to write, or else something to do at that point in the order.
type writeOp struct {
	data  string
	step  int           // if not zero, the data goes out in writes of this size
	pause time.Duration // after each write
	do    func() error
}

// writeQueue is an ordered queue of writes to one receiver. It has no goroutine while it is empty, and a message that
// nothing delays is written by the goroutine that read it. Its methods need the proxy's lock.
type writeQueue struct {
	p        *Proxy
	w        io.Writer
	stop     <-chan struct{} // cuts pauses short
	changed  sync.Cond
	items    []writeOp
	spare    []writeOp
	deferred []writeOp // would have landed inside a frame that is partly written
	joined   []byte
	backlog  int // bytes not yet written
	midFrame bool
	busy     bool
	shut     bool  // nothing more is accepted
	err      error // of the first write that failed
}

func (p *Proxy) newWriteQueue(w io.Writer, stop <-chan struct{}) *writeQueue {
	o := &writeQueue{p: p, w: w, stop: stop}
	p.initCond(&o.changed)
	return o
}

func (o *writeQueue) usable() bool { return !o.shut && o.err == nil }

func (o *writeQueue) add(items ...writeOp) {
	if !o.usable() {
		return
	}
	if o.midFrame {
		o.deferred = append(o.deferred, items...)
		return
	}
	if len(o.items) == 0 {
		o.p.dirty = append(o.p.dirty, o)
	}
	for _, it := range items {
		o.backlog += len(it.data)
	}
	o.items = append(o.items, items...)
}

// addPart adds bytes of a frame that is forwarded as it arrives. Nothing else is let in before its last part.
func (o *writeQueue) addPart(data string, last bool) {
	o.midFrame = false
	o.add(writeOp{data: data})
	o.midFrame = !last
	if last && len(o.deferred) > 0 {
		o.add(o.deferred...)
		o.deferred = nil
	}
}

// addStyled adds a frame, to be written at the pace that a fault asked for.
func (o *writeQueue) addStyled(frame string, style mutate.Style) {
	switch {
	case style.Rate > 0:
		step := max(style.Rate/20, 1)
		o.add(writeOp{data: frame, step: step, pause: time.Second * time.Duration(step) / time.Duration(style.Rate)})
	case style.Split && len(frame) > 3:
		cut, last := splitPoint(frame), len(frame)-1
		o.add(writeOp{data: frame[:cut], pause: splitPause}, writeOp{data: frame[cut:last], pause: splitPause}, writeOp{data: frame[last:]})
	default:
		o.add(writeOp{data: frame})
	}
}

// splitPoint is inside the first multi-byte character, or else halfway.
func splitPoint(frame string) int {
	for i := 1; i < len(frame)-1; i++ {
		if !utf8.RuneStart(frame[i]) {
			return i
		}
	}
	return len(frame) / 2
}

// finish adds a last thing to do.
func (o *writeQueue) finish(do func() error) {
	o.midFrame = false
	o.add(writeOp{do: do})
	o.shut = true
}

// start has the queue written in the background.
func (o *writeQueue) start() {
	if o.busy || len(o.items) == 0 {
		return
	}
	o.busy = true
	go func() { // whoever closes the receiver waits for this in flush
		o.p.lock()
		defer o.p.unlock()
		o.drain()
	}()
}

// waitEmpty returns once the queue is empty. It releases the lock meanwhile.
func (o *writeQueue) waitEmpty() {
	for o.busy {
		o.changed.Wait()
	}
	if len(o.items) > 0 {
		o.busy = true
		o.drain()
	}
}

func (o *writeQueue) drain() {
	for len(o.items) > 0 && o.err == nil {
		items, size := o.items, o.backlog
		o.items = o.spare[:0]
		o.p.unlock()
		err := o.write(items)
		o.p.lock()
		clear(items)
		o.spare, o.err = items, err
		o.backlog -= size
		o.changed.Broadcast()
	}
	if o.err != nil {
		o.items, o.backlog = nil, 0
	}
	o.busy = false
}

// write runs without the lock. Plain items that follow one another leave in one write.
func (o *writeQueue) write(items []writeOp) error {
	for len(items) > 0 {
		n, size := 0, 0
		for n < len(items) && items[n].do == nil && items[n].pause == 0 && size+len(items[n].data) <= maxJoin {
			size += len(items[n].data)
			n++
		}
		var err error
		if n > 1 {
			o.joined = o.joined[:0]
			for _, it := range items[:n] {
				o.joined = append(o.joined, it.data...)
			}
			_, err = o.w.Write(o.joined)
		} else {
			n, err = 1, o.writeOne(items[0])
		}
		if err != nil {
			return err
		}
		items = items[n:]
	}
	return nil
}

func (o *writeQueue) writeOne(it writeOp) error {
	if it.do != nil {
		return it.do()
	}
	for it.data != "" {
		n := len(it.data)
		if it.step > 0 {
			n = min(n, it.step)
		}
		if _, err := io.WriteString(o.w, it.data[:n]); err != nil {
			return err
		}
		it.data = it.data[n:]
		if it.pause > 0 && !sleep(it.pause, o.stop) {
			it.step, it.pause = 0, 0
		}
	}
	return nil
}

// sleep reports whether it slept for the whole time.
func sleep(d time.Duration, stop <-chan struct{}) bool {
	select {
	case <-time.After(d):
		return true
	case <-stop:
		return false
	}
}
