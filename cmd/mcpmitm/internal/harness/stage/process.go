package stage

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/procgroup"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	serverVariable = "GAUNTLET_SERVER="
	urlVariable    = "GAUNTLET_URL="

	// lastWordsTime is how long the output of a client that failed may take to arrive, if a descendant holds it open.
	lastWordsTime = 200 * time.Millisecond
)

// Client says how to start the user's program. On a stage with a host, only Stdout and Stderr are used.
type Client struct {
	Command []string // with {server}, {url} or {model} in it
	Env     []string

	Stdin          *os.File // nil for none
	Stdout, Stderr *os.File // each, if set, gets that stream as it comes
	// AtTerminal hands the three files to the client as they are, and keeps it in this process's group, where it may read from
	// the terminal and gets the signals of its keys. Its output is then not kept.
	AtTerminal bool

	dir string
}

// Process is a client that has been started.
type Process struct {
	Started time.Time

	// These are set once the client has ended.
	Ended     time.Time
	Exit      wire.Exit
	Reason    wire.Reason // empty if it ended by itself
	LastWords []string    // if it failed or was stopped

	stage          *Stage
	command        []string // as the user gave it
	cmd            *exec.Cmd
	group          *procgroup.Group // nil at a terminal
	running        context.Context
	stopping       atomic.Pointer[wire.Reason]
	stdout, stderr output
	outputRead     chan struct{}
}

// Start starts the client. The caller must Finish it.
func (s *Stage) Start(c Client) (*Process, error) {
	p := &Process{stage: s, command: c.Command, outputRead: make(chan struct{})}
	c, err := s.complete(c)
	if err != nil {
		return nil, err
	}
	p.Started = time.Now()
	p.cmd = procgroup.Command(context.Background(), c.dir, c.Command...)
	p.cmd.Env = slices.Concat(c.Env, s.env, []string{serverVariable + s.Server, urlVariable + s.URL})
	if c.Stdin != nil {
		p.cmd.Stdin = c.Stdin
	}
	if c.AtTerminal {
		p.cmd.Stdout, p.cmd.Stderr = c.Stdout, c.Stderr
		err = p.cmd.Start()
	} else {
		err = p.startInGroup(c)
	}
	if err != nil {
		p.closePipes()
		return nil, fmt.Errorf("cannot start the client: %w; check the command after --", err)
	}
	running, ended := context.WithCancel(context.Background())
	p.running = running
	go p.readOutput()
	go func() {
		defer ended()
		p.wait()
	}()
	return p, nil
}

func (p *Process) startInGroup(c Client) error {
	p.stdout.echo, p.stderr.echo = c.Stdout, c.Stderr
	stdout, err := p.stdout.open()
	if err != nil {
		return err
	}
	defer stdout.Close()
	stderr, err := p.stderr.open()
	if err != nil {
		return err
	}
	defer stderr.Close()
	p.cmd.Stdout, p.cmd.Stderr = stdout, stderr
	if sameFile(c.Stdout, c.Stderr) {
		p.cmd.Stderr = stdout // two pipes would lose the order of the lines
	}
	shieldFromKeys(p.cmd)
	p.group, err = procgroup.Start(p.cmd)
	return err
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (p *Process) readOutput() {
	defer close(p.outputRead)
	var reading sync.WaitGroup
	for _, o := range []*output{&p.stdout, &p.stderr} {
		if o.pipe != nil {
			reading.Go(func() { _, _ = io.Copy(o, o.pipe) }) // however it ends, that was the output
		}
	}
	reading.Wait()
}

// wait records the client's end.
func (p *Process) wait() {
	_ = p.cmd.Wait() // the state says all
	p.Ended = time.Now()
	p.Exit = procgroup.ExitOf(p.cmd.ProcessState)
	p.stage.clientEnded.Store(&p.Ended)
	if reason := p.stopping.Load(); reason != nil {
		p.Reason = *reason
	}
	if p.Exit.Code != 0 {
		select {
		case <-p.outputRead:
		case <-time.After(lastWordsTime):
		}
		p.LastWords = lastWords(p.stage.secrets, &p.stdout, &p.stderr)
	}
	if p.stage.model != nil {
		p.stage.model.Close() // so that all its events come before the client's end
	}
	exit := p.Exit
	p.stage.Note(wire.Event{Type: wire.EventClientExit, Exit: &exit, Reason: p.Reason, Text: strings.Join(p.LastWords, "\n")})
}

// While returns a context that also ends when the client does.
func (p *Process) While(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	context.AfterFunc(p.running, cancel)
	return ctx, cancel
}

// NoteInterrupted says that the client's end is the user's doing, who has sent it a signal.
func (p *Process) NoteInterrupted() { p.stopping.CompareAndSwap(nil, new(wire.ReasonSignal)) }

// Signal sends a signal to the client, and to its group if it has one.
func (p *Process) Signal(sig os.Signal) {
	if p.group != nil {
		p.group.Signal(sig)
	} else {
		_ = p.cmd.Process.Signal(sig) // it fails if the client has ended
	}
}

// Finish ends the client, its group and its sessions, if they have not ended, and returns what the client wrote.
func (p *Process) Finish() (stdout, stderr string) {
	p.stage.clearing.Store(true)
	p.stopping.CompareAndSwap(nil, new(wire.ReasonShutdown))
	p.Signal(os.Kill)
	_ = p.cmd.Process.Kill() // in case it has left the group; it fails if it has ended
	<-p.running.Done()
	if p.group != nil {
		p.group.End()
	}
	p.stage.cancel()
	p.awaitOutput()
	p.closePipes()
	<-p.outputRead
	return p.stdout.String(), p.stderr.String()
}

// awaitOutput waits for a slow reader of the output, but not for a descendant that left the group and holds it open.
func (p *Process) awaitOutput() {
	for {
		select {
		case <-p.outputRead:
			return
		case <-time.After(time.Second):
		}
		if !p.stdout.echoing.Load() && !p.stderr.echoing.Load() {
			return
		}
	}
}

func (p *Process) closePipes() {
	p.stdout.pipe.Close()
	p.stderr.pipe.Close()
}
