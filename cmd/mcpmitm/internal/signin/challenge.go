package signin

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"strings"
	"sync/atomic"

	"github.com/golang-jwt/jwt/v5"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

// challenge is what the server's response to a request says about signing in.
type challenge struct {
	status            int
	bearer            bool   // it names that scheme
	metadata          string // the URL of the resource metadata
	scopes            []string
	code, description string
	from              netip.Addr // of the connection that it came on
}

// send makes a request to the MCP server, with a token unless that is empty.
func send(r *http.Request, token string, next http.RoundTripper) (*http.Response, challenge, error) {
	var from atomic.Pointer[netip.AddrPort]
	r = r.Clone(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		address, _ := netip.ParseAddrPort(info.Conn.RemoteAddr().String()) // an unknown one counts as remote
		from.Store(&address)
	}}))
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := next.RoundTrip(r)
	if err != nil {
		return nil, challenge{}, err
	}
	asked := challenge{status: resp.StatusCode, from: cmp.Or(from.Load(), &netip.AddrPort{}).Addr()}
	offers, _ := oauthex.ParseWWWAuthenticate(resp.Header.Values("WWW-Authenticate")) // an unreadable one is as good as none
	for _, offer := range offers {
		if strings.EqualFold(offer.Scheme, "bearer") {
			asked.bearer = true
			asked.metadata = offer.Params["resource_metadata"]
			asked.scopes = strings.Fields(offer.Params["scope"])
			asked.code, asked.description = offer.Params["error"], offer.Params["error_description"]
		}
	}
	return resp, asked, nil
}

func (c challenge) wantsScope() bool {
	return c.status == http.StatusForbidden && c.code == "insufficient_scope"
}

// refused reports whether another token could help.
func (c challenge) refused() bool { return c.status == http.StatusUnauthorized || c.wantsScope() }

// refusedNew is the failure of a token that has only just been issued.
func (c challenge) refusedNew(g *grant) error {
	why := ""
	if said := cmp.Or(c.description, c.code); said != "" {
		why = " (" + human.Clip(said, 200) + ")"
	}
	var claims jwt.RegisteredClaims
	_, _, err := jwt.NewParser().ParseUnverified(g.AccessToken, &claims)
	switch {
	case c.wantsScope():
		why += fmt.Sprintf("; it wants the scope %q, and the token has %q", strings.Join(c.scopes, " "), g.Scope)
	case err == nil && len(claims.Audience) > 0 && !oauthex.MatchesResource(claims.Audience, g.Resource):
		why += fmt.Sprintf("; the token's audience is %q, and the server is %q", strings.Join(claims.Audience, " "), g.Resource)
	}
	return failure("use of the token", "the server answered %d to the token that %s had just issued%s", c.status, g.Issuer, why)
}
