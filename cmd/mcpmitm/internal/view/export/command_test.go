package export

import (
	"path/filepath"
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
