// Package testkit gives tests the built binary and the real peers that they run it against. Only tests import it.
package testkit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// Patience bounds every wait for something that should happen at once. It is long so that a busy machine passes.
const Patience = 90 * time.Second

// packageDir is where go test started this process, before any test moved away.
var packageDir, _ = os.Getwd()

// Root returns the top folder of the repository.
func Root() string {
	for dir := packageDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	panic("no go.mod above " + packageDir)
}

// Binary builds mcpmitm, with the race detector if the test has it, and returns its path.
func Binary(t testing.TB) string {
	t.Helper()
	info, _ := debug.ReadBuildInfo()
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return Build(t, "./cmd/mcpmitm", "-race")
	}
	return Build(t, "./cmd/mcpmitm")
}

var builds sync.Map

// Build builds a main package, named as from the repository's top folder, and returns the program's path. Test
// processes share the result.
func Build(t testing.TB, pkg string, flags ...string) string {
	t.Helper()
	return buildOnce(t, pkg, runtime.GOOS, nil, flags)
}

// CrossBuild is Build for another system or processor. It does not optimise, which saves a good part of the time.
func CrossBuild(t testing.TB, pkg, system, processor string) string {
	t.Helper()
	env := []string{"GOOS=" + system, "GOARCH=" + processor, "CGO_ENABLED=0"}
	return buildOnce(t, pkg, system, env, []string{"-gcflags=all=-N -l -dwarf=false"})
}

func buildOnce(t testing.TB, pkg, system string, env, flags []string) string {
	t.Helper()
	once, _ := builds.LoadOrStore(fmt.Sprint(pkg, env, flags), sync.OnceValues(func() (string, error) { return build(pkg, system, env, flags) }))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func build(pkg, system string, env, flags []string) (string, error) {
	sum := sha256.Sum256(fmt.Append(nil, os.Getuid(), Root(), pkg, env, flags))
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("mcpmitm-test-%x", sum[:6]))
	if err := errors.Join(os.MkdirAll(dir, 0o700), noteSources()); err != nil {
		return "", err
	}
	unlock, err := lockedfile.MutexAt(filepath.Join(dir, "lock")).Lock()
	if err != nil {
		return "", err
	}
	defer unlock()
	path := filepath.Join(dir, filepath.Base(pkg))
	if system == "windows" {
		path += ".exe"
	}
	cmd := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-ldflags=-w", "-o", path}, flags, []string{pkg})...)
	cmd.Dir = Root()
	cmd.Env = append(os.Environ(), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return path, nil
}

// noteSources opens every folder of the repository, which is how go test learns that a cached result depends on the
// sources of a program that the test builds.
func noteSources() error {
	return filepath.WalkDir(Root(), func(_ string, d fs.DirEntry, err error) error {
		if err == nil && (d.Name() == ".git" || d.Name() == "node_modules") && d.IsDir() {
			return filepath.SkipDir
		}
		return err
	})
}

// Missing skips a test for want of a tool, or fails it where REQUIRE_TOOLS is set, as it is in CI.
func Missing(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("REQUIRE_TOOLS") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// Tool returns the path of the first of the named programs that is installed. A short test run uses no such tools.
func Tool(t testing.TB, names ...string) string {
	t.Helper()
	if testing.Short() {
		t.Skipf("-short leaves out tests that need %s", names[0])
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Missing(t, names[0]+" is not installed")
	return ""
}

// Node returns the command line that runs a script of testdata/node, where the TypeScript peers are installed.
func Node(t testing.TB, script string, args ...string) []string {
	t.Helper()
	node, dir := Tool(t, "node"), filepath.Join(Root(), "testdata", "node")
	if _, err := os.Stat(filepath.Join(dir, "node_modules")); err != nil {
		Missing(t, "the TypeScript peers are not installed; run `npm ci` in testdata/node")
	}
	return append([]string{node, filepath.Join(dir, script)}, args...)
}

// Everything returns the command line of the TypeScript reference server. Its modes are stdio, sse and streamableHttp.
func Everything(t testing.TB, mode string) []string {
	t.Helper()
	return Node(t, "node_modules/@modelcontextprotocol/server-everything/dist/index.js", mode)
}

// Command prepares a program to run with a state directory of its own. It is killed when the test ends or Patience is up.
func Command(t testing.TB, argv ...string) *exec.Cmd {
	t.Helper()
	return commandWithin(t, Patience, argv)
}

func commandWithin(t testing.TB, limit time.Duration, argv []string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return command(ctx, t, argv)
}

func command(ctx context.Context, t testing.TB, argv []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), "MCPMITM_DIR="+t.TempDir(), "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// Result is what a finished program left behind.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs mcpmitm to its end.
func Run(t testing.TB, stdin string, args ...string) Result {
	t.Helper()
	cmd := Command(t, append([]string{Binary(t)}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	return Finish(t, cmd)
}

// Finish runs a prepared command to its end.
func Finish(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// ReadFile returns the text of a file that must exist.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// WriteProgram writes a file that may be run. No parallel test can fork meanwhile: its child would hold the file open for
// writing, and such a file cannot be run.
func WriteProgram(t testing.TB, path, text string) {
	t.Helper()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until done returns true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
