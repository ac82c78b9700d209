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
	sample, err := os.ReadFile("testdata/run.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	testkit.RunScripts(t, func(env *testscript.Env) error {
		return os.WriteFile(filepath.Join(env.WorkDir, "run.jsonl"), sample, 0o600)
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
