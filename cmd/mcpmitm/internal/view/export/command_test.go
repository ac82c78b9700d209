package export

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

func TestARealRecordingIsExported(t *testing.T) {
	recording := filepath.Join(t.TempDir(), "run.jsonl")
	testkit.Run(t, "", "call", "--method", "no/such", "--record", recording, "--", testkit.Binary(t), "demo", "server")
	as := func(format string) gjson.Result {
		return gjson.Parse(testkit.Run(t, "", "report", recording, "--format", format).Stdout)
	}
	wantRows(t, as("har").Get("log.entries"), "[request.url,response.status,response.content.text.@fromstr.error.code]",
		`["stdio://server/server/discover",200]`, `["stdio://server/no/such",200,-32601]`)
	wantRows(t, as("otlp").Get("resourceSpans.0.scopeSpans.0.spans"), `[name,attributes.#(key=="error.type").value.stringValue]`,
		`["server/discover"]`, `["no/such","-32601"]`)
}

func TestAnExportWithoutARecordingIsRefusedBeforeTheRun(t *testing.T) {
	t.Chdir(t.TempDir())
	server := []string{"--", testkit.Binary(t), "demo", "server"}
	for _, line := range []string{
		"call echo text=hi -o a.har", "tools --format otlp", "fuzz -o a.xml -o a.har.gz", "torture -o a.otlp.json", "audit -o a.har",
		"verify a.jsonl -o a.har", "run --scripted -o a.har",
	} {
		r := testkit.Run(t, "", append(strings.Fields(line+" --no-record"), server...)...)
		if r.Code != 2 || r.Stdout != "" || strings.Count(r.Stderr, "\n") != 1 || !strings.Contains(r.Stderr, "leave --no-record out") {
			t.Errorf("%s: %+v", line, r)
		}
	}
}
