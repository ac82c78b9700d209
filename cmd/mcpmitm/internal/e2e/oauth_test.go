package e2e

import (
	"context"
	"net/http"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// sdkSignIn is the Go SDK's OAuth client, which plays the browser itself with the given transport.
func sdkSignIn(t *testing.T, transport http.RoundTripper) auth.OAuthHandler {
	t.Helper()
	const callback = "http://127.0.0.1:7777/callback"
	browse := func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, args.URL, nil)
		response, err := transport.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		back, err := response.Location()
		if err != nil {
			return nil, err
		}
		return &auth.AuthorizationResult{Code: back.Query().Get("code"), State: back.Query().Get("state"), Iss: back.Query().Get("iss")}, nil
	}
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		RedirectURL: callback, AuthorizationCodeFetcher: browse, Client: &http.Client{Transport: transport},
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{
			Metadata: &oauthex.ClientRegistrationMetadata{RedirectURIs: []string{callback}, TokenEndpointAuthMethod: "none"},
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	return handler
}

func TestTheGoSDKSignsInAtThePracticeServer(t *testing.T) {
	t.Parallel()
	// The SDK refreshes a token that has under ten seconds left, so each request comes with a new one.
	server := testkit.Listen(t, "demo", "server", "--listen", "0", "--oauth", "--token-life", "9s")
	for _, revision := range []wire.Revision{wire.Nov25, wire.Jul26} {
		transport := &mcp.StreamableClientTransport{Endpoint: server.URL, OAuthHandler: sdkSignIn(t, http.DefaultTransport)}
		session := connect(t, transport, revision)
		if sum := call(t, session, "add_numbers", addends{2, 3}); sum != "5" {
			t.Errorf("in %s, got %q", revision, sum)
		}
	}
}
