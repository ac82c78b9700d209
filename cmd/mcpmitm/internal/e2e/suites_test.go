//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// Each recipe is taken from the manual, recorded against the practice server, and replayed.
func TestTheRecipesForTestSuites(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile(filepath.Join(testkit.Root(), "docs", "suites.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, recipe := range []struct {
		language, file string
		runner         func(t *testing.T, dir string) []string
	}{
		{"python", "test_tools.py", pytestIn},
		{"js", "tools.test.mjs", vitestIn},
		{"go", "tools_test.go", goTestIn},
	} {
		t.Run(recipe.language, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			runner := recipe.runner(t, dir)
			_, code, _ := strings.Cut(string(manual), "```"+recipe.language+"\n")
			code, _, _ = strings.Cut(code, "```")
			save := func(code string) {
				if err := os.WriteFile(filepath.Join(dir, recipe.file), []byte(code), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			save(code)
			recording := filepath.Join(dir, "suite.jsonl")
			run := func(code int, want string, flags ...string) {
				t.Helper()
				r := testkit.Run(t, "", slices.Concat([]string{"run"}, flags, []string{"--"}, runner)...)
				if r.Code != code || !strings.Contains(r.Stdout+r.Stderr, want) {
					t.Fatalf("%q: got %+v, want status %d and %q", flags, r, code, want)
				}
			}
			run(0, "no findings", "--server", testkit.Binary(t)+" demo server", "--record", recording)
			run(0, "no findings", "--replay", recording)
			save(strings.NewReplacer("2, 3, 5", "2, 4, 6", `"b": 3`, `"b": 4`).Replace(code))
			run(1, "replay.miss", "--replay", recording)
		})
	}
}

func pytestIn(t *testing.T, dir string) []string {
	t.Helper()
	pytest := testkit.Tool(t, "pytest")
	probe := filepath.Join(t.TempDir(), "test_sdk.py")
	if err := os.WriteFile(probe, []byte("def test_sdk(): import mcp\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if testkit.Finish(t, testkit.Command(t, pytest, probe)).Code != 0 {
		testkit.Missing(t, "pytest's Python lacks the mcp package")
	}
	return []string{pytest, dir}
}

func vitestIn(t *testing.T, dir string) []string {
	t.Helper()
	vitest := testkit.Node(t, "node_modules/vitest/vitest.mjs", "run", "--no-cache", "--root", dir)
	if err := os.Symlink(filepath.Join(testkit.Root(), "testdata", "node", "node_modules"), filepath.Join(dir, "node_modules")); err != nil {
		t.Fatal(err)
	}
	return vitest
}

// goTestIn names the file, so that it is built with this module's SDK.
func goTestIn(t *testing.T, dir string) []string {
	t.Helper()
	return []string{testkit.Tool(t, "go"), "test", "-vet=off", filepath.Join(dir, "tools_test.go")}
}
