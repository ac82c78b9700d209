package signin

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const (
	authNone  = "none"
	authBasic = "client_secret_basic"
	authPost  = "client_secret_post"
)

// signIn gets a new grant. Its scopes include those of the one that it replaces, which may be nil.
func (a *attempt) signIn(ctx context.Context, replaced *grant) (*grant, error) {
	resource, server, err := a.discover(ctx)
	if err != nil {
		return nil, err
	}
	g := &grant{
		Server: a.resource(), Resource: resource.Resource, Issuer: server.Issuer, TokenEndpoint: server.TokenEndpoint,
		Zone: a.guard.nearest, Headless: a.mode(replaced) == Headless,
	}
	g.Asked = a.chooseScopes(resource, replaced)
	g.Client = a.knownClient(server, replaced)
	if g.Client.ActsAlone {
		return g, a.requestToken(ctx, "client credentials grant", g, url.Values{"grant_type": {"client_credentials"}})
	}
	if !slices.Contains(server.CodeChallengeMethodsSupported, "S256") {
		return nil, failure(stepServer, "its code_challenge_methods_supported lacks S256, and a client must not go on without PKCE")
	}
	if slices.Contains(server.ScopesSupported, "offline_access") && len(g.Asked) > 0 && len(a.Scopes) == 0 {
		g.Asked = union(g.Asked, []string{"offline_access"})
	}
	back, err := listenForCallback(a.RedirectURI, g.Client.RedirectURI)
	if err != nil {
		return nil, &Error{stepAuthorization, err}
	}
	defer back.close()
	if g.Client.ID == "" || g.Client.Dynamic && g.Client.RedirectURI != back.uri {
		g.Client, err = a.register(ctx, server, back.uri)
		if err != nil {
			return nil, err
		}
	}
	g.Client.RedirectURI = back.uri
	verifier := oauth2.GenerateVerifier()
	a.Secrets.Add(verifier)
	code, err := a.authorize(ctx, server, g, back, verifier)
	if err != nil {
		return nil, &Error{stepAuthorization, err}
	}
	a.Secrets.Add(code)
	return g, a.requestToken(ctx, "code exchange", g, url.Values{
		"grant_type": {"authorization_code"}, "code": {code}, "code_verifier": {verifier}, "redirect_uri": {back.uri},
	})
}

func (a *attempt) chooseScopes(resource *oauthex.ProtectedResourceMetadata, replaced *grant) []string {
	scopes := a.Scopes
	if len(scopes) == 0 && replaced != nil {
		scopes = replaced.Asked
	}
	switch {
	case a.asked.wantsScope() || len(a.Scopes) == 0 && len(a.asked.scopes) > 0:
		return union(scopes, a.asked.scopes)
	case len(scopes) > 0:
		return scopes
	}
	return resource.ScopesSupported
}

func union(a, b []string) []string {
	all := slices.Clone(a)
	for _, scope := range b {
		if !slices.Contains(all, scope) {
			all = append(all, scope)
		}
	}
	return all
}

// knownClient returns the registration that the options or an earlier grant give for this issuer, or the zero one.
func (a *attempt) knownClient(server *oauthex.AuthServerMeta, replaced *grant) registration {
	isDocument := a.hasDocument()
	mustRegister := isDocument && !server.ClientIDMetadataDocumentSupported && server.RegistrationEndpoint != ""
	switch {
	case replaced != nil && replaced.Issuer != server.Issuer && !isDocument:
		return registration{} // credentials belong to the issuer that they were first used with
	case a.ClientID != "" && !mustRegister:
		method := authNone
		if a.ClientSecret != "" {
			method = firstOffered(server, authBasic, authPost)
		}
		return registration{ID: a.ClientID, Secret: a.ClientSecret, Method: method, ActsAlone: a.ClientCredentials}
	case replaced != nil && replaced.Issuer == server.Issuer && (a.asked.wantsScope() || !replaced.Client.Dynamic):
		return replaced.Client // after a 401, the server may have forgotten a dynamic one
	}
	return registration{}
}

// firstOffered returns the first of the ways to authenticate that the server names, or else the very first.
func firstOffered(server *oauthex.AuthServerMeta, methods ...string) string {
	i := slices.IndexFunc(methods, func(method string) bool { return slices.Contains(server.TokenEndpointAuthMethodsSupported, method) })
	return methods[max(i, 0)]
}

func (a *attempt) register(ctx context.Context, server *oauthex.AuthServerMeta, redirectURI string) (registration, error) {
	const step = "registration"
	if server.RegistrationEndpoint == "" {
		return registration{}, failure(step, "%s does not register clients by itself; register one there, and give its --client-id", server.Issuer)
	}
	method := firstOffered(server, authNone, authBasic, authPost)
	body, _ := json.Marshal(oauthex.ClientRegistrationMetadata{ // it has only strings
		ClientName: "mcpmitm", RedirectURIs: []string{redirectURI}, TokenEndpointAuthMethod: method, ApplicationType: "native",
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
	})
	client, err := fetchJSON[registration](ctx, a, server.RegistrationEndpoint, body)
	if err != nil {
		return registration{}, &Error{step, err}
	}
	if client.ID == "" {
		return registration{}, failure(step, "the reply has no client_id")
	}
	a.Secrets.Add(client.Secret)
	return registration{ID: client.ID, Secret: client.Secret, Method: cmp.Or(client.Method, method), Dynamic: true}, nil
}

// renew returns a grant with a new access token, without asking a user.
func (a *attempt) renew(ctx context.Context, old *grant) (*grant, error) {
	g := *old
	g.Renewed = true
	a = a.newAttempt(a.asked, a.note)
	a.guard.nearest = old.Zone
	if g.Client.ActsAlone {
		return &g, a.requestToken(ctx, "client credentials grant", &g, url.Values{"grant_type": {"client_credentials"}})
	}
	return &g, a.requestToken(ctx, "refresh", &g, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.RefreshToken}})
}

// requestToken puts into g the tokens that a form gets.
func (a *attempt) requestToken(ctx context.Context, step string, g *grant, form url.Values) error {
	form.Set("resource", g.Resource)
	// Of the library's requests, this is the one that takes any grant type with any parameters.
	request := clientcredentials.Config{ClientID: g.Client.ID, TokenURL: g.TokenEndpoint, EndpointParams: form, AuthStyle: oauth2.AuthStyleInParams}
	if g.Client.Method != authNone {
		request.ClientSecret = g.Client.Secret
	}
	if g.Client.Method == authBasic {
		request.AuthStyle = oauth2.AuthStyleInHeader
		a.Secrets.Add(base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(g.Client.ID) + ":" + url.QueryEscape(g.Client.Secret))))
	}
	if g.Client.ActsAlone {
		request.Scopes = g.Asked
	}
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse } // it would carry the secrets along
	token, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: a, CheckRedirect: noRedirect}))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return &Error{step, &badReply{g.TokenEndpoint, refused.Response.StatusCode, a.quote(refused.Body)}}
	}
	if err != nil {
		return failure(step, "%s: %w", g.TokenEndpoint, withoutURL(err))
	}
	granted, _ := token.Extra("scope").(string)
	g.Scope = cmp.Or(granted, g.Scope, strings.Join(g.Asked, " "))
	g.AccessToken, g.RefreshToken = token.AccessToken, cmp.Or(token.RefreshToken, g.RefreshToken)
	g.Issued, g.Expires = time.Now().Round(0), token.Expiry.Round(0)
	a.learn(g)
	return nil
}

func (c *Client) learn(g *grant) {
	for _, value := range []string{g.AccessToken, g.RefreshToken, g.Client.Secret} {
		c.Secrets.Add(value)
	}
}
