package procgroup

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// maxSlowdown bounds how much slower than the clock a Stopwatch runs, so that every wait on one ends.
const maxSlowdown = 10

// A Stopwatch that was not read for over maxInterval has been suspended with its process, and counts only suspendedStep.
const (
	maxInterval   = time.Second
	suspendedStep = 10 * time.Millisecond
)

// Stopwatch measures the time that a group has had to itself. It leaves out the time for which the machine kept one of the
// group's threads from running. Only Linux tells that; elsewhere that time counts. It also leaves out the time for which
// this process was suspended.
type Stopwatch struct {
	group   *Group // nil for none
	started time.Time
	read    time.Time
	threads map[int]thread // as of read; nil before the first reading
	lost    time.Duration
	awake   time.Duration
}

// thread is what the scheduler says of one thread.
type thread struct {
	ran, queued time.Duration // in all, on a processor and waiting for one
	held        bool          // it is not asleep by its own choice
}

// NewStopwatch starts a stopwatch, which must be read regularly. For a nil group it leaves out only suspensions.
func NewStopwatch(g *Group) *Stopwatch {
	now := time.Now()
	return &Stopwatch{group: g, started: now, read: now}
}

// Elapsed returns the group's own time since the start.
func (s *Stopwatch) Elapsed() time.Duration {
	if s.group == nil {
		return s.advance(time.Now(), nil)
	}
	return s.advance(time.Now(), threadsOf(s.group.pids()))
}

// Awake returns for how long, up to the latest reading, one of the group's threads was running or was kept from it.
func (s *Stopwatch) Awake() time.Duration { return s.awake }

func (s *Stopwatch) advance(now time.Time, threads map[int]thread) time.Duration {
	if interval := now.Sub(s.read); interval > maxInterval {
		s.started = s.started.Add(interval - suspendedStep)
	} else if s.threads != nil {
		var longest, busiest time.Duration
		for id, t := range threads {
			before := s.threads[id]
			longest = max(longest, t.queued-before.queued)
			busiest = max(busiest, t.ran-before.ran+t.queued-before.queued)
			if t.held && before.held && t.ran == before.ran {
				longest = interval // a wait is added to queued only once it is over
			}
		}
		s.lost += min(longest, interval)
		s.awake += min(max(longest, busiest), interval)
	}
	s.read, s.threads = now, threads
	passed := now.Sub(s.started)
	return max(passed-s.lost, passed/maxSlowdown)
}

func threadsOf(pids []int) map[int]thread {
	threads := map[int]thread{}
	for _, pid := range pids {
		dirs, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))
		for _, dir := range dirs {
			var t thread
			text, _ := os.ReadFile(dir + "/schedstat")
			if _, err := fmt.Sscan(string(text), &t.ran, &t.queued); err != nil {
				continue // it has just ended
			}
			id, _ := strconv.Atoi(filepath.Base(dir))
			status, _ := (&process.Process{Pid: int32(id)}).Status()
			t.held = len(status) > 0 && slices.Contains([]string{process.Running, process.Blocked, process.Stop}, status[0])
			threads[id] = t
		}
	}
	return threads
}
