// Package lossy writes diagnostics without ever holding traffic up for long. A reader that is slow loses nothing; only
// one that has stopped reading does, and is told how much.
package lossy

import (
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	maxQueued = 256
	// patience is how long a write waits for room. The proxy's observer logs through a Writer, so this must be well under
	// the time after which the proxy takes its observer for stuck.
	patience = 500 * time.Millisecond
)

// Writer queues writes for another writer. It is safe for concurrent use.
type Writer struct {
	queue   chan []byte
	done    chan struct{}
	flushed chan struct{}

	mu      sync.Mutex
	dropped int
	closed  bool
}

// New starts writing to w, until Close.
func New(w io.Writer) *Writer {
	l := &Writer{queue: make(chan []byte, maxQueued), done: make(chan struct{}), flushed: make(chan struct{}, 1)}
	go func() {
		defer close(l.done)
		for b := range l.queue {
			if len(b) > 0 {
				_, _ = w.Write(b) // there is nowhere left to report a failure
				continue
			}
			select {
			case l.flushed <- struct{}{}:
			default:
			}
		}
	}()
	return l
}

func (l *Writer) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return len(b), nil
	}
	if l.dropped > 0 {
		if len(l.queue) > maxQueued/2 {
			l.dropped += len(b)
			return len(b), nil
		}
		l.queue <- fmt.Appendf(nil, "mcpmitm: %d bytes of stderr were dropped while nobody read it\n", l.dropped)
		l.dropped = 0
	}
	select {
	case l.queue <- append([]byte(nil), b...):
	case <-time.After(patience):
		l.dropped = len(b)
	}
	return len(b), nil
}

// Flush waits a short while for what is queued, so that it comes before output that takes another way to the same screen.
func (l *Writer) Flush() {
	select {
	case <-l.flushed: // of an earlier Flush that did not wait for it
	default:
	}
	_, _ = l.Write(nil) // it never fails
	select {
	case <-l.flushed:
	case <-time.After(patience):
	}
}

// Close waits for what is queued, for as long as the reader takes any of it.
func (l *Writer) Close() error {
	l.mu.Lock()
	if !l.closed {
		l.closed = true
		close(l.queue)
	}
	l.mu.Unlock()
	for {
		before := len(l.queue)
		select {
		case <-l.done:
			return nil
		case <-time.After(2 * patience):
		}
		if len(l.queue) == before {
			return nil
		}
	}
}
