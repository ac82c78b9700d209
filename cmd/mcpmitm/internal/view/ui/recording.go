package ui

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/playback"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/diagram"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxOpen = 3
	// readSlice bounds the time spent reading for one request, so that the start of a long recording is shown before its end is read.
	readSlice = 300 * time.Millisecond
)

// cache keeps the recordings that were last looked at in memory.
type cache struct {
	mu   sync.Mutex
	open []*recording // the most recently used last
}

// recording is a file that is read, and judged as check judges it, as far as it has been written.
type recording struct {
	*diagram.Diagram
	path     string
	file     *record.Reader
	in       *playback.Reader // reads file
	info     os.FileInfo      // as of the last reading
	events   int
	loading  bool // there is more to read already
	ended    bool // it has its end event
	finished bool // the checks have been told that nothing follows
	problem  string
}

// use calls look with a recording, which it must not keep. With fresh, whatever was added to the file is read first.
func (s *cache) use(path string, fresh bool, look func(*recording)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &recording{Diagram: &diagram.Diagram{}, path: path}
	if i := slices.IndexFunc(s.open, func(r *recording) bool { return r.path == path }); i >= 0 {
		r = s.open[i]
		s.open = slices.Delete(s.open, i, i+1)
	} else {
		fresh = true
	}
	if len(s.open) == maxOpen {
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

func (s *cache) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.open {
		r.close()
	}
}

func (r *recording) close() {
	if r.file != nil {
		r.file.Close()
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
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file, so it cannot be read back", r.path)
	}
	if !r.isContinuedBy(info) {
		r.close()
		// The count goes on, since a page takes any change of it as the sign to ask again.
		*r = recording{Diagram: &diagram.Diagram{}, path: r.path, events: r.events + 1}
		r.file, err = record.Open(r.path)
		if err != nil {
			return err
		}
		r.Diagram, r.in = diagram.New(r.file), playback.New(r.file)
	}
	r.info = info
	if r.finished {
		return nil
	}
	err = r.read()
	r.finished = !r.loading && !live
	var problems []string
	if damage := r.in.Damage(); damage != "" {
		problems = append(problems, damage)
	}
	if r.finished {
		r.in.Finish()
		r.End()
		r.events++
		if cut := r.in.CutShort(); cut != "" {
			problems = append(problems, cut)
		}
	}
	if len(problems) > 0 {
		r.problem = strings.Join(problems, ". ")
	}
	r.Mark(r.in.Findings())
	return err
}

// isContinuedBy reports whether the file, as it now is, starts with what has been read and judged.
func (r *recording) isContinuedBy(info os.FileInfo) bool {
	if r.in == nil || !os.SameFile(info, r.info) || info.Size() < r.info.Size() {
		return false
	}
	return !r.finished || info.Size() == r.info.Size() && info.ModTime().Equal(r.info.ModTime())
}

func (r *recording) read() error {
	r.loading = false
	deadline := time.Now().Add(readSlice)
	for time.Now().Before(deadline) {
		e, _, err := r.in.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		r.ended = r.ended || e.Type == wire.EventEnd
		r.events++
		r.Add(e)
	}
	r.loading = true
	return nil
}
