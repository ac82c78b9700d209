package torture

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const leakedResponse = "leak.cross-session-response"

func crosstalk(t *probeRun) error {
	switch {
	case t.URL == "":
		return skipped("each stdio caller has a process of its own; give the server's HTTP address with --url")
	case t.Concurrency < 2:
		return skipped("it takes two callers; raise --concurrency")
	}
	c, err := t.prepare()
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(t.work.jobs, func(j *job) bool { return j.result != t.work.jobs[0].result }) {
		t.note(`all calls have the same answer, so only ids can show a mix-up; use --tool with --args '{"text":"{marker}"}'`)
	}
	if err := t.callFromMany(c); err != nil {
		return err
	}
	if !has(t.newest, wire.Stateless) {
		return nil
	}
	c, err = t.connectLegacy(wire.Handshake)
	if c == nil {
		return err
	}
	return t.callFromMany(c)
}

// listeningCaller is a caller that keeps the progress that it is sent.
type listeningCaller struct {
	*caller
	markers []string // that it has sent itself

	mu       sync.Mutex
	progress []string // since the round began
}

func (m *listeningCaller) onMessage(message *wire.Message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if message.Method == "notifications/progress" && len(m.progress) < 100 {
		m.progress = append(m.progress, message.Raw)
	}
}

func (m *listeningCaller) takeProgress() (progress []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	progress = m.progress
	m.progress = nil
	return progress
}

// openCallers opens as many sessions as the server takes, up to --concurrency.
func (t *probeRun) openCallers(revision wire.Revision) ([]*listeningCaller, error) {
	callers, errs := make([]*listeningCaller, t.Concurrency), make([]error, t.Concurrency)
	t.inParallel(len(callers), func(i int) {
		m := &listeningCaller{}
		m.caller, errs[i] = t.connectWith(driver.Options{Revision: revision, OnMessage: m.onMessage}, nil)
		if errs[i] == nil {
			callers[i] = m
		}
	})
	callers = slices.DeleteFunc(callers, func(m *listeningCaller) bool { return m == nil })
	if len(callers) < 2 {
		return nil, cmp.Or(errs...)
	}
	if len(callers) < t.Concurrency {
		t.note("the server took only %d callers", len(callers))
	}
	return callers, nil
}

// callFromMany has many callers, of c's revision, ask different things at once.
func (t *probeRun) callFromMany(c *caller) error {
	callers, err := t.openCallers(c.Revision)
	if err != nil {
		return err
	}
	when := fmt.Sprintf("with %d callers using the same id at once", len(callers))
	for round := 0; round <= rounds && t.inTime(); round++ {
		jobs, replies := make([]*job, len(callers)), make([]driver.Reply, len(callers))
		t.inParallel(len(callers), func(i int) {
			m := callers[i]
			j, id := t.work.job(round*len(callers)+i), wire.ID(fmt.Sprint(1000+round))
			// In the last round ids and tokens differ, so that the checks know whose each message is, whatever it holds.
			if round == rounds {
				j, id = t.work.slow, wire.ID(wire.Quote(t.marker("id", c.Revision, i)))
			}
			jobs[i] = j
			replies[i] = m.CallAs(t.ctx, id, j.methodIn(m.Revision), driver.WithToken(j.params, id))
			if replies[i].Err == nil {
				t.countCall(replies[i].Latency)
			}
		})
		sessionOf := func(i int) string { return callers[i].session }
		if t.reportMixUp(leakedResponse, when, c, jobs, replies, sessionOf) {
			return errProbeDone
		}
		if t.reportStrayProgress(callers, jobs, replies) {
			return errProbeDone
		}
		if i := slices.IndexFunc(replies, func(r driver.Reply) bool { return r.Err != nil }); i >= 0 {
			if errors.Is(replies[i].Err, driver.ErrTimeout) && t.proxy.Since(t.start).Saw(leakedResponse) {
				return errProbeDone // the missing answer is the one that leaked
			}
			return t.judge(callers[i].caller, when, replies[i:]...)
		}
	}
	return nil
}

// reportStrayProgress reports progress that names the marker of another caller's request.
func (t *probeRun) reportStrayProgress(callers []*listeningCaller, jobs []*job, replies []driver.Reply) bool {
	for i, m := range callers {
		m.markers = append(m.markers, jobs[i].marker)
		for _, progress := range m.takeProgress() {
			for k, other := range jobs {
				if !slices.Contains(m.markers, other.marker) && strings.Contains(progress, other.marker) {
					t.reportFinding(leakedResponse, callRef{m.session, replies[i].Request, progress},
						"session %s got the progress of session %s, which used the same token", m.session, callers[k].session)
					return true
				}
			}
		}
	}
	return false
}
