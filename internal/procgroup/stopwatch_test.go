package procgroup

import (
	"testing"
	"time"
)

func TestAStopwatchLeavesOutTheWaitForAProcessor(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		before, after thread
		want, awake   time.Duration
	}{
		"asleep":                     {want: 1000 * ms},
		"asleep after an early wait": {thread{queued: 900 * ms}, thread{queued: 900 * ms}, 1000 * ms, 0},
		"spinning":                   {thread{held: true}, thread{ran: 1000 * ms, held: true}, 1000 * ms, 1000 * ms},
		"sharing a processor":        {thread{held: true}, thread{ran: 250 * ms, queued: 750 * ms, held: true}, 250 * ms, 1000 * ms},
		"never given one":            {thread{held: true}, thread{held: true}, 1000 * ms / maxSlowdown, 1000 * ms},
		"woken briefly":              {thread{}, thread{ran: 3 * ms, queued: 2 * ms}, 998 * ms, 5 * ms},
	} {
		s := NewStopwatch(nil)
		s.advance(s.started, map[int]thread{1: c.before, 2: c.before})
		if got := s.advance(s.started.Add(time.Second), map[int]thread{1: c.after, 2: c.after}); got != c.want {
			t.Errorf("%s: %v of a second counted, want %v", name, got, c.want)
		}
		if s.Awake() != c.awake {
			t.Errorf("%s: awake for %v, want %v", name, s.Awake(), c.awake)
		}
	}
}

func TestAStopwatchLeavesOutASuspension(t *testing.T) {
	s := NewStopwatch(nil)
	now := s.started
	var got time.Duration
	for _, interval := range []time.Duration{time.Second / 4, time.Hour, time.Second / 4} {
		now = now.Add(interval)
		got = s.advance(now, nil)
	}
	if want := time.Second/2 + suspendedStep; got != want {
		t.Errorf("%v counted, want %v", got, want)
	}
}
