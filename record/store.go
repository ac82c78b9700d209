package record

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
)

// The limits within which Prune keeps the default recordings.
const (
	maxAge   = 14 * 24 * time.Hour
	maxBytes = 1 << 30
	// minAge covers the moment between making a file and locking it, and file systems without locks.
	minAge = time.Minute
)

const extension = ".jsonl"

// Create makes a file for a recording. If path is taken, the file has a numbered name beside it: run.jsonl gives
// run-2.jsonl. A device or a pipe is opened as it is. Until the file is closed, Live reports true for it.
func Create(path string) (*os.File, error) {
	f, err := create(path)
	if err != nil {
		return nil, fmt.Errorf("cannot record to %s: %w; give --record a file in a folder that you can write to", path, cause(err))
	}
	return f, nil
}

func create(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.OpenFile(path, os.O_WRONLY, 0)
	}
	stem := strings.TrimSuffix(path, ".gz")
	stem = strings.TrimSuffix(stem, filepath.Ext(stem))
	name := path
	for n := 2; ; n++ {
		f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			lock(f)
		}
		if !errors.Is(err, fs.ErrExist) {
			return f, err
		}
		name = fmt.Sprintf("%s-%d%s", stem, n, path[len(stem):])
	}
}

// Dir returns the folder of the default recordings.
func Dir(stateDir string) string { return filepath.Join(stateDir, "recordings") }

// CreateIn makes a default recording, named after the time and the proxy.
func CreateIn(stateDir, name string, now time.Time) (*os.File, error) {
	words := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' })
	base := []rune(strings.Join(append([]string{now.UTC().Format("20060102-150405")}, words...), "-"))
	err := os.MkdirAll(Dir(stateDir), 0o700)
	var f *os.File
	if err == nil {
		f, err = create(filepath.Join(Dir(stateDir), string(base[:min(len(base), 60)])+extension))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot record in %s: %w; set MCPMITM_DIR, or use --record FILE", Dir(stateDir), cause(err))
	}
	return f, nil
}

// File is a default recording.
type File struct {
	Path     string
	Size     int64
	Modified time.Time
}

// List returns the default recordings, the most recently written first.
func List(stateDir string) ([]File, error) {
	entries, err := os.ReadDir(Dir(stateDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot list %s: %w; check MCPMITM_DIR", Dir(stateDir), cause(err))
	}
	var files []File
	for _, entry := range entries {
		if !strings.HasSuffix(strings.TrimSuffix(entry.Name(), ".gz"), extension) {
			continue
		}
		// Another proxy may have pruned the file since the folder was read.
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			files = append(files, File{filepath.Join(Dir(stateDir), entry.Name()), info.Size(), info.ModTime()})
		}
	}
	slices.SortFunc(files, func(a, b File) int { return cmp.Or(b.Modified.Compare(a.Modified), cmp.Compare(b.Path, a.Path)) })
	return files, nil
}

// Prune removes the default recordings that were last written over 14 days ago, and then the oldest until 1 GiB is left.
// It spares those that are still being written. Any number of processes may prune at once.
func Prune(stateDir string, now time.Time) error {
	files, err := List(stateDir)
	var total int64
	for _, f := range files {
		total += f.Size
		age := now.Sub(f.Modified)
		withinLimits := age <= maxAge && total <= maxBytes
		if age < minAge || withinLimits || Live(f.Path) {
			continue
		}
		failed := os.Remove(f.Path)
		if err == nil && !errors.Is(failed, fs.ErrNotExist) {
			err = failed
		}
	}
	return err
}
