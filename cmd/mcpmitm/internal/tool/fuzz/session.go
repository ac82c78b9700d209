package fuzz

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	startTime   = 10 * time.Second // the least time allowed for a handshake
	restartTime = time.Minute      // the same for a program that is known to start, but may be slow to
)

// session returns the open session that carries the given credentials, starting the server if need be.
func (f *Fuzzer) session(ctx context.Context, header http.Header) (*driver.Client, error) {
	key := fmt.Sprint(header)
	if c := f.sessions[key]; c != nil {
		return c, nil
	}
	dial := func() (driver.Conn, error) { return f.rig.Dial(header) }
	c, err := driver.Connect(ctx, dial, f.driverOptions())
	if err != nil && len(f.subjects) > 0 {
		return nil, fmt.Errorf("%w: %w", errGone, err)
	}
	if err != nil {
		return nil, err
	}
	f.sessions[key], f.Revision = c, c.Revision
	return c, nil
}

// connectWithoutHandshake returns a connection that the caller must end.
func (f *Fuzzer) connectWithoutHandshake(header http.Header) (*driver.Client, error) {
	f.killSessions() // some servers cannot run twice at once
	conn, err := f.rig.Dial(header)
	if err != nil {
		return nil, err
	}
	return driver.New(conn, f.driverOptions()), nil
}

func (f *Fuzzer) isRemote() bool { return f.rig.Invocation.Transport == wire.HTTP }

func (f *Fuzzer) driverOptions() driver.Options {
	o := driver.Options{Revision: f.Revision, Timeout: max(f.Timeout, startTime), OnMessage: func(m *wire.Message) {
		if m.Error != "" && (m.ID == "" || m.ID == "null") {
			f.errorsWithoutID.Add(1)
		}
	}}
	o.Secrets = f.rig.Invocation.Secrets
	if !f.isRemote() && len(f.subjects) > 0 {
		o.Timeout = max(f.Timeout, restartTime)
	}
	return o
}

// closeSessions ends every session in good order, so that the next input meets a fresh server. One that was asked to wait
// is killed instead, or the checks would blame it for being slow to exit.
func (f *Fuzzer) closeSessions() {
	if f.askedToWait {
		f.killSessions()
	}
	for _, c := range f.sessions {
		c.Close()
	}
	clear(f.sessions)
}

// killSessions ends every session without a grace period.
func (f *Fuzzer) killSessions() {
	for _, c := range f.sessions {
		c.Kill()
	}
	clear(f.sessions)
	f.askedToWait = false
}

// ping sees whether the server still answers.
func (f *Fuzzer) ping(ctx context.Context, c *driver.Client, timeout time.Duration) verdict {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	method := driver.Ping(c.Revision)
	if f.ignoresPing {
		method = "tools/list"
	}
	reply := c.Call(ctx, method, "")
	if reply.Err != nil {
		return failure(reply.Err, "the server stopped answering")
	}
	if reply.Status() == http.StatusUnauthorized && f.pingIsAdmitted {
		f.expired = errExpired
	}
	f.pingIsAdmitted = f.pingIsAdmitted || reply.Status() != http.StatusUnauthorized
	return verdict{outcome: unanswered, sessionOver: reply.Status() == http.StatusNotFound}
}

// choosePing pings a server that has had no input yet, so that no input is blamed for a ping that is never answered.
func (f *Fuzzer) choosePing(ctx context.Context) error {
	c, err := f.session(ctx, nil)
	if err != nil {
		return err
	}
	v := f.ping(ctx, c, f.Timeout)
	if v.fatal() {
		f.note("the server did not answer %s, so tools/list was used to see whether it still runs", driver.Ping(c.Revision))
		f.ignoresPing = true
		f.killSessions()
	}
	return nil
}
