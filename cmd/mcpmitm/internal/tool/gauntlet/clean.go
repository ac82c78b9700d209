package gauntlet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/finding"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const cleanErrorID = "gauntlet.clean-error"

// addCleanFindings reports what is wrong even with no fault.
func (g *Gauntlet) addCleanFindings(r *report.Report) {
	known := 0
	for _, f := range g.cleanFindings() {
		switch {
		case invariant.Allowed(g.Proxy.Allow, f.ID):
			r.Silenced++
		case g.baselineHas(f) || g.baselineOnlyNotesCleanRun():
			known++
		default:
			addFinding(r, f)
		}
	}
	if known > 0 {
		r.Notes = append(r.Notes, "the baseline already has "+human.Count(known, "finding")+" of the runs with no fault")
	}
}

// cleanFindings returns those of the first clean run, and those of other checks that only a later one had.
func (g *Gauntlet) cleanFindings() []wire.Finding {
	var all []wire.Finding
	for i, e := range g.ref.clean {
		earlier := all
		recording := g.path(fmt.Sprintf("clean-%d.jsonl", i+1))
		for _, f := range slices.Concat(e.findings, e.hostAdvice, e.failedCalls(g.Judge)) {
			if slices.ContainsFunc(earlier, func(old wire.Finding) bool { return old.ID == f.ID && old.Side == f.Side }) {
				continue
			}
			f.Message = "with no fault, " + f.Message
			f.Recording = recording
			if f.ID != cleanErrorID {
				f.Command = human.ShellPaste("mcpmitm", "check", recording)
			}
			all = append(all, f)
		}
	}
	return all
}

// failedCalls gives a finding for each method or tool whose calls got only errors. A tool's own error beside calls that work may
// be what the client set out to test, and is a warning.
func (t *trace) failedCalls(judged wire.Side) []wire.Finding {
	var found []wire.Finding
	seen := map[string]bool{}
	someToolWorks := slices.ContainsFunc(t.calls, func(c *sessions.Call) bool { return c.Tool != "" && c.Outcome == sessions.Succeeded })
	for _, c := range t.calls {
		name := strings.TrimSpace(c.Method + " " + c.Tool)
		if !t.neverWorked(c) || seen[name] {
			continue
		}
		seen[name] = true
		draft := wire.Finding{ID: cleanErrorID, Side: judged, Session: c.Session, Seq: c.End.Seq}
		if c.Outcome == sessions.Refused {
			draft.Message = fmt.Sprintf("%s was refused with status %d", name, c.Status)
		} else {
			answer := c.End.Message
			draft.Message = name + " got an error"
			draft.Said = human.Printable(excerpt(cmp.Or(gjson.Get(answer.Error, "message").Str, gjson.Get(answer.Result, "content.0.text").Str)))
			if answer.Error == "" && someToolWorks {
				draft.Severity = wire.Warning
			}
		}
		found = append(found, finding.Make(draft))
	}
	return found
}

// neverWorked reports whether a client's call failed, like all others of its method and tool. A client may probe for a revision,
// or for a method that a server need not have.
func (t *trace) neverWorked(c *sessions.Call) bool {
	if c.From != wire.Client || c.Outcome != sessions.Failed && c.Outcome != sessions.Refused {
		return false
	}
	works := func(alike func(*sessions.Call) bool) bool {
		return slices.ContainsFunc(t.calls, func(other *sessions.Call) bool { return other.Outcome == sessions.Succeeded && alike(other) })
	}
	if wire.IsHandshake(c.Method) {
		return !works(func(*sessions.Call) bool { return true })
	}
	notOffered := c.Tool == "" && c.End.Message != nil && gjson.Get(c.End.Message.Error, "code").Int() == wire.CodeMethodNotFound
	return !notOffered && !works(func(other *sessions.Call) bool { return other.Method == c.Method && other.Tool == c.Tool })
}
