package torture

import (
	"fmt"
	"sync"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/corpus"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// savedCalls is how many of the messages that led to a finding are saved with it.
const savedCalls = 256

// saving is what a finding is saved with. It has a lock, because findings arrive on the proxy's goroutine.
type saving struct {
	mu       sync.Mutex
	probe    string
	start    rig.Mark      // of that probe
	revision wire.Revision // of the latest session
	saved    []wire.Finding
}

func (s *saving) setProbe(name string, start rig.Mark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.probe, s.start = name, start
}

func (s *saving) setRevision(revision wire.Revision) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revision = revision
}

// save puts a new finding, of a probe or of the checks, in the corpus, and tells the user how to see it again.
func (r *Runner) save(f wire.Finding) {
	if f.ID == "server.exited" {
		return // the server never worked, so no probe provoked this
	}
	s, run := &r.saving, r.proxy.Invocation
	s.mu.Lock()
	defer s.mu.Unlock()
	f.Command = run.Command.With("seed", fmt.Sprint(run.Seed)).With("probe", s.probe).String()
	f.Recording = run.Recording
	s.saved = append(s.saved, f)

	c := run.Case(f)
	c.Probe, c.Revision = s.probe, s.revision
	if r.Redacted {
		c.Finding.Excerpt = "" // the recording has it and the calls, redacted
	} else {
		for _, raw := range r.proxy.Sent(s.start, savedCalls) {
			c.Calls = append(c.Calls, corpus.Call(raw))
		}
	}
	path, err := corpus.Save(r.Corpus, secret.Masked(run.Secrets, c))
	if err != nil {
		r.Log.Warn().Msg(err.Error())
	} else {
		r.Log.Info().Str("path", path).Msg("  saved as " + path)
	}
	r.Log.Info().Str("command", f.Command).Msg("  again: " + f.Command)
}
