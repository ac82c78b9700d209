package torture

import (
	"slices"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/internal/crash"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// maxFailures bounds the failed calls that a probe keeps.
const maxFailures = 64

// failure is a call that a tool answered with an error.
type failure struct {
	callRef
	tool, text string
	inTrial    bool // it was made alone, with arguments that were not known to work
}

func (t *probeRun) noteFailure(c *caller, reply driver.Reply, inTrial bool) {
	request := wire.Parse(reply.Request)
	f := failure{c.refTo(reply), request.Tool(), reply.Text(), inTrial}
	same := func(old failure) bool { return old.tool == f.tool && old.text == f.text && old.inTrial == inTrial }
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.failures) < maxFailures && !slices.ContainsFunc(t.failures, same) {
		t.failures = append(t.failures, f)
	}
}

// reportException reports a panic or an uncaught exception that a framework turned into an error answer. It is called once the
// probe's sessions have ended, so that all of stderr is in.
func (t *probeRun) reportException() {
	// The calls under load come last, and an exception there is the graver one.
	logged := t.proxy.Exceptions(t.start)
	for _, f := range slices.Backward(t.failures) {
		if defect := logged.DefectBehind(f.text); defect != "" {
			t.reportFailure(f, defect)
			return
		}
	}
	// A framework may keep the exception out of its answer. What the server logs at every start is no sign of that.
	logged = slices.DeleteFunc(logged, func(e crash.Exception) bool { return slices.Contains(t.loggedAtStart, e) })
	defect := logged.FirstDefect()
	if defect == "" || len(t.failures) == 0 || t.proxy.Since(t.start).Saw("torture.crash") {
		return
	}
	last := t.failures[len(t.failures)-1]
	if slices.ContainsFunc(t.failures, func(f failure) bool { return f.tool != last.tool }) {
		last = failure{tool: "one of the tools", inTrial: true}
	}
	t.reportFailure(last, defect)
}

func (t *probeRun) reportFailure(f failure, defect string) {
	found := wire.Finding{
		ID: "torture.exception", Said: t.proxy.Invocation.Secrets.Clip(defect, 300),
		Message: f.tool + " failed with a panic or an uncaught exception",
	}
	if !f.inTrial && t.work.hasDone(f.request) {
		found.Severity = wire.Error
		found.Message += ", in a call that had succeeded alone"
	}
	t.report(found, f.callRef)
}

// firstRefusal returns what the first call that failed after the trials said, or "".
func (t *probeRun) firstRefusal() string {
	for _, f := range t.failures {
		if !f.inTrial {
			return wire.Quote(human.Clip(f.text, 200))
		}
	}
	return ""
}
