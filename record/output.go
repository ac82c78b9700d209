package record

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
)

// A default recording is kept well within maxBytes, so that a long run leaves room for the others.
const (
	partBytes    = 64 << 20  // at which a part is set aside
	earlierBytes = 640 << 20 // of the parts that have been set aside
)

// Output is the file of a running recording. A Recorder replaces that file when it is removed or full, under the same name.
//
// Deprecated: Only mcpmitm's own packages need this.
type Output struct {
	path         string
	file         atomic.Pointer[os.File] // Close may come while a write is stuck
	regular      bool                    // not a device or a pipe
	partBytes    int64                   // zero if it is never rotated
	earlierBytes int64
	trimmed      bool // some part has been removed
}

// NewOutput takes over a file from Create or CreateIn. With inParts it is rotated.
//
// Deprecated: Only mcpmitm's own packages need this.
func NewOutput(f *os.File, inParts bool) *Output {
	info, err := f.Stat()
	o := &Output{path: f.Name(), regular: err == nil && info.Mode().IsRegular(), earlierBytes: earlierBytes}
	o.file.Store(f)
	if inParts {
		o.partBytes = partBytes
	}
	return o
}

// Name returns the recording's path.
func (o *Output) Name() string { return o.path }

// Write appends to the current file.
func (o *Output) Write(p []byte) (int, error) { return o.file.Load().Write(p) }

// WriteString is Write without a copy.
func (o *Output) WriteString(s string) (int, error) { return o.file.Load().WriteString(s) }

// Close closes the current file.
func (o *Output) Close() error { return o.file.Load().Close() }

// Discard closes and removes a recording that never got going.
func (o *Output) Discard() {
	o.Close()
	if o.regular {
		os.Remove(o.path)
	}
}

func (o *Output) isRemoved() bool {
	if !o.regular {
		return false
	}
	_, err := os.Lstat(o.path)
	return errors.Is(err, fs.ErrNotExist)
}

func (o *Output) isFull() bool {
	if o.partBytes == 0 {
		return false
	}
	info, err := o.file.Load().Stat()
	return err == nil && info.Size() >= o.partBytes
}

// reopen makes the file anew, and its folder if need be.
func (o *Output) reopen() error {
	if err := os.MkdirAll(filepath.Dir(o.path), 0o700); err != nil {
		return err
	}
	return o.open(os.O_CREATE | os.O_EXCL)
}

func (o *Output) open(flags int) error {
	f, err := os.OpenFile(o.path, os.O_WRONLY|flags, 0o600)
	if err != nil {
		return err
	}
	lock(f)
	o.file.Swap(f).Close()
	return nil
}

// setAside closes the file and makes it an earlier part. If it cannot be renamed, as on Windows while somebody reads it, it
// keeps its name and goes on growing.
func (o *Output) setAside(part int) {
	o.Close() // Windows renames no open file
	_ = os.Rename(o.path, partPath(o.path, part))
}

// trim removes the oldest parts beyond the limit, and reports whether they are the first to go.
func (o *Output) trim(newest int) bool {
	before := o.trimmed
	var total int64
	for part := newest; part > 0; part-- {
		info, err := os.Stat(partPath(o.path, part))
		if err != nil {
			break
		}
		total += info.Size()
		if part < newest && total > o.earlierBytes && os.Remove(partPath(o.path, part)) == nil {
			o.trimmed = true
		}
	}
	return o.trimmed && !before
}
