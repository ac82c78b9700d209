// Package sandbox prepares the surroundings of a server that is about to get hostile input: a scratch folder, stand-ins
// for programs that open windows, a marker command, and on request Landlock. It refuses what it cannot enforce.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/procgroup"
)

const logName = "runs.log"

// launchers are the programs that get stand-ins.
var launchers = []string{
	"xdg-open", "open", "start", "explorer", "gio", "gnome-open", "kde-open", "kde-open5", "wslview", "sensible-browser",
	"x-www-browser", "www-browser", "firefox", "chrome", "google-chrome", "google-chrome-stable", "chromium", "chromium-browser",
	"microsoft-edge", "msedge", "brave-browser", "opera", "safari", "osascript", "notify-send", "xdg-email", "code",
}

// Scratch makes the folder that generated paths lie in, and returns its absolute name. The default is the same in every
// run, because the same seed must send the same paths.
func Scratch(dir string) (string, error) {
	shared := dir == ""
	if shared {
		dir = filepath.Join(os.TempDir(), fmt.Sprintf("mcpmitm-scratch-%d", max(os.Getuid(), 0)))
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = makeScratch(dir, shared)
	}
	if err != nil {
		return "", fmt.Errorf("cannot use %s as the scratch folder: %w; name another with --fs-root", dir, err)
	}
	return dir, nil
}

func makeScratch(dir string, shared bool) error {
	if filepath.Dir(dir) == dir {
		return errors.New("it is the whole file system")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if !shared || runtime.GOOS == "windows" {
		return nil
	}
	// Anyone can make a name in the temporary folder, and point it anywhere.
	notPrivate := errors.New("it is not a private folder")
	if info, err := os.Lstat(dir); err != nil || info.Mode() != os.ModeDir|0o700 {
		return notPrivate
	}
	if err := os.Chmod(dir, 0o700); err != nil { // which only its owner can do
		return notPrivate
	}
	return nil
}

// StandIns is a folder of programs that do nothing but note that they ran. It is safe for concurrent use.
type StandIns struct {
	dir string
	mu  sync.Mutex
	log *os.File
	// unread is a line that was still being written.
	unread string
}

// Run is one execution of a stand-in.
type Run struct{ Program, Arguments string }

// NewStandIns writes the programs, and proves that they run.
func NewStandIns() (*StandIns, error) {
	s := &StandIns{}
	if err := s.install(); err != nil {
		s.Close()
		const remedy = "set TMPDIR to a folder whose programs may run"
		return nil, fmt.Errorf("cannot set up stand-ins for browsers and launchers: %w; %s", err, remedy)
	}
	return s, nil
}

func (s *StandIns) install() (err error) {
	s.dir, err = os.MkdirTemp("", "mcpmitm-bin-")
	if err != nil {
		return err
	}
	err = os.WriteFile(s.Log(), nil, 0o600)
	if err != nil {
		return err
	}
	s.log, err = os.Open(s.Log()) // only to read, since cmd.exe appends to no file that is open for writing
	if err != nil {
		return err
	}
	for _, program := range append(slices.Clip(launchers), generate.Marker) {
		file, text := s.script(program)
		if err := os.WriteFile(filepath.Join(s.dir, file), []byte(text), 0o700); err != nil {
			return err
		}
	}
	if err := procgroup.Command(context.Background(), "", filepath.Join(s.dir, generate.Marker)).Run(); err != nil {
		return err
	}
	runs := s.Runs()
	if len(runs) != 1 {
		return errors.New("the marker left no trace")
	}
	return nil
}

// script returns a stand-in, which adds its name and its arguments to the log.
func (s *StandIns) script(program string) (file, text string) {
	if runtime.GOOS != "windows" {
		return program, fmt.Sprintf("#!/bin/sh\nprintf '%%s\\t%%s\\n' %s \"$*\" >> %s\n", program, human.ShellJoin(s.Log()))
	}
	// Arguments that cmd.exe expands could be commands, so only the marker's own number is noted.
	arguments := `""`
	if program == generate.Marker {
		arguments = `"%~1"`
	}
	// The log is named from the script's own folder, since cmd.exe does not read a script as UTF-8.
	return program + ".cmd", fmt.Sprintf("@echo %s\t%s>>\"%%~dp0%s\"\r\n", program, arguments, logName)
}

// Log returns the file that the stand-ins write to.
func (s *StandIns) Log() string { return filepath.Join(s.dir, logName) }

// Env returns an environment in which the stand-ins are found first.
func (s *StandIns) Env(env []string) []string {
	path := "/usr/local/bin:/usr/bin:/bin"
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if name == "PATH" || runtime.GOOS == "windows" && strings.EqualFold(name, "PATH") {
			path = value
		}
	}
	return append(slices.Clip(env), "PATH="+s.dir+string(os.PathListSeparator)+path, "BROWSER=xdg-open")
}

// Runs returns the executions since it was last called.
func (s *StandIns) Runs() []Run {
	s.mu.Lock()
	defer s.mu.Unlock()
	fresh, _ := io.ReadAll(s.log) // what could not be read is read next time
	text := s.unread + string(fresh)
	end := strings.LastIndexByte(text, '\n') + 1
	s.unread = text[end:]
	var runs []Run
	for line := range strings.Lines(text[:end]) {
		if program, arguments, ok := strings.Cut(strings.TrimRight(line, "\r\n"), "\t"); ok {
			runs = append(runs, Run{program, arguments})
		}
	}
	return runs
}

// Close removes the programs.
func (s *StandIns) Close() {
	s.log.Close()
	os.RemoveAll(s.dir)
}
