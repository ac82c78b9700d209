package procgroup

import (
	"errors"
	"os"
	"os/exec"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Group is a job object, which Windows ends with this process.
type Group struct{ job windows.Handle }

// Start starts a command in a job of its own.
func Start(cmd *exec.Cmd) (*Group, error) {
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
	_ = cmd.Process.WithHandle(func(h uintptr) { // fails only if the command has ended already
		_ = windows.AssignProcessToJobObject(job, windows.Handle(h))
	})
	return &Group{job}, nil
}

// Signal ends the job, since Windows has no signals to pass on.
func (g *Group) Signal(os.Signal) { _ = windows.TerminateJobObject(g.job, 1) }

func (g *Group) SignalLeader(sig os.Signal) { g.Signal(sig) }
func (g *Group) TreeWasSignalled() bool     { return false }
func (g *Group) HasMembers() bool           { return false }
func (g *Group) EndAfter(int)               { g.End() }
func (g *Group) NoteDescendants()           {}
func (g *Group) Survivors() []wire.Process  { return nil }
func (g *Group) pids() []int                { return nil }
func (g *Group) End()                       { _ = windows.CloseHandle(g.job) }

// ExitOf says how a process ended.
func ExitOf(state *os.ProcessState) wire.Exit { return wire.Exit{Code: state.ExitCode()} }
