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

	"github.com/mcpmitm/mcpmitm/internal/framing"
	"github.com/mcpmitm/mcpmitm/internal/procgroup"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxStderrLine = 64 << 10
	keptStderr    = 4 << 10
	// outputLinger is how long an output may stay silent after the server is gone. A daemon that it started may hold the pipe.
	outputLinger = 250 * time.Millisecond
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
	serverGone atomic.Bool
}

func (o *output) Read(b []byte) (int, error) {
	if o.serverGone.Load() {
		_ = o.SetReadDeadline(time.Now().Add(outputLinger)) // where there are no deadlines, the job's end closes the pipe
	}
	n, err := o.File.Read(b)
	if err != nil {
		o.Close()
	}
	return n, err
}

// expectEnd makes reads fail after a short silence.
func (o *output) expectEnd() {
	o.serverGone.Store(true)
	_ = o.SetReadDeadline(time.Now().Add(outputLinger))
}

// stdioFiles is one end of each of a process's three streams.
type stdioFiles struct{ stdin, stdout, stderr *os.File }

func (f stdioFiles) close() {
	f.stdin.Close()
	f.stdout.Close()
	f.stderr.Close()
}

func (p *Proxy) startChild(s *session) (_ serverEnd, err error) {
	t := &p.opts.Target
	var ours, theirs stdioFiles
	defer func() {
		theirs.close()
		if err != nil {
			ours.close()
		}
	}()
	openStdout := os.Pipe
	if t.PTY {
		openStdout = openTerminal
	}
	var stdinErr, stdoutErr, stderrErr error
	theirs.stdin, ours.stdin, stdinErr = os.Pipe()
	ours.stdout, theirs.stdout, stdoutErr = openStdout()
	ours.stderr, theirs.stderr, stderrErr = os.Pipe()
	if err := errors.Join(stdinErr, stdoutErr, stderrErr); err != nil {
		return nil, fmt.Errorf("cannot connect to the server: %w", err)
	}
	cmd := exec.Command(t.Command[0], t.Command[1:]...)
	cmd.Env, cmd.Dir = t.Env, t.Dir
	cmd.Stdin = theirs.stdin
	cmd.Stdout, cmd.Stderr = theirs.stdout, theirs.stderr
	c := &child{
		cmd: cmd, stdin: ours.stdin, stdout: &output{File: ours.stdout}, stderr: &output{File: ours.stderr},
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
	p, f := c.p, framing.Framer{Split: wire.Lines{}, Limit: 2 * maxStderrLine}
	buf := make([]byte, 16<<10)
	for err := error(nil); err == nil; {
		var n int
		n, err = c.stderr.Read(buf)
		if n > 0 && p.opts.Target.Stderr != nil {
			_, _ = p.opts.Target.Stderr.Write(buf[:n]) // a closed stderr is no reason to stop reading the server's
		}
		lines := f.Feed(buf[:n])
		if err != nil || len(f.Partial()) > maxStderrLine {
			lines = append(lines, f.Rest()...)
		}
		p.lock()
		p.events.waitForRoom()
		for _, line := range lines {
			p.emit(c.session, &wire.Event{Type: wire.EventStderr, Text: strings.TrimSuffix(line.Text, "\n")})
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
	switch sig {
	case os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT:
		c.toldToStop = true
	}
	c.group.Signal(sig)
}

func (c *child) wait(sup *supervisor) Exit {
	p := c.p
	_ = c.cmd.Wait() // ProcessState has the outcome
	exit := procgroup.ExitOf(c.cmd.ProcessState)
	exited := time.Now()
	p.lock()
	delete(p.children, c)
	if c.reason == wire.ReasonSignal && !c.toldToStop && exit.Signal == "" {
		c.reason = "" // a signal such as USR1 did not end it, so its exit is its own doing
	}
	signalled := c.reason == wire.ReasonSignal
	p.unlock()
	if signalled {
		sup.hurry() // whoever sent the signal is waiting for the proxy
	}
	c.stdin.Close()

	survivors := c.group.Survivors()
	pause := time.Millisecond
	for len(survivors) > 0 && time.Since(exited) < p.opts.Grace {
		time.Sleep(pause)
		pause = min(2*pause, 100*time.Millisecond)
		survivors = c.group.Survivors()
	}
	c.group.End(p.opts.Grace)
	c.stdout.expectEnd()
	c.stderr.expectEnd()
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
