// Package oauth reads the HTTP requests of an OAuth sign-in, for checks, faults and views alike. Its rule: a step is named by
// what one request holds, never by what came before, since a recording may begin in the middle of a sign-in.
package oauth

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Step is one exchange of a sign-in, by the name that users type. It is empty for any other exchange.
type Step string

// The steps.
const (
	Challenge         Step = "challenge" // the MCP server's refusal: see [IsChallenge]
	ResourceMetadata  Step = "resource-metadata"
	ServerMetadata    Step = "server-metadata"
	Registration      Step = "registration"
	Authorization     Step = "authorization"
	CodeExchange      Step = "code-exchange"
	Refresh           Step = "refresh"
	ClientCredentials Step = "client-credentials"
)

// Steps lists the steps that [StepOf] returns, in the order of a sign-in.
var Steps = []Step{ResourceMetadata, ServerMetadata, Registration, Authorization, CodeExchange, Refresh, ClientCredentials}

// The well-known paths of metadata.
const (
	ResourceMetadataPath = "/.well-known/oauth-protected-resource"
	ServerMetadataPath   = "/.well-known/oauth-authorization-server"
	OpenIDMetadataPath   = "/.well-known/openid-configuration"
)

// TokenUse is what a finding calls the requests to the MCP server that follow the steps.
const TokenUse = "use of the token"

// FailedAt begins the notice with which mcpmitm's own sign-in gives up.
const FailedAt = "signing in failed at the "

// ResourcePaths returns the well-known paths of the metadata of an MCP server at a path, in the order in which to try them.
func ResourcePaths(path string) []string {
	return slices.Compact([]string{ResourceMetadataPath + strings.TrimSuffix(path, "/"), ResourceMetadataPath})
}

// IssuerPaths is ResourcePaths for an authorization server.
func IssuerPaths(path string) []string {
	path = strings.TrimSuffix(path, "/")
	return slices.Compact([]string{ServerMetadataPath + path, OpenIDMetadataPath + path, path + OpenIDMetadataPath})
}

// Words returns the step's name as it stands in a sentence.
func (s Step) Words() string { return strings.ReplaceAll(string(s), "-", " ") }

// GivesToken reports whether the step is a request to the token endpoint.
func (s Step) GivesToken() bool { return s == CodeExchange || s == Refresh || s == ClientCredentials }

// StepOf names the step of a request. Its URL may be whole or relative. A POST is known only by its body.
func StepOf(method, address, body string) Step {
	path, query, _ := strings.Cut(address, "?")
	switch {
	case method == http.MethodPost:
		return stepOfBody(body)
	case method != http.MethodGet:
		return ""
	case strings.Contains(path, ResourceMetadataPath):
		return ResourceMetadata
	case strings.Contains(path, ServerMetadataPath), strings.Contains(path, OpenIDMetadataPath):
		return ServerMetadata
	}
	asked := Form(query)
	if asked.Has("response_type") && asked.Has("client_id") {
		return Authorization
	}
	return ""
}

func stepOfBody(body string) Step {
	var grant string
	if strings.HasPrefix(strings.TrimSpace(body), "{") {
		members := gjson.GetMany(body, "jsonrpc", "redirect_uris", "grant_types", "grant_type")
		if members[0].Exists() {
			return ""
		}
		if members[1].Exists() || members[2].Exists() {
			return Registration
		}
		grant = members[3].Str
	} else {
		grant = Form(body).Get("grant_type")
	}
	switch grant {
	case "authorization_code":
		return CodeExchange
	case "refresh_token":
		return Refresh
	case "client_credentials":
		return ClientCredentials
	}
	return ""
}

// Form returns the parameters of a query or a form, without those that cannot be read.
func Form(text string) url.Values {
	values, _ := url.ParseQuery(strings.TrimSpace(text))
	return values
}

// Fields is Form for a text that may also be a JSON object. Each item of an array is a value.
func Fields(text string) url.Values {
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return Form(text)
	}
	values := url.Values{}
	for name, value := range gjson.Parse(text).Map() {
		for _, item := range value.Array() {
			values.Add(name, item.String())
		}
	}
	return values
}
