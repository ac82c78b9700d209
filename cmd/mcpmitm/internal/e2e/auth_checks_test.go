package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/authserver"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// watched is a forward proxy that intercepts one server.
type watched struct {
	*testkit.Listener
	recording string
	transport http.RoundTripper
}

func watch(t *testing.T, server string) watched {
	t.Helper()
	u, _ := url.Parse(server)
	w := watched{recording: newRecording(t)}
	w.Listener = testkit.Listen(t, "proxy", "--listen", "0", "--record", w.recording, "--intercept", u.Host)
	address, _ := url.Parse(w.URL)
	w.transport = &http.Transport{Proxy: http.ProxyURL(address)}
	return w
}

// variables returns the settings that the proxy has printed for its clients.
func (w watched) variables() []string {
	printed := regexp.MustCompile(`\w+(?:_PROXY|_proxy)=\S+`).FindAllString(w.Stderr.String(), -1)
	return append(printed, "NO_PROXY=", "no_proxy=")
}

func (w watched) findings(t *testing.T) string {
	t.Helper()
	w.Stop()
	findings, _ := judged(t, w.recording)
	return findings
}

func (w watched) goSDK(t *testing.T, server string) *mcp.StreamableClientTransport {
	return &mcp.StreamableClientTransport{
		Endpoint: server, HTTPClient: &http.Client{Transport: w.transport}, OAuthHandler: sdkSignIn(t, w.transport),
	}
}

func TestTheGoSDKsSignInDrawsNoFinding(t *testing.T) {
	t.Parallel()
	server := practiceWithOAuth(t, "--token-life", "9s") // which the SDK refreshes before each request
	for _, revision := range []wire.Revision{wire.Nov25, wire.Jul26} {
		w := watch(t, server)
		session := connect(t, w.goSDK(t, server), revision)
		call(t, session, "add_numbers", addends{2, 3})
		session.Close()
		if findings := w.findings(t); findings != "" {
			t.Errorf("in %s: %s\n%s", revision, findings, w.Stderr)
		}
		shown := testkit.Run(t, "", "show", w.recording).Stdout
		for _, line := range []string{
			`challenge: 401 .*resource_metadata=http`, `resource metadata: reply .*resource=` + server, `server metadata: reply .*issuer=`,
			`registration: request .*redirect_uris=`, `authorization: GET /authorize .*code_challenge_method=S256`,
			`code exchange: reply .*JWT\(aud=` + server + ` iss=\S+ scope=mcp exp=`, `refresh: request .*refresh_token=REDACTED`,
		} {
			if !regexp.MustCompile(line).MatchString(shown) {
				t.Fatalf("no line has %s:\n%s", line, shown)
			}
		}
	}
}

func TestTheTypeScriptSDKsSignInDrawsNoFinding(t *testing.T) {
	t.Parallel()
	script := testkit.Node(t, "signin-client.mjs")
	if help := testkit.Finish(t, testkit.Command(t, script[0], "--help")).Stdout; !strings.Contains(help, "--use-env-proxy") {
		testkit.Missing(t, "only Node 22.21, 24 or later can use a proxy")
	}
	server := practiceWithOAuth(t)
	for _, sdk := range []string{"v1", "v2"} {
		w := watch(t, server)
		client := testkit.Command(t, script[0], script[1], sdk, server)
		client.Env = append(client.Env, w.variables()...)
		if out := testkit.Finish(t, client); out.Stdout != "5\n" {
			t.Fatalf("%s: %+v", sdk, out)
		}
		if findings := w.findings(t); findings != "" || !strings.Contains(testkit.ReadFile(t, w.recording), "grant_type=authorization_code") {
			t.Errorf("%s drew %q, or its sign-in was not seen:\n%s", sdk, findings, w.Stderr)
		}
	}
}

func TestEachPlantedBugOfASignInIsCaught(t *testing.T) {
	t.Parallel()
	want := map[string]string{
		"metadata-404": "auth.no-metadata", "no-challenge": "auth.no-metadata", "no-issuer": "auth.no-issuer",
		"wrong-resource": "auth.wrong-resource", "wrong-issuer": "auth.wrong-issuer", "no-pkce": "auth.pkce-not-offered",
		"wrong-audience": "auth.wrong-audience", "any-audience": "auth.audience-accepted", "no-rotation": "auth.not-rotated",
		"any-token": "auth.bad-token-accepted", "token-500": "auth.wrong-status",
	}
	for _, bug := range authserver.Bugs {
		t.Run(bug.Name, func(t *testing.T) {
			t.Parallel()
			server := practiceWithOAuth(t, "--bug", bug.Name, "--token-life", "9s")
			w := watch(t, server)
			client := mcp.NewClient(&mcp.Implementation{Name: "c", Version: "1"}, nil)
			if session, err := client.Connect(t.Context(), w.goSDK(t, server), nil); err == nil {
				session.Close()
			}
			needsJunk := strings.Contains(bug.Name, "token")
			if needsJunk {
				w.knock(t, server, "Bearer undefined")
			}
			if got := w.findings(t); !strings.Contains(got, want[bug.Name]+" server") || strings.Contains(got, "connect.") {
				t.Errorf("through the forward proxy: %s\n%s", got, w.Stderr)
			}
			if needsJunk || bug.Name == "no-rotation" { // our client has no need of a refresh yet
				return
			}
			recording := newRecording(t)
			out := testkit.Run(t, "", "call", "add_numbers", "a=2", "b=3", "--url", server, "--sign-in", "headless", "--record", recording)
			if got, _ := judged(t, recording); got != want[bug.Name]+" server" {
				t.Errorf("in our own sign-in: %s\n%s", got, out.Stderr)
			}
		})
	}
}

const initializeBody = `{"jsonrpc":"2.0","id":1,"method":"initialize",` +
	`"params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}`

// knock sends a handshake with an Authorization header, unless that is empty.
func (w watched) knock(t *testing.T, server, authorization string) {
	t.Helper()
	r, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server, strings.NewReader(initializeBody))
	r.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if authorization != "" {
		r.Header.Set("Authorization", authorization)
	}
	resp, err := w.transport.RoundTrip(r)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, resp.Body)
}

func TestTheReverseProxyTakesTheBlameForASignIn(t *testing.T) {
	t.Parallel()
	w := watched{recording: newRecording(t), transport: http.DefaultTransport}
	w.Listener = testkit.Listen(t, "proxy", "--listen", "0", "--record", w.recording, "--url", practiceWithOAuth(t))
	client := mcp.NewClient(&mcp.Implementation{Name: "c", Version: "1"}, nil)
	if _, err := client.Connect(t.Context(), w.goSDK(t, w.URL), nil); err == nil {
		t.Fatal("the client got in")
	}
	if got := w.findings(t); got != "connect.reverse-proxy proxy" || !strings.Contains(w.Stderr.String(), "--intercept 127.0.0.1:") {
		t.Errorf("got %s\n%s", got, w.Stderr)
	}
}

func TestCurlTakesThePrintedVariablesAndTheProxyNamesAHostThatItLacks(t *testing.T) {
	t.Parallel()
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"resource":"x","authorization_servers":["https://as.test/tenant"]}`)
	}))
	w := watch(t, server.URL)
	curl := testkit.Command(t, testkit.Tool(t, "curl"), "-sS", server.URL+"/.well-known/oauth-protected-resource")
	curl.Env = append(curl.Env, w.variables()...)
	testkit.Finish(t, curl)
	w.Stop()
	if !strings.Contains(w.Stderr.String(), "neither seen nor judged; add --intercept as.test") {
		t.Errorf("got %s", w.Stderr)
	}
}

// eavesdrop stands before a server, and returns its own URL and a function that lists the secrets which have passed.
func eavesdrop(t *testing.T, server string) (address string, secrets func() []string) {
	t.Helper()
	var mu sync.Mutex
	var heard strings.Builder
	u, _ := url.Parse(server)
	onward := testkit.Relay(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: u.Scheme, Host: u.Host}))
	front := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == u.Path {
			onward.ServeHTTP(w, r)
			return
		}
		request, _ := httputil.DumpRequest(r, true)
		reply := httptest.NewRecorder()
		onward.ServeHTTP(reply, r)
		mu.Lock()
		heard.WriteString(string(request) + "\n" + reply.Body.String() + "\n")
		mu.Unlock()
		for name, values := range reply.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}))
	return front.URL + u.Path, func() (found []string) {
		mu.Lock()
		defer mu.Unlock()
		secret := regexp.MustCompile(`\b(?:code|code_verifier|client_secret|access_token|refresh_token)(?:=|":")([\w.-]+)`)
		for _, match := range secret.FindAllStringSubmatch(heard.String(), -1) {
			found = append(found, strings.Split(match[1], ".")...) // no part of a JWT either
		}
		return found
	}
}

func TestNoOutputHasASecretOfASignIn(t *testing.T) {
	t.Parallel()
	server, secrets := eavesdrop(t, practiceWithOAuth(t, "--token-life", "9s", "--bug", "any-audience"))
	w := watch(t, server)
	connect(t, w.goSDK(t, server), wire.Nov25).Close()
	w.Stop()
	own := newRecording(t)
	call := testkit.Run(t, "", "call", "add_numbers", "a=2", "b=3", "--url", server, "--sign-in", "headless", "--record", own,
		"--client-id", authserver.ClientID, "--client-secret", authserver.ClientSecret, "--log-level", "debug")
	outputs := w.Stderr.String() + call.Stdout + call.Stderr
	for _, recording := range []string{w.recording, own} {
		outputs += testkit.ReadFile(t, recording)
		for _, command := range []string{"show", "check", "check --format json", "check --format sarif", "check --format html"} {
			out := testkit.Run(t, "", append(strings.Fields(command), recording)...)
			if out.Code > 1 {
				t.Fatal(out.Stderr)
			}
			outputs += out.Stdout + out.Stderr
		}
	}
	if len(secrets()) < 12 || !regexp.MustCompile(`proxy +→ server +code exchange: request`).MatchString(outputs) {
		t.Fatalf("the sign-ins were not seen: %q\n%s", secrets(), call.Stderr)
	}
	for _, secret := range append(secrets(), authserver.ClientSecret) {
		if strings.Contains(outputs, secret) {
			t.Errorf("an output has %s", secret)
		}
	}
}
