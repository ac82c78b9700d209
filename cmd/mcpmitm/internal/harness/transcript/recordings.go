package transcript

import (
	"fmt"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Recordings reads one recording, or several as one. Seq counts on through them all. The sessions of the first keep their
// names, and those of the second are 2/s1, 2/s2 and so on.
type Recordings struct{ files []*file }

type file struct {
	path   string
	events Events
	before int64 // what is added to its events' Seq; known once it has been read
}

// Join returns the recordings that begin with one.
func Join(path string, events Events) *Recordings {
	r := &Recordings{}
	r.Add(path, events)
	return r
}

// Add puts a recording after the others.
func (r *Recordings) Add(path string, events Events) {
	r.files = append(r.files, &file{path: path, events: events})
}

// Paths returns the files, in order.
func (r *Recordings) Paths() []string {
	var paths []string
	for _, f := range r.files {
		paths = append(paths, f.path)
	}
	return paths
}

// Each implements Events.
func (r *Recordings) Each(visit func(*wire.Event)) error {
	var last int64
	for i, f := range r.files {
		f.before = last
		prefix := fmt.Sprintf("%d/", i+1)
		err := f.events.Each(func(e *wire.Event) {
			if i > 0 {
				e = moved(*e, prefix, f.before)
			}
			last = max(last, e.Seq)
			visit(e)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func moved(e wire.Event, prefix string, before int64) *wire.Event {
	e.Session = prefix + e.Session
	e.Seq += before
	if e.Of > 0 {
		e.Of += before
	}
	return &e
}

// Locate returns the file of an event that Each gave, and its Seq there. Where there is only one file, the path is empty.
func (r *Recordings) Locate(seq int64) (path string, own int64) {
	if len(r.files) == 1 {
		return "", seq
	}
	in := r.files[0]
	for _, f := range r.files {
		if f.before < seq {
			in = f
		}
	}
	return in.path, seq - in.before
}
