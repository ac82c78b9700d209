package proxy

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Target says where the server is. Set one of Command, Open, URL, Handler and Intercept.
type Target struct {
	Command []string  // a stdio server, started once for each session
	Env     []string  // nil passes the proxy's own on
	Dir     string    // empty for the proxy's own
	PTY     bool      // the server's stdout is a raw terminal
	Stderr  io.Writer // gets the server's stderr, from several goroutines if there are several sessions

	Open func() (Conn, error) // a server on a custom transport, called once for each session

	URL    string      // a Streamable HTTP or HTTP+SSE server
	Header http.Header // sent with every request, and kept out of the recording
	TLS    *tls.Config
	Bridge bool // ServeHTTP is a bridge to URL, so that clients need not speak the server's kind of HTTP
	// SignIn, if set, sends each request for URL through next, with whatever credentials it gets. The events that it gives to
	// note are recorded outside any session.
	SignIn func(r *http.Request, next http.RoundTripper, note func(*wire.Event)) (*http.Response, error)

	Handler http.Handler // an HTTP server in this process, to which the proxy is middleware

	Intercept []string // the hosts that a forward proxy opens; see ServeForward

	Own bool // the server is a stand-in, and is not judged
}

// Transport says how the server is attached, which decides what faults can do to it.
func (t *Target) Transport() wire.Transport {
	switch {
	case t.Open != nil || t.Bridge:
		return wire.Custom
	case len(t.Command) > 0:
		return wire.Stdio
	}
	return wire.HTTP
}

// upstream is how an HTTP server is reached.
type upstream struct {
	url       *url.URL // that of a reverse proxy's server; nil for any other target
	clientURL *url.URL // where the proxy sends messages when it is itself the HTTP client
	header    http.Header
	dialer    *dialer

	transport http.RoundTripper // for requests that are the proxy's own, or those of a client in this process
	unpaired  *http.Transport   // makes a new connection for each request; nil unless the server is on the network

	halfCloseWindow time.Duration
}

func (t *Target) validate() error {
	kinds := 0
	for _, set := range []bool{len(t.Command) > 0, t.Open != nil, t.URL != "", t.Handler != nil, len(t.Intercept) > 0} {
		if set {
			kinds++
		}
	}
	if kinds != 1 {
		return errors.New("a target needs exactly one of Command, Open, URL, Handler and Intercept")
	}
	if t.Bridge && t.URL == "" {
		return errors.New("a target with Bridge needs a URL")
	}
	return nil
}

func (t *Target) upstream() (upstream, error) {
	if err := t.validate(); err != nil {
		return upstream{}, err
	}
	u := upstream{header: withHeaders(nil, t.Header), dialer: &dialer{}, halfCloseWindow: defaultHalfCloseWindow}
	switch {
	case t.Handler != nil:
		u.transport = handlerTransport{t.Handler}
		u.clientURL = &url.URL{Scheme: "http", Host: "localhost", Path: bridgePath}
	case len(t.Intercept) > 0:
		u.setTransports(t.TLS, nil) // HTTP_PROXY is ignored here, because it probably names this forward proxy
	case t.URL != "":
		server, err := parseServerURL(t.URL, u.header)
		if err != nil {
			return upstream{}, err
		}
		u.setTransports(t.TLS, http.ProxyFromEnvironment)
		u.clientURL = server
		if !t.Bridge {
			u.url = server
		}
	}
	return u, nil
}

func (u *upstream) setTransports(config *tls.Config, proxy func(*http.Request) (*url.URL, error)) {
	pooled := &http.Transport{
		Proxy:               proxy,
		DialContext:         u.dialer.dial,
		TLSClientConfig:     config.Clone(),
		TLSHandshakeTimeout: 30 * time.Second,
		ForceAttemptHTTP2:   true,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     90 * time.Second,

		OnProxyConnectResponse: refusedTunnel,
	}
	u.transport, u.unpaired = pooled, pooled.Clone()
	u.unpaired.DisableKeepAlives = true
}

// refusedTunnel names the proxy and its status, where net/http would give only the status's words.
func refusedTunnel(_ context.Context, proxy *url.URL, _ *http.Request, resp *http.Response) error {
	if resp.StatusCode == http.StatusOK {
		return nil
	}
	return fmt.Errorf("the proxy at %s answered CONNECT with %s", proxy.Host, resp.Status)
}

// parseServerURL moves a user and password out of the URL, and into header unless that has an Authorization already.
func parseServerURL(text string, header http.Header) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, flagerr.Errorf("url",
			"%q is not a server's URL; write it like http://localhost:3000/mcp", secret.MaskURL(text))
	}
	if u.User != nil && header.Get("Authorization") == "" {
		password, _ := u.User.Password()
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
	}
	u.User = nil
	if u.Path == "" {
		u.Path = "/"
	}
	return u, nil
}

// withHeaders returns a copy of base in which the headers of over replace their namesakes.
func withHeaders(base, over http.Header) http.Header {
	h := base.Clone()
	if h == nil {
		h = http.Header{}
	}
	for name, values := range over {
		h[http.CanonicalHeaderKey(name)] = slices.Clone(values)
	}
	return h
}

// openServer starts or connects to the server of a new session.
func (p *Proxy) openServer(s *session, header http.Header) (serverEnd, error) {
	t := &p.opts.Target
	switch {
	case t.Open != nil:
		conn, err := t.Open()
		if err != nil {
			return nil, err
		}
		return &connServer{connEnd: p.newConnEnd(s, wire.Server, conn), ended: make(chan struct{})}, nil
	case len(t.Command) > 0:
		return p.startChild(s)
	case len(t.Intercept) > 0:
		return nil, errors.New("a forward proxy serves only HTTP clients")
	}
	return p.newRemote(s, header), nil
}
