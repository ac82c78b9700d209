package invariant

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/oauth"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// grant is what the reply to a registration, an authorization or a token request is judged by.
type grant struct {
	issuer   *issuer // nil if its metadata was not seen
	resource string
	public   bool // the client does not authenticate
	refresh  *refreshToken
	parallel bool // another request with that refresh token was open
}

// refreshToken is what is known of one.
type refreshToken struct {
	id          string
	resource    string // that its grant was asked for
	firstSeq    int64
	sentSeq     int64 // the latest request with it
	open        int   // requests with it
	worked      bool
	replacedSeq int64 // the reply that gave another
}

// refreshTokenOf returns nil for a token that cannot be known again.
func (c *Checker) refreshTokenOf(id string) *refreshToken {
	if id == "" || id == "REDACTED" {
		return nil
	}
	r := c.signIns.refreshTokens.get(shortUnique(id))
	if r == nil {
		r = &refreshToken{id: shortUnique(id), firstSeq: c.seq}
		c.signIns.refreshTokens.put(r.id, r, maxSignInFacts)
	}
	return r
}

// beginGrant finds the MCP server that a request to an authorization server is about, and judges the request.
func (x *authExchange) beginGrant(text string) {
	c, all, fields := x.checker, &x.checker.signIns, oauth.Fields(text)
	g := &x.grant
	g.issuer, g.resource = all.endpoints.get(x.to.key()), short(fields.Get("resource"))
	g.public = !x.authenticated && fields.Get("client_secret") == "" && fields.Get("client_assertion") == ""
	resource := parseAddress(g.resource)
	if resource.isWeb() {
		x.server = all.servers.get(resource.host)
	}
	switch {
	case x.server != nil:
	case g.issuer != nil:
		x.server = g.issuer.server
	case all.servers.get(x.to.host) != nil:
		x.server = all.servers.get(x.to.host)
	case resource.isWeb():
		x.server = c.serverAt(resource)
	default:
		return
	}
	p := x.server
	if p.skipped != nil && all.lastFault == 0 {
		x.report(p.skipped)
	}
	p.skipped = nil
	if p.cause != nil && p.cause.check == notRefreshed {
		p.cause = nil
	}
	if x.step == oauth.Refresh {
		x.beginRefresh(fields)
	} else if p.refusedSeq != 0 {
		x.judgeGrantRequest(fields)
	}
}

func (x *authExchange) beginRefresh(fields url.Values) {
	if !fields.Has("resource") && x.clientHas(wire.ResourceMetadata) {
		x.report(x.finding(resourceParameter, wire.Client, "it has no resource; the server is %s", x.server.url()).asAdvice())
	}
	if r := x.checker.refreshTokenOf(fields.Get("refresh_token")); r != nil {
		x.grant.refresh, x.grant.parallel = r, r.open > 0
		x.grant.resource = cmp.Or(x.grant.resource, r.resource)
		r.open++
		r.sentSeq = x.seq
	}
}

// abandon notes that the reply to a step will not be seen.
func (x *authExchange) abandon() {
	if r := x.grant.refresh; r != nil {
		r.open--
	}
}

// judgeGrantRequest judges a request of a client that the MCP server has asked to sign in.
func (x *authExchange) judgeGrantRequest(fields url.Values) {
	if !x.clientHas(wire.ResourceMetadata) {
		return
	}
	for _, uri := range slices.Concat(fields["redirect_uris"], fields["redirect_uri"]) {
		x.judgeRedirectURI(uri)
	}
	if x.step == oauth.Registration {
		if !fields.Has("application_type") && x.clientHas(wire.IssuerBinding) {
			x.report(x.finding(badRegistration, wire.Client, `it has no application_type, such as "native"`).under(specApplicationType))
		}
		return
	}
	x.judgeResourceParameter()
	x.judgeClientID(short(fields.Get("client_id")))
	method := cmp.Or(short(fields.Get("code_challenge_method")), "plain")
	switch {
	case x.step == oauth.ClientCredentials:
		return
	case x.step == oauth.CodeExchange && fields.Get("code_verifier") == "":
		x.report(x.finding(noPKCE, wire.Client, "it has no code_verifier"))
	case x.step == oauth.CodeExchange:
	case fields.Get("code_challenge") == "":
		x.report(x.finding(noPKCE, wire.Client, "it has no code_challenge"))
	case method != "S256" && x.clientHas(wire.SignInDiscovery):
		x.report(x.finding(noPKCE, wire.Client, `its code_challenge_method is %q, not "S256"`, method))
	}
	if x.step == oauth.Authorization {
		x.noteScopeAsked(short(fields.Get("scope")))
	} else {
		x.judgeGoingOn()
	}
}

func (x *authExchange) judgeRedirectURI(uri string) {
	to := parseAddress(uri)
	if to.scheme == "" || to.scheme == "https" || isLoopback(to.host) {
		return
	}
	f := x.finding(insecureURL, wire.Client, "the redirect URI %s is neither https nor on loopback", short(uri))
	f.cause = to.String()
	if to.scheme != "http" {
		f.asAdvice()
	}
	x.report(f)
}

func (x *authExchange) judgeResourceParameter() {
	p, resource := x.server, x.grant.resource
	switch {
	case resource == "" && p.lacksPlaces != nil: // the server behaves as in 2025-03-26, which has no such parameter
	case resource == "":
		x.report(x.finding(resourceParameter, wire.Client, "it has no resource; the server is %s", p.url()))
	case slices.Contains(p.resources, resource), len(p.resources) == 0 && len(p.named) > 0: // the metadata may have said so
	case !p.isNamedBy(resource), strings.Contains(resource, "#"):
		x.report(x.finding(resourceParameter, wire.Client, "its resource is %q, but the server is %s", resource, p.url()))
	}
}

func (x *authExchange) judgeClientID(id string) {
	is := x.grant.issuer
	if is == nil {
		return
	}
	document, registrar := parseAddress(id), x.checker.signIns.clientIDs.get(id)
	switch {
	case is.takesDocuments && document.isWeb() && (document.scheme != "https" || document.path == "") && x.clientHas(wire.SignInDiscovery):
		x.report(x.finding(badRegistration, wire.Client, "the client_id %s is not an https URL with a path", id))
	case registrar != "" && registrar != is.name && x.clientHas(wire.IssuerBinding):
		const format = "the client_id was registered with %s, and is sent to %s"
		x.report(x.finding(badRegistration, wire.Client, format, registrar, is.name).under(specIssuerBinding))
	}
}

// judgeGoingOn judges a code exchange with an authorization server that the client should have refused.
func (x *authExchange) judgeGoingOn() {
	switch is := x.grant.issuer; {
	case is == nil:
	case is.lacksPKCE && x.clientHas(wire.SignInDiscovery):
		x.report(x.finding(badMetadataUsed, wire.Client, "the client went on, though %s has no code_challenge_methods_supported", is.name))
	case is.otherName != "" && x.clientHas(wire.IssuerBinding):
		const format = "the client went on, though it sought the issuer %q and found %q"
		x.report(x.finding(badMetadataUsed, wire.Client, format, is.otherName, is.name).under(specServerDiscovery))
	}
}

func (x *authExchange) noteScopeAsked(asked string) {
	p := x.server
	p.scopeGap = nil
	isLeftOut := func(scope string) bool { return !slices.Contains(strings.Fields(asked), scope) }
	isWhole := len(asked) < maxName && len(p.scope) < maxName
	if isWhole && len(p.paths) == 1 && x.clientHas(wire.SignInDiscovery) && slices.ContainsFunc(strings.Fields(p.scope), isLeftOut) {
		p.scopeGap = x.finding(scopeIgnored, wire.Client, "the client asked for the scope %q, but the challenge named %q", asked, p.scope)
		p.scopeGap.stage = stageOf("")
	}
}

// endGrant judges a reply. Said is what it says, if it is a refusal.
func (x *authExchange) endGrant(e *wire.Event, said string) {
	x.abandon()
	reply := gjson.Parse(e.Text)
	code := short(reply.Get("error").Str)
	switch {
	case x.step == oauth.Authorization && x.status < http.StatusBadRequest:
		x.judgeAuthorizationAnswer()
	case x.status/100 == 3:
	case x.status >= http.StatusBadRequest || code != "":
		if !x.judgeRefreshReused(code == "invalid_grant", said) {
			x.suspect(x.refusal(strings.TrimSuffix(x.statusText()+", "+code, ", "), said))
		}
	case x.step == oauth.Registration:
		x.pass()
		if is := x.grant.issuer; is != nil && reply.Get("client_id").Str != "" {
			x.checker.signIns.clientIDs.put(short(reply.Get("client_id").Str), is.name, maxSignInFacts)
		}
	case e.Token != nil:
		x.pass()
		x.noteIssued(x.checker.tokenOf(e.Token), reply)
	}
}

func (x *authExchange) refusal(answer, said string) *authFinding {
	side := wire.Client
	if x.status >= http.StatusInternalServerError {
		side = wire.Server
	}
	return x.finding(stepFailed, side, "%s answered %s", x.to, answer).quoting(said)
}

// judgeAuthorizationAnswer judges a redirect back to the client. Any other answer is for the user.
func (x *authExchange) judgeAuthorizationAnswer() {
	_, query, _ := strings.Cut(x.location, "?")
	answer, is := oauth.Form(query), x.grant.issuer
	switch {
	case answer.Has("error"):
		x.suspect(x.refusal(short(answer.Get("error")), oneLine(answer.Get("error_description"))))
	case !answer.Has("code"):
	case is != nil && (answer.Has("iss") || is.promisesIss) && short(answer.Get("iss")) != is.name:
		f := x.finding(wrongIssuer, wire.Server, "the answer's iss is %q, but the issuer is %q", short(answer.Get("iss")), is.name)
		f.revision = wire.LatestWith(wire.IssuerBinding)
		x.convict(f.under(specResponseIssuer))
	default:
		x.pass()
	}
}

func (x *authExchange) noteIssued(t *token, reply gjson.Result) {
	c, p := x.checker, x.server
	p.usesOAuth = true
	if x.ours {
		p.ownToken = t
	}
	// A server may issue one token twice, and then it starts afresh.
	*t = token{Token: t.Token, firstSeq: c.seq, issuedFor: p, issuedAt: c.now, issuerHost: x.to.host, resource: x.grant.resource}
	t.Scope = cmp.Or(t.Scope, short(reply.Get("scope").Str))
	if life := reply.Get("expires_in").Int(); life > 0 && life < maxTokenLife && t.Expires.IsZero() && c.now != 0 {
		t.Expires = c.wallTime().Add(time.Duration(life) * time.Second)
	}
	given, old := c.refreshTokenOf(reply.Get("refresh_token").Str), x.grant.refresh
	t.refresh = cmp.Or(given, old)
	if given != nil && given != old {
		*given = refreshToken{id: given.id, resource: x.grant.resource, firstSeq: c.seq, open: given.open}
	}
	if old == nil || x.judgeRefreshReused(false, "") {
		return
	}
	switch {
	case t.refresh != old:
		old.replacedSeq = x.responseSeq
	case x.grant.public && (given == old || old.worked && !reply.Get("refresh_token").Exists()):
		x.report(x.finding(notRotated, wire.Server, "a public client sent its refresh token to %s, and has the same one afterwards", x.to))
	}
	old.worked = true
}

// judgeRefreshReused reports whether the request's refresh token had been used up.
func (x *authExchange) judgeRefreshReused(refused bool, said string) bool {
	r := x.grant.refresh
	if r == nil || x.ours || x.checker.signIns.lastFault > r.firstSeq {
		return false
	}
	var f *authFinding
	switch {
	case x.grant.parallel && (refused || r.replacedSeq != 0), r.replacedSeq > x.seq:
		f = x.finding(refreshReused, wire.Client, "the client sent one refresh token in two requests at once, and it is good for one")
	case r.replacedSeq != 0:
		f = x.finding(refreshReused, wire.Client, "the client sent a refresh token that the reply at seq %d had replaced", r.replacedSeq)
	default:
		return false
	}
	if x.status < http.StatusBadRequest && !refused {
		f.severity = wire.Warning
		x.report(f)
	} else {
		x.convict(f.quoting(said))
	}
	return true
}
