package proxy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/procgroup"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// outputLinger is how long an output may stay silent after the server is gone. A daemon that it started may hold the pipe.
const outputLinger = 250 * time.Millisecond

var errNoTerminal = flagerr.Errorf("pty", "--pty is not available on Windows; leave it out")

// child is a server process, in a process group of its own.
type child struct {
	*stdioEnd
	cmd            *exec.Cmd
	group          *procgroup.Group
	stdin          *os.File
	stdout, stderr *output
	stdoutDone     chan struct{}
	stderrDone     chan struct{}
	// The reads of stderr that have begun to take something, and those whose lines have become events.
	stderrTaken, stderrRecorded atomic.Int64

	// Guarded by the proxy's lock.
	reason     wire.Reason
	exited     bool // its descendants may live on
	dismissed  bool // the proxy closed its stdin, though neither it nor its client had ended a stream
	abandoned  bool // it lingered, and its client had time to stop it and did not
	toldToStop stopRequest
	faults     []string
	lastStderr []byte
}

// output is the reading end of the server's stdout or stderr.
type output struct {
	*os.File
	linger atomic.Int64 // a time.Duration; zero until the server is gone

	onInput func() // if set, it is called before a read takes anything out of the pipe
}

func (o *output) Read(b []byte) (int, error) {
	if linger := time.Duration(o.linger.Load()); linger > 0 {
		_ = o.SetReadDeadline(time.Now().Add(linger)) // where there are no deadlines, the job's end closes the pipe
	}
	if o.onInput != nil {
		awaitInput(o.File)
		o.onInput()
	}
	n, err := o.File.Read(b)
	if errors.Is(err, os.ErrDeadlineExceeded) && hasInput(o.File) { // it was the proxy that was late
		_ = o.SetReadDeadline(time.Time{})
		n, err = o.File.Read(b)
	}
	if err != nil {
		o.Close()
	}
	return n, err
}

func (o *output) CloseRead() error { return o.Close() }

// expectEnd makes reads fail after a silence of the given length.
func (o *output) expectEnd(linger time.Duration) {
	o.linger.Store(int64(linger))
	_ = o.SetReadDeadline(time.Now().Add(linger))
}

func (o *output) serverGone() bool { return o.linger.Load() > 0 }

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
			p.note(s, &wire.Event{Type: wire.EventStartFailed, Text: err.Error()})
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
	if errors.Is(stdoutErr, errNoTerminal) {
		return nil, stdoutErr
	}
	if err := errors.Join(stdinErr, stdoutErr, stderrErr); err != nil {
		return nil, fmt.Errorf("cannot connect to the server: %w; raise the limit on open files", err)
	}
	c := &child{
		stdin: ours.stdin, stdout: &output{File: ours.stdout}, stderr: &output{File: ours.stderr},
		stdoutDone: make(chan struct{}), stderrDone: make(chan struct{}),
	}
	err = c.start(t, t.Command, theirs)
	if errors.Is(err, syscall.ENOEXEC) && isText(c.cmd) {
		// Shells and Node run a script that has no #! line with sh.
		err = c.start(t, append([]string{"/bin/sh", c.cmd.Path}, t.Command[1:]...), theirs)
	}
	if err != nil {
		return nil, procgroup.ExplainStart(t.Command[0], t.Dir, err)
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

func (c *child) start(t *Target, argv []string, files stdioFiles) (err error) {
	c.cmd = procgroup.Command(context.Background(), t.Dir, argv...)
	c.cmd.Env = t.Env
	c.cmd.Stdin = files.stdin
	c.cmd.Stdout, c.cmd.Stderr = files.stdout, files.stderr
	c.group, err = procgroup.Start(c.cmd)
	return err
}

// isText tells a script from a program for another kind of machine.
func isText(cmd *exec.Cmd) bool {
	path := cmd.Path
	if !filepath.IsAbs(path) {
		path = filepath.Join(cmd.Dir, path)
	}
	content, err := os.ReadFile(path)
	return err == nil && !slices.Contains(content, 0)
}

func (c *child) read() {
	defer close(c.stdoutDone)
	c.stdioEnd.read()
}
