package invariant

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/oauth"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// issuer is an authorization server, as its metadata describes it.
type issuer struct {
	name           string
	server         *protected // the latest whose sign-in led here
	promisesIss    bool
	takesDocuments bool   // as client ids
	lacksPKCE      bool   // its metadata has no code_challenge_methods_supported
	otherName      string // the issuer that it was fetched for, if that is another
}

// noteChallenge notes a refusal with which a sign-in may begin.
func (x *authExchange) noteChallenge(e *wire.Event, challenge map[string]string) {
	c, p := x.checker, x.server
	p.paths = remember(p.paths, x.to.path)
	p.refusedSeq, p.agent = c.seq, x.agent
	p.scope = short(challenge["scope"])
	p.saidBearer = p.saidBearer || challenge != nil
	if x.session == nil || !p.ownSignIn { // the session's own events lack the token that mcpmitm adds
		p.credentialed = x.authenticated
	}
	p.via = cmp.Or(x.via, p.via)
	p.ownSignIn = p.ownSignIn || x.session == nil
	if s := x.session; s != nil {
		if own := s.http.exchanges.get(e.Stream); own != nil && len(own.asked) > 0 {
			p.revision = cmp.Or(own.asked[0].Note.revision, p.revision)
		}
	}
	stated, isStated := challenge["resource_metadata"]
	if !isStated {
		return
	}
	p.usesOAuth = true
	if named := parseAddress(stated); named.isWeb() {
		c.expectMetadata(p, named)
		return
	}
	f := x.finding(noMetadata, wire.Server, "resource_metadata is %q, which is not an absolute URL", short(stated))
	f.stage, f.hint = stageOf(oauth.ResourceMetadata), "give the whole URL, with its scheme and host"
	x.convict(f)
}

func (c *Checker) expectMetadata(p *protected, at address) {
	p.named = remember(p.named, at)
	c.signIns.documents.put(at.key(), p, maxSignInFacts)
}

// resourcePlaces returns the well-known addresses of the server's resource metadata, in the order in which to try them.
func (p *protected) resourcePlaces() []address {
	return p.origin.atEach(oauth.ResourcePaths(p.url().path))
}

// issuerPlaces is resourcePlaces for the metadata of an authorization server.
func issuerPlaces(name string) []address {
	a := parseAddress(name)
	return a.atEach(oauth.IssuerPaths(a.path))
}

func (x *authExchange) isAmong(places []address) bool {
	return slices.ContainsFunc(places, func(a address) bool { return a.key() == x.to.key() })
}

// soughtIssuer returns the authorization server whose metadata the request is for, or "" if the server has not named it.
func (x *authExchange) soughtIssuer() string {
	for _, name := range x.server.issuers {
		if x.isAmong(issuerPlaces(name)) {
			return name
		}
	}
	return ""
}

// places returns all the addresses that the client should try for what this request seeks.
func (x *authExchange) places() []address {
	p := x.server
	switch {
	case x.step == oauth.ServerMetadata && x.soughtIssuer() != "":
		return issuerPlaces(x.soughtIssuer())
	case x.step == oauth.ServerMetadata:
		return nil
	case len(p.named) > 0:
		return p.named[:1]
	}
	return p.resourcePlaces()
}

// beginDiscovery finds the server that a request for metadata is about, and notes an address that the client has skipped.
func (x *authExchange) beginDiscovery() {
	all := &x.checker.signIns
	all.fetched.put(x.to.key(), 0, maxSignInFacts)
	x.server = cmp.Or(all.documents.get(x.to.key()), all.servers.get(x.to.host))
	if x.server == nil && x.step == oauth.ResourceMetadata {
		x.server = x.checker.serverAt(x.to) // some clients look before they are asked to
	}
	p := x.server
	if p == nil {
		return
	}
	p.via = cmp.Or(x.via, p.via)
	if p.skippedKey == x.to.key() {
		p.skipped = nil
	}
	isPlain := len(p.paths) == 1 && p.via == "" && x.agent == p.agent && all.lastFault == 0 && x.checker.lastGap == 0
	if !isPlain || p.refusedSeq == 0 || !x.clientHas(wire.SignInDiscovery) {
		return
	}
	for _, first := range x.places() {
		if first.key() == x.to.key() || first.host != x.to.host {
			return
		}
		if _, tried := all.fetched.lookup(first.key()); !tried {
			p.skipped = x.finding(discoveryOrder, wire.Client, "the client fetched %s, and never %s, which comes first", x.to, first)
			p.skippedKey = first.key()
			if x.step == oauth.ServerMetadata {
				p.skipped.under(specServerDiscovery)
			}
			return
		}
	}
}

func (x *authExchange) endDiscovery(body, said string) {
	c, p := x.checker, x.server
	isDocument := x.status == http.StatusOK && gjson.Valid(body) && gjson.Parse(body).IsObject()
	switch {
	case isDocument && x.step == oauth.ResourceMetadata:
		x.judgeResourceMetadata(gjson.Parse(body))
	case isDocument:
		x.judgeServerMetadata(gjson.Parse(body))
	case x.status/100 == 3:
		if next := parseAddress(x.location); x.step == oauth.ResourceMetadata && x.location != "" {
			c.signIns.documents.put(cmp.Or(next.host, x.to.host)+next.path, p, maxSignInFacts)
		}
	case x.status >= http.StatusInternalServerError, x.status == http.StatusTooManyRequests:
		x.suspect(x.finding(stepFailed, wire.Server, "%s answered %s", x.to, x.statusText()).quoting(said))
	default:
		c.signIns.fetched.put(x.to.key(), x.status, maxSignInFacts)
		x.judgeMissingMetadata(said)
	}
}

func (x *authExchange) judgeMissingMetadata(said string) {
	p, got := x.server, x.statusText()
	if x.status < http.StatusMultipleChoices {
		got += " without a JSON object"
	}
	if x.step == oauth.ResourceMetadata && x.isAmong(p.named) {
		x.convict(x.finding(noMetadata, wire.Server, "the challenge names %s, which answered %s", x.to, got).quoting(said))
		return
	}
	places := x.places()
	mayHaveIt := func(a address) bool { return x.checker.signIns.fetched.get(a.key()) == 0 }
	if p.refusedSeq == 0 || !x.isAmong(places) || slices.ContainsFunc(places, mayHaveIt) {
		return
	}
	if x.step == oauth.ServerMetadata {
		const format = "the issuer %s has it at no well-known URL; the last, %s, answered %s"
		x.suspect(x.finding(noMetadata, wire.Server, format, x.soughtIssuer(), x.to, got).under(specServerDiscovery))
		return
	}
	const format = "the challenge of %s names none, and no well-known URL has it; the last, %s, answered %s"
	p.lacksPlaces = x.finding(noMetadata, wire.Server, format, p.url(), x.to, got)
	p.lacksPlaces.hint = "if the server wants an API key, give the client one; if it uses OAuth, " + noMetadata.Hint
	if x.status != http.StatusUnauthorized && x.status != http.StatusForbidden { // as from a server that wants a key on every path
		x.suspect(p.lacksPlaces)
	}
}

func (x *authExchange) judgeResourceMetadata(document gjson.Result) {
	c, p := x.checker, x.server
	resource, issuers := short(document.Get("resource").Str), stringsIn(document.Get("authorization_servers"))
	// Any other document may be that of a neighbour on the same host.
	isOwn := x.isAmong(p.named) || len(p.named) == 0 && len(p.paths) > 0 && x.isAmong(p.resourcePlaces())
	if resource == "" && len(issuers) == 0 && !x.isAmong(p.named) {
		return // some servers answer every path with JSON
	}
	p.usesOAuth, p.lacksPlaces = true, nil
	p.resources = remember(p.resources, resource)
	for _, name := range issuers {
		p.issuers = remember(p.issuers, name)
		for _, place := range issuerPlaces(name) {
			c.signIns.documents.put(place.key(), p, maxSignInFacts)
		}
	}
	if !isOwn {
		return
	}
	x.pass()
	if len(issuers) == 0 {
		x.convict(x.finding(noIssuer, wire.Server, "%s has no authorization_servers", x.to))
	}
	if !p.isNamedBy(resource) {
		x.convict(x.finding(wrongResource, wire.Server, "its resource is %q, but the server is %s", resource, p.url()))
	}
}

func (x *authExchange) judgeServerMetadata(document gjson.Result) {
	sought, methods := x.soughtIssuer(), document.Get("code_challenge_methods_supported")
	if sought == "" && (len(x.server.issuers) > 0 || x.server.refusedSeq == 0 || !document.Get("token_endpoint").Exists()) {
		return // nothing says that the MCP server uses it
	}
	x.pass()
	is := &issuer{
		name: short(document.Get("issuer").Str), server: x.server, lacksPKCE: !methods.Exists(),
		promisesIss:    document.Get("authorization_response_iss_parameter_supported").Bool(),
		takesDocuments: document.Get("client_id_metadata_document_supported").Bool(),
	}
	for _, name := range []string{"authorization_endpoint", "token_endpoint", "registration_endpoint"} {
		endpoint := parseAddress(document.Get(name).Str)
		x.checker.signIns.endpoints.put(endpoint.key(), is, maxSignInFacts)
		if endpoint.scheme == "http" && !isLoopback(endpoint.host) {
			x.convict(x.finding(insecureURL, wire.Server, "its %s is %s, which is not https", name, endpoint))
		}
	}
	grants := stringsIn(document.Get("grant_types_supported"))
	givesCodes := document.Get("authorization_endpoint").Exists() && (grants == nil || slices.Contains(grants, "authorization_code"))
	if givesCodes && !slices.Contains(stringsIn(methods), "S256") {
		offered := cmp.Or(oneLine(methods.Raw), "missing")
		x.convict(x.finding(pkceNotOffered, wire.Server, "code_challenge_methods_supported is %s at %s, and clients need S256", offered, x.to))
	}
	if sought != "" && strings.TrimSuffix(is.name, "/") != strings.TrimSuffix(sought, "/") {
		is.otherName = sought
		x.convict(x.finding(wrongIssuer, wire.Server, "its issuer is %q, but it was fetched for %q", is.name, sought))
	}
}
