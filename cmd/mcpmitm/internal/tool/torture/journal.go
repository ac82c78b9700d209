package torture

import (
	"slices"
	"strings"
	"sync"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/corpus"
	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const keptCalls = 256

// journal follows the events of the probe that is running.
type journal struct {
	onFinding func(corpus.Case)

	mu       sync.Mutex
	probe    string
	revision wire.Revision
	sent     []sent // the latest messages to the server
	last     wire.Place
	fired    []string // the names of faults
	found    []wire.Finding
	afresh   *invariant.Checker // of this probe alone, or nil
}

type sent struct {
	wire.Place
	raw string
}

func (j *journal) reset(probe string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.probe, j.sent, j.fired, j.found, j.afresh = probe, nil, nil, nil, nil
}

// checkAfresh has the rest of the probe checked by itself. The proxy announces a finding only once in a run, and a probe
// that provokes it again has not passed.
func (j *journal) checkAfresh(h wire.Header) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.afresh = invariant.New(h)
}

// foundAfresh returns what that check found of a subject.
func (j *journal) foundAfresh(subject string) []wire.Finding {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.afresh == nil {
		return nil
	}
	return slices.DeleteFunc(j.afresh.Findings(), func(f wire.Finding) bool { return !strings.HasPrefix(f.ID, subject) })
}

func (j *journal) setRevision(revision wire.Revision) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.revision = revision
}

// Observe takes each event of the proxy.
func (j *journal) Observe(e *wire.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, name := range e.Faults {
		if !slices.Contains(j.fired, name) {
			j.fired = append(j.fired, name)
		}
	}
	if e.Type == wire.EventFinding {
		j.found = append(j.found, *e.Finding)
		c := corpus.Case{Finding: *e.Finding, Probe: j.probe, Revision: j.revision}
		for _, s := range j.sent[max(len(j.sent)-keptCalls, 0):] {
			c.Calls = append(c.Calls, corpus.Call(s.raw))
		}
		j.onFinding(c)
		return
	}
	if j.afresh != nil {
		j.afresh.Observe(e)
	}
	if e.Session != "" {
		j.last = wire.Place{Session: e.Session, Seq: e.Seq}
	}
	if e.Type == wire.EventMessage && e.From == wire.Client {
		if len(j.sent) == 16*keptCalls {
			j.sent = slices.Delete(j.sent, 0, 8*keptCalls)
		}
		j.sent = append(j.sent, sent{j.last, strings.Clone(e.Message.Raw)})
	}
}

// locate returns where a request was last sent, in any session if none is named. Failing that it is the latest event.
func (j *journal) locate(session, request string) wire.Place {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, s := range slices.Backward(j.sent) {
		if s.raw == request && (session == "" || session == s.Session) {
			return s.Place
		}
	}
	return j.last
}

func (j *journal) findings() []wire.Finding {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.found)
}

// mayBeFault reports whether a fault that has fired could by itself bring about what the check looks for.
func (j *journal) mayBeFault(id string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.ContainsFunc(j.fired, func(fault string) bool {
		switch id {
		case "torture.crash":
			return slices.Contains([]string{"kill", "cut", "status", "expire-session"}, fault)
		case "torture.wrong-answer", "torture.lost-update", "leak.cross-session-data", "leak.cross-session-response", "leak.resources":
			if slices.Contains([]string{"delay", "reorder", "throttle", "timeout", "drop"}, fault) {
				return false
			}
		}
		return fault != "respell" && fault != "rename-id"
	})
}
