package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// protectedServer is an MCP server over TLS that is its own authorization server. Its secrets all begin with "hush".
func protectedServer(t *testing.T) *httptest.Server {
	mux := http.NewServeMux()
	s := httptest.NewTLSServer(mux)
	t.Cleanup(s.Close)
	answer := func(pattern string, status int, body string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if pattern == "POST /token" && (r.FormValue("code") != "hush-code" || r.FormValue("resource") != s.URL+"/mcp") {
				http.Error(w, "wrong code or audience", http.StatusBadRequest)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			fmt.Fprint(w, strings.ReplaceAll(body, "SELF", s.URL))
		})
	}
	answer("GET /.well-known/oauth-protected-resource/mcp", 200, `{"resource":"SELF/mcp","authorization_servers":["SELF"]}`)
	answer("GET /.well-known/oauth-authorization-server", 200, `{"issuer":"SELF","authorization_endpoint":"SELF/authorize","token_endpoint":"SELF/token",
		"registration_endpoint":"SELF/register","response_types_supported":["code"],"code_challenge_methods_supported":["S256"]}`)
	answer("POST /register", 201, `{"client_id":"client","client_secret":"hush-secret","redirect_uris":["http://localhost/done"]}`)
	answer("POST /token", 200, `{"access_token":"hush-access","refresh_token":"hush-refresh","token_type":"Bearer"}`)
	mux.HandleFunc("GET /authorize", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", r.FormValue("redirect_uri")+"?code=hush-code&state="+r.FormValue("state"))
		w.WriteHeader(http.StatusFound)
	})
	server := sdkHandler("http", wire.Nov25)
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer hush-access" {
			server.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+s.URL+`/.well-known/oauth-protected-resource/mcp"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	return s
}

func TestSigningInThroughTheForwardProxy(t *testing.T) {
	t.Parallel()
	server := protectedServer(t)
	other := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "private") }))
	t.Cleanup(other.Close)
	plain, plainOther := serve(t, sdkHandler("sse", wire.Nov25)), serve(t, other.Config.Handler)
	recording, serverCA := newRecording(t), filepath.Join(t.TempDir(), "server.pem")
	if err := os.WriteFile(serverCA, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	proxy := testkit.Listen(t, "proxy", "--listen", "0", "--record", recording, "--ca", serverCA, "--intercept", server.URL, "--intercept", plain.URL,
		"--fault", `set tool=add where=result.content.0.text==7 path=result.content.0.text value='"changed"'`)

	caFile := regexp.MustCompile(`NODE_EXTRA_CA_CERTS='?([^'\n]+)`).FindStringSubmatch(proxy.Stderr.String())[1]
	if key, err := os.Stat(filepath.Join(filepath.Dir(caFile), "ca-key.pem")); err != nil || key.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the key is %v, %v", key, err)
	}
	through := func(roots *x509.CertPool) *http.Client {
		address, _ := url.Parse(proxy.URL)
		return &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(address), TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
	}
	proxyRoots, serverRoots := x509.NewCertPool(), x509.NewCertPool()
	proxyRoots.AppendCertsFromPEM([]byte(testkit.ReadFile(t, caFile)))
	serverRoots.AddCert(other.Certificate())
	client := through(proxyRoots)

	oauth, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		Client: client, RedirectURL: "http://localhost/done",
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{RedirectURIs: []string{"http://localhost/done"}}},
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			req, _ := http.NewRequestWithContext(ctx, http.MethodGet, args.URL, nil)
			resp, err := client.Transport.RoundTrip(req)
			if err != nil {
				return nil, err
			}
			defer resp.Body.Close()
			back, err := resp.Location()
			if err != nil {
				return nil, err
			}
			return &auth.AuthorizationResult{Code: back.Query().Get("code"), State: back.Query().Get("state")}, nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, transport := range []mcp.Transport{
		&mcp.StreamableClientTransport{Endpoint: server.URL + "/mcp", HTTPClient: client, OAuthHandler: oauth},
		&mcp.SSEClientTransport{Endpoint: plain.URL + "/sse", HTTPClient: client},
	} {
		session := connect(t, transport, wire.Nov25)
		if got := call(t, session, "add", addends{1, 2}) + " " + call(t, session, "add", addends{3, 4}); got != "3 changed" {
			t.Errorf("%T got %s", transport, got)
		}
		session.Close()
	}

	// A host that was not named is reached under its own certificate.
	for _, origin := range []string{other.URL, plainOther.URL} {
		resp, err := through(serverRoots).Get(origin + "/unnamed")
		if err != nil {
			t.Fatal(err)
		}
		if body, _ := io.ReadAll(resp.Body); resp.Body.Close() != nil || string(body) != "private" {
			t.Errorf("got %q", body)
		}
	}
	proxy.Stop()
	if text := testkit.ReadFile(t, recording) + proxy.Stderr.String(); strings.Contains(text, "hush") || strings.Contains(text, "/unnamed") || !strings.Contains(text, `"/token"`) {
		t.Errorf("a secret or a tunnel was recorded, or the sign-in was not:\n%s", text)
	}
	if findings, _ := judged(t, recording); findings != "" {
		t.Errorf("findings: %s", findings)
	}
}
