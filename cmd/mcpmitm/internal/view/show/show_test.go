package show_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/record"
)

// TestScripts runs the commands that read recordings, on testdata/run.jsonl and the files in each script.
func TestScripts(t *testing.T) {
	t.Parallel()
	binary := testkit.Binary(t)
	sample, err := os.ReadFile("testdata/run.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("MCPMITM_DIR", filepath.Join(env.WorkDir, "state"))
			env.Setenv("BINARY", binary)
			env.Setenv("TZ", "UTC")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return os.WriteFile(filepath.Join(env.WorkDir, "run.jsonl"), sample, 0o600)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// "exits N ARGS" runs mcpmitm and demands that exit status.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				got := "exit status 0"
				if err := ts.Exec(binary, args[1:]...); err != nil {
					got = err.Error()
				}
				if got != "exit status "+args[0] {
					ts.Fatalf("%s", got)
				}
			},
		},
	})
}

func TestFollow(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	recording, err := record.Create(filepath.Join(dir, "live.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer recording.Close()
	out, err := os.Create(filepath.Join(dir, "out"))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	grow := func(text, shown string) {
		if _, err := recording.WriteString(text); err != nil {
			t.Fatal(err)
		}
		testkit.Eventually(t, shown, func() bool {
			printed, _ := os.ReadFile(out.Name())
			return strings.Contains(string(printed), shown)
		})
	}
	grow(`{"format":"mcpmitm/1"}`+"\n", "")
	cmd := testkit.Command(t, testkit.Binary(t), "show", "--follow", recording.Name())
	cmd.Stdout = out
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	grow(`{"type":"stderr","text":"first"}`+"\n"+`{"type":"stderr","text":"sec`, "first")
	grow(`ond"}`+"\n", "second")
	grow(`{"type":"end"}`+"\n", "0 findings")
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
}
