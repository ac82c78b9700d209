package audit

import (
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestTheAnswerForAHost(t *testing.T) {
	const plain, union = `{"type":"object"}`, `{"type":"object","anyOf":[{}]}`
	for _, c := range []struct {
		schema, secondCall string
		finding            wire.Finding
		want               report.Answer
		why                string
		kept               bool
	}{
		{plain, "succeeded", wire.Finding{ID: "http.missing-header", Side: wire.Client, Severity: wire.Error}, report.Works, "2 of 2", false},
		{plain, "succeeded", wire.Finding{ID: "host.false-failure", Side: wire.Client, Severity: wire.Error}, report.DoesNotWork, "host.false-failure", true},
		{plain, "succeeded", wire.Finding{ID: "host.content-lost", Side: wire.Client, Severity: wire.Warning}, report.WorksInPart, "host.content-lost", true},
		{plain, "succeeded", wire.Finding{ID: "leak.process", Side: wire.Server, Severity: wire.Error}, report.Works, "2 of 2", true},
		{plain, "lost", wire.Finding{ID: "server.exited", Side: wire.Server, Severity: wire.Error}, report.DoesNotWork, "server.exited", true},
		{plain, "failed", wire.Finding{ID: "cancel.missing", Side: wire.Client, Severity: wire.Warning}, report.WorksInPart, "1 of 2", false},
		{union, "succeeded", wire.Finding{ID: "cancel.missing", Side: wire.Client, Severity: wire.Warning}, report.WorksInPart, "real API", false},
	} {
		tool := driver.Tool{Name: "t", Raw: `{"name":"t","inputSchema":` + c.schema + `}`}
		b := &Basics{Tools: []driver.Tool{tool}, calls: []*call{{tool: tool, tried: []string{"{}"}, succeeded: true}}}
		calls := []report.ModelCall{{Outcome: "succeeded", Told: new("a")}, {Outcome: c.secondCall, Told: new("b")}}
		out := &report.Report{Host: &report.Host{Name: "codex"}, Clients: report.Clients{{ModelCalls: calls}}, Findings: []wire.Finding{c.finding}}
		err := b.JudgeHost(out, HostRun{Accounts: make([]wire.Account, 1)})
		if err != nil || out.Host.Works != c.want || !strings.Contains(out.Host.Why, c.why) {
			t.Errorf("%s: got %q (%s), %v; want %q (%s)", c.finding.ID, out.Host.Works, out.Host.Why, err, c.want, c.why)
		}
		noted := slices.ContainsFunc(out.Notes, func(note string) bool { return strings.Contains(note, c.finding.ID) })
		if kept := len(out.Findings) == 1; kept != c.kept || noted == c.kept {
			t.Errorf("%s: findings %v, notes %q", c.finding.ID, out.Findings, out.Notes)
		}
	}
}
