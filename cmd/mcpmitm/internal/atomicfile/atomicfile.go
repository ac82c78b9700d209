// Package atomicfile writes a file whole or not at all, so that no reader sees half of it and a failure loses nothing.
package atomicfile

import (
	"os"
	"path/filepath"
)

// File is a temporary file that takes its real name once it is whole. Only its owner can read it, unless Chmod is called.
type File struct {
	*os.File
	path string
}

// Create makes a temporary file in the folder of path. The caller defers Discard, writes, and calls Commit or CommitNew.
func Create(path string) (*File, error) {
	f, err := os.CreateTemp(filepath.Dir(path), ".mcpmitm-*")
	if err != nil {
		return nil, err
	}
	return &File{File: f, path: path}, nil
}

// Commit closes the file and puts it in the place of whatever is at the path.
func (f *File) Commit() error {
	if err := f.Close(); err != nil {
		return err
	}
	return os.Rename(f.Name(), f.path)
}

// CommitNew is Commit, but fails with fs.ErrExist if the path is taken. Of several processes, exactly one succeeds.
func (f *File) CommitNew() error {
	if err := f.Close(); err != nil {
		return err
	}
	return os.Link(f.Name(), f.path)
}

// Discard removes the temporary file. It does not undo a commit.
func (f *File) Discard() {
	f.Close()
	os.Remove(f.Name())
}
