package procgroup

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// windowsBadFormat is ERROR_BAD_EXE_FORMAT, a number that other systems do not use.
const windowsBadFormat = syscall.Errno(193)

// StartError says why a server's command cannot be started, and what to do about it.
type StartError struct {
	cause, remedy string
	err           error
}

func (e *StartError) Error() string { return e.cause + "; " + e.remedy }
func (e *StartError) Unwrap() error { return e.err }

// CheckStart returns a *StartError if it is plain without trying that a program cannot be started.
func CheckStart(name string) error { return CheckStartIn(name, "") }

// CheckStartIn is CheckStart for a program that starts in a folder, which is empty for the current one.
func CheckStartIn(name, dir string) error {
	program := name
	if dir != "" && filepath.Base(name) != name && !filepath.IsAbs(name) {
		program = filepath.Join(dir, name)
	}
	_, err := LookPath(program)
	if err == nil && dir != "" {
		_, err = os.Stat(dir)
	}
	if err != nil {
		return ExplainStart(name, dir, err)
	}
	return nil
}

// ExplainStart makes a *StartError of a failure to start a program in a folder, which is empty for the current one. It looks at
// the files, because the system has one error for a missing program, a missing folder and a missing interpreter.
func ExplainStart(name, dir string, err error) error {
	if explained, ok := errors.AsType[*StartError](err); ok {
		return explained
	}
	if info, dirErr := os.Stat(dir); dir != "" && (dirErr != nil || !info.IsDir()) {
		return &StartError{fmt.Sprintf("the server's working directory %q is not a folder", dir), "create it, or name another", err}
	}
	problem, remedy := programProblem(name, dir, err)
	return &StartError{fmt.Sprintf("the server's command %q %s", name, problem), remedy, err}
}

func programProblem(name, dir string, err error) (problem, remedy string) {
	path := name
	if filepath.Base(name) == name {
		path, _ = LookPath(name) // if it is empty, it names no file
	} else if !filepath.IsAbs(name) {
		path = filepath.Join(dir, name)
	}
	info, statErr := os.Stat(path)
	switch {
	case errors.Is(statErr, fs.ErrPermission):
		return "is in a folder that this user may not enter", "change that folder's permissions, or move the server"
	case statErr != nil:
		return missingProgram(name, dir)
	case info.IsDir():
		return "is a folder, not an executable file", "name the program in it"
	case errors.Is(err, windowsBadFormat):
		return "is not a program that Windows can start", "put its interpreter, such as node or python, before it"
	case errors.Is(err, syscall.ENOEXEC):
		return "is not a program for this kind of machine", "install the build for this system and processor"
	case errors.Is(err, fs.ErrNotExist):
		return missingInterpreter(path)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, exec.ErrNotFound):
		return "is not an executable file", "make it one, or put its interpreter before it"
	}
	return "could not be started: " + err.Error(), "try it in a terminal"
}

func missingProgram(name, dir string) (problem, remedy string) {
	first, _, hasSpace := strings.Cut(name, " ")
	_, firstErr := LookPath(first)
	switch {
	case strings.HasPrefix(name, "~"), strings.HasPrefix(name, "$"):
		return "was not found", "write its path out, since no shell expands ~ or variables here"
	case hasSpace && (firstErr == nil || filepath.Base(first) == first):
		return "was not found", "give its words as separate arguments"
	case filepath.IsAbs(name):
		return "was not found", "check its spelling"
	case filepath.Base(name) != name:
		folder, _ := filepath.Abs(dir)
		return fmt.Sprintf("was not found from the folder %q", folder), "give its full path"
	}
	return "was not found on PATH", "check its spelling, or give its full path, since a desktop client does not have your shell's PATH"
}

// missingInterpreter explains a file that exists although the system says that it does not.
func missingInterpreter(path string) (problem, remedy string) {
	line, isScript := strings.CutPrefix(firstLine(path), "#!")
	interpreter, _, _ := strings.Cut(strings.TrimLeft(line, " "), " ")
	switch {
	case !isScript:
		return "needs a loader that this system does not have", "install the build for this system and its C library"
	case strings.HasSuffix(interpreter, "\r"):
		return "has Windows line endings", "save it with LF line endings"
	}
	return fmt.Sprintf("names the interpreter %q, which does not exist", interpreter),
		"correct its first line, or make its virtual environment again"
}

// firstLine returns "" for a file that cannot be read.
func firstLine(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 512))
	line, _, _ := strings.Cut(string(start), "\n")
	return line
}
