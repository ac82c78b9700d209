//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

func TestVersions(t *testing.T) {
	for _, want := range []version{
		{"v1.2.3", "1.2.3", "1.2.3"},
		{"1.20.0-rc.1", "1.20.0-rc.1", "1.20.0rc1"},
		{"v2.0.0-beta2", "2.0.0-beta2", "2.0.0b2"},
		{"v1.2.3-4-gabc-dirty", "1.2.3-dev.g4gabcdirty", "1.2.3.dev0+g4gabcdirty"},
		{"0123456", "0.0.0-dev.g0123456", "0.0.0.dev0+g0123456"},
	} {
		if got, err := parseVersion(want.name); got != want || err != nil {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
	if _, err := parseVersion("1.0 -X main.other=1"); err == nil {
		t.Error("a name with spaces was taken")
	}
}

func TestAnNpmPackageNamesItsRepositoryOnlyIfGivenOne(t *testing.T) {
	for _, address := range []string{"", "git+https://example.com/a/b.git"} {
		r := &release{repository: address}
		got := gjson.GetBytes(r.npmLauncher().files[0].content, "repository")
		if got.Exists() != (address != "") || got.Get("url").Str != address {
			t.Errorf("%q: got %s", address, got)
		}
	}
}

// packaged returns a release around the tests' own binary, which spares a second build.
func packaged(t *testing.T) (*release, build) {
	t.Helper()
	r, err := readRelease(os.DirFS(testkit.Root()), "v1.2.3-4-gabc")
	if err != nil {
		t.Fatal(err)
	}
	here, err := choosePlatforms([]string{runtime.GOOS + "/" + runtime.GOARCH})
	if err != nil {
		t.Skip(err)
	}
	binary, err := os.ReadFile(testkit.Binary(t))
	if err != nil {
		t.Fatal(err)
	}
	return r, build{here[0], file{"mcpmitm", binary, true}, file{path: "NOTICES"}}
}

func saved(t *testing.T, a archive) string {
	t.Helper()
	dist := t.TempDir()
	if err := a.save(dist); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dist, a.name)
}

func succeed(t *testing.T, argv ...string) string {
	t.Helper()
	r := testkit.Finish(t, testkit.Command(t, argv...))
	if r.Code != 0 {
		t.Fatalf("%q: %+v", argv, r)
	}
	return r.Stdout
}

func TestInstalledWithNpm(t *testing.T) {
	t.Parallel()
	npm, node := testkit.Tool(t, "npm"), testkit.Tool(t, "node")
	r, b := packaged(t)
	prefix := t.TempDir()
	install := []string{npm, "install", "--global", "--prefix", prefix, "--cache", t.TempDir(), "--offline", "--ignore-scripts"}
	installed := filepath.Join(prefix, "bin", "mcpmitm")
	succeed(t, append(install, saved(t, r.npmLauncher()))...)
	if r := testkit.Finish(t, testkit.Command(t, installed)); r.Code != 2 || !strings.Contains(r.Stderr, b.npmName()) {
		t.Errorf("without its binary: %+v", r)
	}
	succeed(t, append(install, saved(t, r.npmBinary(b)))...)
	succeed(t, installed, "demo")
	t.Run("as the binary", func(t *testing.T) { wrapsIntact(t, installed) })

	older := filepath.Join(t.TempDir(), "older.cjs")
	if err := os.WriteFile(older, []byte("delete process.execve"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Run("as its parent", func(t *testing.T) { wrapsIntact(t, node, "--require", older, installed) })
}

func TestInstalledWithPip(t *testing.T) {
	t.Parallel()
	pip := testkit.Tool(t, "pip3")
	r, b := packaged(t)
	prefix := t.TempDir()
	succeed(t, pip, "install", "--no-index", "--target", prefix, saved(t, r.wheel(b)))
	installed := filepath.Join(prefix, "bin", "mcpmitm")
	succeed(t, installed, "demo")
	wrapsIntact(t, installed)
}

// The server names each signal that it gets, and repeats each line. It leaves the reading to a child, because a shell overlooks a
// signal that comes just before its read blocks.
const signalServer = `trap 'echo INT' INT; trap 'echo TERM; exit 7' TERM; exec 3<&0
(trap '' INT; echo "$1"; exec cat) <&3 & while :; do wait; done`

func wrapsIntact(t *testing.T, command ...string) {
	t.Helper()
	cmd := testkit.Command(t, slices.Concat(command, []string{"--", "sh", "-c", signalServer, "sh", "a b&c"})...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(stdout)
	expect := func(err error, want string) {
		t.Helper()
		if err != nil || !lines.Scan() || lines.Text() != want {
			t.Fatalf("got %q, %v; want %q", lines.Text(), err, want)
		}
	}
	expect(nil, "a b&c")
	expect(syscall.Kill(-cmd.Process.Pid, syscall.SIGINT), "INT")
	_, err := io.WriteString(stdin, "still here\n")
	expect(err, "still here") // a second SIGINT would have ended the session
	expect(cmd.Process.Signal(syscall.SIGTERM), "TERM")
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 7 {
		t.Errorf("got %v, want the server's status 7", err)
	}
}
