package proxy

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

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

	Handler http.Handler // an HTTP server in this process, to which the proxy is middleware

	Intercept []string // the hosts that a forward proxy opens; see ServeForward

	Own bool // the server is a stand-in, and is not judged
}

func (t *Target) transport() wire.Transport {
	switch {
	case t.Open != nil || t.Bridge:
		return wire.Custom
	case len(t.Command) > 0:
		return wire.Stdio
	}
	return wire.HTTP
}

func (t *Target) secretHeaders() []string { return slices.Collect(maps.Keys(t.Header)) }

// upstream is how an HTTP server is reached.
type upstream struct {
	url       *url.URL // nil where each request says
	header    http.Header
	transport http.RoundTripper
}

func (t *Target) upstream() (upstream, error) {
	kinds := 0
	for _, set := range []bool{len(t.Command) > 0, t.Open != nil, t.URL != "", t.Handler != nil, len(t.Intercept) > 0} {
		if set {
			kinds++
		}
	}
	if kinds != 1 {
		return upstream{}, errors.New("a target needs exactly one of Command, Open, URL, Handler and Intercept")
	}
	if t.Bridge && t.URL == "" {
		return upstream{}, errors.New("a target with Bridge needs a URL")
	}
	u := upstream{header: withHeaders(nil, t.Header)}
	if t.transport() != wire.HTTP {
		return u, nil
	}
	if t.Handler != nil {
		u.transport = handlerTransport{t.Handler}
		return u, nil
	}
	transport := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSClientConfig:     t.TLS.Clone(),
		TLSHandshakeTimeout: 30 * time.Second,
		ForceAttemptHTTP2:   true,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     90 * time.Second,
	}
	u.transport = transport
	if t.URL == "" {
		return u, nil // HTTP_PROXY is ignored here, because it probably names this forward proxy
	}
	transport.Proxy = http.ProxyFromEnvironment
	var err error
	u.url, err = url.Parse(t.URL)
	if err != nil || u.url.Host == "" || u.url.Scheme != "http" && u.url.Scheme != "https" {
		return u, fmt.Errorf("%q is not a server's URL; write it like http://localhost:3000/mcp", secret.MaskURL(t.URL))
	}
	if user := u.url.User; user != nil && u.header.Get("Authorization") == "" {
		password, _ := user.Password()
		u.header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	u.url.User = nil
	if u.url.Path == "" {
		u.url.Path = "/"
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
	switch t := &p.opts.Target; {
	case t.transport() == wire.Custom:
		conn, err := p.openConn()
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

func (p *Proxy) openConn() (Conn, error) {
	if p.far != nil {
		return p.far.Dial(nil)
	}
	return p.opts.Target.Open()
}

// farSide returns the proxy that is the HTTP client of a bridge with HTTP at both ends. It neither records nor judges:
// the near one sees every message.
func farSide(near Options) (*Proxy, error) {
	far := Options{Target: near.Target, Version: near.Version, MaxMessage: near.MaxMessage, Grace: near.Grace, Log: near.Log}
	far.Target.Bridge, far.Target.Own = false, true
	return New(far)
}
