//go:build unix

package procgroup

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// watchdog ends a process group once its own input ends, as it does if this process dies. A process that has been killed
// cannot clean up, and the kernel's parent-death signal reaches neither grandchildren nor other systems. Its first line of
// input names the group, and a second gives the group that many seconds.
const watchdog = `read group || exit
read seconds
while [ $((seconds -= 1)) -ge 0 ] && kill -s 0 -- -$group; do /bin/sleep 1; done
kill -s TERM -- -$group && /bin/sleep 1
kill -s KILL -- -$group`

// Group is a command's process group.
type Group struct {
	id            int
	leader        *os.Process
	watchdog      *exec.Cmd // nil on a system without a shell
	toWatchdog    io.Writer
	treeSignalled bool

	mu sync.Mutex
	// descendants were seen while the command ran, and may have left the group. A handle, unlike a number, cannot come
	// to mean another process.
	descendants map[int]*os.Process
}

// Start starts a command in a group of its own.
func Start(cmd *exec.Cmd) (*Group, error) {
	g := &Group{descendants: map[int]*os.Process{}}
	g.startWatchdog() // first, so that whoever signals this process's children in order reaches it before the command
	cmd.SysProcAttr = groupAttributes()
	if err := cmd.Start(); err != nil {
		g.stopWatchdog()
		return nil, err
	}
	g.id, g.leader = cmd.Process.Pid, cmd.Process
	if g.watchdog != nil {
		fmt.Fprintln(g.toWatchdog, g.id)
	}
	return g, nil
}

func (g *Group) startWatchdog() {
	dog := exec.Command("/bin/sh", "-c", watchdog, "mcpmitm-watchdog")
	dog.SysProcAttr, dog.Env = &syscall.SysProcAttr{Setpgid: true}, []string{}
	// exec.Cmd keeps our end of the pipe open until the watchdog is waited for.
	toDog, err := dog.StdinPipe()
	if err == nil {
		err = dog.Start()
	}
	if err == nil {
		g.watchdog, g.toWatchdog = dog, toDog
	}
}

func (g *Group) stopWatchdog() {
	if g.watchdog != nil {
		_ = g.watchdog.Process.Kill()
		_ = g.watchdog.Wait()
		g.treeSignalled = ExitOf(g.watchdog.ProcessState).Signal == "SIGTERM"
	}
}

// TreeWasSignalled reports, after End, whether somebody sent TERM to all the descendants of this process. The watchdog is
// one of them, and nobody has another reason to signal it.
func (g *Group) TreeWasSignalled() bool { return g.treeSignalled }

// Signal sends a signal to every member of the group.
func (g *Group) Signal(sig os.Signal) {
	if number, ok := sig.(syscall.Signal); ok {
		_ = syscall.Kill(-g.id, number) // there may be none left
	}
}

// SignalLeader sends a signal to the command's own process.
func (g *Group) SignalLeader(sig os.Signal) {
	_ = g.leader.Signal(sig) // it may have ended
}

func (g *Group) has(pid int) bool {
	id, err := syscall.Getpgid(pid)
	return err == nil && id == g.id
}

func exists(p *os.Process) bool { return p.Signal(syscall.Signal(0)) == nil } // signal 0 only asks

// NoteDescendants looks up the command's descendants while it is still their ancestor. Only Linux lists them cheaply.
func (g *Group) NoteDescendants() {
	if !exists(g.leader) {
		return
	}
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
	for _, pid := range found[1:] {
		if known := g.descendants[pid]; known == nil || !exists(known) {
			g.descendants[pid], _ = os.FindProcess(pid) // never fails on Unix
		}
	}
}

// Survivors lists the living members of the group, and the living descendants that left it.
func (g *Group) Survivors() []wire.Process { return living(g.pids()) }

func (g *Group) pids() []int {
	pids := g.members()
	g.mu.Lock()
	defer g.mu.Unlock()
	for pid, descendant := range g.descendants {
		if exists(descendant) {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}

func (g *Group) members() (pids []int) {
	if err := syscall.Kill(-g.id, 0); err != nil {
		return nil
	}
	all, _ := process.Pids()
	for _, pid := range all {
		if g.has(int(pid)) {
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

// HasMembers reports whether any member of the group is alive.
func (g *Group) HasMembers() bool { return len(living(g.members())) > 0 }

// End kills what is left of the group. A descendant that left the group may be meant to stay, and is left alone.
func (g *Group) End() {
	g.Signal(syscall.SIGKILL)
	g.stopWatchdog()
	g.forgetDescendants()
}

// EndAfter is like End, but returns at once. The group gets TERM after so many seconds and then KILL, even if this process
// has exited by then.
func (g *Group) EndAfter(seconds int) {
	if g.watchdog == nil {
		g.End()
		return
	}
	if _, err := fmt.Fprintln(g.toWatchdog, seconds); err != nil { // somebody has ended it
		g.End()
		return
	}
	go g.watchdog.Wait() //nolint:errcheck // it ends with the group
	g.forgetDescendants()
}

func (g *Group) forgetDescendants() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, descendant := range g.descendants {
		_ = descendant.Release()
	}
	clear(g.descendants)
}

// ExitOf says how a process ended.
func ExitOf(state *os.ProcessState) wire.Exit {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return wire.Exit{Code: 128 + int(status.Signal()), Signal: unix.SignalName(status.Signal())}
	}
	return wire.Exit{Code: state.ExitCode()}
}
