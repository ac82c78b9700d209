package record

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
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
	name := path
	for n := 2; ; n++ {
		f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			lock(f)
		}
		if !errors.Is(err, fs.ErrExist) {
			return f, err
		}
		name = numbered(path, n)
	}
}

func splitExtension(path string) (stem, extension string) {
	stem = strings.TrimSuffix(path, ".gz")
	stem = strings.TrimSuffix(stem, filepath.Ext(stem))
	return stem, path[len(stem):]
}

func numbered(path string, n int) string {
	stem, extension := splitExtension(path)
	return fmt.Sprintf("%s-%d%s", stem, n, extension)
}

// Siblings returns the files that Create made under one name, in order, if path is among them: run.jsonl, run-2.jsonl and so
// on, up to the first number that is missing. Otherwise it returns path alone.
func Siblings(path string) []string {
	stem, extension := splitExtension(path)
	unnumbered := strings.TrimSuffix(strings.TrimRight(stem, "0123456789"), "-") + extension
	for _, first := range []string{unnumbered, path} {
		var siblings []string
		for name := first; isFile(name); name = numbered(first, len(siblings)+1) {
			siblings = append(siblings, name)
		}
		if slices.Contains(siblings, path) {
			return siblings
		}
	}
	return []string{path}
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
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

// File is a default recording. Its Size includes its earlier parts.
type File struct {
	Path     string
	Size     int64
	Modified time.Time
}

// List returns the default recordings, the most recently written first.
func List(stateDir string) ([]File, error) {
	files, _, err := listWithParts(stateDir)
	return files, err
}

// ListAll is List for several state directories.
func ListAll(stateDirs []string) ([]File, error) {
	var all []File
	for _, dir := range stateDirs {
		files, err := List(dir)
		if err != nil {
			return nil, err
		}
		all = append(all, files...)
	}
	slices.SortStableFunc(all, func(a, b File) int { return b.Modified.Compare(a.Modified) })
	return all, nil
}

// listWithParts also returns the paths of each recording's earlier parts. A part whose recording has gone is listed alone.
func listWithParts(stateDir string) (files []File, earlier map[string][]string, err error) {
	entries, err := os.ReadDir(Dir(stateDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("cannot list %s: %w; check MCPMITM_DIR", Dir(stateDir), cause(err))
	}
	earlier = map[string][]string{}
	index := map[string]int{}
	for _, entry := range entries { // sorted by name, so a recording comes before its parts
		path := filepath.Join(Dir(stateDir), entry.Name())
		whole := wholePath(path)
		if !strings.HasSuffix(strings.TrimSuffix(whole, ".gz"), extension) {
			continue
		}
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() { // another proxy may have pruned it since the folder was read
			continue
		}
		if i, found := index[whole]; found {
			files[i].Size += info.Size()
			earlier[whole] = append(earlier[whole], path)
			continue
		}
		index[path] = len(files)
		files = append(files, File{path, info.Size(), info.ModTime()})
	}
	slices.SortFunc(files, func(a, b File) int { return cmp.Or(b.Modified.Compare(a.Modified), cmp.Compare(b.Path, a.Path)) })
	return files, earlier, nil
}

// Unfinished reports whether a plain file lacks the event that ends a recording: its writer was killed, or is still at work.
func Unfinished(path string) bool {
	const tailSize = 1 << 20
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil || !strings.HasSuffix(path, extension) {
		return false
	}
	// Findings may follow the end, so more of the file is read only for as long as there is nothing else.
	for length := int64(4 << 10); length <= tailSize; length *= 16 {
		tail, _ := io.ReadAll(io.NewSectionReader(f, max(size-length, 0), length))
		for _, line := range slices.Backward(strings.Split(string(tail), "\n")) {
			if e, err := Decode(line); err == nil && e.Finding == nil {
				return e.Type != wire.EventEnd
			}
		}
	}
	return true
}

// Prune removes the default recordings that were last written over 14 days ago. Of the others it keeps, newest first, each
// that still fits in 1 GiB. It spares those that are still being written, and does not count them. Any number of processes
// may prune at once.
func Prune(stateDir string, now time.Time) error {
	files, earlier, err := listWithParts(stateDir)
	var kept int64
	for _, f := range files {
		age := now.Sub(f.Modified)
		if age < minAge || Live(wholePath(f.Path)) {
			continue
		}
		if age <= maxAge && kept+f.Size <= maxBytes {
			kept += f.Size
			continue
		}
		for _, path := range append(earlier[f.Path], f.Path) {
			failed := os.Remove(path)
			if err == nil && !errors.Is(failed, fs.ErrNotExist) {
				err = failed
			}
		}
	}
	return err
}
