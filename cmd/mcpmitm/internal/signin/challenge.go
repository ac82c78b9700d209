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

	"github.com/mcpmitm/mcpmitm/internal/oauth"
	"github.com/mcpmitm/mcpmitm/internal/secret"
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
	params := oauth.BearerChallenge(resp.Header)
	return resp, challenge{
		status: resp.StatusCode, from: cmp.Or(from.Load(), &netip.AddrPort{}).Addr(), bearer: params != nil,
		metadata: params["resource_metadata"], scopes: strings.Fields(params["scope"]),
		code: params["error"], description: params["error_description"],
	}, nil
}

func (c challenge) wantsScope() bool {
	return c.status == http.StatusForbidden && c.code == "insufficient_scope"
}

// refused reports whether another token could help.
func (c challenge) refused() bool { return c.status == http.StatusUnauthorized || c.wantsScope() }

// wants names what is missing: a token, or certain scopes.
func (c challenge) wants() string {
	if c.wantsScope() {
		return "scope " + strings.Join(c.scopes, " ")
	}
	return "token"
}

// noSignIn is the failure of a login to a server that has no resource metadata, and did not refuse a request with no token.
func (c challenge) noSignIn() error {
	if c.status >= http.StatusInternalServerError || c.status == http.StatusNotFound || c.status == http.StatusForbidden {
		return failure("first request", "the server answered %d where 401 would begin a sign-in, and it has no resource metadata", c.status)
	}
	return fmt.Errorf("%w: it answered %d to a request with no token", ErrNotProtected, c.status)
}

// refusal is the failure of a token that is as good as its issuer will give.
func (c challenge) refusal(g *grant, secrets *secret.Set) error {
	const step = oauth.TokenUse
	why := ""
	if said := cmp.Or(c.description, c.code); said != "" {
		why = " (" + secrets.Clip(said, 200) + ")"
	}
	if c.wantsScope() {
		return failure(step, "the server answered 403%s; it wants the scope %q, and %s was asked for %q and granted %q",
			why, strings.Join(c.scopes, " "), g.Issuer, strings.Join(g.Asked, " "), g.Scope)
	}
	var claims jwt.RegisteredClaims
	_, _, err := jwt.NewParser().ParseUnverified(g.AccessToken, &claims)
	if err == nil && len(claims.Audience) > 0 && !oauthex.MatchesResource(claims.Audience, g.Resource) {
		why += fmt.Sprintf("; the token's audience is %q, and the server is %q", strings.Join(claims.Audience, " "), g.Resource)
	}
	return failure(step, "the server answered %d to the token that %s had just issued%s", c.status, g.Issuer, why)
}
