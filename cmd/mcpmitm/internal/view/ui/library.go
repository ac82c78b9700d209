package ui

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/control"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/record"
)

const (
	maxListed = 300 // of the default recordings
	// askTimeout keeps a proxy that is stopped in a debugger from holding up the page.
	askTimeout = 2 * time.Second
)

// source is a running proxy, a recording, or a running proxy with its recording.
type source struct {
	ID      string          `json:"id"`
	Name    string          `json:"name"`
	Command string          `json:"command,omitempty"`
	Target  string          `json:"target"`
	Started time.Time       `json:"started,omitzero"`
	File    string          `json:"file,omitempty"`
	Size    int64           `json:"size"`
	Live    bool            `json:"live"`
	Steered bool            `json:"steered"` // its proxy can be reached
	Faults  []control.Fault `json:"faults,omitempty"`
	Held    []held          `json:"held,omitempty"`
	Account *accountLine    `json:"account,omitempty"` // the worst, of a past recording

	proxy   *control.Client
	glanced bool // its account has been looked for
}

// library finds the sources.
type library struct {
	stateDirs []string
	files     []string // those that the user named

	mu     sync.Mutex
	latest map[string]source // by id, from the last scan
	listed []byte            // the last scan, as JSON

	// changes counts the scans that differed from the one before. Those of pages count too, since a page may see a state that
	// is over by the feed's next scan.
	changes atomic.Int64
}

func newLibrary(stateDirs []string, files []string) (*library, error) {
	l := &library{stateDirs: stateDirs}
	for _, file := range files {
		if info, err := os.Stat(file); file == "-" || err == nil && !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s is not a plain file; name a recording, or none to see them all", file)
		}
		in, err := record.Open(file)
		if err != nil {
			return nil, err
		}
		in.Close()
		path, err := filepath.Abs(file)
		if err != nil {
			return nil, err
		}
		l.files = append(l.files, path)
	}
	return l, nil
}

// scan lists the files that the user named, then the running proxies, then the default recordings, newest first.
func (l *library) scan(ctx context.Context) ([]source, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	proxies, err := control.Find(ctx, l.stateDirs...)
	if err != nil {
		return nil, err
	}
	recordings, err := record.ListAll(l.stateDirs)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	before := l.latest
	l.mu.Unlock()

	sources := []source{}
	add := func(s source) *source {
		i := slices.IndexFunc(sources, func(other source) bool { return other.ID == s.ID })
		if i < 0 {
			i, sources = len(sources), append(sources, s)
		}
		return &sources[i]
	}
	for _, path := range l.files {
		add(fileSource(path, before)).Name = human.Printable(filepath.Base(path))
	}
	for _, p := range slices.Backward(proxies) {
		s := source{ID: fmt.Sprint("pid-", p.PID, "-", p.Started.UnixMicro())}
		if p.Recording != "" {
			s = fileSource(p.Recording, before)
		}
		add(s).attach(context.WithoutCancel(ctx), p)
	}
	for _, f := range recordings[:min(len(recordings), maxListed)] {
		add(fileSource(f.Path, before))
	}
	// A proxy's own --record file stays in view after the proxy has gone.
	for _, s := range sortedByStart(before) {
		if slices.ContainsFunc(l.stateDirs, func(dir string) bool { return filepath.Dir(s.File) == record.Dir(dir) }) {
			continue
		}
		if _, err := os.Stat(s.File); err == nil {
			add(fileSource(s.File, before))
		}
	}

	glanceAt(sources)
	l.remember(sources)
	return sources, nil
}

func (l *library) remember(sources []source) {
	latest := map[string]source{}
	for _, s := range sources {
		latest[s.ID] = s
	}
	listed, _ := json.Marshal(sources) // it is plain data
	l.mu.Lock()
	defer l.mu.Unlock()
	if !bytes.Equal(listed, l.listed) {
		l.changes.Add(1)
	}
	l.latest, l.listed = latest, listed
}

func sortedByStart(byID map[string]source) []source {
	return slices.SortedFunc(maps.Values(byID), func(a, b source) int {
		return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(a.ID, b.ID))
	})
}

// fileSource describes a recording. It opens only one that is live or has changed since the last scan.
func fileSource(path string, before map[string]source) source {
	id := fmt.Sprintf("%.5x", sha256.Sum256([]byte(path)))
	s := source{ID: id, Name: human.Printable(filepath.Base(path)), File: path}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return s
	}
	if old, known := before[id]; known && !old.Live && old.Size == info.Size() {
		return old
	}
	s.Size, s.Live = info.Size(), record.Live(path)
	in, err := record.Open(path)
	if err != nil {
		return s // opening it in the page says why
	}
	defer in.Close()
	s.describe(in.Header.Name, in.Header.Command, display.Target(in.Header.Target), in.Header.Time)
	return s
}

func (s *source) describe(name, command, target string, started time.Time) {
	s.Name = cmp.Or(human.Printable(name), s.Name)
	s.Command, s.Target = human.Printable(command), human.Printable(target)
	s.Started = started
}

// find returns the source with an id.
func (l *library) find(ctx context.Context, id string) (source, error) {
	l.mu.Lock()
	s, known := l.latest[id]
	l.mu.Unlock()
	if known {
		return s, nil
	}
	sources, err := l.scan(ctx)
	if i := slices.IndexFunc(sources, func(s source) bool { return s.ID == id }); i >= 0 {
		return sources[i], nil
	}
	return s, cmp.Or(err, errGone)
}
