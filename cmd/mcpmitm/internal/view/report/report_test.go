package report

import (
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const hostile = "=cmd|<b>![x](http://e/)\x1b[2J\u009b\u202e\n;@x```"

func finding(severity wire.Severity, message string) wire.Finding {
	return wire.Finding{ID: "rpc.x", Severity: severity, Side: wire.Server, Session: "s1", Seq: 4, Count: 2, Message: message, Excerpt: message}
}

func render(t testing.TB, name string, r *Report, o Options) string {
	t.Helper()
	format, err := FormatNamed(name)
	var out strings.Builder
	if err == nil {
		err = format.Write(&out, r, o)
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestEveryFormatShowsEverythingAndStaysInert(t *testing.T) {
	r := &Report{
		Findings: []wire.Finding{finding(wire.Error, "FINDING "+hostile)}, Faults: []wire.Firing{{Fault: "FAULT"}},
		Notes: []string{"NOTE " + hostile}, Target: hostile, Advice: []wire.Finding{finding(wire.Advice, "ADVICE "+hostile)},
		NotTested: []wire.NotTested{{What: "WHAT " + hostile, Why: "WHY " + hostile, Enable: "ENABLE " + hostile}},
		Accounts:  []wire.Account{{Session: hostile, Outcome: wire.OutcomeFailed, Count: 1, Message: "ACCOUNT", Said: "SAID " + hostile}},
	}
	r.Findings[0].Basis, r.Findings[0].Said = wire.Practice, "WORDS "+hostile
	for _, name := range FormatNames() {
		out := render(t, name, r, Options{})
		for _, want := range strings.Fields("FINDING FAULT NOTE rpc.x practice WORDS ADVICE WHAT WHY ENABLE ACCOUNT SAID") {
			if !strings.Contains(out, want) {
				t.Errorf("%s lacks %s", name, want)
			}
		}
		if strings.ContainsAny(out, "\x1b\u009b\u202e") {
			t.Errorf("%s has control characters", name)
		}
	}
	if got := gjson.Get(render(t, "json", r, Options{}), "target").Str; got != hostile {
		t.Errorf("JSON changed the text to %q", got)
	}
}

func TestEmptyReport(t *testing.T) {
	const want = `{"findings":[],"advice":[],"not_tested":[],"faults":[]}`
	if got := strings.Join(strings.Fields(render(t, "json", &Report{}, Options{})), ""); got != want {
		t.Error(got)
	}
	if got := gjson.Get(render(t, "sarif", &Report{}, Options{}), "runs.0.results").Raw; got != "[]" {
		t.Errorf("SARIF results are %s", got)
	}
}

func TestJUnitFollowsFailOn(t *testing.T) {
	r := &Report{Findings: []wire.Finding{finding(wire.Error, hostile), finding(wire.Warning, "w")}}
	r.Advice = []wire.Finding{finding(wire.Advice, "a")}
	for least, want := range map[wire.Severity]int{"": 1, wire.Error: 1, wire.Warning: 2, wire.Advice: 3} {
		var got junitSuites
		if err := xml.Unmarshal([]byte(render(t, "junit", r, Options{FailOn: least})), &got); err != nil || got.Tests != 3 || got.Failures != want {
			t.Errorf("--fail-on %q: %+v, %v", least, got, err)
		}
	}
}

func TestSARIFPointsAtTheLine(t *testing.T) {
	r := &Report{Recordings: []string{"my runs/a.jsonl"}, Findings: []wire.Finding{finding(wire.Warning, "a"), finding(wire.Warning, "b")}}
	run := gjson.Get(render(t, "sarif", r, Options{}), "runs.0")
	got := run.Get(`[tool.driver.rules.#,results.1.level,results.1.locations.0.physicalLocation]|@ugly`).Raw
	if want := `[1,"warning",{"artifactLocation":{"uri":"my%20runs/a.jsonl"},"region":{"startLine":5}}]`; got != want {
		t.Error(got)
	}
}

func TestSARIFExplainsADifference(t *testing.T) {
	r := &Report{Verification: &Verification{
		Requests:    []Comparison{{Seq: 2, Method: "ping", Differences: 1}},
		Differences: []Difference{{Seq: 3, Path: "result.a", Change: Added, Got: json.RawMessage("1")}},
	}}
	rule := gjson.Get(render(t, "sarif", r, Options{}), "runs.0.tool.driver.rules.0")
	isSentence := strings.HasSuffix(rule.Get("shortDescription.text").Str, ".")
	if rule.Get("id").Str != "verify.difference" || !isSentence || rule.Get("help.text").Str == "" || rule.Get("helpUri").Str == "" {
		t.Error(rule.Raw)
	}
}

func TestCSVHasNoFormulas(t *testing.T) {
	for in, want := range map[string]string{"=1": "'=1", " +1": "' +1", "-1": "'-1", "@a": "'@a", "\t=1": `\t=1`, "a;=1": "a;'=1", "a=1; b": "a=1; b"} {
		rows, err := csv.NewReader(strings.NewReader(render(t, "csv", &Report{Findings: []wire.Finding{finding(wire.Error, in)}}, Options{}))).ReadAll()
		if err != nil || rows[1][7] != want {
			t.Errorf("%q gives %q, %v", in, rows, err)
		}
	}
}

func TestMarkdownHasNoMarkup(t *testing.T) {
	out := render(t, "markdown", &Report{Findings: []wire.Finding{finding(wire.Error, hostile)}}, Options{})
	if !strings.Contains(out, `=cmd\|&lt;b\>!\[x\](http\://e/)`) || strings.Count(out, "\n``````\n") != 2 {
		t.Error(out)
	}
}

func TestFormatOf(t *testing.T) {
	for path, want := range map[string]string{"a.XML": "junit", "a.sarif.json": "sarif", "a.json.gz": "json", "a.otlp.json": "otlp", "a.md/b": "", "a.jsonl": ""} {
		if got, err := FormatOf(path); got.Name != want || (err == nil) != (want != "") {
			t.Errorf("%s: %q, %v", path, got.Name, err)
		}
	}
}

func TestMergeKeepsEveryKey(t *testing.T) {
	var shards []*Report
	for _, text := range []string{
		`{"findings":[{"id":"a","new":1}],"recordings":["1.jsonl"],"messages":2,"notes":["n"],"seed":18446744073709551615,"later":[{"x":1}]}`,
		`{"findings":[{"id":"b"}],"faults":null,"recordings":["2.jsonl"],"messages":3,"notes":["n"],"seed":1,"later":[{"x":2}],"only":{"y":true}}`,
	} {
		r, err := Read(strings.NewReader(text), "shard")
		if err != nil {
			t.Fatal(err)
		}
		shards = append(shards, r)
	}
	merged, err := Merge(shards...)
	if err != nil {
		t.Fatal(err)
	}
	want := `{"recordings":["1.jsonl","2.jsonl"],"messages":5,"notes":["n"],` +
		`"findings":[{"basis":"practice","id":"a","new":1,"recording":"1.jsonl"},{"basis":"practice","id":"b","recording":"2.jsonl"}],` +
		`"advice":[],"not_tested":[],"faults":[],` +
		`"later":[{"x":1},{"x":2}],"only":{"y":true},"seed":18446744073709551615}`
	if got := gjson.Get(render(t, "json", merged, Options{}), "@ugly").Raw; got != want || merged.Findings[1].Recording != "2.jsonl" {
		t.Error(got)
	}
}

func TestAnOlderReportGainsBasesAndWhatWasSkipped(t *testing.T) {
	r, err := Read(strings.NewReader(`{"findings":[{"id":"rpc.unknown-id","severity":"error","new":1}],
		"probes":[{"name":"counter","status":"skip","notes":["no counter tool; name one with --inc and --read"]}]}`), "old")
	if err != nil {
		t.Fatal(err)
	}
	merged, err := Merge(r, r)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range []*Report{r, merged} {
		got := gjson.Get(render(t, "json", r, Options{}), `[findings.0.basis,findings.0.new,not_tested.#.[what,why,enable]]|@ugly`).Raw
		if got != `["must",1,[["probe counter","no counter tool","name one with --inc and --read"]]]` {
			t.Error(got)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`{"findings":[{"id":"a","severity":"error","origin":{}}],"faults":[{}],"x":1e999}`)
	f.Add(`{"findings":[],"runs":[{}],"probes":[{}],"differences":[{}],"tools":[{}],"safety":{}}`)
	f.Add("{\n\"findings\":[")
	f.Fuzz(func(t *testing.T, text string) {
		r, err := Read(strings.NewReader(text), "f")
		if err != nil {
			return
		}
		for _, name := range FormatNames() {
			if out := render(t, name, r, Options{}); (name == "json" || name == "sarif") && !json.Valid([]byte(out)) {
				t.Errorf("%s is not JSON: %s", name, out)
			}
		}
		_, _ = Merge(r, r)
	})
}

func TestACommandsOwnPartIsInEveryFormatAndSurvivesMerging(t *testing.T) {
	merged, err := Merge(
		&Report{Runs: Runs{{Fault: "timeout", Form: "timeout", Place: "ping", Verdict: "hung"}}},
		&Report{Runs: Runs{{Fault: "orphan", Form: "orphan", Place: "ping", Verdict: "survived", OK: true}}},
	)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range FormatNames() {
		if out := strings.ToLower(render(t, name, merged, Options{})); !strings.Contains(out, "hung") || !strings.Contains(out, "orphan") {
			t.Errorf("%s: %s", name, out)
		}
	}
}

func TestSectionsListsEveryCommandsField(t *testing.T) {
	common := strings.Fields("Command Version Target Recordings Messages Silenced Notes Accounts Findings Advice NotTested Faults")
	for field := range reflect.TypeFor[Report]().Fields() {
		if !field.IsExported() || slices.Contains(common, field.Name) {
			continue
		}
		var r Report
		value := reflect.ValueOf(&r).Elem().FieldByIndex(field.Index)
		if field.Type.Kind() == reflect.Pointer {
			value.Set(reflect.New(field.Type.Elem()))
		} else {
			value.Set(reflect.MakeSlice(field.Type, 1, 1))
		}
		if len(r.Sections()) == 0 {
			t.Errorf("no format would show %s", field.Name)
		}
	}
}

func TestAWarningIsNotCountedAsAFailure(t *testing.T) {
	r := Report{Probes: Probes{{Status: Passed}, {Status: Warned}, {Status: Skipped, Notes: []string{"why"}}}}
	if got := r.Summary(); !strings.HasSuffix(got, "probes: 1 of 3 warned, 1 skipped") {
		t.Error(got)
	}
}
