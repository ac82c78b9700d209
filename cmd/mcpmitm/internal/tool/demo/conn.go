package demo

import (
	"context"
	"io"
	"sync"

	"github.com/mcpmitm/mcpmitm/proxy"
)

// Open starts a session with a sound server of its own.
func Open() (proxy.Conn, error) { return new(Server).Open() }

// Open starts a session in this process.
func (s *Server) Open() (proxy.Conn, error) {
	ctx, cancel := context.WithCancel(context.Background())
	c := &conn{out: make(chan string, 256), cancel: cancel}
	c.session = s.newSession(ctx, func(message string) {
		select {
		case c.out <- message:
		case <-ctx.Done():
		}
	})
	return c, nil
}

type conn struct {
	session *session
	out     chan string
	cancel  context.CancelFunc

	mu     sync.Mutex // the session takes one message at a time
	closed bool
}

func (c *conn) Read() ([]byte, error) {
	message, open := <-c.out
	if !open {
		return nil, io.EOF
	}
	return []byte(message), nil
}

func (c *conn) Write(message []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return io.ErrClosedPipe
	}
	c.session.receive(string(message))
	return nil
}

// CloseWrite is the end of the server's input. It returns once the open requests are answered.
func (c *conn) CloseWrite() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.closed = true
		c.session.finish()
		close(c.out)
	}
	return nil
}

func (c *conn) Close() error {
	c.cancel()
	return c.CloseWrite()
}
