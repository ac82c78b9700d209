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
			if e, err := r.Next(); errors.Is(err, io.EOF) || !yield(e, err) || err != nil {
				return
			}
		}
	}
}

// Each is the quickest way through the remaining events: it decodes ahead on another core, and uses each Event again
// once visit has returned. It stops at the first error.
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
	for start, n := r.offset, 0; r.offset-start < batchBytes && n < cap(batch); n++ {
		if err := r.next(&batch[:n+1][n]); err != nil {
			return batch, err
		}
		batch = batch[:n+1]
	}
	return batch, nil
}
