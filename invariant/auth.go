package invariant

import "github.com/mcpmitm/mcpmitm/sessions/wire"

// The checks of this family judge an OAuth sign-in, which spans sessions and hosts. The authorization server counts as the
// server. auth_exchange.go follows the requests; auth_discovery.go, auth_grant.go and auth_token.go judge them in a sign-in's
// order; and auth_report.go lets a finding explain a connection that failed for want of credentials.

// authHeading returns the headings of a rule that is on the one page of authorization until 2026-07-28 splits that page.
func authHeading(from wire.Revision, laterPage, anchor string) headings {
	return headings{from: "basic/authorization#" + anchor, wire.Jul26: "basic/authorization" + laterPage + "#" + anchor}
}

const (
	discoveryPage    = "/authorization-server-discovery"
	registrationPage = "/client-registration"
	securityPage     = "/security-considerations"
)

var (
	specResourceDiscovery = headings{
		wire.Jun25: "basic/authorization#authorization-server-location",
		wire.Nov25: "basic/authorization#protected-resource-metadata-discovery-requirements",
		wire.Jul26: "basic/authorization" + discoveryPage + "#protected-resource-metadata-discovery-requirements",
	}
	specServerDiscovery = headings{
		wire.Jun25: "basic/authorization#server-metadata-discovery",
		wire.Nov25: "basic/authorization#authorization-server-metadata-discovery",
		wire.Jul26: "basic/authorization" + discoveryPage + "#authorization-server-metadata-discovery",
	}
	specServerLocation    = authHeading(wire.Jun25, discoveryPage, "authorization-server-location")
	specCodeProtection    = authHeading(wire.Jun25, securityPage, "authorization-code-protection")
	specTokenRequirements = authHeading(wire.Mar25, "", "token-requirements")
	specTokenHandling     = authHeading(wire.Mar25, "", "token-handling")
	specResponseIssuer    = authHeading(wire.Jul26, "", "authorization-response-validation")
	specApplicationType   = authHeading(wire.Jul26, registrationPage, "application-type-and-redirect-uri-constraints")
	specIssuerBinding     = authHeading(wire.Jul26, registrationPage, "authorization-server-binding")
)

var (
	reverseProxied = &Check{
		ID: "connect.reverse-proxy", Severity: wire.Error, Basis: wire.Practice, Fatal: true, Side: wire.Proxy,
		Rule: "A client that signs in with OAuth knows the server's real URL. A reverse proxy hides it, so the client refuses the " +
			"server's metadata or asks for the wrong resource. Neither peer is at fault.",
		Except: "A client that gets in anyway; a proxy that signs in itself.",
		Hint:   "use the forward proxy (--intercept HOST), or have mcpmitm sign in with --sign-in browser",
	}

	noMetadata = &Check{
		ID: "auth.no-metadata", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		needs: wire.ResourceMetadata, spec: specResourceDiscovery,
		Rule: "A protected server has resource metadata at the URL that its challenge names, or else at a well-known one. Its " +
			"authorization server has metadata too.",
		Except: "A server that takes an API key, or shows no sign of OAuth such as a Bearer challenge; a 2025-03-26 server; a " +
			"well-known URL that the client did not try.",
		Hint: "serve the metadata as JSON, to requests without a token",
	}
	wrongResource = &Check{
		ID: "auth.wrong-resource", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		needs: wire.ResourceMetadata, spec: specServerLocation,
		Rule:   "The `resource` in the resource metadata is the URL at which the client reached the server (RFC 9728).",
		Except: "The server's origin, or a parent of its path; a final slash; the URL of mcpmitm's reverse proxy.",
		Hint:   "set resource to the server's public URL, or give the client the URL that it names",
	}
	noIssuer = &Check{
		ID: "auth.no-issuer", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		needs: wire.ResourceMetadata, spec: specServerLocation,
		Rule:   "The resource metadata names at least one authorization server.",
		Except: "A document that was cut short in the recording.",
		Hint:   "put the issuer's URL in authorization_servers",
	}
	wrongIssuer = &Check{
		ID: "auth.wrong-issuer", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		needs: wire.ResourceMetadata, spec: specServerDiscovery,
		Rule: "An authorization server always names the same issuer. Its metadata has the `issuer` that the client looked up (RFC " +
			"8414), and so does any `iss` that it sends or promises (RFC 9207).",
		Except: "A final slash in the metadata; an issuer that no resource metadata named.",
		Hint:   "spell the issuer the same way in authorization_servers, in issuer and in iss",
	}
	pkceNotOffered = &Check{
		ID: "auth.pkce-not-offered", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		needs: wire.SignInDiscovery, spec: specCodeProtection,
		Rule:   "An authorization server's metadata has S256 in `code_challenge_methods_supported`. Without it, clients must give up.",
		Except: "A server that has no authorization code grant.",
		Hint:   `add "code_challenge_methods_supported": ["S256"] to the metadata`,
	}
	insecureURL = &Check{
		ID: "auth.insecure-url", Severity: wire.Error, Basis: wire.Must,
		needs: wire.ResourceMetadata, spec: authHeading(wire.Jun25, securityPage, "communication-security"),
		Rule:   "An authorization server's endpoints, and a client's redirect URIs, are https.",
		Except: "Loopback. Only advice: a redirect URI with an application's own scheme.",
		Hint:   "use https",
	}
	discoveryOrder = &Check{
		ID: "auth.discovery-order", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		needs: wire.SignInDiscovery, spec: specResourceDiscovery,
		Rule:   "A client uses the metadata URL that the challenge names, and otherwise tries the well-known URLs in their order.",
		Except: "URLs that are tried at once; one on another host; a client behind the reverse proxy.",
		Hint:   "begin with the URL that was skipped",
	}
	badMetadataUsed = &Check{
		ID: "auth.unsafe-sign-in", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		needs: wire.SignInDiscovery, spec: specCodeProtection,
		Rule:   "A client stops signing in if the authorization server lacks PKCE or, from 2026-07-28, names the wrong issuer.",
		Except: "A refresh; client credentials.",
		Hint:   "check the metadata and iss before going on",
	}
	badRegistration = &Check{
		ID: "auth.bad-registration", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		needs: wire.SignInDiscovery, spec: authHeading(wire.Nov25, registrationPage, "implementation-requirements"),
		Rule: "A `client_id` that names a metadata document is an https URL with a path. From 2026-07-28, a registration has " +
			"`application_type`, and its client id serves only one issuer.",
		Except: "A client id whose registration was not seen.",
		Hint:   "correct the registration, and keep one for each issuer",
	}
	noPKCE = &Check{
		ID: "auth.no-pkce", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		needs: wire.ResourceMetadata, spec: specCodeProtection,
		Rule: "An authorization request has a `code_challenge`, and the code exchange has its `code_verifier`. From 2025-11-25 the " +
			"method is S256.",
		Except: "A sign-in that no MCP server asked for.",
		Hint:   "use PKCE with S256",
	}
	resourceParameter = &Check{
		ID: "auth.resource-parameter", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		needs: wire.ResourceMetadata, spec: authHeading(wire.Jun25, "", "resource-parameter-implementation"),
		Rule:   "Authorization requests and token requests have the MCP server's URL as `resource`.",
		Except: "The value from the server's own metadata. Only advice: a refresh without it, since its grant names the resource.",
		Hint:   "send the server's URL, without a fragment, as resource",
	}
	scopeIgnored = &Check{
		ID: "auth.scope-ignored", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		needs: wire.SignInDiscovery,
		spec: headings{
			wire.Nov25: "basic/authorization#protected-resource-metadata-discovery-requirements",
			wire.Jul26: "basic/authorization#scope-selection-strategy",
		},
		Rule:   "A client asks for the scope that the challenge names.",
		Except: "Another scope that the server accepts.",
		Hint:   "ask for the challenge's scope, beside those that the client has",
	}
	stepFailed = &Check{
		ID: "auth.step-failed", Severity: wire.Error, Basis: wire.Practice, Fatal: true,
		Rule:   "Each step of a sign-in is answered, and not refused.",
		Except: "A client that gets in later.",
		Hint:   "go by what the authorization server said, and look in its log",
	}
	refreshReused = &Check{
		ID: "auth.refresh-reused", Severity: wire.Error, Basis: wire.Practice, Side: wire.Client,
		Rule: "A client never resends a refresh token that was replaced. A server may take that for theft, and end the grant. If " +
			"the server allowed it, the finding is only a warning.",
		Except: "A retry after a reply that failed or was lost; a token that is not replaced.",
		Hint:   "run one refresh at a time, also across processes, and store the new refresh token",
	}
	notRotated = &Check{
		ID: "auth.not-rotated", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		needs: wire.ResourceMetadata, spec: authHeading(wire.Jun25, securityPage, "token-theft"),
		Rule:   "A public client gets a new refresh token with each refresh.",
		Except: "A client that authenticates, or proves a key with DPoP.",
		Hint:   "issue a new refresh token, and end the old one",
	}
	wrongAudience = &Check{
		ID: "auth.wrong-audience", Severity: wire.Error, Basis: wire.Practice, Fatal: true,
		Rule:   "A token's audience is the MCP server, which must refuse any other. Only a JWT shows its audience.",
		Except: "A client that gets in later; a token that has expired, or has worked before.",
		Hint:   "have the authorization server put the requested resource in aud",
	}
	tokenRefused = &Check{
		ID: "auth.token-refused", Severity: wire.Error, Basis: wire.Practice, Fatal: true, Side: wire.Server,
		Rule:   "The MCP server accepts a token that its authorization server has just issued for it.",
		Except: "A client that gets in later; a token not seen being issued.",
		Hint:   "check that both servers agree on the issuer, the audience, the scopes, the keys and the time",
	}
	audienceAccepted = &Check{
		ID: "auth.audience-accepted", Severity: wire.Warning, Basis: wire.Must, Side: wire.Server,
		needs: wire.ResourceMetadata, spec: specTokenHandling,
		Rule:   "A server refuses a token for another audience. This is only a warning, since a server may have a second name.",
		Except: "An audience that is not a URL, is on the server's host, or is its metadata's `resource`.",
		Hint:   "compare each token's aud with the server's own URL",
	}
	badTokenAccepted = &Check{
		ID: "auth.bad-token-accepted", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		needs: wire.StreamableHTTP, spec: specTokenHandling,
		Rule:   "A protected server refuses a plainly bad token: an expired or unsigned JWT, or a word such as `undefined` or `junk`.",
		Except: "Expiry within the last five minutes; a server not seen to use OAuth; any other token, which may be an API key.",
		Hint:   "verify each token's signature and expiry, or ask its issuer",
	}
	wrongAuthStatus = &Check{
		ID: "auth.wrong-status", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		needs: wire.StreamableHTTP, spec: authHeading(wire.Mar25, "", "error-handling"),
		Rule:   "A bad or expired token gets 401, and too little scope gets 403. Only these make clients sign in again.",
		Except: "A 500 for a token that may be good; a 502, 503 or 504.",
		Hint:   "catch the error of verifying a token, and answer 401 with a challenge, or 403 for scope",
	}
	notRefreshed = &Check{
		ID: "auth.not-refreshed", Severity: wire.Error, Basis: wire.Practice, Side: wire.Client,
		Rule:   "A client whose token has stopped working gets another, with its refresh token if it has one.",
		Except: "A client that does so within 10 s; a refresh that fails; an API key.",
		Hint:   "on a 401, refresh the token and send the request again",
	}
	signInLoop = &Check{
		ID: "auth.loop", Severity: wire.Warning, Basis: wire.Practice, Side: wire.Client,
		Rule:   "A client stops signing in when new tokens keep being refused.",
		Except: "Up to three tokens in a row; tries over a minute apart.",
		Hint:   "give up after a few tries, and show the user what the server said",
	}
	tokenMissing = &Check{
		ID: "auth.token-missing", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		needs: wire.StreamableHTTP, spec: specTokenRequirements,
		Rule:   "A client that has signed in sends its token with every request of the session, including GET and DELETE.",
		Except: "A token that has expired or been refused; a server that was not seen to use OAuth.",
		Hint:   "add the Authorization header in the one place that all requests pass",
	}
	tokenInQuery = &Check{
		ID: "auth.token-in-query", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		needs: wire.StreamableHTTP, spec: specTokenRequirements,
		Rule:   "An access token is never in a URL's query, where logs keep it.",
		Except: "A parameter other than `access_token`, which may be an API key.",
		Hint:   "send it as Authorization: Bearer",
	}
	tokenElsewhere = &Check{
		ID: "auth.token-elsewhere", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		needs: wire.ResourceMetadata, spec: specTokenHandling,
		Rule:   "A token goes only to the server that it was requested for.",
		Except: "Its authorization server; a host in its audience; a token not seen being issued; a host that is not intercepted.",
		Hint:   "keep a token for each server, and drop the header on a redirect to another host",
	}
)
