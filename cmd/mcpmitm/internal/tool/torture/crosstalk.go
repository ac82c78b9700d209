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

func crosstalk(t *trial) error {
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
	if err := t.crowd(c); err != nil || t.newest != wire.Jul26 {
		return err
	}
	c, err = t.connectLegacy(driver.Options{Revision: wire.Nov25}, nil)
	if c == nil {
		return err
	}
	return t.crowd(c)
}

// member is one of a crowd of callers.
type member struct {
	*caller
	markers []string // that it has sent itself

	mu       sync.Mutex
	progress []string // since the round began
}

func (m *member) hear(message *wire.Message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if message.Method == "notifications/progress" && len(m.progress) < 100 {
		m.progress = append(m.progress, message.Raw)
	}
}

func (m *member) heard() (progress []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	progress, m.progress = m.progress, nil
	return progress
}

// gather opens as many sessions as the server takes, up to --concurrency.
func (t *trial) gather(revision wire.Revision) ([]*member, error) {
	members, errs := make([]*member, t.Concurrency), make([]error, t.Concurrency)
	t.each(len(members), func(i int) {
		m := &member{}
		m.caller, errs[i] = t.connectWith(driver.Options{Revision: revision, OnMessage: m.hear}, nil)
		if errs[i] == nil {
			members[i] = m
		}
	})
	members = slices.DeleteFunc(members, func(m *member) bool { return m == nil })
	if len(members) < 2 {
		return nil, cmp.Or(errs...)
	}
	if len(members) < t.Concurrency {
		t.note("the server took only %d callers", len(members))
	}
	return members, nil
}

// crowd has many callers, of c's revision, ask different things at once.
func (t *trial) crowd(c *caller) error {
	members, err := t.gather(c.Revision)
	if err != nil {
		return err
	}
	when := fmt.Sprintf("with %d callers using the same id at once", len(members))
	for round := 0; round <= rounds && t.inTime(); round++ {
		jobs, replies := make([]*job, len(members)), make([]driver.Reply, len(members))
		t.each(len(members), func(i int) {
			m, j, id := members[i], t.work.job(round*len(members)+i), wire.ID(fmt.Sprint(1000+round))
			// In the last round ids and tokens differ, so that the checks know whose each message is, whatever it holds.
			if round == rounds {
				j, id = t.work.slow, wire.ID(wire.Quote(t.marker("id", c.Revision, i)))
			}
			jobs[i], replies[i] = j, m.CallAs(t.ctx, id, j.methodIn(m.Revision), driver.WithToken(j.params, id))
			if replies[i].Err == nil {
				t.timed(replies[i].Latency)
			}
		})
		if t.mixUp("leak.cross-session-response", when, c, jobs, replies, func(i int) string { return members[i].session }) ||
			t.strayProgress(members, jobs, replies) {
			return errOver
		}
		if i := slices.IndexFunc(replies, func(r driver.Reply) bool { return r.Err != nil }); i >= 0 {
			t.proxy.Sync()
			if errors.Is(replies[i].Err, driver.ErrTimeout) && slices.ContainsFunc(t.findings(), func(f wire.Finding) bool { return f.ID == "leak.cross-session-response" }) {
				return errOver // the missing answer is the one that leaked
			}
			return t.judge(members[i].caller, when, replies[i:]...)
		}
	}
	return nil
}

// strayProgress reports progress that names the marker of another caller's request.
func (t *trial) strayProgress(members []*member, jobs []*job, replies []driver.Reply) bool {
	for i, m := range members {
		m.markers = append(m.markers, jobs[i].marker)
		for _, progress := range m.heard() {
			for k, other := range jobs {
				if !slices.Contains(m.markers, other.marker) && strings.Contains(progress, other.marker) {
					t.accuse("leak.cross-session-response", evidence{m.session, replies[i].Request, progress},
						"session %s got the progress of session %s, which used the same token", m.session, members[k].session)
					return true
				}
			}
		}
	}
	return false
}
