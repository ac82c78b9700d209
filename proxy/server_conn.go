package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"sync"
	"syscall"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/pause"
)

// flushPause is left for net/http to send a request, which it reports as written while the end is still in its buffer.
const flushPause = 20 * time.Millisecond

// dialer makes the proxy's connections to HTTP servers, and knows them again if they lead back to the proxy.
type dialer struct {
	routes sync.Map // has the route of each open connection as a key
}

// route is the two addresses of a connection.
type route struct{ from, to string }

func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	s := &serverConn{TCPConn: conn.(*net.TCPConn), dialer: d}
	s.route = route{conn.LocalAddr().String(), conn.RemoteAddr().String()}
	d.routes.Store(s.route, nil)
	return s, nil
}

// sent reports whether a request came on one of the dialer's own connections.
func (d *dialer) sent(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	if !ok {
		return false
	}
	_, own := d.routes.Load(route{r.RemoteAddr, local.String()})
	return own
}

// serverConn is a connection to an HTTP server.
type serverConn struct {
	*net.TCPConn
	dialer *dialer
	route  route
	client *clientConn // nil unless it is paired
}

func (s *serverConn) Read(b []byte) (int, error) {
	n, err := s.TCPConn.Read(b)
	if c := s.client; c != nil && errors.Is(err, syscall.ECONNRESET) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.latest.server == s && c.latest.idle {
			c.latest.resetIdle = true
		}
	}
	return n, err
}

func (s *serverConn) Close() error {
	s.dialer.routes.Delete(s.route)
	err := s.TCPConn.Close()
	if c := s.client; c != nil {
		c.mu.Lock()
		delete(c.servers, s)
		if c.latest.server == s && c.latest.idle {
			c.latest.closedIdle = true
		}
		c.mu.Unlock()
		c.closeIfServerDid()
	}
	return err
}

// pairedTransport carries the requests of one client connection, and no others.
type pairedTransport struct {
	transport *http.Transport
	forHTTP2  func() *http.Transport // takes its place if the client speaks HTTP/2
	trace     *httptrace.ClientTrace // keeps the connection's latest trip up to date
}

// trip is how far the latest request of an HTTP/1 client has got with the server.
type trip struct {
	exchange   *exchange // nil for a request that is only passed through
	server     *serverConn
	reused     bool // the connection had carried a request before
	written    bool
	idle       bool // the response is complete, and the connection is kept for the next request
	closedIdle bool // and then the server closed it
	resetIdle  bool // with a reset
}

func (c *clientConn) initTransport() {
	c.transport = c.p.upstream.unpaired.Clone()
	c.transport.DialContext = c.dial
	c.transport.DisableKeepAlives = false
	c.transport.IdleConnTimeout = 0 // that is for the peers to decide
	// An HTTP/2 client cannot be told that one of several HTTP/1 connections has closed, so none of those is used twice.
	// net/http keeps an HTTP/2 connection apart from these, and goes on using it.
	c.forHTTP2 = sync.OnceValue(func() *http.Transport {
		transport := c.transport.Clone()
		transport.MaxIdleConnsPerHost = -1
		return transport
	})
	c.trace = &httptrace.ClientTrace{
		GotConn:        c.gotConn,
		WroteRequest:   c.wroteRequest,
		Got1xxResponse: c.gotInterim,
		PutIdleConn:    c.putIdle,
	}
}

func (c *clientConn) dial(ctx context.Context, network, address string) (net.Conn, error) {
	c.mu.Lock()
	again := c.latest.reused && c.latest.written && !c.latest.idle
	c.mu.Unlock()
	if again {
		return nil, io.EOF // net/http would repeat a GET on which the server hung up, but that is the client's choice
	}
	conn, err := c.p.upstream.dialer.dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	s := conn.(*serverConn)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		s.Close()
		return nil, net.ErrClosed
	}
	s.client = c
	c.servers[s] = struct{}{}
	return s, nil
}

// beginTrip returns the context for the next request to the server.
func (c *clientConn) beginTrip(ctx context.Context, x *exchange) context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state, c.latest = http.StateActive, trip{exchange: x} // a pipelined request begins without a read
	c.responseSize.Store(0)
	return httptrace.WithClientTrace(ctx, c.trace)
}

func (c *clientConn) gotConn(info httptrace.GotConnInfo) {
	conn := info.Conn
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest.server, _ = conn.(*serverConn)
	c.latest.reused = info.Reused && !speaksHTTP2(info.Conn) // HTTP/2 repeats only what the server says that it did not take
}

func speaksHTTP2(conn net.Conn) bool {
	secure, ok := conn.(*tls.Conn)
	return ok && secure.ConnectionState().NegotiatedProtocol == "h2"
}

func (c *clientConn) wroteRequest(info httptrace.WroteRequestInfo) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest.written = info.Err == nil
}

func (c *clientConn) gotInterim(status int, header textproto.MIMEHeader) error {
	c.mu.Lock()
	x := c.latest.exchange
	c.mu.Unlock()
	if x == nil {
		return nil
	}
	return x.relayInterim(status, header)
}

func (c *clientConn) putIdle(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest.idle = err == nil
	c.latest.exchange = nil // an idle connection must not keep its last messages in memory
}

// passHalfClose closes the sending side towards the server, once the request has gone.
func (c *clientConn) passHalfClose() {
	for {
		c.mu.Lock()
		latest := c.latest
		c.mu.Unlock()
		if !pause.For(flushPause, c.ctx.Done()) {
			return
		}
		if latest.written && latest.server != nil {
			_ = latest.server.CloseWrite() // fails only if the connection has ended already
			return
		}
	}
}
