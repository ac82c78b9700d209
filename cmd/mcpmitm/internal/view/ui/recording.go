package ui

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/diagram"
	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxOpen = 3
	// readSlice bounds one spell of reading, so that the start of a long recording is shown before its end is read.
	readSlice = 300 * time.Millisecond
)

// shelf keeps the recordings that were last looked at in memory.
type shelf struct {
	mu   sync.Mutex
	open []*recording // the most recently used last
}

// recording is a file that is read, and judged as check judges it, as far as it has been written.
type recording struct {
	diagram.Diagram
	path     string
	in       *record.Reader
	info     os.FileInfo // as of the last reading
	checker  *invariant.Checker
	events   int
	loading  bool // there is more to read already
	ended    bool // it has its end event
	finished bool // the checks have been told that nothing follows
	problem  string
}

// use calls look with a recording, which it must not keep. With fresh, whatever was added to the file is read first.
func (s *shelf) use(path string, fresh bool, look func(*recording)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &recording{path: path}
	if i := slices.IndexFunc(s.open, func(r *recording) bool { return r.path == path }); i >= 0 {
		r = s.open[i]
		s.open = slices.Delete(s.open, i, i+1)
	} else if fresh = true; len(s.open) == maxOpen {
		s.open[0].close()
		s.open = slices.Delete(s.open, 0, 1)
	}
	s.open = append(s.open, r)
	if fresh {
		if err := r.catchUp(); err != nil {
			r.problem, r.loading = err.Error(), false
		}
	}
	look(r)
}

func (s *shelf) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.open {
		r.close()
	}
}

func (r *recording) close() {
	if r.in != nil {
		r.in.Close()
	}
}

func (r *recording) catchUp() error {
	if r.path == "" {
		return errors.New("this proxy runs with --no-record, so it can be steered but its traffic cannot be shown")
	}
	// Asked before reading, so that the last lines of a proxy that ends meanwhile are not missed.
	live := record.Live(r.path)
	info, err := os.Stat(r.path)
	if err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file, so it cannot be read back", r.path)
	}
	if !r.goesOnIn(info) {
		r.close()
		// The count goes on, since a page takes any change of it as the sign to ask again.
		*r = recording{path: r.path, events: r.events + 1}
		r.in, err = record.Open(r.path)
		if err != nil {
			return err
		}
		r.checker = invariant.New(r.in.Header)
	}
	r.info = info
	if r.finished {
		return nil
	}
	err = r.read()
	r.finished = !r.loading && !live
	if r.finished {
		r.checker.Finish()
		r.events++
		if cut := r.in.CutShort(); cut != "" {
			r.problem = cut
		}
	}
	r.Mark(r.checker.Findings())
	return err
}

// goesOnIn reports whether the file, as it now is, starts with what has been read and judged.
func (r *recording) goesOnIn(info os.FileInfo) bool {
	if r.in == nil || !os.SameFile(info, r.info) || info.Size() < r.info.Size() {
		return false
	}
	return !r.finished || info.Size() == r.info.Size() && info.ModTime().Equal(r.info.ModTime())
}

func (r *recording) read() error {
	r.loading = false
	for deadline := time.Now().Add(readSlice); time.Now().Before(deadline); r.events++ {
		e, err := r.in.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, record.ErrDamaged):
			// The checks must not blame a peer for what was in the line.
			r.problem = err.Error()
			r.checker.Observe(&wire.Event{Type: wire.EventGap, Size: 1})
		case err != nil:
			return err
		default:
			r.ended = r.ended || e.Type == wire.EventEnd
			r.checker.Observe(e)
			r.Add(e)
		}
	}
	r.loading = true
	return nil
}
