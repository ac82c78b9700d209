package report_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestHTMLReportIsOneFileWithGridFindingsAndDiagram(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.jsonl")
	recording := `{"format":"mcpmitm/1"}
{"type":"message","session":"s1","from":"client","message":{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"<b>add</b>","arguments":{}}}}
{"type":"message","session":"s1","from":"server","faults":["timeout"],"message":{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"3"}]}}}
`
	if err := os.WriteFile(path, []byte(recording), 0o600); err != nil {
		t.Fatal(err)
	}
	r := &report.Report{
		Command:  "gauntlet",
		Findings: []wire.Finding{{ID: "gauntlet.hung", Severity: wire.Error, Message: "it <i>hung</i>\x1b", Recording: path, Seq: 2, Link: "javascript:0"}},
		Runs: report.Runs{
			{Fault: "timeout nth=1", Form: "timeout", Place: "tools/call", Verdict: "hung", Recording: path},
			{Fault: "delay nth=1", Form: "delay", Place: "tools/call", Verdict: "survived", OK: true},
			{Fault: "drop nth=1", Form: "drop", Place: "tools/call", Verdict: "hung", Recording: path + ".moved"},
		},
	}
	format, err := report.FormatOf("report.html")
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := format.Write(&out, r, report.Options{}); err != nil {
		t.Fatal(err)
	}
	page := out.String()
	for _, want := range []string{
		`<td class="fail"><a href="#r1">HUNG</a></td>`, `<a href="#r2">HUNG</a>`, `<td class="pass">survived</td>`, `it &lt;i&gt;hung&lt;/i&gt;\x1b`, `&lt;b&gt;add&lt;/b&gt;()`,
		`<a href="#r1-2">`, `<div class="row response lost has-error" id="r1-2">`, "No diagram: run.jsonl.moved is not a file here", ".lanes",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %s", want)
		}
	}
	if outside := regexp.MustCompile(`<script|<link|src=|href="[^#]|url\(|@import|ZgotmplZ`).FindString(page); outside != "" {
		t.Errorf("the page has %s", outside)
	}
}
