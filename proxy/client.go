package proxy

import (
	"context"
	"net/http"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Client is the connection of a client in this process, which is recorded and open to faults but never judged.
type Client struct {
	conn *pipeConn
	sup  *supervisor
	done chan struct{}
	exit Exit
}

// Dial opens a session with the target: a new process or Conn, or a new HTTP client, whose requests carry header.
func (p *Proxy) Dial(header http.Header) (*Client, error) {
	near, far := newPipe()
	sup, err := p.beginConn(far, true, header)
	if err != nil {
		return nil, err
	}
	client := &Client{conn: near, sup: sup, done: make(chan struct{})}
	if r, ok := sup.server.(*remote); ok {
		p.lock()
		r.failures = map[wire.ID]Failure{}
		p.unlock()
	}
	stop := context.AfterFunc(p.ctx, func() { far.Close() })
	go func() {
		defer close(client.done)
		defer far.Close()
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
	err, p := c.conn.Close(), c.sup.p
	// The end of input normally follows the last message by itself; only a server that has stopped reading holds it up.
	sleep(p.opts.Grace/20, c.done)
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

// Failure says, once, what HTTP had to do with an error response that has been read. The id is as written in JSON. The
// result is zero if the server simply answered with an error.
func (c *Client) Failure(id string) Failure {
	c.sup.p.lock()
	defer c.sup.p.unlock()
	r, ok := c.sup.server.(*remote)
	if !ok {
		return Failure{}
	}
	key := wire.ID(id).Key()
	defer delete(r.failures, key)
	return r.failures[key]
}

// Session returns the session's name in the recording.
func (c *Client) Session() string { return c.sup.session.Name }

// PID returns the server's process id, or 0 if it is not a process that the proxy started.
func (c *Client) PID() int {
	if child, ok := c.sup.server.(*child); ok {
		return child.cmd.Process.Pid
	}
	return 0
}

// Stderr returns the last few kilobytes of the server's standard error.
func (c *Client) Stderr() string {
	c.sup.p.lock()
	defer c.sup.p.unlock()
	if child, ok := c.sup.server.(*child); ok {
		return string(child.lastStderr)
	}
	return ""
}

// Report adds what a client in this process has concluded about the server to the recording and the findings.
func (p *Proxy) Report(f Finding) {
	p.note(nil, &wire.Event{Type: wire.EventVerdict, Finding: &f})
}
