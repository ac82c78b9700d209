package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// TCP does not say whether a client has closed only its sending side or has left. One that closes within this time of its
// request may still want the answer; one that closes later has given up.
const defaultHalfCloseWindow = 250 * time.Millisecond

// sentAtOnce is how much TCP sends without waiting for its peer.
const sentAtOnce = 14 << 10

// PairConnections gives each client connection of a reverse proxy a connection to the server that lives and dies with it.
// It adds hooks to an http.Server that calls ServeHTTP, which must then serve the listener that is returned. Without it each
// request has a new connection to the server, and a client that closes its sending side is taken to have left.
func (p *Proxy) PairConnections(server *http.Server, listener net.Listener) net.Listener {
	if p.bridged || p.opts.Target.Handler != nil {
		return listener
	}
	connContext, connState := server.ConnContext, server.ConnState
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		if connContext != nil {
			ctx = connContext(ctx, conn)
		}
		return context.WithValue(ctx, clientConnKey{}, clientConnUnder(conn))
	}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if c := clientConnUnder(conn); c != nil {
			c.setState(state)
		}
		if c, isPlain := conn.(*clientConn); isPlain && state == http.StateNew {
			c.awaitsPlainHTTP.Store(true)
		}
		if connState != nil {
			connState(conn, state)
		}
	}
	return pairingListener{listener, p}
}

type clientConnKey struct{}

// clientConnOf returns the connection on which a request came, or nil if that is not paired by this proxy.
func (p *Proxy) clientConnOf(r *http.Request) *clientConn {
	c, _ := r.Context().Value(clientConnKey{}).(*clientConn)
	if c == nil || c.p != p {
		return nil
	}
	return c
}

// pairedHTTP1 returns a caller's connection if it is paired and carries one request at a time, or else nil.
func (p *Proxy) pairedHTTP1(from caller) *clientConn {
	if from.own || from.r.ProtoMajor != 1 {
		return nil
	}
	return p.clientConnOf(from.r)
}

func clientConnUnder(conn net.Conn) *clientConn {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if t, ok := conn.(*tunnel); ok {
		conn = t.Conn
	}
	c, _ := conn.(*clientConn)
	return c
}

type pairingListener struct {
	net.Listener
	p *Proxy
}

func (l pairingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn, err
	}
	c := &clientConn{TCPConn: tcp, p: l.p, halfClosed: make(chan struct{}), servers: map[*serverConn]struct{}{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.initTransport()
	return c, nil
}

// clientConn is an HTTP client's connection, with those that were made to the server on its behalf.
type clientConn struct {
	*net.TCPConn
	p            *Proxy
	ctx          context.Context // ends when the client has left; unlike a request's context, it outlasts a half-close
	cancel       context.CancelFunc
	halfClosed   chan struct{}
	passing      sync.WaitGroup // the half-close is on its way to the server
	checkLoop    sync.Once
	looped       bool         // the client is the proxy itself
	responseSize atomic.Int64 // bytes written since the latest request
	pairedTransport

	awaitsPlainHTTP atomic.Bool // nothing has been read yet, and no TLS ends on it

	mu       sync.Mutex
	state    http.ConnState
	lastRead time.Time
	servers  map[*serverConn]struct{}
	latest   trip
}

func (c *clientConn) Read(b []byte) (int, error) {
	n, err := c.TCPConn.Read(b)
	if n > 0 && c.awaitsPlainHTTP.Swap(false) && b[0] == handshakeRecord {
		const text = "a client spoke TLS to the proxy's port, which takes plain HTTP"
		c.p.note(nil, &wire.Event{Type: wire.EventHTTPFailure, From: wire.Client, Reason: wire.ReasonCut, Text: text})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.state == http.StateHijacked, errors.Is(err, os.ErrDeadlineExceeded):
	case err == nil:
		c.lastRead = time.Now()
		if c.state == http.StateIdle {
			c.state = http.StateActive // net/http says so only once it has the whole head
		}
	default:
		c.inputEnded(err, c.lastRead)
	}
	return n, err
}

// inputEnded decides whether a client that sends no more has left. It needs mu.
func (c *clientConn) inputEnded(err error, asked time.Time) {
	switch {
	case isClosed(c.halfClosed), c.ctx.Err() != nil:
	case errors.Is(err, io.EOF) && c.state == http.StateActive && time.Since(asked) < c.p.upstream.halfCloseWindow:
		close(c.halfClosed)
		c.passing.Go(c.passHalfClose)
	default:
		if errors.Is(err, syscall.ECONNRESET) && c.latest.server != nil {
			resetOnClose(c.latest.server.TCPConn)
		}
		c.cancel()
	}
}

// watchTLS notices the end of a client's input during a request. TLS ends with a record that Read cannot tell from any other,
// but net/http then cancels the request.
func (c *clientConn) watchTLS(r *http.Request) (stop func() bool) {
	asked := time.Now()
	return context.AfterFunc(r.Context(), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.inputEnded(io.EOF, asked)
	})
}

func (c *clientConn) Write(b []byte) (int, error) {
	c.responseSize.Add(int64(len(b)))
	n, err := c.TCPConn.Write(b)
	if err != nil {
		c.cancel()
	}
	return n, err
}

// Close closes the connections to the server too.
func (c *clientConn) Close() error {
	err := c.TCPConn.Close()
	c.mu.Lock()
	c.cancel()
	servers := c.servers
	c.servers = nil
	c.mu.Unlock()
	for server := range servers {
		server.Close()
	}
	c.transport.CloseIdleConnections() // this also gives up a dial that is under way
	c.passing.Wait()
	return err
}

func (c *clientConn) setState(state http.ConnState) {
	c.mu.Lock()
	c.state = state
	if state == http.StateIdle {
		c.latest.written = false
	}
	c.mu.Unlock()
	c.closeIfServerDid()
}

// closeIfServerDid passes on the server's closing of an idle connection, once the client's is idle too.
func (c *clientConn) closeIfServerDid() {
	c.mu.Lock()
	due := c.state == http.StateIdle && c.latest.closedIdle && c.ctx.Err() == nil
	// A reset discards what has not been sent, which may be the end of a large response.
	reset := c.latest.resetIdle && c.responseSize.Load() <= sentAtOnce
	c.mu.Unlock()
	if due && reset {
		resetOnClose(c.TCPConn)
	}
	if due {
		c.TCPConn.Close() // net/http notices, and calls Close; here the transport may hold locks that Close needs
	}
}

// resetOnClose makes Close send a reset.
func resetOnClose(conn *net.TCPConn) {
	_ = conn.SetLinger(0) // fails only if the connection is closed already
}
