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

// cannotConnect judges a server that took a session before, and now takes none.
func (t *trial) cannotConnect(err error) {
	switch {
	case t.down.Load() || t.URL == "": // a new process that fails to start has not been tortured yet
	case errors.Is(err, driver.ErrTimeout):
		t.down.Store(true)
		t.accuse("torture.hang", evidence{}, "the server no longer answers a handshake")
	case errors.Is(err, driver.ErrUnreachable):
		t.down.Store(true)
		t.accuse("torture.crash", evidence{}, "the server has gone: %v", err)
	}
}

// evidence is the request that a finding is about, and the answer if there was one.
type evidence struct{ session, request, answer string }

func (c *caller) evidence(reply driver.Reply) evidence {
	return evidence{c.session, reply.Request, reply.Message.Raw}
}

// accuse makes a finding, once in a probe, unless the checks have made it or a fault may be to blame.
func (t *trial) accuse(id string, e evidence, format string, args ...any) {
	t.mu.Lock()
	again := slices.Contains(t.accused, id)
	t.accused = append(t.accused, id)
	t.mu.Unlock()
	if again {
		return
	}
	t.proxy.Sync()
	check, _ := invariant.Lookup(id)
	at := t.locate(e.session, e.request)
	f := check.Finding(wire.Server, at.Session, at.Seq, fmt.Sprintf(format, args...))
	f.Excerpt = e.answer
	if id == "leak.cross-session-data" {
		f.Severity = wire.Error // the probe has proved what traffic alone can only suggest
	}
	switch {
	case slices.ContainsFunc(t.findings(), func(o wire.Finding) bool { return o.ID == id && o.Severity == f.Severity }):
	case t.mayBeFault(id):
		t.note("not counted, because a fault fired: %s", f.Message)
		t.mu.Lock()
		t.withheld = true
		t.mu.Unlock()
	default:
		t.proxy.Report(f)
	}
}

// judge reports a crash or a hang among replies to calls that were made together, and then returns errOver.
func (t *trial) judge(c *caller, when string, replies ...driver.Reply) error {
	failed := slices.DeleteFunc(slices.Clone(replies), func(r driver.Reply) bool { return r.Err == nil })
	with := func(err error) int {
		return slices.IndexFunc(failed, func(r driver.Reply) bool { return errors.Is(r.Err, err) })
	}
	switch {
	case len(failed) == 0:
		return nil
	case with(driver.ErrClosed) >= 0 && t.URL == "":
		t.accuse("torture.crash", c.evidence(failed[with(driver.ErrClosed)]), "%s, %s", when, c.Obituary())
		return errOver
	case with(driver.ErrClosed) >= 0:
		lost := failed[with(driver.ErrClosed)]
		return t.judgeRemote(c.evidence(lost), when, lost.Err)
	case with(driver.ErrTimeout) >= 0:
		failed = slices.DeleteFunc(failed, func(r driver.Reply) bool { return !errors.Is(r.Err, driver.ErrTimeout) })
		err := t.hung(c.evidence(failed[0]), when, len(failed), len(replies))
		c.Kill()
		return err
	case with(driver.ErrBusy) >= 0:
		return errBusy
	}
	return failed[0].Err
}

// judgeRemote tells a server that has gone from one that lost a connection.
func (t *trial) judgeRemote(e evidence, when string, cause error) error {
	_, err := t.connectWith(driver.Options{Revision: t.newest}, nil)
	if errors.Is(err, driver.ErrUnreachable) {
		t.accuse("torture.crash", e, "%s, the server went away and did not come back: %v", when, cause)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.down.Store(!t.withheld)
		return errOver
	}
	if !errors.Is(cause, driver.ErrDropped) {
		return skipped(fmt.Sprintf("%s, a connection failed though the server is up (%v); lower --concurrency", when, cause))
	}
	t.accuse("rpc.unanswered", e, "%s, the server dropped %s: %v", when, describe(e.request), cause)
	return errOver
}

// hung reports a hang, unless the server was still working through the calls when their time was up.
func (t *trial) hung(e evidence, when string, lost, of int) error {
	t.mu.Lock()
	quiet := time.Since(t.lastAnswer)
	t.mu.Unlock()
	if quiet < t.Timeout/2 || t.work != nil && quiet < 2*t.work.slowest {
		return skipped(fmt.Sprintf("%s, the server was slow but still answering; raise --timeout or lower --concurrency", when))
	}
	if of > 1 {
		t.accuse("torture.hang", e, "%s, %d got no answer in %s, among them %s", when, lost, t.Timeout, describe(e.request))
	} else {
		t.accuse("torture.hang", e, "%s, %s got no answer in %s", when, describe(e.request), t.Timeout)
	}
	return errOver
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
