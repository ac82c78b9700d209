package signin

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/mcpmitm/mcpmitm/internal/oauth"
)

const (
	stepResource = "resource metadata"
	stepServer   = "authorization server's metadata"
)

// noMetadata says that a server has neither resource metadata nor an authorization server of its own.
type noMetadata struct{ error }

// discover returns the metadata of the MCP server, and of its authorization server.
func (a *attempt) discover(ctx context.Context) (*oauthex.ProtectedResourceMetadata, *oauthex.AuthServerMeta, error) {
	origin := a.server.Scheme + "://" + a.server.Host
	places := atOrigin(a.server, oauth.ResourcePaths(a.server.EscapedPath()))
	if a.asked.metadata != "" {
		places = []string{a.asked.metadata}
	}
	resource, err := firstOf[oauthex.ProtectedResourceMetadata](ctx, a, places)
	if err != nil && a.asked.metadata == "" {
		// In 2025-03-26 a server has none, and is its own authorization server.
		if server, otherErr := a.discoverServer(ctx, origin); otherErr == nil {
			return &oauthex.ProtectedResourceMetadata{Resource: a.resource()}, server, nil
		}
		return nil, nil, noMetadata{failure(stepResource,
			"the server's challenge names none, and %w. If the server wants an API key, give it with --bearer or --header", err)}
	}
	switch {
	case err != nil:
		return nil, nil, &Error{stepResource, err}
	case !covers(resource.Resource, a.server):
		return nil, nil, failure(stepResource, "it is for the resource %q, but the server is %q", resource.Resource, a.resource())
	case len(resource.AuthorizationServers) == 0:
		return nil, nil, failure(stepResource, "it has no authorization_servers")
	}
	server, err := a.discoverServer(ctx, resource.AuthorizationServers[0])
	return resource, server, err
}

// covers reports whether a resource is the server, or a part of the server's site that includes it.
func covers(resource string, server *url.URL) bool {
	u, err := url.Parse(resource)
	return err == nil && sameOrigin(u, server) && strings.HasPrefix(server.Path+"/", strings.TrimSuffix(u.Path, "/")+"/")
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && plainHost(a) == plainHost(b) }

// plainHost returns a URL's host in lower case, without the scheme's default port.
func plainHost(u *url.URL) string {
	defaultPort := ":80"
	if u.Scheme == "https" {
		defaultPort = ":443"
	}
	return strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
}

func (a *attempt) discoverServer(ctx context.Context, issuer string) (*oauthex.AuthServerMeta, error) {
	u, err := url.Parse(issuer)
	if err != nil || !isWeb(u) {
		return nil, failure(stepResource, "its authorization server, %q, is not an http or https URL", issuer)
	}
	server, err := firstOf[oauthex.AuthServerMeta](ctx, a, atOrigin(u, oauth.IssuerPaths(u.EscapedPath())))
	switch {
	case err != nil:
		return nil, &Error{stepServer, err}
	case strings.TrimSuffix(server.Issuer, "/") != strings.TrimSuffix(issuer, "/"):
		return nil, failure(stepServer, "it names the issuer %q, but was fetched for %q", server.Issuer, issuer)
	case server.TokenEndpoint == "":
		return nil, failure(stepServer, "it has no token_endpoint")
	}
	return server, nil
}

func atOrigin(u *url.URL, paths []string) (places []string) {
	for _, path := range paths {
		places = append(places, u.Scheme+"://"+u.Host+path)
	}
	return places
}

// firstOf returns the first document that can be had, or else the error of the first place.
func firstOf[T any](ctx context.Context, a *attempt, places []string) (*T, error) {
	var first error
	for _, place := range places {
		document, err := fetchJSON[T](ctx, a, place, nil)
		if _, answered := errors.AsType[*badReply](err); !answered {
			return document, err
		}
		if first == nil {
			first = err
		}
	}
	return nil, first
}
