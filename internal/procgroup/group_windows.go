package procgroup

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// resumeProcess needs only a process's handle. Package os does not give that of its first thread.
var resumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

// Group is a job object, which Windows ends with this process. A descendant leaves it only by asking to, and
// could not be started at all if that were refused.
type Group struct {
	mu  sync.Mutex
	job windows.Handle // zero after End, since the number may come to mean another object
}

// Start starts a Command in a job of its own.
func Start(cmd *exec.Cmd) (*Group, error) {
	job, err := newJob()
	if err != nil {
		return nil, err
	}
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_SUSPENDED // or it could start a child before it is in the job
	if err := cmd.Start(); err != nil {
		_ = windows.CloseHandle(job)
		return nil, err
	}
	_ = cmd.Process.WithHandle(func(process uintptr) { // these fail only if somebody has killed the command already
		_ = windows.AssignProcessToJobObject(job, windows.Handle(process))
		_, _, _ = resumeProcess.Call(process)
	})
	return &Group{job: job}, nil
}

func newJob() (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	limits := new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)
	defer pin(limits).Unpin()
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(limits)), uint32(unsafe.Sizeof(*limits)))
	if err != nil {
		return 0, errors.Join(err, windows.CloseHandle(job))
	}
	return job, nil
}

// pin keeps a value in place for a call that takes its address as a number, which would not follow a stack that moves.
func pin[T any](value *T) *runtime.Pinner {
	pinner := new(runtime.Pinner)
	pinner.Pin(value)
	return pinner
}

// Signal ends the job, since Windows has no signals to pass on.
func (g *Group) Signal(os.Signal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	_ = windows.TerminateJobObject(g.job, 1) // it fails after End
}

// End kills what is left of the job.
func (g *Group) End() {
	g.mu.Lock()
	defer g.mu.Unlock()
	_ = windows.CloseHandle(g.job) // it fails the second time
	g.job = 0
}

// Survivors lists the living members of the job, but for the console's host, which Windows itself starts and ends.
func (g *Group) Survivors() (list []wire.Process) {
	for _, pid := range g.members() {
		name, alive := programOf(uint32(pid))
		if alive && !strings.EqualFold(name, "conhost.exe") {
			list = append(list, wire.Process{PID: int(pid), Name: name})
		}
	}
	return list
}

// processIDList is JOBOBJECT_BASIC_PROCESS_ID_LIST.
type processIDList struct {
	assigned, listed uint32
	pids             [1000]uintptr
}

func (g *Group) members() []uintptr {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.job == 0 { // which would ask about the job of this process
		return nil
	}
	list := new(processIDList)
	defer pin(list).Unpin()
	_ = windows.QueryInformationJobObject(g.job, windows.JobObjectBasicProcessIdList, // with too many, it lists the first
		uintptr(unsafe.Pointer(list)), uint32(unsafe.Sizeof(*list)), nil)
	return list.pids[:list.listed]
}

func programOf(pid uint32) (name string, alive bool) {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION|windows.SYNCHRONIZE, false, pid)
	if err != nil {
		return "", false
	}
	defer windows.CloseHandle(process) //nolint:errcheck // it was only read
	path := make([]uint16, 1024)
	size := uint32(len(path))
	_ = windows.QueryFullProcessImageName(process, 0, &path[0], &size) // the pid alone will do
	state, _ := windows.WaitForSingleObject(process, 0)
	return filepath.Base(windows.UTF16ToString(path)), state == uint32(windows.WAIT_TIMEOUT)
}

func (g *Group) HasMembers() bool           { return len(g.Survivors()) > 0 }
func (g *Group) SignalLeader(sig os.Signal) { g.Signal(sig) }
func (g *Group) TreeWasSignalled() bool     { return false }
func (g *Group) EndAfter(int)               { g.End() }
func (g *Group) NoteDescendants()           {}

// pids gives a Stopwatch nothing to watch, since Windows does not say how long a thread waited for a processor.
func (g *Group) pids() []int { return nil }

// ExitOf says how a process ended.
func ExitOf(state *os.ProcessState) wire.Exit { return wire.Exit{Code: state.ExitCode()} }
