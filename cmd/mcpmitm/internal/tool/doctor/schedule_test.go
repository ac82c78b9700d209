package doctor

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlySlowServersRunBesideOthers(t *testing.T) {
	const timeout = 20 * time.Second
	// A target's first word says how it behaves. The result has the second at which each trial began.
	behaviours := map[string]struct {
		takes time.Duration
		fails bool
	}{"sound": {time.Second, false}, "broken": {time.Second, true}, "slow": {5 * time.Second, false}, "hung": {timeout, true}}
	for targets, want := range map[string]string{
		"sound-a broken-b sound-c":                  "sound-a@0 broken-b@1 sound-c@2 end@3",
		"hung-a hung-b hung-c hung-d hung-e hung-f": "hung-a@0 hung-b@2 hung-c@4 hung-d@6 hung-e@20 hung-f@22 end@42",
		"slow-a slow-a sound-b":                     "slow-a@0 slow-a@5 sound-b@7 end@10",
		"hung-a broken-b sound-c":                   "hung-a@0 broken-b@2 sound-c@3 broken-b@20 end@21",
	} {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			var starts []string
			began := time.Now()
			note := func(what string) {
				mu.Lock()
				defer mu.Unlock()
				starts = append(starts, fmt.Sprint(what, "@", time.Since(began).Seconds()))
			}
			var trials []*Trial
			for target := range strings.FieldsSeq(targets) {
				kind, _, _ := strings.Cut(target, "-")
				trials = append(trials, &Trial{Target: target, Try: func() bool {
					note(target)
					time.Sleep(behaviours[kind].takes)
					return behaviours[kind].fails
				}})
			}
			TryAll(trials, timeout)
			note("end")
			if got := strings.Join(starts, " "); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}
