package proxy

import (
	"cmp"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/loopback"
	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// admit guards the proxy's port against web pages, and reports whether the request may go on. A foreign Host is how DNS
// rebinding looks. Origin is the server's to judge, unless the proxy is a bridge and so is the HTTP server itself.
func (p *Proxy) admit(w http.ResponseWriter, r *http.Request) bool {
	if host := (&url.URL{Host: r.Host}).Hostname(); !p.knownHost(host, r) {
		p.turnAway(w, r, http.StatusForbidden, "foreign Host; allow it with --serve-host")
		return false
	}
	if _, stated := r.Header["Origin"]; !stated || !p.bridged {
		return true
	}
	origin := r.Header.Get("Origin")
	if !p.knownOrigin(origin) {
		p.turnAway(w, r, http.StatusForbidden, "foreign Origin; allow it with --allow-origin")
		return false
	}
	h := w.Header()
	h.Set("Access-Control-Allow-Origin", origin)
	h.Set("Access-Control-Expose-Headers", wire.SessionHeader)
	h.Set("Vary", "Origin")
	if r.Method != http.MethodOptions {
		return true
	}
	h.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	h.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	w.WriteHeader(http.StatusNoContent)
	return false
}

// refuseLoop answers a request that the proxy sent to itself, and reports whether it was one.
func (p *Proxy) refuseLoop(w http.ResponseWriter, r *http.Request) bool {
	if !p.cameFromItself(r) {
		return false
	}
	const text = "--url or HTTP_PROXY leads back to this proxy; give the server's address, and --listen another"
	p.lock()
	p.noticeOnce(nil, text)
	p.unlock()
	http.Error(w, "mcpmitm: "+text, http.StatusLoopDetected)
	return true
}

func (p *Proxy) cameFromItself(r *http.Request) bool {
	if c := p.clientConnOf(r); c != nil {
		c.checkLoop.Do(func() { c.looped = p.upstream.dialer.sent(r) })
		return c.looped
	}
	return p.upstream.dialer.sent(r)
}

func (p *Proxy) knownOrigin(origin string) bool {
	if slices.Contains(p.opts.Origins, origin) {
		return true
	}
	u, err := url.Parse(origin)
	return err == nil && u.User == nil && loopback.IsHost(u.Hostname())
}

func (p *Proxy) knownHost(host string, r *http.Request) bool {
	if loopback.IsHost(host) || slices.ContainsFunc(p.opts.Hosts, func(h string) bool { return strings.EqualFold(h, host) }) {
		return true
	}
	// DNS rebinding needs a name. So an IP address is accepted, if the connection came from outside the machine.
	_, err := netip.ParseAddr(host)
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return err == nil && local != nil && (!local.IP.IsLoopback() || host == "0.0.0.0" || host == "::")
}

// reversed reports whether the client knows the server by the proxy's address.
func (x *exchange) reversed() bool { return x.p.upstream.url != nil && !x.own }

// urlAtServer is the request's URL at the server. The target's own query, which often holds a key, stays on its path.
func (x *exchange) urlAtServer() *url.URL {
	u := *x.r.URL
	u.Scheme, u.Host = x.serverURL.Scheme, x.serverURL.Host
	u.User = nil
	if query := x.serverURL.RawQuery; query != "" && x.atEndpoint() && !strings.Contains(u.RawQuery, query) {
		u.RawQuery = strings.TrimSuffix(query+"&"+u.RawQuery, "&")
	}
	return &u
}

func (x *exchange) serverHost() string {
	if x.reversed() {
		return x.serverURL.Host
	}
	return cmp.Or(x.r.Host, x.serverURL.Host)
}

// onProxy returns an absolute URL of the server as the same URL at the proxy, and any other reference as it is.
func (x *exchange) onProxy(reference string) string {
	u, err := url.Parse(reference)
	if err != nil || !x.reversed() || u.Host == "" || !mcphttp.SameOrigin(x.serverURL.ResolveReference(u), x.serverURL) {
		return reference
	}
	u.Scheme, u.Host = "http", x.r.Host
	if x.r.TLS != nil {
		u.Scheme = "https"
	}
	return u.String()
}

// keepOnProxy rewrites a redirect that would lead the client around the proxy.
func (x *exchange) keepOnProxy(h http.Header) {
	if location := h.Get("Location"); location != "" {
		h.Set("Location", x.onProxy(location))
	}
}

// passThrough forwards what is none of the proxy's business, without a record. Without a serverURL, the URL stays as it is.
func (p *Proxy) passThrough(w http.ResponseWriter, from caller) {
	r, origin := from.r, from.serverURL
	if h := p.opts.Target.Handler; h != nil {
		h.ServeHTTP(w, r)
		return
	}
	conn := p.pairedHTTP1(from)
	if conn != nil {
		r = r.WithContext(conn.beginTrip(r.Context(), nil))
	}
	relay := &httputil.ReverseProxy{
		Transport: p.transportFor(from, true), FlushInterval: -1, ErrorLog: p.errorLog(),
		ErrorHandler: func(_ http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				p.opts.Log.Warn().Msgf("no response from %s: %v", r.URL.Host, err)
			}
			if from.failure != nil {
				from.failure <- err
			}
			if conn != nil && !wasClosed(err) {
				resetOnClose(conn.TCPConn)
			}
			panic(http.ErrAbortHandler)
		},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			if origin != nil {
				r.Out.URL.Scheme, r.Out.URL.Host = origin.Scheme, origin.Host
				r.Out.Host = origin.Host
			}
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				if values, stated := r.In.Header[name]; stated {
					r.Out.Header[name] = values
				}
			}
		},
	}
	// Otherwise Go's server takes the rest of the request's body away once the response begins.
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 needs no telling
	defer r.Body.Close()
	relay.ServeHTTP(w, r)
}

// errorLog takes what libraries have to say about connections.
func (p *Proxy) errorLog() *log.Logger { return log.New(debugLog{p}, "", 0) }

type debugLog struct{ p *Proxy }

func (d debugLog) Write(b []byte) (int, error) {
	d.p.opts.Log.Debug().Msg(strings.TrimSpace(string(b)))
	return len(b), nil
}
