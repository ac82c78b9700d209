//go:build unix

package gauntlet

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/mcpmitm/mcpmitm/internal/wire"
)

func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func killGroup(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) } // it fails if nothing is left

func exitOf(state *os.ProcessState) wire.Exit {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return wire.Exit{Code: 128 + int(status.Signal()), Signal: unix.SignalName(status.Signal())}
	}
	return wire.Exit{Code: state.ExitCode()}
}
