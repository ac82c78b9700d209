// Package progress shows how far a long run is: on a terminal as one line that changes, and elsewhere as a log entry now
// and then.
package progress

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

const (
	drawEvery = 250 * time.Millisecond
	logEvery  = 5 * time.Second
	longQuiet = 5 * time.Second // without an update, after which an estimate of the time left would mislead
	barWidth  = 20
	clearLine = "\x1b[K"
)

// Status is how far a run is.
type Status struct {
	Done, Total int            // Total is 0 if it is not known
	Left        time.Duration  // may be Unknown; if it is 0, the rest is taken to go as fast as the whole run so far
	Text        string         // such as "3 of 40 runs, 1 problem"
	Waiting     string         // follows the text while nothing gets done, if not empty
	Counts      map[string]int // the fields of a log entry
}

// Meter shows the latest Status. It is safe for concurrent use.
type Meter struct {
	terminal      io.Writer
	log           zerolog.Logger
	started       time.Time
	stop, stopped chan struct{}

	mu      sync.Mutex
	status  Status
	updated time.Time
}

// Start returns a meter that draws on a terminal, or writes to the log if that is nil. It shows nothing before the first
// Update. The caller must call Stop.
func Start(terminal io.Writer, log zerolog.Logger) *Meter {
	m := &Meter{terminal: terminal, log: log, started: time.Now(), stop: make(chan struct{}), stopped: make(chan struct{})}
	go m.run()
	return m
}

// Update replaces the status.
func (m *Meter) Update(s Status) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status, m.updated = s, time.Now()
}

// Stop ends the meter, and leaves the terminal's line empty.
func (m *Meter) Stop() {
	close(m.stop)
	<-m.stopped
	if m.terminal != nil {
		fmt.Fprint(m.terminal, clearLine)
	}
}

func (m *Meter) run() {
	defer close(m.stopped)
	every := logEvery
	if m.terminal != nil {
		every = drawEvery
	}
	ticks := time.Tick(every)
	for {
		select {
		case <-m.stop:
			return
		case <-ticks:
			m.show()
		}
	}
}

func (m *Meter) show() {
	m.mu.Lock()
	s, quiet := m.status, time.Since(m.updated)
	m.mu.Unlock()
	if s.Text == "" {
		return
	}
	text := s.Text + s.outlook(time.Since(m.started), quiet)
	if m.terminal != nil {
		// The cursor goes back to the start, so that a finding's longer line covers this one.
		fmt.Fprint(m.terminal, clearLine+s.bar()+human.Printable(text)+"\r")
		return
	}
	entry := m.log.Info()
	for _, name := range slices.Sorted(maps.Keys(s.Counts)) {
		entry.Int(name, s.Counts[name])
	}
	entry.Msg(text)
}

// outlook says how long the rest will take, or what the run is waiting for.
func (s Status) outlook(elapsed, quiet time.Duration) string {
	stuck := s.Done == 0 || quiet > longQuiet
	switch {
	case stuck && s.Waiting != "":
		return ", " + s.Waiting
	case stuck || s.Total == 0 || s.Left == Unknown:
		return ""
	}
	left := cmp.Or(s.Left, elapsed/time.Duration(s.Done)*time.Duration(s.Total-s.Done))
	return fmt.Sprintf(", about %v left", left.Truncate(time.Second)+time.Second)
}

func (s Status) bar() string {
	if s.Total == 0 {
		return ""
	}
	filled := min(barWidth*s.Done/s.Total, barWidth)
	return strings.Repeat("█", filled) + strings.Repeat("░", barWidth-filled) + " "
}
