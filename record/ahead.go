package record

import (
	"errors"
	"io"
	"iter"
)

// Batches are small enough to stay in the processor's cache, and few, since each may hold a very large message.
const (
	batchEvents = 256
	batchBytes  = 128 << 10
	batchCount  = 3
)

// Events yields what Next returns, and stops after an error. It never yields io.EOF.
func (r *Reader) Events() iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		for {
			e, err := r.Next()
			if errors.Is(err, io.EOF) {
				return
			}
			more := yield(e, err)
			if !more || err != nil {
				return
			}
		}
	}
}

// Each is the quickest way through the remaining events: it decodes ahead on another core. Visit must not keep the
// Event, whose memory is used again. Each stops at the first error.
func (r *Reader) Each(visit func(*Event)) error {
	empty, full := make(chan []Event, batchCount), make(chan []Event, batchCount)
	for range batchCount {
		empty <- make([]Event, 0, batchEvents)
	}
	var err error
	go func() {
		defer close(full)
		for err == nil {
			var batch []Event
			batch, err = r.fill(<-empty)
			full <- batch
		}
	}()
	for batch := range full {
		for i := range batch {
			visit(&batch[i])
		}
		if len(batch) < batchEvents {
			clear(batch) // it may end in a large message
		}
		empty <- batch[:0]
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (r *Reader) fill(batch []Event) ([]Event, error) {
	start := r.offset
	for r.offset-start < batchBytes && len(batch) < cap(batch) {
		n := len(batch)
		batch = batch[:n+1]
		if err := r.next(&batch[n]); err != nil {
			return batch[:n], err
		}
	}
	return batch, nil
}
