package fuzz

import (
	"slices"
	"sync"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// watcher is what the fuzzer learns from the pipeline's events, which arrive on another goroutine.
type watcher struct {
	mu      sync.Mutex
	last    string     // the message sent last
	place   wire.Place // where it was recorded
	fired   firings
	fresh   []wire.Finding     // of the checks, not yet followed up
	checker *invariant.Checker // a second judge, for which a finding is new again; nil when not needed
}

// firings counts the faults that have fired, and those of them that end a connection.
type firings struct{ all, ending int }

// Observe takes each of the pipeline's events.
func (w *watcher) Observe(e *wire.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if e.Type == wire.EventFinding {
		if !isOwn(e.Finding.ID) {
			w.fresh = append(w.fresh, *e.Finding)
		}
		return
	}
	if e.Type == wire.EventMessage && e.From == wire.Client && e.Message.Raw == w.last {
		w.place = wire.Place{Session: e.Session, Seq: e.Seq}
	}
	acted := e.Sequels
	for _, firing := range e.Firings() {
		acted = append(slices.Clip(acted), firing.Fault)
	}
	for _, fault := range acted {
		w.fired.all++
		if slices.Contains([]string{"kill", "cut", "status", "expire-session"}, fault) {
			w.fired.ending++
		}
	}
	if w.checker != nil {
		w.checker.Observe(e)
	}
}

func (w *watcher) watchFor(raw string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.last = raw
}

// synced runs read once every event so far has been observed.
func (f *Fuzzer) synced(read func()) {
	f.pipeline.Sync()
	f.mu.Lock()
	defer f.mu.Unlock()
	read()
}

func (f *Fuzzer) firings() (fired firings) {
	f.synced(func() { fired = f.fired })
	return fired
}

// excuse gives verdicts their place, and takes back those that a fault of the user's may have caused.
func (f *Fuzzer) excuse(verdicts []verdict, before firings) {
	f.synced(func() {
		for i := range verdicts {
			v := &verdicts[i]
			v.place = f.place
			if v.finding != "" && (f.fired.ending > before.ending || f.fired.all > before.all && v.finding != idCrash) {
				v.finding = excused
			}
		}
	})
}

// excused stands for a finding that came together with a fault.
const excused = "excused"

// judgeAfresh starts or stops the second judge, which must see sessions from their start.
func (f *Fuzzer) judgeAfresh(on bool) {
	f.synced(func() {
		f.checker = nil
		if on {
			f.checker = invariant.New(wire.Header{Format: wire.Format, Command: "fuzz"})
		}
	})
}

// occurrences returns how often the second judge has seen a finding.
func (f *Fuzzer) occurrences(id string) (n int) {
	f.synced(func() {
		for _, found := range f.checker.Findings() {
			if found.ID == id {
				n += found.Count
			}
		}
	})
	return n
}

// collectRuns reads what the stand-ins have noted.
func (f *Fuzzer) collectRuns() {
	if f.StandIns == nil {
		return
	}
	for _, run := range f.StandIns.Runs() {
		if run.Program == generate.Marker {
			f.markers = append(f.markers, run.Arguments)
		} else {
			f.safety.Launched[run.Program]++
			f.Log.Debug().Msgf("a stand-in ran instead of: %s %s", run.Program, human.Clip(run.Arguments, 200))
		}
	}
}
