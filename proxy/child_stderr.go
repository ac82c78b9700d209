package proxy

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/framing"
	"github.com/mcpmitm/mcpmitm/internal/pause"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxStderrLine  = 64 << 10
	keptStderr     = 4 << 10
	stderrReadSize = 16 << 10
	pipeSize       = 64 << 10
)

// readStderr passes the server's stderr on as it comes, and records it line by line.
func (c *child) readStderr() {
	defer close(c.stderrDone)
	p, f := c.p, framing.Framer{Split: wire.Lines{}, Limit: 2 * maxStderrLine}
	buf := make([]byte, stderrReadSize)
	out := c.session.serverStderr
	if out == nil {
		out = p.opts.Target.Stderr
	}
	defer c.stderr.Close()
	c.stderr.onInput = func() { c.stderrTaken.Add(1) }
	for last := false; !last; {
		serverGone := c.stderr.serverGone()
		n, err := c.stderr.Read(buf)
		last = err != nil || serverGone && n < len(buf) // the pipe is empty, and whatever follows is a daemon's
		if n > 0 && out != nil {
			_, _ = out.Write(buf[:n]) // a closed stderr is no reason to stop reading the server's
		}
		lines := f.Feed(buf[:n])
		if last || len(f.Partial()) > maxStderrLine {
			lines = append(lines, f.Rest()...)
		}
		p.lock()
		p.events.waitForRoom(c.session)
		for _, line := range lines {
			p.emit(c.session, &wire.Event{Type: wire.EventStderr, Text: strings.TrimSuffix(line.Text, "\n")})
		}
		c.lastStderr = append(c.lastStderr, buf[:n]...)
		c.lastStderr = c.lastStderr[max(len(c.lastStderr)-keptStderr, 0):]
		p.unlock()
		c.stderrRecorded.Add(1)
	}
}

// AwaitStderr returns once the lines that the servers have so far written to stderr have become events, or after the grace
// period. On Windows, where it cannot look into a pipe, it does not wait.
//
// Deprecated: Only mcpmitm's own packages need this.
func (p *Proxy) AwaitStderr() {
	if runtime.GOOS == "windows" {
		return
	}
	p.lock()
	children := slices.Collect(maps.Keys(p.children))
	p.unlock()
	ctx, cancel := context.WithTimeout(p.ctx, p.opts.Grace)
	defer cancel()
	for _, c := range children {
		c.awaitStderr(ctx)
	}
}

// awaitStderr waits for no more reads than empty a full pipe, since a server may log without a pause.
func (c *child) awaitStderr(ctx context.Context) {
	enough := c.stderrTaken.Load() + pipeSize/stderrReadSize
	for ctx.Err() == nil && c.stderrRecorded.Load() < enough {
		// The pipe is asked first: what has left it by then has been counted as taken.
		if !hasInput(c.stderr.File) && c.stderrRecorded.Load() == c.stderrTaken.Load() {
			return
		}
		pause.For(time.Millisecond, ctx.Done())
	}
}
