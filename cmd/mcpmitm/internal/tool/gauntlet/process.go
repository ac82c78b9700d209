package gauntlet

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/mcpmitm/mcpmitm/internal/procgroup"
)

const (
	serverVariable = "GAUNTLET_SERVER="
	urlVariable    = "GAUNTLET_URL="
	maxOutput      = 1 << 20 // kept of the start of each stream, and as much again of its end
)

// client is the user's program, running in a process group of its own.
type client struct {
	cmd            *exec.Cmd
	group          *procgroup.Group
	started, ended time.Time
	done           chan struct{} // closed once ended is set
	pipes          [2]*os.File
	output         [2]capture
	reading        sync.WaitGroup
}

func startClient(command, env []string, server, url string) (*client, error) {
	fill := strings.NewReplacer("{server}", server, "{url}", url)
	argv := make([]string, len(command))
	for i, word := range command {
		argv[i] = fill.Replace(word)
	}
	c := &client{cmd: procgroup.Command(argv), done: make(chan struct{})}
	c.cmd.Env = append(slices.Clip(env), serverVariable+server, urlVariable+url)
	c.cmd.SysProcAttr = ownGroup()
	// With pipes of our own, the client's end is known at once even if a child of its own keeps them open.
	stdout, outWriter, outErr := os.Pipe()
	defer outWriter.Close()
	stderr, errWriter, errErr := os.Pipe()
	defer errWriter.Close()
	c.pipes = [2]*os.File{stdout, stderr}
	c.cmd.Stdout, c.cmd.Stderr = outWriter, errWriter
	c.started = time.Now()
	err := errors.Join(outErr, errErr)
	if err == nil {
		c.group, err = procgroup.Start(c.cmd)
	}
	if err != nil {
		c.closePipes()
		return nil, fmt.Errorf("cannot start the client: %w; check the command after --", err)
	}
	for i, pipe := range c.pipes {
		c.reading.Go(func() { _, _ = io.Copy(&c.output[i], pipe) }) // however it ends, that was the output
	}
	go func() {
		defer close(c.done)
		_ = c.cmd.Wait() // the state says all
		c.ended = time.Now()
	}()
	return c, nil
}

// stop ends the client and its group, if they have not ended.
func (c *client) stop() {
	c.group.Signal(os.Kill)
	_ = c.cmd.Process.Kill() // in case it has left the group; it fails if it has ended
	<-c.done
	c.group.End()
}

// collect returns the output of a client that has been stopped.
func (c *client) collect() (stdout, stderr string) {
	giveUp := time.AfterFunc(time.Second, c.closePipes) // a descendant that left the group may hold them
	c.reading.Wait()
	giveUp.Stop()
	c.closePipes()
	return c.output[stdoutStream].String(), c.output[stderrStream].String()
}

func (c *client) closePipes() {
	c.pipes[0].Close()
	c.pipes[1].Close()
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

// killEscaped kills the descendants that left a client's process group. It knows them by the variable that they inherited,
// whose value no other process has.
func killEscaped(servers *sync.Map) {
	all, _ := process.Pids() // where they cannot be listed, the groups were all that could be ended
	for _, pid := range all {
		p := process.Process{Pid: pid}
		env, _ := p.Environ()
		for _, variable := range env {
			if server, ok := strings.CutPrefix(variable, serverVariable); ok {
				if _, ours := servers.Load(server); ours {
					_ = p.Kill() // it may have just ended
				}
			}
		}
	}
}
