package report

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestEverySARIFResultHasALocation(t *testing.T) {
	checkout, elsewhere := t.TempDir(), filepath.Join(t.TempDir(), "run.jsonl")
	t.Chdir(checkout)
	if err := os.WriteFile("server.js", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	outside := `["file://` + filepath.ToSlash(elsewhere) + `",5]`
	for _, c := range []struct{ command, target, recording, want, related string }{
		{"check", "node ./server.js", "-", `["server.js",1]`, "[]"},
		{"torture", "http://localhost/mcp", "", `["mcp-server",1]`, "[]"},
		{"torture", "node " + filepath.Join(checkout, "server.js"), elsewhere, `["server.js",1]`, outside},
		{"torture", "node server.js", filepath.Join(checkout, "out", "run.jsonl"), `["out/run.jsonl",5]`, "[]"},
		{"check", "node server.js", elsewhere, outside, "[]"},
	} {
		r := &Report{Command: c.command, Target: c.target, Recordings: []string{c.recording}, Findings: []wire.Finding{finding(wire.Error, "a")}}
		result := gjson.Get(render(t, "sarif", r, Options{}), "runs.0.results.0")
		place := func(list string) string {
			return gjson.Get(result.Get(list+".0.physicalLocation").Raw, "[artifactLocation.uri,region.startLine]").Raw
		}
		if place("locations") != c.want || place("relatedLocations") != c.related {
			t.Errorf("%+v: got %s, related to %s", c, place("locations"), place("relatedLocations"))
		}
	}
}

func TestSARIFDoublesBraces(t *testing.T) {
	f := finding(wire.Error, `got {"a":{0}}`)
	f.Rule, f.Hint = "use {url}", "add {server}"
	run := gjson.Get(render(t, "sarif", &Report{Findings: []wire.Finding{f}}, Options{}), "runs.0")
	got := run.Get("[results.0.message.text,tool.driver.rules.0.shortDescription.text,tool.driver.rules.0.help.text]").Raw
	if want := `["got {{\"a\":{{0}}}}","use {{url}}","add {{server}}"]`; got != want {
		t.Error(got)
	}
}

func TestAFingerprintOutlastsItsRun(t *testing.T) {
	fingerprints := func(messages ...string) []gjson.Result {
		r := &Report{}
		for _, message := range messages {
			r.Findings = append(r.Findings, finding(wire.Error, message))
		}
		return gjson.Get(render(t, "sarif", r, Options{}), "runs.0.results.#.partialFingerprints.primaryLocationLineHash").Array()
	}
	first := fingerprints("request 3 (echo) took 1.2s", "request 4 (search) took 2s", "request 5 (search) took 2s")
	second := fingerprints("request 17 (search) took 950ms")
	if first[1].Str != second[0].Str || first[0].Str == first[1].Str || first[1].Str == first[2].Str {
		t.Errorf("got %q, and then %q", first, second)
	}
}

func TestJUnitNamesEachCaseOnce(t *testing.T) {
	r := &Report{Findings: []wire.Finding{finding(wire.Error, "a"), finding(wire.Error, "b")}}
	var got junitSuites
	if err := xml.Unmarshal([]byte(render(t, "junit", r, Options{})), &got); err != nil {
		t.Fatal(err)
	}
	if cases := got.Suites[0].Cases; cases[1].Name != cases[0].Name+" #2" {
		t.Errorf("got %+v", cases)
	}
}
