// The official Go SDK's client with its own OAuth handler, as the scorecard runs it: the handshake, two calls one after the
// other, and then three at once, with a 10 s limit on each.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

const limit = 10 * time.Second

func main() {
	if err := run(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println("done")
}

func run(server string) error {
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			RedirectURIs: []string{"http://127.0.0.1/callback"}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"},
		}},
		AuthorizationCodeFetcher: approve, RequestRefreshToken: true,
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	transport := &mcp.StreamableClientTransport{Endpoint: server, OAuthHandler: handler}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "scorecard", Version: "1"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return err
	}
	defer session.Close()

	call := func(tool string, arguments map[string]int) error {
		ctx, cancel := context.WithTimeout(context.Background(), limit)
		defer cancel()
		_, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
		return err
	}
	if err := call("counter_inc", map[string]int{}); err != nil {
		return err
	}
	if err := call("add_numbers", map[string]int{"a": 1, "b": 2}); err != nil {
		return err
	}
	var calls sync.WaitGroup
	failures := make([]error, 3)
	for i := range failures {
		calls.Go(func() { failures[i] = call("sleep_ms", map[string]int{"ms": 300 + i}) })
	}
	calls.Wait()
	return errors.Join(failures...)
}

// approve plays the browser: it reads the code from the redirect, and does not follow that.
func approve(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, args.URL, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	back, err := response.Location()
	if err != nil {
		return nil, err
	}
	answer := back.Query()
	return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
}
