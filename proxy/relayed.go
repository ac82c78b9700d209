package proxy

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// RelayedClient is a client on stdio that started a relay in its server's place. One proxy may serve many at once, so each has
// its own server's stderr, and signals only that server.
//
// Deprecated: Only mcpmitm's own packages need this.
type RelayedClient struct {
	In     io.Reader // this and Out are as in ServeStdio
	Out    io.Writer
	Stderr io.Writer

	// MayYetStop, if set, is asked about a server that has lingered for some time. While it returns true, stopping that server is
	// left to the client. If the proxy must do it after all, the exit event is From the proxy. It must not call the proxy.
	MayYetStop func(lingered time.Duration) bool
}

// RelayedSession is the session of a RelayedClient.
//
// Deprecated: Only mcpmitm's own packages need this.
type RelayedSession struct{ sup *supervisor }

// OpenRelayed starts the server of a new session, which the caller must Serve.
//
// Deprecated: Only mcpmitm's own packages need this.
func (p *Proxy) OpenRelayed(c RelayedClient) (*RelayedSession, error) {
	sup, err := p.begin(wire.Stdio, false, nil, c.Stderr, func(s *session) end { return p.newStdioEnd(s, wire.Client, c.In, c.Out) })
	if err != nil {
		return nil, err
	}
	if sup.processGroup() != nil {
		sup.mayYetStop = c.MayYetStop
	}
	return &RelayedSession{sup}, nil
}

// Serve is like ServeStdio.
func (r *RelayedSession) Serve(ctx context.Context) Exit { return r.sup.run(ctx) }

// Signal passes a signal on to the server's process or to its whole group. It reports whether such a process was running.
func (r *RelayedSession) Signal(sig os.Signal, toGroup bool) bool {
	c, isProcess := r.sup.server.(*child)
	if !isProcess {
		return false
	}
	c.p.lock()
	running := !c.exited
	c.noteSignal(sig)
	c.p.unlock()
	if !running {
		return false
	}
	c.group.NoteDescendants()
	if toGroup {
		c.group.Signal(sig)
	} else {
		c.group.SignalLeader(sig)
	}
	return true
}
