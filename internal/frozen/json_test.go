package frozen

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

func TestJSONOfCheckAndReport(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	found := facts{}
	recording := fixture(t, "recordings", "findings.jsonl")
	found.addJSON(t, "check", w.run(1, "check", recording, "--allow", "stdio.*", "--format", "json"))
	found.addJSON(t, "check as SARIF", w.run(1, "check", recording, "--format", "sarif"))
	found.addJSON(t, "report", w.run(1, "report", recording, fixture(t, "files", "baseline.json"), "--format", "json"))

	text := testkit.ReadFile(t, recording)
	cutShort := w.command("check", "-", "--format", "json")
	cutShort.Stdin = strings.NewReader(text[:len(text)-10])
	found.addJSON(t, "check", w.finish(1, cutShort).Stdout)
	found.requireList(t, "json-check.txt")
}

func TestJSONOfTheLogAndLs(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	found := facts{}
	proxy := w.command(slices.Concat([]string{"--log-format", "json", "--grace", "1m", "--fault", "delay by=1ms", "--"}, practiceServer)...)
	proxy.Stdin = strings.NewReader("not json\n")
	for line := range strings.Lines(w.finish(0, proxy).Stderr) {
		found.addJSON(t, "log", line)
	}
	found.addJSON(t, "ls", w.run(0, "ls", "--format", "json"))
	found.requireList(t, "json-ls.txt")
}

func TestJSONOfVerify(t *testing.T) {
	t.Parallel()
	found := facts{}
	changed := slices.Concat([]string{"mcpmitm", "--no-record", "--fault", "set tool=add_numbers path=result.content.0.text value=six", "--"}, practiceServer)
	report := newWorkspace(t).runAgainst(changed, 1, "verify", fixture(t, "recordings", "2026-07-28.jsonl"), "--format", "json")
	requireValue(t, report, "differences.#.[path,change,recorded,got]", `[["result.content.0.text","changed","5","six"]]`)
	found.addJSON(t, "verify", report)
	found.requireList(t, "json-verify.txt")
}

func TestJSONOfTorture(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	found := facts{}
	leaky := slices.Concat([]string{"env", "TMPDIR=" + w.dir}, practiceServer, []string{"--bug", "shared-state"})
	report := w.runAgainst(leaky, 1, "torture", "--probe", "leak,origin", "--isolated", "--seed", "7", "--concurrency", "2",
		"--timeout", "1m", "--corpus", "saved", "--format", "json")
	requireValue(t, report, `probes.#(name=="leak").[status,findings]`, `["fail",["leak.cross-session-data"]]`)
	found.addJSON(t, "torture", report)
	found.addJSON(t, "saved case", readSavedCase(w))
	found.requireList(t, "json-torture.txt")
}

func TestJSONOfFuzz(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	found := facts{}
	settings := []string{"fuzz", "--runs", "1", "--seed", "7", "--concurrency", "1", "--timeout", "1m", "--grace", "1m",
		"--fs-root", "scratch", "--corpus", "saved", "--format", "json"}
	report := w.runAgainst(crashingServer, 1, slices.Concat(settings, []string{"--mode", "tools", "--phase", "realistic", "--skip-tool", "sleep_ms"})...)
	requireValue(t, report, `tools.#(name=="echo").[status,crashed]`, `["fail",1]`)
	found.addJSON(t, "fuzz", report)
	found.addJSON(t, "saved case", readSavedCase(w))
	found.requireList(t, "json-fuzz.txt")
}

func readSavedCase(w workspace) string {
	w.t.Helper()
	paths, err := filepath.Glob(filepath.Join(w.dir, "saved", "*.json"))
	if err != nil || len(paths) == 0 {
		w.t.Fatalf("no case was saved: %v", err)
	}
	return testkit.ReadFile(w.t, paths[0])
}

func TestJSONOfGauntletWithABaseline(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	found := facts{}
	client := slices.Concat([]string{"mcpmitm"}, naiveClient, []string{"{server}"})
	settings := []string{"gauntlet", "--server", "mcpmitm demo server", "--only", "duplicate", "--at", "add_numbers", "--grace", "1m", "--format", "json"}
	const run = `runs.#(form=="duplicate")`

	report := w.runAgainst(client, 1, settings...)
	requireValue(t, report, run+".[verdict,ok,place]", `["deceived",false,"tools/call add_numbers"]`)
	found.addJSON(t, "gauntlet", report)

	report = w.runAgainst(client, 0, slices.Concat(settings, []string{"--baseline", fixture(t, "files", "baseline.json")})...)
	requireValue(t, report, run+".[verdict,known]", `["deceived",true]`)
	found.addJSON(t, "gauntlet --baseline", report)
	found.requireList(t, "json-gauntlet.txt")
}
