// Package sandbox prepares the surroundings of a server that is about to get hostile input: a scratch folder, stand-ins
// for programs that open windows, a marker command, and on request Landlock. It refuses what it cannot enforce.
package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/internal/human"
)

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
	if err == nil && filepath.Dir(dir) == dir {
		err = errors.New("it is the whole file system")
	}
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil && shared && runtime.GOOS != "windows" {
		// Anyone can make a name in the temporary folder, and point it anywhere.
		if info, failed := os.Lstat(dir); failed != nil || info.Mode() != os.ModeDir|0o700 || os.Chmod(dir, 0o700) != nil {
			err = errors.New("it is not a private folder")
		}
	}
	if err != nil {
		return "", fmt.Errorf("cannot use %s as the scratch folder: %w; name another with --fs-root", dir, err)
	}
	return dir, nil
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
	dir, err := os.MkdirTemp("", "mcpmitm-bin-")
	s := &StandIns{dir: dir}
	if err == nil {
		s.log, err = os.Create(s.Log())
	}
	for _, name := range append(slices.Clip(launchers), generate.Marker) {
		script := fmt.Sprintf("#!/bin/sh\nprintf '%%s\\t%%s\\n' %s \"$*\" >> %s\n", name, human.ShellJoin(s.Log()))
		if runtime.GOOS == "windows" {
			// Arguments that cmd.exe expands could be commands, so only the marker's own number is noted.
			name, script = name+".cmd", fmt.Sprintf("@>>\"%s\" echo %s\t%s\r\n", s.Log(), name, map[string]string{generate.Marker: `"%~1"`}[name])
		}
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700)
		}
	}
	if err == nil {
		err = exec.Command(filepath.Join(dir, generate.Marker)).Run()
	}
	if err == nil && len(s.Runs()) != 1 {
		err = errors.New("the marker left no trace")
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("cannot set up stand-ins for browsers and launchers: %w; set TMPDIR to a folder whose programs may run", err)
	}
	return s, nil
}

// Log returns the file that the stand-ins write to.
func (s *StandIns) Log() string { return filepath.Join(s.dir, "runs.log") }

// Env returns an environment in which the stand-ins are found first.
func (s *StandIns) Env(env []string) []string {
	path := "/usr/local/bin:/usr/bin:/bin"
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); name == "PATH" || runtime.GOOS == "windows" && strings.EqualFold(name, "PATH") {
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
