//go:build unix

package control

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestASuspendedProxyIsNamedAndNotWaitedFor(t *testing.T) {
	cmd := exec.Command("sleep", "600")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	socket := fmt.Sprintf("/state/control/%d-abcde.sock", cmd.Process.Pid)
	if got := patienceFor(t.Context(), socket); got != findTimeout {
		t.Errorf("a running proxy is given %v", got)
	}
	if err := cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	if _, err := syscall.Wait4(cmd.Process.Pid, nil, syscall.WUNTRACED, nil); err != nil {
		t.Fatal(err)
	}
	if got := patienceFor(t.Context(), socket); got != stoppedTimeout {
		t.Errorf("a suspended proxy is given %v", got)
	}

	stateDir := serving(t)
	listenBeside(t, stateDir, filepath.Base(socket))
	for _, to := range []string{fmt.Sprint(cmd.Process.Pid), "files"} {
		_, err := Choose(t.Context(), []string{stateDir}, to)
		if want := fmt.Sprintf("pid %d is suspended", cmd.Process.Pid); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("--to %s: %v", to, err)
		}
	}
}
