package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/elazarl/goproxy"

	"github.com/mcpmitm/mcpmitm/internal/glob"
	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// ServeForward is a forward proxy on a listener until ctx ends. It opens the connections to the target's Intercept hosts,
// with certificates signed by ca, and passes everything else on without a record. A host may have a port, and * in it.
func (p *Proxy) ServeForward(ctx context.Context, listener net.Listener, ca tls.Certificate) error {
	opened := &connQueue{Listener: listener, conns: make(chan net.Conn), closed: make(chan struct{})}
	tunnels := p.connectHandler(ca, opened)
	server := &http.Server{
		ErrorLog: p.errorLog(), ReadHeaderTimeout: time.Minute,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			if secure, ok := conn.(*tls.Conn); ok {
				conn = secure.NetConn()
			}
			if t, ok := conn.(*tunnel); ok {
				return context.WithValue(ctx, originKey{}, t.origin)
			}
			return ctx
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch origin, tunnelled := r.Context().Value(originKey{}).(*url.URL); {
			case tunnelled:
				p.serve(w, caller{r: r, serverURL: origin})
			case r.Method == http.MethodConnect:
				tunnels.ServeHTTP(w, r)
			case !r.URL.IsAbs():
				p.ServeHTTP(w, r)
			case p.intercepts(r.URL):
				p.serve(w, caller{r: r, serverURL: &url.URL{Scheme: r.URL.Scheme, Host: r.URL.Host}})
			default:
				p.passThrough(w, caller{r: r})
			}
		}),
	}
	listener = p.PairConnections(server, listener)
	defer context.AfterFunc(ctx, func() { server.Close() })()
	var inner sync.WaitGroup
	defer inner.Wait()
	defer opened.Close()
	inner.Go(func() { _ = server.Serve(opened) }) // ends only by being closed
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// connectHandler serves CONNECT. It offers the tunnels to intercepted hosts to opened, and passes the others on.
func (p *Proxy) connectHandler(ca tls.Certificate, opened *connQueue) http.Handler {
	tunnels := goproxy.NewProxyHttpServer()
	tunnels.Logger, tunnels.CertStore = p.errorLog(), &certStore{}
	tunnels.Tr.Proxy, tunnels.ConnectDial = nil, nil // both would follow HTTPS_PROXY, which probably names this proxy
	// A host that cannot be reached gives the client a failed connection, as it would directly, in place of a 502.
	tunnels.ConnectionErrHandler = func(_ io.Writer, c *goproxy.ProxyCtx, err error) {
		p.opts.Log.Warn().Msgf("no connection to %s: %v", c.Req.URL.Host, err)
		if conn := p.clientConnOf(c.Req); conn != nil {
			resetOnClose(conn.TCPConn)
		}
	}
	tunnels.OnRequest().HandleConnectFunc(func(host string, _ *goproxy.ProxyCtx) (*goproxy.ConnectAction, string) {
		if !p.intercepts(&url.URL{Scheme: "https", Host: host}) {
			return goproxy.OkConnect, host
		}
		hijack := func(_ *http.Request, conn net.Conn, c *goproxy.ProxyCtx) {
			config, err := goproxy.TLSConfigFromCA(&ca)(host, c)
			if err == nil {
				conn, err = p.openTunnel(conn, host, config)
			}
			if err != nil || !opened.offer(conn) {
				conn.Close()
			}
		}
		return &goproxy.ConnectAction{Action: goproxy.ConnectHijack, Hijack: hijack}, host
	})
	return tunnels
}

type originKey struct{}

func (p *Proxy) intercepts(u *url.URL) bool {
	for _, pattern := range p.opts.Target.Intercept {
		want := &url.URL{Host: strings.ToLower(pattern)}
		if glob.Match(want.Hostname(), strings.ToLower(u.Hostname())) && (want.Port() == "" || want.Port() == mcphttp.Port(u)) {
			return true
		}
	}
	return false
}

// handshakeRecord is the first byte of TLS, and of no HTTP request.
const handshakeRecord = 0x16

// tunnel is a client's connection to an intercepted host.
type tunnel struct {
	net.Conn
	r      io.Reader
	origin *url.URL
}

func (t *tunnel) Read(b []byte) (int, error) { return t.r.Read(b) }

// openTunnel accepts a CONNECT and ends TLS on it. Some clients tunnel plain HTTP too.
func (p *Proxy) openTunnel(conn net.Conn, host string, config *tls.Config) (net.Conn, error) {
	if _, err := io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return conn, err
	}
	r := bufio.NewReader(conn)
	first, err := r.Peek(1)
	t := &tunnel{conn, r, &url.URL{Scheme: "http", Host: host}}
	if err != nil || first[0] != handshakeRecord {
		return t, err
	}
	t.origin.Scheme, config.NextProtos = "https", []string{"h2", "http/1.1"}
	secure := tls.Server(t, config)
	err = secure.HandshakeContext(p.ctx)
	if err != nil {
		p.lock()
		defer p.unlock()
		const format = "a client broke off TLS for %s (%v); it probably does not trust the proxy's certificate authority"
		p.noticeOnce(nil, format, host, err)
		p.emit(nil, &wire.Event{
			Type: wire.EventHTTPFailure, From: wire.Client, Method: http.MethodConnect, URL: t.origin.String(),
			Reason: wire.ReasonCut, Text: err.Error(),
		})
	}
	return secure, err
}

// connQueue is a listener whose connections are handed to it.
type connQueue struct {
	net.Listener // for its address
	conns        chan net.Conn
	closed       chan struct{}
	once         sync.Once
}

func (q *connQueue) offer(conn net.Conn) bool {
	select {
	case q.conns <- conn:
		return true
	case <-q.closed:
		return false
	}
}

func (q *connQueue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.closed:
		return nil, net.ErrClosed
	}
}

func (q *connQueue) Close() error {
	q.once.Do(func() { close(q.closed) })
	return nil
}

// certStore keeps the certificate made for each host.
type certStore struct{ certs sync.Map }

func (s *certStore) Fetch(host string, sign func() (*tls.Certificate, error)) (*tls.Certificate, error) {
	once, _ := s.certs.LoadOrStore(host, sync.OnceValues(sign))
	return once.(func() (*tls.Certificate, error))()
}
