package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyACommitChangesTheFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	abandon := func(*File) error { return nil }
	for _, step := range []struct {
		text    string
		finish  func(*File) error
		wantErr error
		want    string
	}{
		{"first", (*File).CommitNew, nil, "first"},
		{"second", (*File).CommitNew, fs.ErrExist, "first"},
		{"third", abandon, nil, "first"},
		{"fourth", (*File).Commit, nil, "fourth"},
	} {
		f, err := Create(path)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := f.WriteString(step.text); err != nil {
			t.Fatal(err)
		}
		err = step.finish(f)
		f.Discard()
		got, _ := os.ReadFile(path)
		files, _ := os.ReadDir(dir)
		if !errors.Is(err, step.wantErr) || string(got) != step.want || len(files) != 1 {
			t.Errorf("after %s: error %v, the file has %q, and the folder %v", step.text, err, got, files)
		}
	}
}
