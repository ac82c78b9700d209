//go:build unix

package proxy

import (
	"io"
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

	"github.com/mcpmitm/mcpmitm/internal/wire"
)

// watchdog ends a process group once its own input ends, which happens only if the proxy dies. A process that has been
// killed cannot clean up, and the kernel's parent-death signal reaches neither grandchildren nor other systems.
const watchdog = `read _; kill -s TERM -- -$1 && /bin/sleep 1; kill -s KILL -- -$1`

// group is a server's process group.
type group struct {
	id       int
	watchdog *exec.Cmd // nil on a system without a shell

	mu          sync.Mutex
	descendants []int // seen while the server ran; they may have left the group
}

func startGroup(cmd *exec.Cmd) (*group, error) {
	cmd.SysProcAttr = groupAttributes()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	g := &group{id: cmd.Process.Pid}
	dog := exec.Command("/bin/sh", "-c", watchdog, "mcpmitm-watchdog", strconv.Itoa(g.id))
	dog.SysProcAttr, dog.Env = &syscall.SysProcAttr{Setpgid: true}, []string{}
	// The command keeps its end of the pipe open until it is waited for.
	if _, err := dog.StdinPipe(); err == nil && dog.Start() == nil {
		g.watchdog = dog
	}
	return g, nil
}

func (g *group) dismiss() {
	if g.watchdog != nil {
		_ = g.watchdog.Process.Kill()
		_ = g.watchdog.Wait()
	}
}

// signal reports whether the group still has a member.
func (g *group) signal(sig os.Signal) bool {
	number, ok := sig.(syscall.Signal)
	return ok && syscall.Kill(-g.id, number) == nil
}

// noteDescendants looks up the server's descendants while it is still their ancestor. Only Linux lists them cheaply.
func (g *group) noteDescendants() {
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

// survivors lists the living members of the group, and the living descendants that left it.
func (g *group) survivors() []wire.Process {
	g.mu.Lock()
	defer g.mu.Unlock()
	pids := append(g.members(), g.descendants...)
	slices.Sort(pids)
	return living(slices.Compact(pids))
}

func (g *group) members() (pids []int) {
	if !g.signal(syscall.Signal(0)) {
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

// end stops what is left of the group. A descendant that left the group meant to stay, and is left alone.
func (g *group) end(grace time.Duration) {
	if g.signal(syscall.SIGTERM) {
		for deadline := time.Now().Add(grace); len(living(g.members())) > 0 && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
		g.signal(syscall.SIGKILL)
	}
	g.dismiss()
}

func exitOf(state *os.ProcessState) Exit {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return Exit{Code: 128 + int(status.Signal()), Signal: unix.SignalName(status.Signal())}
	}
	return Exit{Code: state.ExitCode()}
}

// hungUp reports whether w is a pipe or socket whose reader has gone.
func hungUp(w io.Writer) (gone bool) {
	conn, ok := w.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) { // fails only once w is closed, which its owner knows
		fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
		_, err := unix.Poll(fds, 0)
		gone = err == nil && fds[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
	})
	return gone
}
