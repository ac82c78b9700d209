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

type signInTransport struct {
	p    *Proxy
	next http.RoundTripper
}

func (t signInTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	return t.p.opts.Target.SignIn(r, t.next, func(e *wire.Event) { t.p.note(nil, e) })
}
