package proxy

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/procgroup"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxStderrLine = 64 << 10
	keptStderr    = 4 << 10
	// lastWords is how long an output may stay silent after the server is gone. A daemon that it started may hold the pipe.
	lastWords = 250 * time.Millisecond
)

// child is a server process, in a process group of its own.
type child struct {
	*stdioEnd
	cmd            *exec.Cmd
	group          *procgroup.Group
	stdin          *os.File
	stdout, stderr *output
	stdoutDone     chan struct{}
	stderrDone     chan struct{}

	// Guarded by the proxy's lock.
	reason     wire.Reason
	toldToStop bool // by a signal that was passed on
	faults     []string
	lastStderr []byte
}

// output is the reading end of the server's stdout or stderr.
type output struct {
	*os.File
	orphaned atomic.Bool
}

func (o *output) Read(b []byte) (int, error) {
	if o.orphaned.Load() {
		_ = o.SetReadDeadline(time.Now().Add(lastWords)) // where there are no deadlines, the job's end closes the pipe
	}
	n, err := o.File.Read(b)
	if err != nil {
		o.Close()
	}
	return n, err
}

func (o *output) orphan() {
	o.orphaned.Store(true)
	_ = o.SetReadDeadline(time.Now().Add(lastWords))
}

func (p *Proxy) startChild(s *session) (_ serverEnd, err error) {
	t := &p.opts.Target
	var ours, theirs [3]*os.File
	defer func() {
		for i := range theirs {
			theirs[i].Close()
			if err != nil {
				ours[i].Close()
			}
		}
	}()
	openStdout := os.Pipe
	if t.PTY {
		openStdout = openTerminal
	}
	var errs [3]error
	theirs[0], ours[0], errs[0] = os.Pipe()
	ours[1], theirs[1], errs[1] = openStdout()
	ours[2], theirs[2], errs[2] = os.Pipe()
	if err := errors.Join(errs[:]...); err != nil {
		return nil, fmt.Errorf("cannot connect to the server: %w", err)
	}
	cmd := exec.Command(t.Command[0], t.Command[1:]...)
	cmd.Env, cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = t.Env, t.Dir, theirs[0], theirs[1], theirs[2]
	c := &child{
		cmd: cmd, stdin: ours[0], stdout: &output{File: ours[1]}, stderr: &output{File: ours[2]},
		stdoutDone: make(chan struct{}), stderrDone: make(chan struct{}),
	}
	c.group, err = procgroup.Start(cmd)
	if err != nil {
		return nil, fmt.Errorf("cannot start the server: %w; check the command and its first line", err)
	}
	c.stdioEnd = p.newStdioEnd(s, wire.Server, c.stdout, c.stdin)
	c.closeWrite = func() error {
		c.group.NoteDescendants()
		return c.stdin.Close()
	}
	p.lock()
	p.children[c] = struct{}{}
	p.unlock()
	go c.readStderr()
	return c, nil
}

// readStderr passes the server's stderr on as it comes, and records it line by line.
func (c *child) readStderr() {
	defer close(c.stderrDone)
	p, f := c.p, framer{split: wire.Lines{}, limit: 2 * maxStderrLine}
	buf := make([]byte, 16<<10)
	for err := error(nil); err == nil; {
		var n int
		n, err = c.stderr.Read(buf)
		if n > 0 && p.opts.Target.Stderr != nil {
			_, _ = p.opts.Target.Stderr.Write(buf[:n]) // a closed stderr is no reason to stop reading the server's
		}
		lines := f.feed(buf[:n])
		if err != nil || f.partial.Len() > maxStderrLine {
			lines = append(lines, f.rest()...)
		}
		p.lock()
		p.events.waitForRoom()
		for _, line := range lines {
			p.emit(c.session, &wire.Event{Type: wire.EventStderr, Text: strings.TrimSuffix(line.text, "\n")})
		}
		c.lastStderr = append(c.lastStderr, buf[:n]...)
		c.lastStderr = c.lastStderr[max(len(c.lastStderr)-keptStderr, 0):]
		p.unlock()
	}
}

func (c *child) stop(force bool, reason wire.Reason, faults []string) {
	sig := syscall.SIGTERM
	if force {
		sig = syscall.SIGKILL
	}
	if _, running := c.p.children[c]; running && reason == wire.ReasonLingered {
		c.p.notice(c.session, "the server was still running %v after its input ended (--grace); stopping it", c.p.opts.Grace)
	}
	c.faults = append(c.faults, faults...)
	c.signal(sig, reason)
}

func (c *child) signal(sig os.Signal, reason wire.Reason) {
	if _, running := c.p.children[c]; !running {
		return
	}
	if reason != "" {
		c.reason = reason
	}
	c.toldToStop = c.toldToStop || sig == os.Interrupt || sig == syscall.SIGTERM || sig == syscall.SIGHUP || sig == syscall.SIGQUIT
	c.group.Signal(sig)
}

func (c *child) wait(sup *supervisor) Exit {
	p := c.p
	_ = c.cmd.Wait() // the state says all
	exit := procgroup.ExitOf(c.cmd.ProcessState)
	exited := time.Now()
	p.lock()
	delete(p.children, c)
	if c.reason == wire.ReasonSignal && !c.toldToStop && exit.Signal == "" {
		c.reason = "" // it outlived a signal such as USR1, which excuses nothing
	}
	signalled := c.reason == wire.ReasonSignal
	p.unlock()
	if signalled {
		sup.hurry() // whoever sent the signal is waiting for the proxy
	}
	c.stdin.Close()

	survivors := c.group.Survivors()
	for pause := time.Millisecond; len(survivors) > 0 && time.Since(exited) < p.opts.Grace; pause = min(2*pause, 100*time.Millisecond) {
		time.Sleep(pause)
		survivors = c.group.Survivors()
	}
	c.group.End(p.opts.Grace)
	c.stdout.orphan()
	c.stderr.orphan()
	<-c.stderrDone
	sup.await(c.stdoutDone) // so that the recording has the server's last words before its exit

	p.lock()
	defer p.unlock()
	p.emit(c.session, &wire.Event{Type: wire.EventExit, Exit: &exit, Reason: c.reason, Faults: c.faults})
	if len(survivors) > 0 {
		p.emit(c.session, &wire.Event{Type: wire.EventSurvivors, Survivors: survivors})
	}
	return exit
}

func (c *child) read() {
	defer close(c.stdoutDone)
	c.stdioEnd.read()
}
