package torture

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// judgeFailedHandshake judges a server that took a session before, and now takes none.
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

// reportFinding makes a finding, once in a probe, unless the checks have made it or a fault may be to blame.
func (t *probeRun) reportFinding(id string, ref callRef, format string, args ...any) {
	t.mu.Lock()
	again := slices.Contains(t.reported, id)
	t.reported = append(t.reported, id)
	t.mu.Unlock()
	if again {
		return
	}
	t.proxy.Sync()
	check, _ := invariant.Lookup(id)
	at := t.locate(ref.session, ref.request)
	f := check.Finding(wire.Server, at.Session, at.Seq, fmt.Sprintf(format, args...))
	f.Excerpt = ref.answer
	if id == "leak.cross-session-data" {
		f.Severity = wire.Error // the probe has proved what traffic alone can only suggest
	}
	switch {
	case slices.ContainsFunc(t.findings(), func(o wire.Finding) bool { return o.ID == id && o.Severity == f.Severity }):
	case t.mayBeFault(id):
		t.note("not counted, because a fault fired: %s", f.Message)
		t.mu.Lock()
		t.excused = true
		t.mu.Unlock()
	default:
		t.proxy.Report(f)
	}
}

// judge reports a crash or a hang among replies to calls that were made together, and then returns errOver.
func (t *probeRun) judge(c *caller, when string, replies ...driver.Reply) error {
	failed := slices.DeleteFunc(slices.Clone(replies), func(r driver.Reply) bool { return r.Err == nil })
	with := func(err error) int {
		return slices.IndexFunc(failed, func(r driver.Reply) bool { return errors.Is(r.Err, err) })
	}
	switch {
	case len(failed) == 0:
		return nil
	case with(driver.ErrClosed) >= 0 && t.URL == "":
		t.reportFinding("torture.crash", c.refTo(failed[with(driver.ErrClosed)]), "%s, %s", when, c.ExitSummary())
		return errProbeDone
	case with(driver.ErrClosed) >= 0:
		lost := failed[with(driver.ErrClosed)]
		return t.judgeLostConnection(c.refTo(lost), when, lost.Err)
	case with(driver.ErrTimeout) >= 0:
		failed = slices.DeleteFunc(failed, func(r driver.Reply) bool { return !errors.Is(r.Err, driver.ErrTimeout) })
		err := t.reportHang(c.refTo(failed[0]), when, len(failed), len(replies))
		c.Kill()
		return err
	case with(driver.ErrBusy) >= 0:
		return errBusy
	}
	return failed[0].Err
}

// judgeLostConnection tells a server that has gone from one that lost a connection.
func (t *probeRun) judgeLostConnection(ref callRef, when string, cause error) error {
	_, err := t.connectWith(driver.Options{Revision: t.newest}, nil)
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
	t.reportFinding("rpc.unanswered", ref, "%s, the server dropped %s: %v", when, describe(ref.request), cause)
	return errProbeDone
}

// reportHang reports a hang, unless the server was still working through the calls when their time was up.
func (t *probeRun) reportHang(ref callRef, when string, lost, of int) error {
	t.mu.Lock()
	quiet := time.Since(t.lastAnswer)
	t.mu.Unlock()
	if quiet < t.Timeout/2 || t.work != nil && quiet < 2*t.work.slowest {
		return skipped(fmt.Sprintf("%s, the server was slow but still answering; raise --timeout or lower --concurrency", when))
	}
	if of > 1 {
		t.reportFinding("torture.hang", ref, "%s, %d got no answer in %s, among them %s", when, lost, t.Timeout, describe(ref.request))
	} else {
		t.reportFinding("torture.hang", ref, "%s, %s got no answer in %s", when, describe(ref.request), t.Timeout)
	}
	return errProbeDone
}

// describe names a request for a person.
func describe(request string) string {
	m := wire.Parse(request)
	switch {
	case m.Tool() != "":
		return m.Tool() + " " + human.Clip(m.Param("arguments").Raw, 100)
	case m.Method != "":
		return m.Method
	}
	return "a request"
}
