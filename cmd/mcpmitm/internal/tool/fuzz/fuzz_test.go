package fuzz_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/corpus"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// outcome is what a run in a folder of its own left behind.
type outcome struct {
	testkit.Result
	report.Report
	dir string
}

func runIn(t *testing.T, dir string, env []string, args ...string) outcome {
	t.Helper()
	cmd := testkit.Command(t, slices.Concat([]string{testkit.Binary(t), "fuzz", "--format=json", "--corpus=corpus", "--timeout=60", "--seed=1"}, args)...)
	cmd.Dir, cmd.Env = dir, append(cmd.Env, env...)
	o := outcome{Result: testkit.Finish(t, cmd), dir: dir}
	if (o.Code != 2 || o.Stdout != "") && !slices.Contains(args, "--dry-run") {
		if err := json.Unmarshal([]byte(o.Stdout), &o.Report); err != nil {
			t.Fatalf("%v\n%s\n%s", err, o.Stdout, o.Stderr)
		}
	}
	return o
}

func server(t *testing.T) []string {
	return []string{"--", testkit.Build(t, "./cmd/mcpmitm/internal/tool/fuzz/testdata/planted"), "received"}
}

func planted(t *testing.T, args ...string) outcome {
	t.Helper()
	return runIn(t, t.TempDir(), nil, slices.Concat([]string{"--mode=tools"}, args, server(t))...)
}

func (o outcome) received(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(o.dir, "received"))
	if err != nil {
		t.Fatal(err, o.Stderr)
	}
	return string(text)
}

// only returns the run's one finding, with the arguments of the calls that were saved for it.
func (o outcome) only(t *testing.T, id string) (wire.Finding, []string) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(o.dir, "corpus", "*.json"))
	if len(o.Findings) != 1 || o.Findings[0].ID != id || len(paths) != 1 {
		t.Fatalf("want one %s, saved once; got %v\n%s\n%s", id, paths, o.Stdout, o.Stderr)
	}
	saved, err := corpus.Load(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	var arguments []string
	for _, call := range saved.Calls {
		m := wire.Parse(string(call))
		arguments = append(arguments, m.Param("arguments").Raw)
	}
	return o.Findings[0], arguments
}

func (o outcome) wantClean(t *testing.T) {
	t.Helper()
	if o.Code != 0 || len(o.Findings) > 0 || len(o.Tools) == 0 {
		t.Fatalf("want a clean run; got status %d\n%s\n%s", o.Code, o.Stdout, o.Stderr)
	}
}

func TestPlantedBugsAreFoundAndShrunk(t *testing.T) {
	for i, c := range []struct{ tool, runs, id, shrunk, says string }{
		{"boundary", "200", "fuzz.crash", `{"page":750}`, "(what matters: page): the server exited with status 2; its last stderr: panic: planted"},
		{"nested", "200", "fuzz.crash", `{"options":{"gift":{"note":"a"}},"title":"a"}`, "(what matters: options.gift.note)"},
		{"branch", "200", "fuzz.crash", `{"shape":{"kind":"star","points":0}}`, "(what matters: shape.points)"},
		{"unicode", "200", "fuzz.crash", `{"name":"😀","title":"a"}`, "(what matters: name)"},
		{"shell", "200", "fuzz.command-ran", `{"word":"$(mcpmitm-marker `, "(what matters: word)"},
		{"threshold", "30", "fuzz.crash", `{"size":1235}`, "(what matters: size)"},
		{"lax", "20", "fuzz.accepted-invalid", `{`, "though the schema refuses it"},
		{"throw", "50", "fuzz.internal-error", `{"query":""}`, "(what matters: query) ended in an uncaught exception: undefined is not a function"},
		{"swallow", "50", "fuzz.internal-error", `{"days":0}`, "swallow with {\"days\":0} (what matters: days) ended in an uncaught exception: Zero"},
		{"noisy", "80", "stdio.noise", `{"text":"\u0000"}`, "(in a call of noisy)"},
		{"sequence", "12", "fuzz.crash", `{"step":"arm"} {"step":"fire"}`, "2 calls of sequence"},
	} {
		if testing.Short() && i%4 != 0 {
			continue
		}
		t.Run(c.tool, func(t *testing.T) {
			t.Parallel()
			if c.tool == "shell" {
				testkit.Tool(t, "sh")
			}
			o := planted(t, "--tool", c.tool, "--runs", c.runs, "--fail-on=warning")
			found, arguments := o.only(t, c.id)
			if got := strings.Join(arguments, " "); !strings.HasPrefix(got, c.shrunk) || !strings.Contains(found.Message, c.says) || o.Code != 1 {
				t.Fatalf("status %d, shrunk to %s: %s", o.Code, got, found.Message)
			}
			again := testkit.Command(t, append([]string{testkit.Binary(t)}, strings.Fields(found.Command)[1:]...)...)
			again.Dir = o.dir
			if r := testkit.Finish(t, again); r.Code != 1 || !strings.Contains(r.Stdout, c.id) {
				t.Errorf("%s: status %d\n%s%s", found.Command, r.Code, r.Stdout, r.Stderr)
			}
		})
	}
}

func TestAHangIsFoundAndTheRunGoesOn(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it waits out timeouts")
	}
	o := planted(t, "--tool=stall,wipe", "--runs=12", "--timeout=2")
	if _, arguments := o.only(t, "fuzz.hang"); arguments[0] != `{"deep":true}` || o.Tools[1].Calls != 12 {
		t.Errorf("shrunk to %s, and then %+v", arguments, o.Tools)
	}
}

func TestABrokenEnvelopeIsOneFindingForAllMethods(t *testing.T) {
	t.Parallel()
	o := planted(t, "--mode=protocol", "--phase=aggressive", "--runs=12")
	if found, _ := o.only(t, "fuzz.crash"); !strings.Contains(found.Message, "with null for params") {
		t.Error(found.Message)
	}
	for _, m := range wire.Methods {
		if m.From != wire.Server && m.In(wire.Nov25) && !slices.ContainsFunc(o.Tools, func(t report.Tool) bool { return t.Name == m.Name && t.Calls > 0 }) {
			t.Errorf("no %s was sent", m.Name)
		}
	}
}

func TestASoundServerGivesNoFinding(t *testing.T) {
	for _, revision := range []string{"2025-03-26", "2026-07-28"} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			runs := map[bool]string{true: "10", false: "100"}[testing.Short()]
			runIn(t, t.TempDir(), nil, "--all-tools", "--runs", runs, "--revision", revision, "--", testkit.Binary(t), "demo", "server").wantClean(t)
		})
	}
	t.Run("http", func(t *testing.T) {
		t.Parallel()
		runIn(t, t.TempDir(), nil, "--runs=16", "--revision=2025-11-25", "--url", testkit.Listen(t, "demo", "server", "--listen", "0").URL).wantClean(t)
	})
}

func TestWhatIsNotTheInputsDoingIsNoFinding(t *testing.T) {
	t.Parallel()
	planted(t, "--tool=broken,wipe", "--runs=30").wantClean(t)
	planted(t, "--tool=wipe", "--runs=20", "--fault", "kill tool=wipe nth=5 times=1").wantClean(t)
	if o := planted(t, "--tool=boundary", "--runs=30", "--allow=fuzz.crash"); o.Silenced == 0 || o.Code != 0 {
		t.Errorf("status %d, %d silenced", o.Code, o.Silenced)
	}
}

func TestForEndsARunWithoutRuns(t *testing.T) {
	t.Parallel()
	planted(t, "--tool=wipe", "--for=100ms").wantClean(t)
}

func TestASavedFindingPassesOnceTheBugIsGone(t *testing.T) {
	t.Parallel()
	saved := func(tool, arguments string) string {
		call := corpus.Call(driver.Request(wire.Nov25, "7", "tools/call", driver.ToolParams(tool, arguments)))
		path, err := corpus.Save(t.TempDir(), corpus.Case{
			Command: "fuzz", Finding: wire.Finding{ID: "fuzz.crash"}, Revision: wire.Nov25, Tool: tool, Calls: []corpus.Call{call},
		})
		if err != nil {
			t.Fatal(err)
		}
		return "--case=" + path
	}
	planted(t, saved("boundary", `{"page":749}`)).wantClean(t)
	for want, file := range map[string]string{"not marked read-only": saved("wipe", "{}"), "blocked": saved("boundary", `{"title":"../x"}`)} {
		if o := planted(t, file); o.Code != 2 || !strings.Contains(o.Stderr, want) || strings.Contains(o.received(t), "tools/call") {
			t.Errorf("want %q: status %d: %s", want, o.Code, o.Stderr)
		}
	}
}

func TestTheSameSeedSendsTheSameInput(t *testing.T) {
	t.Parallel()
	calls := func(text string) []string {
		return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return !strings.Contains(line, "tools/call") })
	}
	args := []string{"--tool=wipe", "--runs=40"}
	first, dry := calls(planted(t, args...).received(t)), planted(t, append(args, "--dry-run")...)
	if len(first) != 40 || !slices.Equal(first, calls(planted(t, args...).received(t))) {
		t.Errorf("two runs differ; the first made %d calls", len(first))
	}
	if slices.Equal(first, calls(planted(t, append(args, "--seed=2")...).received(t))) {
		t.Error("another seed sent the same")
	}
	if !slices.Equal(first, calls(dry.Stdout)) || len(calls(dry.received(t))) > 0 {
		t.Errorf("a dry run must print the calls and make none:\n%.2000s", dry.Stdout)
	}
}

func TestADefaultRunMistypesEachRequiredPartOfInitialize(t *testing.T) {
	t.Parallel()
	sent := strings.Split(planted(t, "--mode=protocol", "--runs=200", "--dry-run").Stdout, "\n")
	for _, path := range []string{"capabilities", "clientInfo", "clientInfo.name", "clientInfo.version"} {
		isNull := func(line string) bool {
			return gjson.Get(line, "method").Str == "initialize" && gjson.Get(line, "params."+path).Raw == "null"
		}
		if !slices.ContainsFunc(sent, isNull) {
			t.Errorf("no initialize had null for its %s", path)
		}
	}
}

func TestEndingTheSessionOnABrokenEnvelopeIsAdvice(t *testing.T) {
	t.Parallel()
	for lastWords, isAdvice := range map[string]bool{"none": true, `invalid message version tag "1.0"`: true, "out of luck": false} {
		args := slices.Concat([]string{"--mode=protocol", "--phase=aggressive", "--runs=12"}, server(t))
		o := runIn(t, t.TempDir(), []string{"PLANTED_HANGS_UP=" + lastWords}, args...)
		if isAdvice {
			advised := slices.ContainsFunc(o.Advice, func(a wire.Finding) bool { return strings.Contains(a.Message, "ends the session") })
			if !advised || len(o.Findings) > 0 {
				t.Errorf("%s: %+v %+v", lastWords, o.Findings, o.Advice)
			}
		} else {
			o.only(t, "fuzz.crash")
		}
	}
}
