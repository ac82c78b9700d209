package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

// gauntletProgress shows how far a gauntlet is: on a terminal as one line that changes, elsewhere as a log entry now and then.
type gauntletProgress struct {
	updates chan [2]int // runs done, and problems among them
	stopped chan struct{}
}

func showProgress(a *app, total int, deadline time.Duration) *gauntletProgress {
	p := &gauntletProgress{make(chan [2]int), make(chan struct{})}
	live := term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb" && a.logFormat == "text" && a.log.GetLevel() <= zerolog.InfoLevel
	every := 10 * time.Second
	if live {
		every = 250 * time.Millisecond
	}
	go func() {
		defer close(p.stopped)
		ticker := time.NewTicker(every)
		defer ticker.Stop()
		started, latest, state := time.Now(), time.Now(), [2]int{}
		for {
			select {
			case update, more := <-p.updates:
				state, latest = update, time.Now()
				if more {
					continue
				}
				if live {
					fmt.Fprint(os.Stderr, "\r\x1b[K")
				}
				return
			case <-ticker.C:
			}
			text := progressText(state[0], total, state[1], time.Since(started), time.Since(latest), deadline)
			if filled := 20 * state[0] / total; live {
				fmt.Fprintf(os.Stderr, "\r%s%s %s\x1b[K", strings.Repeat("█", filled), strings.Repeat("░", 20-filled), text)
			} else {
				a.log.Info().Int("done", state[0]).Int("runs", total).Int("problems", state[1]).Msg(text)
			}
		}
	}()
	return p
}

func progressText(done, total, problems int, elapsed, quiet, deadline time.Duration) string {
	text := fmt.Sprintf("%d of %d runs, %s", done, total, human.Count(problems, "problem"))
	switch {
	case quiet > 5*time.Second || done == 0:
		return fmt.Sprintf("%s, waiting on runs that have up to %v each", text, deadline)
	default:
		left := elapsed * time.Duration(total-done) / time.Duration(done)
		return fmt.Sprintf("%s, about %v left", text, left.Truncate(time.Second)+time.Second)
	}
}

func (p *gauntletProgress) update(done, problems int) { p.updates <- [2]int{done, problems} }

func (p *gauntletProgress) stop() {
	close(p.updates)
	<-p.stopped
}
