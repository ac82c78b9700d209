package proxy

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// noteUnopenedHosts tells the user of a forward proxy when metadata sends the client on to hosts that are not intercepted. The
// browser's endpoint is left out, since a browser does not use the proxy. It needs the lock.
func (x *exchange) noteUnopenedHosts(body *wire.Event) {
	if len(x.p.opts.Target.Intercept) == 0 || body.From != wire.Server || x.r.Method != http.MethodGet {
		return
	}
	if flags := x.p.flagsToOpen(body.Text, "authorization_servers"); flags != "" {
		x.p.noticeOnce(nil, "the authorization server is not intercepted, so the sign-in is neither seen nor judged; add %s", flags)
	}
	if flags := x.p.flagsToOpen(body.Text, "token_endpoint", "registration_endpoint"); flags != "" {
		x.p.noticeOnce(nil, "the authorization server has endpoints on a host that is not intercepted; add %s", flags)
	}
}

// flagsToOpen returns the flags that the URLs in some members of a JSON object still need.
func (p *Proxy) flagsToOpen(object string, members ...string) string {
	const maxWords = 10
	var flags []string
	for _, member := range gjson.GetMany(object, members...) {
		for _, address := range member.Array() {
			u, err := url.Parse(address.Str)
			if err == nil && u.Host != "" && !p.intercepts(u) && !slices.Contains(flags, u.Host) && len(flags) < maxWords {
				flags = append(flags, "--intercept", u.Host)
			}
		}
	}
	return human.Printable(human.ShellPaste(flags...))
}
