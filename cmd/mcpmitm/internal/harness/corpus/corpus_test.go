package corpus_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/corpus"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestSavedCaseComesBackExactly(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	want := corpus.Case{
		Format: "mcpmitm-case/1", Command: "fuzz", Seed: 1<<63 + 1, Finding: wire.Finding{ID: "fuzz.crash"},
		Calls: []corpus.Call{`{"a": "<\ud800>"}`, "\xff\x00{", ""},
	}
	var path string
	for range 2 {
		var err error
		path, err = corpus.Save(dir, want)
		if err != nil {
			t.Fatal(err)
		}
	}
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("saving one case twice left %v", files)
	}
	saved, _ := os.ReadFile(path)
	for _, text := range []string{string(saved), "\ufeff" + strings.ReplaceAll(string(saved), "\n", "\r\n")} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := corpus.Load(path); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "case.json")
	for _, text := range []string{"", "{}", "[1]", `{"format":"mcpmitm-case/1","calls":[{"id":1}]}`} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := corpus.Load(path); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%q: got %v", text, err)
		}
	}
	if err := corpus.Prepare(path); err == nil || !strings.Contains(err.Error(), "--corpus") {
		t.Errorf("a file as the folder: got %v", err)
	}
}

func TestAValueOfTheWrongTypeIsNamedByItsKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "case.json")
	for text, want := range map[string]string{
		`{"finding": {"seq": "1"}}`: `its "finding.seq" has the wrong form;`,
		`[]`:                        "its format is not",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := corpus.Load(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
