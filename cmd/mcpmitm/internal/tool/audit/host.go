package audit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/model"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/portability"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const seeUnportable = "mcpmitm tools says what each host refuses or changes in a definition"

// serverHints say what a server's author can do about a host's finding, whose own hint is for the host's.
var serverHints = map[string]string{
	"host.false-failure":   "see what the model was told; Gemini CLI refuses a first text that is JSON but no object, unless there is structuredContent",
	"host.error-unmarked":  `begin the text of an isError result with "Error:"`,
	"host.content-lost":    "put all that the model needs in a text block",
	"host.content-reduced": "put what the model needs in a short text block, and also in structuredContent if there is one",
	"host.tool-missing":    seeUnportable,
	"host.schema-changed":  "repeat in the description what the host leaves out; " + seeUnportable,
	"host.tools-lost":      "answer each list that the server declares, or do not declare it; " + seeUnportable,
}

// Script returns the calls that have succeeded, for a host to make again, and how long they took.
func (b *Basics) Script() (*model.Script, time.Duration) {
	script := &model.Script{NoDefault: true}
	var duration time.Duration
	for _, c := range b.calls {
		if c.succeeded {
			script.Calls = append(script.Calls, model.Call{Tool: c.tool.Name, Arguments: c.tried[len(c.tried)-1]})
			duration += c.latency
		}
	}
	return script, duration
}

// HostRun is what JudgeHost needs beside the report of a host's run.
type HostRun struct {
	Accounts []wire.Account
	Again    string // the command that repeats the run
	Scope    portability.Scope
}

// JudgeHost keeps of a report what bears on the server, and adds whether that works in the host. It fails if the run cannot say.
func (b *Basics) JudgeHost(out *report.Report, run HostRun) error {
	var hostsOwn []string
	for _, f := range out.Findings {
		if !bearsOnServer(f) && !slices.Contains(hostsOwn, f.ID) {
			hostsOwn = append(hostsOwn, f.ID)
		}
	}
	if len(hostsOwn) > 0 {
		out.Notes = append(out.Notes, fmt.Sprintf("%s broke rules that are not the server's to mend: %s", out.Host, strings.Join(hostsOwn, ", ")))
	}
	out.Findings, out.Advice = forServer(out.Findings, out.Host, run.Again), forServer(out.Advice, out.Host, "")
	doubt := b.whyHostIsUnconvincing(&out.Clients[0], run.Accounts)
	out.Host.Works, out.Host.Why = answer(out, doubt)
	if out.Host.Works == report.NoAnswer {
		return rig.EndedEarly{Cause: errors.New(doubt), RanToEnd: true}
	}
	if refused := b.refusedByAPI(out.Host.Name, run.Scope); refused != "" && out.Host.Works != report.DoesNotWork {
		out.Host.Works = report.WorksInPart
		out.Host.Why += "; " + refused
	}
	return nil
}

// bearsOnServer is false of what a host does wrong to any server.
func bearsOnServer(f wire.Finding) bool {
	family, _, _ := strings.Cut(f.ID, ".")
	return f.Side != wire.Client || family == "host" || family == "connect"
}

func forServer(findings []wire.Finding, host *report.Host, again string) []wire.Finding {
	findings = slices.DeleteFunc(findings, func(f wire.Finding) bool { return !bearsOnServer(f) })
	for i := range findings {
		f := &findings[i]
		f.Command = again
		f.Hint = cmp.Or(serverHints[f.ID], f.Hint)
		if f.Side == wire.Client {
			f.Message = fmt.Sprintf("in %s, %s", host, f.Message)
		}
	}
	return findings
}

// whyHostIsUnconvincing says why a run without an error does not show that the server works, or is empty.
func (b *Basics) whyHostIsUnconvincing(c *report.Client, accounts []wire.Account) string {
	script, _ := b.Script()
	switch {
	case c.Failed():
		return "the host " + c.Ending()
	case len(accounts) == 0:
		return "the host sent the server no message"
	case len(b.Tools) == 0:
		return "" // it has connected, which is all that can be shown
	case len(script.Calls) == 0:
		return "there was no safe call for it to make; allow some with --tool or --all-tools"
	case c.Untested != "":
		return c.Untested
	case !slices.ContainsFunc(c.ModelCalls, succeededInHost):
		return "none of its calls succeeded"
	}
	return ""
}

func succeededInHost(call report.ModelCall) bool {
	return call.Outcome == sessions.Succeeded.String() && call.Told != nil
}

// answer goes by the findings against the host's side. Those against the server count only if a call has failed too.
func answer(out *report.Report, doubt string) (report.Answer, string) {
	calls := out.Clients[0].ModelCalls
	succeeded := len(slices.DeleteFunc(slices.Clone(calls), func(c report.ModelCall) bool { return !succeededInHost(c) }))
	troubled := doubt != "" || succeeded < len(calls)
	harms := slices.DeleteFunc(slices.Clone(out.Findings), func(f wire.Finding) bool { return f.Side != wire.Client && !troubled })
	tally := fmt.Sprintf("%d of %s succeeded", succeeded, human.Count(len(calls), "call"))
	if i := slices.IndexFunc(harms, func(f wire.Finding) bool { return f.Severity == wire.Error }); i >= 0 {
		return report.DoesNotWork, "see " + harms[i].ID
	}
	switch {
	case doubt != "":
		return report.NoAnswer, doubt
	case len(harms) > 0:
		return report.WorksInPart, tally + ", but see " + harms[0].ID
	case troubled:
		return report.WorksInPart, tally
	case len(calls) == 0:
		return report.Works, "it connected, and the server has no tools"
	}
	return report.Works, tally
}

// refusedByAPI says what the scripted model has let pass, but the API behind a host is known to refuse. It is empty if nothing is.
func (b *Basics) refusedByAPI(name string, scope portability.Scope) string {
	host := portability.HostNamed(name)
	if host == nil {
		return ""
	}
	scope.Hosts = []*portability.Host{host}
	isRefused := func(p portability.Problem) bool { return p.Outcome() == portability.RequestFails }
	var examined []*portability.Tool
	for _, t := range b.Tools {
		tool := scope.Tool(t.Raw)
		examined = append(examined, tool)
		if slices.ContainsFunc(tool.Problems, isRefused) {
			return fmt.Sprintf("its model's real API would refuse the tool %q (tool.unportable)", human.Clip(t.Name, 80))
		}
	}
	if slices.ContainsFunc(scope.List(examined), isRefused) {
		return "its model's real API would refuse the list of tools (tool.unportable)"
	}
	return ""
}
