package rig

import (
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/again"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/corpus"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Invocation is how the user started a run: what a tool needs to save a finding, and to say how to see it again.
type Invocation struct {
	Command   again.Command
	Target    wire.Target // with its secrets masked
	Transport wire.Transport
	Seed      uint64
	Recording string // empty if nothing is being recorded
	Secrets   *secret.Set
}

// Case returns a finding of this run as a case for the corpus. The tool adds the calls that provoked it.
func (i Invocation) Case(f wire.Finding) corpus.Case {
	return corpus.Case{
		Command: i.Command.Name, Time: time.Now().UTC(), Finding: f, Target: i.Target, Transport: i.Transport, Seed: i.Seed,
	}
}

// EndedEarly is the error of a run that could not go on, but has done enough to be worth a report.
type EndedEarly struct {
	Cause    error
	RanToEnd bool // nothing stopped it, but it tested next to nothing
}

func (e EndedEarly) Error() string { return "the run ended early: " + e.Cause.Error() }
func (e EndedEarly) Unwrap() error { return e.Cause }
