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

// Events yields the remaining events, decoding ahead on another core, and stops after an error. It never yields io.EOF.
// Each Event is used again later, so keep a copy and not the pointer. A loop that is left early waits for the read in
// progress.
func (r *Reader) Events() iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		empty, full := make(chan []Event, batchCount), make(chan []Event, batchCount)
		for range batchCount {
			empty <- make([]Event, 0, batchEvents)
		}
		var err error
		go func() {
			defer close(full)
			for batch := range empty {
				batch, err = r.fill(batch)
				if full <- batch; err != nil {
					return
				}
			}
		}()
		defer func() {
			close(empty)
			for range full {
			}
		}()
		for batch := range full {
			for i := range batch {
				if !yield(&batch[i], nil) {
					return
				}
			}
			if len(batch) < batchEvents {
				clear(batch) // it may end in a large message
			}
			empty <- batch[:0]
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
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
