package gauntlet

import (
	"os"
	"syscall"

	"github.com/mcpmitm/mcpmitm/internal/wire"
)

func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// killGroup leaves the client's descendants to sweep.
func killGroup(p *os.Process) { _ = p.Kill() } // it fails if the client has ended

func exitOf(state *os.ProcessState) wire.Exit { return wire.Exit{Code: state.ExitCode()} }
