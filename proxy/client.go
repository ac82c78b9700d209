package proxy

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"unicode"

	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
	"github.com/mcpmitm/mcpmitm/internal/pause"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Client is the connection of a client in this process, which is recorded and open to faults but never judged.
type Client struct {
	conn *pipeConn
	sup  *supervisor
	done chan struct{}
	exit Exit

	// At most one of these is set, by the kind of server.
	child  *child
	remote *remote
}

// Failure is how HTTP failed to carry a request, which an error response alone cannot tell.
type Failure struct {
	Status     int    // with which the server refused it
	RetryAfter string // the header of that refusal
	Unreached  string // why no response came
	Dropped    bool   // the response ended without an answer
}

// Dial opens a session with the target: a new process or Conn, or a new HTTP client, whose requests carry header.
func (p *Proxy) Dial(header http.Header) (*Client, error) {
	callerEnd, proxyEnd := newPipe()
	sup, err := p.beginConn(proxyEnd, true, header)
	if err != nil {
		return nil, err
	}
	client := &Client{conn: callerEnd, sup: sup, done: make(chan struct{})}
	switch server := sup.server.(type) {
	case *child:
		client.child = server
	case *remote:
		client.remote = server
		p.lock()
		server.failures = map[wire.ID]error{}
		p.unlock()
	}
	stop := context.AfterFunc(p.ctx, func() { proxyEnd.Close() })
	go func() {
		defer close(client.done)
		defer proxyEnd.Close()
		defer stop()
		client.exit = sup.run(context.Background())
	}()
	return client, nil
}

// Read returns the server's next message, or io.EOF after its last.
func (c *Client) Read() ([]byte, error) { return c.conn.Read() }

// Write sends a message.
func (c *Client) Write(message []byte) error { return c.conn.Write(message) }

// CloseWrite ends the server's input. What it has yet to answer can still be read.
func (c *Client) CloseWrite() error { return c.conn.CloseWrite() }

// Close ends the session, and waits until the server has stopped or has been stopped.
func (c *Client) Close() error {
	p := c.sup.p
	err := c.conn.Close()
	// The end of input normally follows the last message by itself; only a server that has stopped reading holds it up.
	pause.For(p.opts.Grace/20, c.done)
	p.lock()
	if !c.sup.session.ended {
		c.sup.abandon()
	}
	p.unlock()
	<-c.done
	return err
}

// Kill ends the server's process at once, or breaks off every connection to a remote one.
func (c *Client) Kill() {
	c.sup.p.lock()
	defer c.sup.p.unlock()
	if !c.sup.session.ended {
		c.sup.server.stop(true, wire.ReasonShutdown, nil)
	}
}

// Wait returns when the session has ended. The server's remaining messages must be read for that to happen.
func (c *Client) Wait() Exit {
	<-c.done
	return c.exit
}

// HTTPError says, once, what HTTP had to do with an error response that has been read. The id is as written in JSON. The
// result is nil if the server simply answered with an error. It wraps its cause, such as a *tls.CertificateVerificationError.
func (c *Client) HTTPError(id string) error {
	if c.remote == nil {
		return nil
	}
	key := wire.ID(id).Key()
	c.sup.p.lock()
	defer c.sup.p.unlock()
	err := c.remote.failures[key]
	delete(c.remote.failures, key)
	return err
}

// Failure is HTTPError with its result in fields, which are zero for nil. Only one of the two can be asked about a response.
func (c *Client) Failure(id string) Failure {
	err := c.HTTPError(id)
	if refusal, ok := errors.AsType[*mcphttp.RefusedError](err); ok {
		return Failure{Status: refusal.Status, RetryAfter: refusal.RetryAfter()}
	}
	if unreachable, ok := errors.AsType[*mcphttp.UnreachableError](err); ok {
		return Failure{Unreached: unreachable.Reason()}
	}
	_, dropped := errors.AsType[*mcphttp.DroppedError](err)
	return Failure{Dropped: dropped}
}

// Session returns the session's name in the recording.
func (c *Client) Session() string { return c.sup.session.Name }

// PID returns the server's process id, or 0 if it is not a process that the proxy started.
func (c *Client) PID() int {
	if c.child == nil {
		return 0
	}
	return c.child.cmd.Process.Pid
}

// Stderr returns the last few kilobytes of the server's standard error, with the known secrets masked.
func (c *Client) Stderr() string {
	if c.child == nil {
		return ""
	}
	c.sup.p.lock()
	defer c.sup.p.unlock()
	tail := string(c.child.lastStderr)
	if len(tail) == keptStderr { // its first word may be the end of a secret, which nothing would recognise
		tail = strings.TrimLeftFunc(tail, func(r rune) bool { return !unicode.IsSpace(r) })
	}
	return c.sup.p.opts.Secrets.Mask(tail)
}

// Report adds what a client in this process has concluded about the server to the recording and the findings.
func (p *Proxy) Report(f Finding) {
	p.note(nil, &wire.Event{Type: wire.EventVerdict, Finding: &f})
}

// Note adds an event that happened beside the traffic, such as one of the scripted model, after all that the proxy has seen so
// far. It is masked, recorded and checked like any other. What it points to must not be changed afterwards.
//
// Deprecated: Only mcpmitm's own packages need this.
func (p *Proxy) Note(e Event) { p.note(nil, &e) }
