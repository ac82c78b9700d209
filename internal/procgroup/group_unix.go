//go:build unix

package procgroup

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// watchdog ends a process group once its own input ends, which happens only if this process dies. A process that has been
// killed cannot clean up, and the kernel's parent-death signal reaches neither grandchildren nor other systems.
const watchdog = `read _; kill -s TERM -- -$1 && /bin/sleep 1; kill -s KILL -- -$1`

// Group is a command's process group.
type Group struct {
	id       int
	watchdog *exec.Cmd // nil on a system without a shell

	mu          sync.Mutex
	descendants []int // seen while the command ran; they may have left the group
}

// Start starts a command in a group of its own.
func Start(cmd *exec.Cmd) (*Group, error) {
	cmd.SysProcAttr = groupAttributes()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	g := &Group{id: cmd.Process.Pid}
	dog := exec.Command("/bin/sh", "-c", watchdog, "mcpmitm-watchdog", strconv.Itoa(g.id))
	dog.SysProcAttr, dog.Env = &syscall.SysProcAttr{Setpgid: true}, []string{}
	// exec.Cmd keeps our end of the pipe open until the watchdog is waited for.
	_, err := dog.StdinPipe()
	if err == nil {
		err = dog.Start()
	}
	if err == nil {
		g.watchdog = dog
	}
	return g, nil
}

func (g *Group) stopWatchdog() {
	if g.watchdog != nil {
		_ = g.watchdog.Process.Kill()
		_ = g.watchdog.Wait()
	}
}

// Signal sends a signal to every member of the group, and reports whether there was one.
func (g *Group) Signal(sig os.Signal) bool {
	number, ok := sig.(syscall.Signal)
	return ok && syscall.Kill(-g.id, number) == nil
}

// NoteDescendants looks up the command's descendants while it is still their ancestor. Only Linux lists them cheaply.
func (g *Group) NoteDescendants() {
	found := []int{g.id}
	for i := 0; i < len(found) && i < 1000; i++ {
		lists, _ := filepath.Glob("/proc/" + strconv.Itoa(found[i]) + "/task/*/children")
		for _, list := range lists {
			text, _ := os.ReadFile(list)
			for word := range strings.FieldsSeq(string(text)) {
				if pid, err := strconv.Atoi(word); err == nil {
					found = append(found, pid)
				}
			}
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.descendants = found[1:]
}

// Survivors lists the living members of the group, and the living descendants that left it.
func (g *Group) Survivors() []wire.Process {
	g.mu.Lock()
	defer g.mu.Unlock()
	pids := append(g.members(), g.descendants...)
	slices.Sort(pids)
	return living(slices.Compact(pids))
}

func (g *Group) members() (pids []int) {
	if !g.Signal(syscall.Signal(0)) { // signal 0 only asks
		return nil
	}
	all, _ := process.Pids()
	for _, pid := range all {
		if id, err := syscall.Getpgid(int(pid)); err == nil && id == g.id {
			pids = append(pids, int(pid))
		}
	}
	return pids
}

func living(pids []int) (list []wire.Process) {
	for _, pid := range pids {
		p := process.Process{Pid: int32(pid)}
		if status, err := p.Status(); err == nil && !slices.Contains(status, process.Zombie) {
			name, _ := p.Name()
			list = append(list, wire.Process{PID: pid, Name: name})
		}
	}
	return list
}

// End stops what is left of the group. A descendant that left the group meant to stay, and is left alone.
func (g *Group) End(grace time.Duration) {
	anyLeft := g.Signal(syscall.SIGTERM)
	if anyLeft {
		deadline := time.Now().Add(grace)
		for len(living(g.members())) > 0 && time.Now().Before(deadline) {
			time.Sleep(10 * time.Millisecond)
		}
		g.Signal(syscall.SIGKILL)
	}
	g.stopWatchdog()
}

// ExitOf says how a process ended.
func ExitOf(state *os.ProcessState) wire.Exit {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return wire.Exit{Code: 128 + int(status.Signal()), Signal: unix.SignalName(status.Signal())}
	}
	return wire.Exit{Code: state.ExitCode()}
}
