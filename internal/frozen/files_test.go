package frozen

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

func TestScenarioFiles(t *testing.T) {
	t.Parallel()
	scenarios := []struct {
		file   string
		seed   uint64
		faults string
		output []string
	}{
		{"scenario.yaml", 7, `["delay","set","tool-error"]`, []string{"2 + 3 = 5\n", "10 + 20 = thirty\n", "100 + 200: the tool failed"}},
		{"scenario.json", 8, `["set"]`, []string{"2 + 3 = 5\n", "10 + 20 = even\n", "100 + 200 = 300\n"}},
		{"gauntlet-scenario.yaml", 1, `["duplicate"]`, []string{"2 + 3 = 5\n", "10 + 20 = 5GAUNTLETSTRAY\n"}},
	}
	for _, want := range scenarios {
		t.Run(want.file, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t)
			proxy := []string{"mcpmitm", "--record", "run.jsonl", "--scenario", fixture(t, "files", want.file), "--"}
			requireText(t, w.runAgainst(slices.Concat(proxy, practiceServer), 1, naiveClient...), want.output...)
			requireValue(t, w.run(0, "check", "run.jsonl", "--fail-on", "never", "--format", "json"), "faults.#.fault", want.faults)
			seed := readHeader(t, filepath.Join(w.dir, "run.jsonl")).Seed
			if seed != want.seed {
				t.Errorf("the seed is %d, want %d", seed, want.seed)
			}
		})
	}
}

func TestConfiguration(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	config := fixture(t, "files", "config.yaml")

	// The recording has only a warning, so it is the top level of the file that makes this fail.
	w.run(1, "check", "--config", config, filepath.Join(testkit.Root(), "record", "testdata", "stdio.jsonl"))

	report := w.run(0, "fuzz", "--config", config, "--fs-root", "scratch", "--phase", "realistic", "--timeout", "1m", "--grace", "1m")
	requireValue(t, report, "target", `"mcpmitm demo server"`)
	requireValue(t, report, `tools.#(name=="add_numbers").calls`, "3")
	for _, skipped := range []string{"sleep_ms", "counter_get", "session_get"} {
		requireValue(t, report, `tools.#(name=="`+skipped+`")#`, "[]")
	}

	requireText(t, w.run(1, "demo", "client", "naive", "--config", config, "--target", "faulty"), "2 + 3 = configured\n", "10 + 20 = 30\n")
}

func TestCorpusCase(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	args := []string{"fuzz", "--case", fixture(t, "files", "fuzz-case.json"), "--fs-root", "scratch", "--timeout", "1m", "--grace", "1m", "--format", "json"}

	report := w.runAgainst(crashingServer, 1, args...)
	requireValue(t, report, "findings.#.id", `["fuzz.crash"]`)
	requireValue(t, report, "findings.0.excerpt|@fromstr|params.arguments", `{"text":"a"}`)

	requireValue(t, w.runAgainst(practiceServer, 0, args...), "findings", "[]")
}

func TestSavedReport(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	path := fixture(t, "files", "baseline.json")
	report := w.run(1, "report", path, "--format", "json")
	requireValue(t, report, "findings.#.[id,side,seq]", `[["gauntlet.deceived","client",6]]`)
	requireValue(t, report, "runs.#.[form,verdict,duration_ms]", `[["duplicate","deceived",57]]`)
	requireText(t, w.run(1, "report", path), "DECEIVED", "tools/call add_numbers", "uses a leftover response")
}
