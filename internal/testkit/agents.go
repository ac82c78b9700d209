package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
)

// AgentFile returns the path of a file in testdata/agents.
func AgentFile(name string) string { return filepath.Join(Root(), "testdata", "agents", name) }

// PinnedHosts returns the hosts that tests run: the one that CI installs, or all three if ALL_HOSTS is set.
func PinnedHosts() []string {
	if os.Getenv("ALL_HOSTS") != "" {
		return []string{"codex", "gemini", "opencode"}
	}
	return []string{"gemini"}
}

// RunIsolated runs mcpmitm to its end, with a bare environment and only loopback. It needs the pinned copy of a program, so that
// one which the user has installed is never run.
func RunIsolated(t testing.TB, program string, args ...string) Result {
	t.Helper()
	cmd := Isolated(t, program) // first, so that a test which is skipped builds nothing
	cmd.Args = slices.Concat(cmd.Args, []string{Binary(t)}, args)
	return Finish(t, cmd)
}

// Isolated prepares any command to run as in RunIsolated. Words such as NAME=VALUE before it are added to its environment.
func Isolated(t testing.TB, program string, argv ...string) *exec.Cmd {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("agents run only in a network namespace, which needs Linux")
	}
	if testing.Short() {
		t.Skip("a real agent takes seconds to start")
	}
	Tool(t, "unshare")
	if _, err := os.Stat(AgentFile("node_modules/.bin/" + program)); err != nil {
		Missing(t, "the pinned "+program+" is not installed; run testdata/agents/install")
	}
	isolated := AgentFile("isolated")
	if out, err := exec.Command(isolated, "true").CombinedOutput(); err != nil {
		Missing(t, "cannot make a network namespace: "+string(out))
	}
	return commandWithin(t, 4*Patience, append([]string{isolated}, argv...))
}
