package proxy

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/mcpmitm/mcpmitm/internal/wire"
)

// group is a job object, which Windows ends with the proxy.
type group struct{ job windows.Handle }

func startGroup(cmd *exec.Cmd) (*group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, windows.CloseHandle(job))
	}
	_ = cmd.Process.WithHandle(func(h uintptr) { // fails only if the server has ended already
		_ = windows.AssignProcessToJobObject(job, windows.Handle(h))
	})
	return &group{job}, nil
}

// signal ends the job, since Windows has no signals to pass on.
func (g *group) signal(os.Signal) bool { return windows.TerminateJobObject(g.job, 1) == nil }

func (g *group) noteDescendants()          {}
func (g *group) survivors() []wire.Process { return nil }
func (g *group) end(time.Duration)         { _ = windows.CloseHandle(g.job) }

func exitOf(state *os.ProcessState) Exit { return Exit{Code: state.ExitCode()} }

func hungUp(io.Writer) bool { return false }

func openTerminal() (*os.File, *os.File, error) {
	return nil, nil, errors.New("--pty is not available on Windows; leave it out")
}
