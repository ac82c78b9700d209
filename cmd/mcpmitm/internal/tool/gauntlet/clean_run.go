package gauntlet

import (
	"context"
	"fmt"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// CleanError says why a run without faults is no basis for the others.
type CleanError struct {
	Problem   string
	Output    []string       // the last lines of the client and of the server's standard error
	Findings  []wire.Finding // the errors that the checks found, which often are the cause
	Recording string
}

func (e *CleanError) Error() string { return e.Problem }

// clean makes a run with no fault, and says what is wrong if nothing can be learnt from it.
func (g *Gauntlet) clean(ctx context.Context) (*evidence, error) {
	base := g.path(fmt.Sprint("clean-", g.cleanRuns.Add(1)))
	e, err := g.once(ctx, base, nil, nil)
	if err != nil {
		return nil, err
	}
	problem := g.whyUnfit(e)
	if problem == "" {
		return e, nil
	}
	if e.hint != "" {
		problem += "; " + e.hint
	}
	failure := &CleanError{Problem: problem, Output: e.tail(), Recording: base + ".jsonl"}
	for _, f := range e.findings {
		if f.Severity == wire.Error {
			failure.Findings = append(failure.Findings, f)
		}
	}
	return nil, failure
}

// whyUnfit says why other runs cannot be compared with a clean one, or is empty.
func (g *Gauntlet) whyUnfit(e *evidence) string {
	client := "the client"
	if g.Host != nil {
		client = g.Host.String()
	}
	switch {
	case e.whyNoServer != "":
		return e.whyNoServer
	case g.OAuth && e.signInProblem() != "":
		return e.signInProblem()
	case e.overdue:
		return "with no fault, " + client + " was still running after " + round(e.ended.Sub(e.started)) +
			"; it must end by itself, so raise --deadline if it needs longer"
	case len(e.messages) == 0:
		return client + " " + e.ending() + " without sending a message; " + e.untested.Silence
	case e.exit.Code != 0:
		return "with no fault, " + client + " " + e.ending() + "; it must succeed before it can be tested"
	case e.untested.Script != "":
		return "with no fault, " + client + " did not play the script: " + e.untested.Script
	}
	return ""
}

func (e *evidence) tail() []string {
	const most = 12
	var tail []string
	for _, line := range lastOf(e.allOutput(), most) {
		tail = append(tail, "client: "+human.Clip(line, 300))
	}
	for _, line := range lastOf(e.serverLines, most) {
		tail = append(tail, "server: "+human.Clip(line, 300))
	}
	return tail
}
