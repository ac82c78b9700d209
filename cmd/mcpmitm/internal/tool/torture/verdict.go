package torture

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/finding"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// judgeFailedHandshake judges a server that accepted a handshake before, and now does not.
func (t *probeRun) judgeFailedHandshake(err error) {
	switch {
	case t.down.Load() || t.URL == "": // a new process that fails to start has not been tortured yet
	case errors.Is(err, driver.ErrTimeout):
		t.down.Store(true)
		t.reportFinding("torture.hang", callRef{}, "the server no longer answers a handshake")
	case errors.Is(err, driver.ErrUnreachable):
		t.down.Store(true)
		t.reportFinding("torture.crash", callRef{}, "the server has gone: %v", err)
	}
}

// callRef is the request that a finding is about, and the answer if there was one.
type callRef struct{ session, request, answer string }

func (c *caller) refTo(reply driver.Reply) callRef {
	return callRef{c.session, reply.Request, reply.Message.Raw}
}

func (t *probeRun) reportFinding(id string, ref callRef, format string, args ...any) {
	t.report(wire.Finding{ID: id, Message: fmt.Sprintf(format, args...)}, ref)
}

// report makes a finding of a draft, once in a probe, unless the checks have made it or a fault may be to blame.
func (t *probeRun) report(draft wire.Finding, ref callRef) {
	id := draft.ID
	t.mu.Lock()
	repeated := slices.Contains(t.reported, id)
	t.reported = append(t.reported, id)
	t.mu.Unlock()
	if repeated || t.cutShort() != nil {
		return
	}
	at, _ := t.proxy.Locate(t.start, ref.session, ref.request) // without a request, the latest event will do
	draft.Session, draft.Seq = at.Session, at.Seq
	draft.Side, draft.Excerpt = wire.Server, ref.answer
	f := finding.Make(draft)
	if id == leakedData {
		f.Severity = wire.Error // the probe has proved what traffic alone can only suggest
	}
	period := t.proxy.Since(t.start)
	if slices.ContainsFunc(period.Found, func(made wire.Finding) bool { return made.ID == id && made.Severity == f.Severity }) {
		return
	}
	faulted := slices.ContainsFunc(period.Faults, func(name string) bool { return couldCause(mutate.EffectsOf(name), id) })
	if faulted || period.LargeIDs && id != "torture.crash" {
		t.note("not counted, because a fault fired: %s", f.Message)
		t.mu.Lock()
		t.excused = true
		t.mu.Unlock()
		return
	}
	t.proxy.Report(f)
}

// couldCause reports whether a fault could by itself bring about what a check looks for.
func couldCause(fault mutate.Effects, id string) bool {
	switch id {
	case "torture.crash":
		return fault.Has(mutate.EndsConnection)
	case "torture.wrong-answer", "torture.lost-update", leakedData, leakedResponse, "leak.resources", "torture.exception":
		return !fault.Has(mutate.Legal) && !fault.OnlyLateOrLost()
	}
	return !fault.Has(mutate.Legal)
}

// judge reports a crash or a hang among replies to calls that were made together, and then returns errProbeDone.
func (t *probeRun) judge(c *caller, when string, replies ...driver.Reply) error {
	closed, late := failedWith(replies, driver.ErrClosed), failedWith(replies, driver.ErrTimeout)
	switch {
	case len(closed) > 0 && t.URL == "":
		// The checks report a process that ended by itself. This is for one that only closed its stdout, or met a fault.
		how := c.ExitSummary()
		if !t.proxy.Since(t.start).Saw("torture.crash") {
			t.reportFinding("torture.crash", c.refTo(closed[0]), "%s, %s", when, how)
		}
		return errProbeDone
	case len(closed) > 0:
		return t.judgeLostConnection(c.refTo(closed[0]), when, closed[0].Err)
	case len(late) > 0:
		err := t.reportHang(c.refTo(late[0]), when, len(late), len(replies))
		c.Kill()
		return err
	case len(failedWith(replies, driver.ErrBusy)) > 0:
		return errBusy
	}
	for _, reply := range replies {
		if reply.Err != nil {
			return reply.Err
		}
	}
	return nil
}

func failedWith(replies []driver.Reply, err error) []driver.Reply {
	return slices.DeleteFunc(slices.Clone(replies), func(r driver.Reply) bool { return !errors.Is(r.Err, err) })
}

// judgeLostConnection tells a server that has gone from one that lost a connection.
func (t *probeRun) judgeLostConnection(ref callRef, when string, cause error) error {
	_, err := t.connect(t.newest, nil)
	if errors.Is(err, driver.ErrUnreachable) {
		t.reportFinding("torture.crash", ref, "%s, the server went away and did not come back: %v", when, cause)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.down.Store(!t.excused)
		return errProbeDone
	}
	if !errors.Is(cause, driver.ErrDropped) {
		return skipped(fmt.Sprintf("%s, a connection failed though the server is up (%v); lower --concurrency", when, cause))
	}
	t.reportFinding("rpc.unanswered", ref, "%s, the server dropped %s: %v", when, t.describe(ref.request), cause)
	return errProbeDone
}

// reportHang reports a hang, unless the server was still working through the calls when their time was up.
func (t *probeRun) reportHang(ref callRef, when string, unanswered, total int) error {
	t.mu.Lock()
	quiet := time.Since(t.lastAnswer)
	t.mu.Unlock()
	if quiet < t.Timeout/2 || t.work != nil && quiet < 2*t.work.slowest {
		return skipped(fmt.Sprintf("%s, the server was slow but still answering; raise --timeout or lower --concurrency", when))
	}
	if total > 1 {
		t.reportFinding("torture.hang", ref, "%s, %d got no answer in %s, among them %s",
			when, unanswered, t.Timeout, t.describe(ref.request))
	} else {
		t.reportFinding("torture.hang", ref, "%s, %s got no answer in %s", when, t.describe(ref.request), t.Timeout)
	}
	return errProbeDone
}

// describe names a request for a person.
func (t *probeRun) describe(request string) string {
	m := wire.Parse(request)
	switch {
	case m.Tool() != "":
		return m.Tool() + " " + t.proxy.Invocation.Secrets.Clip(m.Param("arguments").Raw, 100)
	case m.Method != "":
		return m.Method
	}
	return "a request"
}
