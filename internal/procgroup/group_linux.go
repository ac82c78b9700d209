package procgroup

import "syscall"

// groupAttributes also has the kernel end the command with this process, which covers the moment before the watchdog knows it.
func groupAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
