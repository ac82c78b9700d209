package proxy

import (
	"net/http"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// signedIn returns next, behind the target's SignIn if it has one.
func (p *Proxy) signedIn(next http.RoundTripper) http.RoundTripper {
	if p.opts.Target.SignIn == nil {
		return next
	}
	return signInTransport{p, next}
}

// signedIn keeps the token from the other paths of the server's site, which may be other servers.
func (x *exchange) signedIn(next http.RoundTripper) http.RoundTripper {
	if x.p.opts.Target.SignIn == nil {
		return next
	}
	x.p.lock()
	isForServer := x.atEndpointOrUnknown() || x.session != nil && x.session.oldSSE
	x.p.unlock()
	if !isForServer {
		return next
	}
	return x.p.signedIn(next)
}

type signInTransport struct {
	p    *Proxy
	next http.RoundTripper
}

func (t signInTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	return t.p.opts.Target.SignIn(r, t.next, func(e *wire.Event) { t.p.note(nil, e) })
}
