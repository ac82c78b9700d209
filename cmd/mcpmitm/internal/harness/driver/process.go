package driver

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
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

// Obituary closes a connection that has ended, and says in one line how: for a child, its status and last stderr.
func (c *Client) Obituary() string {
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
	return how + "; " + cmp.Or(lastWords(p.Stderr()), "its stderr is empty")
}

// lastWords keeps the line that names a failure as well as the very last ones, which may be the foot of a long trace.
func lastWords(stderr string) string {
	var lines []string
	for line := range strings.Lines(stderr) {
		line = strings.TrimSpace(line)
		if line != "" {
			lines = append(lines, human.Clip(line, 200))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	start := max(len(lines)-3, 0)
	kept := lines[start:]
	for i := len(lines) - 1; i >= 0; i-- {
		if line := strings.ToLower(lines[i]); strings.Contains(line, "error:") || strings.Contains(line, "panic:") || strings.Contains(line, "panicked") || strings.HasPrefix(line, "fatal") {
			if i < start {
				kept = append([]string{lines[i], "…"}, kept...)
			}
			break
		}
	}
	return "its last stderr: " + strings.Join(kept, " | ")
}
