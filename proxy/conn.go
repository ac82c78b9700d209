package proxy

import (
	"context"
	"io"
	"net/http"
	"sync"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Conn is a custom transport, which carries whole messages without any framing. Read and Write are called from different
// goroutines, and Close must unblock both. Read returns io.EOF when the peer will send no more. If a Conn also has a
// method CloseWrite() error, the proxy uses it to say that it will send no more itself.
type Conn interface {
	Read() ([]byte, error)
	Write(message []byte) error
	Close() error
}

// Serve runs one session for a client on a custom transport, and closes it at the end.
func (p *Proxy) Serve(ctx context.Context, client Conn) error {
	defer client.Close()
	c, err := p.beginConn(client, false, nil)
	if err == nil {
		c.run(ctx)
	}
	return err
}

func (p *Proxy) beginConn(client Conn, own bool, header http.Header) (*supervisor, error) {
	return p.begin(wire.Custom, own, header, nil, func(s *session) end { return p.newConnEnd(s, wire.Client, client) })
}

// connEnd is a peer on a Conn.
type connEnd struct {
	endBase
	conn Conn
}

func (p *Proxy) newConnEnd(s *session, side wire.Side, conn Conn) *connEnd {
	closeWrite := conn.Close
	if half, ok := conn.(halfCloser); ok {
		closeWrite = half.CloseWrite
	} else if side == wire.Server {
		closeWrite = func() error { // closing would lose the answers that are still to come
			p.lock()
			for !s.owed.none() && !s.ended && s.closing == "" && p.ctx.Err() == nil {
				waitFor(&s.changed, p.opts.Grace, s.owed.none)
			}
			p.unlock()
			return conn.Close()
		}
	}
	return &connEnd{endBase{p, s, side, p.newWriteQueue(nil, nil), closeWrite}, conn}
}

func (c *connEnd) send(pk *mutate.Packet) (string, bool) {
	raw, ok := pk.Message.Raw, c.out.usable()
	if pk.Style.Partial {
		raw = raw[:len(raw)/2]
	}
	if pk.Message.Kind != wire.Blank {
		message := withoutPadding(raw, pk.Style)
		c.out.add(writeOp{do: func() error { return c.conn.Write(message.bytes()) }})
	}
	return "", ok
}

func (c *connEnd) stoppedReading() bool { return !c.out.usable() }

func (c *connEnd) read() {
	for {
		message, err := c.conn.Read()
		if err != nil {
			return
		}
		o := newOrigin(c.side, string(message), "")
		c.p.lock()
		c.p.events.waitForRoom(c.session)
		if c.session.ended {
			c.p.unlock()
			return
		}
		c.session.receive(o)
		c.waitPassedOn()
		c.p.unlock()
	}
}

// connServer is a server on a Conn. It has ended when it has no more to say.
type connServer struct {
	*connEnd
	ended   chan struct{}
	stopped bool
}

func (c *connServer) read() {
	defer close(c.ended)
	c.connEnd.read()
}

func (c *connServer) stop(_ bool, reason wire.Reason, faults []string) {
	if c.stopped {
		return
	}
	c.stopped = true
	if reason == wire.ReasonFault {
		c.p.emit(c.session, &wire.Event{Type: wire.EventExit, Exit: &killed, Reason: reason, Faults: faults})
	}
	c.p.workers.Go(func() { c.conn.Close() })
}

// killed is the exit of a server that a fault ended and that has no process.
var killed = Exit{Code: 137, Signal: "SIGKILL"}

func (c *connServer) wait(sup *supervisor) Exit {
	sup.await(c.ended)
	c.conn.Close()
	c.p.lock()
	defer c.p.unlock()
	c.session.owed.clear()
	if c.stopped {
		return killed
	}
	return Exit{}
}

// Pipe returns the two ends of a Conn in memory. Both have CloseWrite.
func Pipe() (Conn, Conn) {
	a, b := newPipe()
	return a, b
}

func newPipe() (a, b *pipeConn) {
	forth, back := newFlow(), newFlow()
	return &pipeConn{in: back, out: forth}, &pipeConn{in: forth, out: back}
}

// flow is one direction of a pipe.
type flow struct {
	messages          chan []byte
	ended, refused    chan struct{}
	endOnce, shutOnce sync.Once
}

func newFlow() *flow {
	return &flow{messages: make(chan []byte, 16), ended: make(chan struct{}), refused: make(chan struct{})}
}

type pipeConn struct{ in, out *flow }

func (c *pipeConn) Read() ([]byte, error) {
	select {
	case message := <-c.in.messages:
		return message, nil
	case <-c.in.refused:
		return nil, io.EOF
	case <-c.in.ended:
	}
	select {
	case message := <-c.in.messages:
		return message, nil
	default:
		return nil, io.EOF
	}
}

func (c *pipeConn) Write(message []byte) error {
	if isClosed(c.out.ended) || isClosed(c.out.refused) {
		return io.ErrClosedPipe
	}
	select {
	case c.out.messages <- append([]byte(nil), message...):
		return nil
	case <-c.out.ended:
	case <-c.out.refused:
	}
	return io.ErrClosedPipe
}

func (c *pipeConn) CloseWrite() error {
	c.out.endOnce.Do(func() { close(c.out.ended) })
	return nil
}

func (c *pipeConn) Close() error {
	c.in.shutOnce.Do(func() { close(c.in.refused) })
	return c.CloseWrite()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
