package record

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestCreateNeverOverwrites(t *testing.T) {
	dir := t.TempDir()
	for _, want := range []string{"run.jsonl", "run-2.jsonl", "run-3.jsonl"} {
		f, err := Create(filepath.Join(dir, "run.jsonl"))
		if err != nil {
			t.Fatal(err)
		}
		info, _ := f.Stat()
		f.Close()
		if info.Name() != want || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("made %s with mode %v, want %s", info.Name(), info.Mode(), want)
		}
	}
	for _, path := range []string{dir, filepath.Join(dir, "missing", "run.jsonl")} {
		if _, err := Create(path); err == nil || !strings.Contains(err.Error(), "give --record") {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func aged(t *testing.T, state, name string, size int64, age time.Duration) *os.File {
	t.Helper()
	f, err := CreateIn(state, name, epoch)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	if err := f.Truncate(size); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(f.Name(), epoch, epoch.Add(-age)); err != nil {
		t.Fatal(err)
	}
	return f
}

func TestPrune(t *testing.T) {
	for name, oldest := range map[string]struct {
		size int64
		age  time.Duration
	}{"by age": {1, maxAge + time.Hour}, "by size": {maxBytes, 2 * time.Hour}} {
		state := t.TempDir()
		aged(t, state, "../recent", 1, time.Hour).Close()
		aged(t, state, "old", oldest.size, oldest.age).Close()
		aged(t, state, "idle", 1, 2*maxAge)
		foreign := filepath.Join(Dir(state), "notes.txt")
		if os.WriteFile(foreign, nil, 0o600) != nil || os.Chtimes(foreign, epoch, epoch.Add(-2*maxAge)) != nil {
			t.Fatal("cannot write", foreign)
		}
		if err := Prune(state, epoch); err != nil {
			t.Fatal(err)
		}
		left, _ := filepath.Glob(filepath.Join(Dir(state), "*"))
		if got := baseNames(left); !slices.Equal(got, []string{"20261225-100000-idle.jsonl", "20261225-100000-recent.jsonl", "notes.txt"}) {
			t.Errorf("%s: left %v", name, got)
		}
	}
}

func TestFiftyStartAtOnce(t *testing.T) {
	state := t.TempDir()
	for range 20 {
		aged(t, state, "old", 1, 2*maxAge).Close()
	}
	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() {
			f, err := CreateIn(state, "new", epoch)
			if err == nil {
				t.Cleanup(func() { f.Close() })
				if err = os.Chtimes(f.Name(), epoch, epoch.Add(-2*maxAge)); err == nil {
					err = Prune(state, epoch.Add(-maxAge/2))
				}
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	files, _ := List(state)
	if len(files) != 50 || slices.ContainsFunc(files, func(f File) bool { return !Live(f.Path) }) {
		t.Errorf("left %v", files)
	}
}

func baseNames(paths []string) []string {
	var names []string
	for _, path := range paths {
		names = append(names, filepath.Base(path))
	}
	return names
}

func TestSiblings(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a.jsonl.gz", "a-2.jsonl.gz", "a-3.jsonl.gz", "a-2026.jsonl.gz", "v-1.jsonl", "v-2.jsonl", "v-1-2.jsonl"} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[string]string{
		"a.jsonl.gz": "a.jsonl.gz a-2.jsonl.gz a-3.jsonl.gz", "a-3.jsonl.gz": "a.jsonl.gz a-2.jsonl.gz a-3.jsonl.gz",
		"a-2026.jsonl.gz": "a-2026.jsonl.gz", "v-2.jsonl": "v-2.jsonl", "v-1.jsonl": "v-1.jsonl v-1-2.jsonl", "gone.jsonl": "gone.jsonl",
	} {
		var got []string
		for _, path := range Siblings(filepath.Join(dir, name)) {
			got = append(got, filepath.Base(path))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s has the siblings %q, want %s", name, got, want)
		}
	}
}
