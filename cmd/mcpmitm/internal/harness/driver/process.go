package driver

import (
	"github.com/mcpmitm/mcpmitm/invariant"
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

// Exit waits for the child behind a closed connection, and returns how it ended. Without a child, the status is -1.
func (c *Client) Exit() wire.Exit {
	if p := c.process(); p != nil {
		return p.Wait()
	}
	return wire.Exit{Code: -1}
}

// ExitSummary closes a connection that has ended, and says how in one line. For a child, that has its status and the line
// of stderr that tells.
func (c *Client) ExitSummary() string {
	c.Close()
	p := c.process()
	if p == nil {
		return "the server closed it"
	}
	exit := p.Wait()
	return invariant.DescribeExit(exit, p.Stderr())
}
