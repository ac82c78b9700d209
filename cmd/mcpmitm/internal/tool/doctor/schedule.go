package doctor

import (
	"slices"
	"sync"
	"time"
)

const (
	atOnce    = 4
	headStart = 2 * time.Second // how long a server has the machine to itself; most need less
)

// Trial is one server that is to be tried.
type Trial struct {
	Target string               // its command line or URL
	Try    func() (failed bool) // may be called twice

	began, ended time.Time
	failed       bool
}

// TryAll starts the trials in order, and returns when all have ended. It does not wait for a slow one before it starts the
// next, unless they have the same target. Servers may still compete for a port or a lock, so one that fails beside another,
// sooner than the timeout, is tried again alone.
func TryAll(trials []*Trial, timeout time.Duration) {
	var running sync.WaitGroup
	slots := make(chan struct{}, atOnce)
	latest := map[string]chan struct{}{} // by target; closed when that trial ends
	for _, t := range trials {
		if earlier := latest[t.Target]; earlier != nil {
			<-earlier
		}
		slots <- struct{}{}
		done := make(chan struct{})
		latest[t.Target] = done
		running.Go(func() {
			t.began = time.Now()
			t.failed = t.Try()
			t.ended = time.Now()
			<-slots
			close(done)
		})
		select {
		case <-done:
		case <-time.After(headStart):
		}
	}
	running.Wait()
	for _, t := range trials {
		if t.failed && t.ended.Sub(t.began) < timeout && slices.ContainsFunc(trials, t.overlaps) {
			t.Try()
		}
	}
}

func (t *Trial) overlaps(other *Trial) bool {
	return other != t && other.began.Before(t.ended) && t.began.Before(other.ended)
}
