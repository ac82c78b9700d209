package driver

import (
	"fmt"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/crash"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// process is a connection that may have a child process behind it, as a proxy's client does.
type process interface {
	PID() int
	Kill()
	Wait() wire.Exit
	Stderr() string
}

func (c *Client) process() process {
	if p, ok := c.Conn.(process); ok && p.PID() > 0 {
		return p
	}
	return nil
}

// Kill is Close for a server that hangs: a child process is ended without a grace period.
func (c *Client) Kill() {
	if p := c.process(); p != nil {
		p.Kill()
	}
	c.Close()
}

// ExitSummary closes a connection that has ended, and says in one line how: for a child, its status and last stderr.
func (c *Client) ExitSummary() string {
	c.Close()
	p := c.process()
	if p == nil {
		return "the server closed it"
	}
	exit := p.Wait()
	how := fmt.Sprintf("the server exited with status %d", exit.Code)
	if exit.Signal != "" {
		how = "the server was ended by " + exit.Signal
	}
	if last := crash.LastLines(p.Stderr()); last != "" {
		return how + "; its last stderr: " + last
	}
	return how + "; its stderr is empty"
}
