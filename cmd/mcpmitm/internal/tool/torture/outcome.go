package torture

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/glob"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file decides whether a probe passed, and whether the run tested enough to be believed.

// skipped says why a probe could not judge the server, and what would let it.
type skipped string

func (s skipped) Error() string { return string(s) }

// errProbeDone ends a probe early, after a finding or a note. It is not skipped.
var errProbeDone = errors.New("the probe is over")

const errNoTool = skipped("no tool could be called, so only the protocol was under load; name one with --tool and --args")

const errOneAtATime = skipped("of the calls made at once, the server refused all or all but one, so none could race")

// coverage is what a run has left untested.
type coverage struct {
	mu        sync.Mutex
	notTested []wire.NotTested
	cutShort  error // why no more can be tested
}

// notTested says that a part of the work was left out, and what would include it.
func (r *Runner) notTested(what, why, enable string) {
	c, n := &r.coverage, wire.NotTested{What: what, Why: why, Enable: enable}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.notTested, n) {
		c.notTested = append(c.notTested, n)
	}
}

// cutShort returns why the run cannot go on, or nil.
func (r *Runner) cutShort() error {
	r.coverage.mu.Lock()
	defer r.coverage.mu.Unlock()
	return r.coverage.cutShort
}

// endRun stops this probe, and the run with it.
func (t *probeRun) endRun(cause error) {
	t.coverage.mu.Lock()
	if t.coverage.cutShort == nil {
		t.coverage.cutShort = cause
	}
	t.coverage.mu.Unlock()
	t.stop()
}

// endRunIfUnauthorized is given the status of a request with the user's own credentials, which the server took before.
func (t *probeRun) endRunIfUnauthorized(status int) {
	if status == http.StatusUnauthorized {
		t.endRun(errors.New("the server now answers 401: the credentials have expired, or do not cover this request"))
	}
}

// confirmServerIsUsable ends the run unless a session can still be opened, and a call that was denied, if any, works there. It
// is called once a probe's own sessions are closed, since the server may only have had no room for more.
func (r *Runner) confirmServerIsUsable(ctx context.Context, probe Probe, denied string) {
	t := r.begin(ctx, probe.Name)
	defer t.end()
	c, err := t.connect(r.newest, nil)
	switch {
	case ctx.Err() != nil, err == nil && denied == "":
	case err == nil:
		reply := c.Call(t.ctx, "tools/call", denied)
		if reply.Err == nil && reply.Denial() != "" && len(t.proxy.Since(t.start).Faults) == 0 {
			t.endRun(fmt.Errorf("a call that had succeeded is now refused: %s; the credentials may have expired", reply.Denial()))
		}
	case r.URL == "":
		t.endRun(fmt.Errorf("the server no longer starts: %w", err))
	default:
		t.endRun(fmt.Errorf("the server no longer opens a session: %w", err))
	}
}

func (r *Runner) runProbe(ctx context.Context, probe Probe) report.Probe {
	if r.cutShort() != nil {
		return report.Probe{Name: probe.Name, Status: report.Skipped, Notes: []string{"the run had ended early"}}
	}
	start := time.Now()
	t := r.begin(ctx, probe.Name)
	err := probe.run(t)
	failed, noSession := errors.AsType[handshakeError](err)
	if noSession && t.ctx.Err() == nil {
		t.judgeFailedHandshake(failed)
	}
	late := t.ctx.Err() != nil
	t.end()
	t.reportException()
	if (noSession || r.down.Load() || t.denied != "") && r.cutShort() == nil {
		r.confirmServerIsUsable(ctx, probe, t.denied)
	}
	switch {
	case ctx.Err() != nil:
		err = skipped("interrupted")
	case r.cutShort() != nil:
		err = r.cutShort()
	case late:
		err = skipped("its deadline of four times --timeout passed; raise --timeout or lower --concurrency")
	case err == nil || errors.Is(err, errProbeDone):
		err = t.whyNotPassed()
	}
	outcome := report.Probe{Name: probe.Name, Status: report.Passed, Notes: t.notes, Seconds: time.Since(start).Seconds()}
	outcome.Measure(t.latencies, t.lastAnswer.Sub(t.firstCall))
	for _, f := range t.findingsOf(probe) {
		outcome.Status = outcome.Status.After(f.Severity)
		if !slices.Contains(outcome.Findings, f.ID) {
			outcome.Findings = append(outcome.Findings, f.ID)
		}
	}
	switch {
	case err == nil:
	case outcome.Status == report.Passed:
		outcome.Status = report.Skipped
		outcome.Notes = slices.Insert(outcome.Notes, 0, err.Error())
	case len(t.reported) == 0: // its findings are the checks', and its own question is still open
		r.notTested("the rest of probe "+probe.Name, err.Error(), "")
	}
	return outcome
}

// whyNotPassed returns why a probe that ran to its end has shown nothing, or nil.
func (t *probeRun) whyNotPassed() error {
	switch {
	case t.excused:
		return skipped("what went wrong may be the doing of a fault; leave out --fault to judge the server")
	case t.usedWorkload && !t.work.callsTool():
		return errNoTool
	case t.firstRefusal() != "" && !t.toolSucceeded.Load():
		return skipped("every call of a tool failed, as with " + t.firstRefusal())
	}
	return nil
}

// findingsOf returns the findings that count against a probe: all new ones, and older ones that it brought about again.
func (t *probeRun) findingsOf(probe Probe) []wire.Finding {
	period := t.proxy.Since(t.start)
	findings := period.Found
	for _, f := range period.Recurred {
		if glob.Match(probe.provokes, f.ID) || f.ID == "torture.crash" || slices.Contains(t.reported, f.ID) {
			findings = append(findings, f)
		}
	}
	return findings
}

// whyUnconvincing returns why the absence of findings would mean nothing, or nil.
func (r *Runner) whyUnconvincing() error {
	judged := slices.ContainsFunc(r.outcomes, func(p report.Probe) bool { return p.Status != report.Skipped })
	failed := slices.ContainsFunc(r.outcomes, func(p report.Probe) bool { return p.Status == report.Failed })
	switch {
	case r.cutShort() != nil:
		return r.cutShort()
	case !failed && r.wantedTool && !r.calledTool:
		return errors.New("no tool could be called, so next to nothing was tested; name one with --tool and --args")
	case !judged:
		return errors.New("every probe was skipped, so nothing was tested")
	}
	return nil
}
