package stage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/procgroup"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	serverVariable = "GAUNTLET_SERVER="
	urlVariable    = "GAUNTLET_URL="
	maxOutput      = 1 << 20 // kept of the start of each stream, and as much again of its end
)

// Client says how to start the user's program.
type Client struct {
	Command []string // with {server} or {url} in it
	Env     []string
}

// Process is a client that runs in a process group of its own.
type Process struct {
	Started time.Time
	Ended   time.Time // this and Exit are set once the client has ended
	Exit    wire.Exit

	running context.Context
	stage   *Stage
	cmd     *exec.Cmd
	group   *procgroup.Group
	pipes   [2]*os.File // stdout and stderr
	output  [2]capture
	reading sync.WaitGroup
}

// Start starts the client. The caller must Finish it.
func (s *Stage) Start(c Client) (*Process, error) {
	fill := strings.NewReplacer("{server}", s.Server, "{url}", s.URL)
	argv := make([]string, len(c.Command))
	for i, word := range c.Command {
		argv[i] = fill.Replace(word)
	}
	p := &Process{stage: s, cmd: procgroup.Command(argv)}
	p.cmd.Env = slices.Concat(c.Env, s.env, []string{serverVariable + s.Server, urlVariable + s.URL})
	p.cmd.SysProcAttr = ownGroup()
	// With pipes of our own, the client's end is known at once even if a child of its own keeps them open.
	stdout, outWriter, outErr := os.Pipe()
	defer outWriter.Close()
	stderr, errWriter, errErr := os.Pipe()
	defer errWriter.Close()
	p.pipes = [2]*os.File{stdout, stderr}
	p.cmd.Stdout, p.cmd.Stderr = outWriter, errWriter
	p.Started = time.Now()
	err := errors.Join(outErr, errErr)
	if err == nil {
		p.group, err = procgroup.Start(p.cmd)
	}
	if err != nil {
		p.closePipes()
		return nil, fmt.Errorf("cannot start the client: %w; check the command after --", err)
	}
	for i, pipe := range p.pipes {
		p.reading.Go(func() { _, _ = io.Copy(&p.output[i], pipe) }) // however it ends, that was the output
	}
	running, ended := context.WithCancel(context.Background())
	p.running = running
	go func() {
		defer ended()
		_ = p.cmd.Wait() // the state says all
		p.Ended, p.Exit = time.Now(), procgroup.ExitOf(p.cmd.ProcessState)
	}()
	return p, nil
}

// While returns a context that also ends when the client does.
func (p *Process) While(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	context.AfterFunc(p.running, cancel)
	return ctx, cancel
}

// Finish ends the client, its group and its sessions, if they have not ended, and returns what the client wrote.
func (p *Process) Finish() (stdout, stderr string) {
	p.group.Signal(os.Kill)
	_ = p.cmd.Process.Kill() // in case it has left the group; it fails if it has ended
	<-p.running.Done()
	p.group.End()
	p.stage.cancel()
	giveUp := time.AfterFunc(time.Second, p.closePipes) // a descendant that left the group may hold them
	p.reading.Wait()
	giveUp.Stop()
	p.closePipes()
	return p.output[0].String(), p.output[1].String()
}

func (p *Process) closePipes() {
	p.pipes[0].Close()
	p.pipes[1].Close()
}

// capture keeps the start and the end of what is written to it.
type capture struct{ start, end []byte }

func (c *capture) Write(p []byte) (int, error) {
	n := min(len(p), maxOutput-len(c.start))
	c.start = append(c.start, p[:n]...)
	c.end = append(c.end, p[n:]...)
	c.end = c.end[max(len(c.end)-maxOutput, 0):]
	return len(p), nil
}

func (c *capture) String() string { return string(c.start) + string(c.end) }
