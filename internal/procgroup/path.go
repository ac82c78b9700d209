package procgroup

import (
	"errors"
	"os/exec"
	"path/filepath"
)

// LookPath finds a program as a shell does. Unlike exec.LookPath, it accepts a relative entry of PATH, such as
// node_modules/.bin: the user chose both the command and the PATH.
func LookPath(name string) (string, error) {
	path, err := exec.LookPath(name)
	if errors.Is(err, exec.ErrDot) {
		return filepath.Abs(path)
	}
	return path, err
}

// LookPathIn is LookPath for a process that has another PATH, and starts in dir.
func LookPathIn(name, pathList, dir string) (string, error) {
	if filepath.Base(name) != name {
		return name, nil
	}
	for _, folder := range filepath.SplitList(pathList) {
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(dir, folder)
		}
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
			return path, nil
		}
	}
	return "", exec.ErrNotFound
}
