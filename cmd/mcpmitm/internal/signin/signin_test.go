package signin

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/authserver"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// site is a protected server that echoes each request's body.
type site struct {
	t        *testing.T
	url, dir string

	mu      sync.Mutex
	seen    map[string]int // requests, by path or grant type
	notices []string
	refuse  func(w http.ResponseWriter, token string) bool // may be nil

	// intercept may answer any request in place of next, and reports whether it has. It may be nil.
	intercept func(w http.ResponseWriter, r *http.Request, next http.Handler) bool
}

func newSite(t *testing.T, bugs ...string) *site {
	s := &site{t: t, dir: t.TempDir(), seen: map[string]int{}}
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	protected := authserver.New(echo, authserver.Options{Bugs: bugs})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.seen[r.URL.Path+r.PostFormValue("grant_type")]++
		refused := r.URL.Path == "/mcp" && s.refuse != nil && s.refuse(w, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		intercept := s.intercept
		s.mu.Unlock()
		if !refused && (intercept == nil || !intercept(w, r, protected)) {
			protected.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	s.url = server.URL + "/mcp"
	return s
}

// client stands for one process.
func (s *site) client(o Options) *Client {
	o.Server, o.Dir, o.Secrets = s.url, s.dir, secret.NewSet()
	c, err := New(o)
	if err != nil {
		s.t.Fatal(err)
	}
	return c
}

func (s *site) login(o Options) *grant {
	o.Mode = Headless
	c := s.client(o)
	if _, err := c.Login(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
	return c.current()
}

// call returns the status and the body of a response.
func (s *site) call(c *Client) string {
	r, _ := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url, strings.NewReader("hello"))
	resp, err := c.RoundTrip(r, http.DefaultTransport, func(e *wire.Event) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if e.Type == wire.EventNotice {
			s.notices = append(s.notices, e.Text)
		}
	})
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return fmt.Sprint(resp.StatusCode, " ", string(body))
}

// refuseToken has the server answer one token with a challenge.
func (s *site) refuseToken(refused string, status int, parameters string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refuse = func(w http.ResponseWriter, token string) bool {
		if token == refused {
			w.Header().Set("WWW-Authenticate", "Bearer "+parameters)
			w.WriteHeader(status)
		}
		return token == refused
	}
}

func TestLoginSaysAtWhichStepItFailed(t *testing.T) {
	for bug, want := range map[string]string{
		"metadata-404":   "at the resource metadata: URL/.well-known/oauth-protected-resource/mcp answered 404",
		"no-issuer":      "at the resource metadata: it has no authorization_servers",
		"wrong-resource": `it is for the resource "http://127.0.0.1:1/elsewhere", but the server is "URL/mcp"`,
		"wrong-issuer":   `it names the issuer "http://127.0.0.1:1/elsewhere", but was fetched for "URL"`,
		"no-pkce":        "at the authorization server's metadata: its code_challenge_methods_supported lacks S256",
		"wrong-audience": `the token's audience is "http://127.0.0.1:1/elsewhere", and the server is "URL/mcp"`,
	} {
		s := newSite(t, bug)
		c := s.client(Options{Mode: Headless})
		_, err := c.Login(t.Context())
		want = strings.ReplaceAll(want, "URL", strings.TrimSuffix(s.url, "/mcp"))
		if err == nil || !strings.Contains(err.Error(), want) || c.HasToken() {
			t.Errorf("%s: %v", bug, err)
		}
	}
}

func TestSeveralProcessesShareOneRefresh(t *testing.T) {
	for _, how := range []string{"refused", "stale"} {
		s := newSite(t)
		g := s.login(Options{})
		if how == "refused" {
			s.refuseToken(g.AccessToken, http.StatusUnauthorized, `error="invalid_token"`)
		} else {
			g.Issued, g.Expires = time.Now().Add(-time.Hour), time.Now()
			if err := s.client(Options{}).keep(g); err != nil {
				t.Fatal(err)
			}
		}
		var calls sync.WaitGroup
		for range 4 {
			c := s.client(Options{Mode: Never})
			c.HasToken()
			for range 5 {
				calls.Go(func() {
					if got := s.call(c); got != "200 hello" {
						t.Errorf("%s: %s", how, got)
					}
				})
			}
		}
		calls.Wait()
		if s.seen["/tokenrefresh_token"] != 1 || s.seen["/authorize"] != 1 {
			t.Errorf("%s: %v", how, s.seen)
		}
	}
}

func TestMoreScopeTakesASignIn(t *testing.T) {
	s := newSite(t)
	s.refuseToken(s.login(Options{}).AccessToken, http.StatusForbidden, `error="insufficient_scope", scope="write"`)
	if got := s.call(s.client(Options{Mode: Never})); got != "403 " || !strings.HasSuffix(s.notices[0], "--scope 'mcp write'") {
		t.Errorf("with no way to sign in: %s; %q", got, s.notices)
	}
	c := s.client(Options{})
	if got := s.call(c); got != "200 hello" || c.current().Scope != "mcp write" || s.seen["/register"] != 1 {
		t.Errorf("got %s, with the scope %q; %v", got, c.current().Scope, s.seen)
	}
}

func TestAServerThatRefusesEveryTokenCausesNoLoop(t *testing.T) {
	s := newSite(t, "wrong-audience")
	c := s.client(Options{Mode: Headless})
	for range 5 {
		if got := s.call(c); !strings.HasPrefix(got, "401 ") {
			t.Errorf("got %s", got)
		}
	}
	if s.seen["/authorize"] != 1 || s.seen["/tokenrefresh_token"] != 0 || len(s.notices) != 1 {
		t.Errorf("%v; %q", s.seen, s.notices)
	}
}

func TestClientCredentialsAreUsedAgain(t *testing.T) {
	s := newSite(t)
	g := s.login(Options{ClientID: authserver.ClientID, ClientSecret: authserver.ClientSecret, ClientCredentials: true})
	s.refuseToken(g.AccessToken, http.StatusUnauthorized, "")
	if got := s.call(s.client(Options{})); got != "200 hello" || s.seen["/tokenclient_credentials"] != 2 || s.seen["/authorize"] != 0 {
		t.Errorf("got %s; %v", got, s.seen)
	}
}

func TestAProxyTakesUpALaterLoginAndHeedsALogout(t *testing.T) {
	s := newSite(t)
	running := s.client(Options{Mode: Never})
	if got := s.call(running); !strings.HasPrefix(got, "401 ") || len(s.seen) != 1 || !strings.HasSuffix(s.notices[0], "mcpmitm login "+s.url) {
		t.Errorf("before: %s; %v; %q", got, s.seen, s.notices)
	}
	g := s.login(Options{})
	if got := s.call(running); got != "200 hello" {
		t.Errorf("after the login: %s", got)
	}
	info, err := os.Stat(running.store.path(g.Issuer))
	if err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v: %v", info, err)
	}
	removed, err := s.client(Options{}).Logout()
	s.refuseToken(g.AccessToken, http.StatusUnauthorized, "")
	if got := s.call(running); !strings.HasPrefix(got, "401 ") || removed != 1 || err != nil || s.client(Options{}).HasToken() {
		t.Errorf("after removing %d files (%v): %s", removed, err, got)
	}
}

func TestADamagedFileIsNamedAndLeftAlone(t *testing.T) {
	for _, text := range []string{"", "{", `{"format":"mcpmitm-token/2","access_token":"x"}`} {
		s := newSite(t)
		c := s.client(Options{})
		path := c.store.path("issuer")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		s.call(c)
		if kept, _ := os.ReadFile(path); string(kept) != text || len(s.notices) != 1 || !strings.Contains(s.notices[0], path) {
			t.Errorf("%q: %q", text, s.notices)
		}
	}
}

// No connection is made here: each address is only judged.
func TestWhereAServerMaySendASignIn(t *testing.T) {
	for _, c := range []struct {
		server, to string
		allowed    bool
	}{
		{"https://203.0.113.1/", "https://203.0.113.2/", true},
		{"https://203.0.113.1/", "http://203.0.113.2/", false},
		{"https://203.0.113.1/", "https://127.0.0.1/", false},
		{"https://203.0.113.1/", "https://localhost/", false},
		{"https://203.0.113.1/", "https://0.0.0.0/", false},
		{"https://203.0.113.1/", "https://[::ffff:10.0.0.1]/", false},
		{"https://203.0.113.1/", "https://100.64.0.1/", false},
		{"https://10.0.0.1/", "https://192.168.0.1/", true},
		{"https://10.0.0.1/", "https://[::1]/", false},
		{"http://localhost/", "http://127.0.0.1/", true},
		{"http://localhost/", "http://[fe80::1]/", false},
		{"http://localhost/", "file:///etc/hosts", false},
		{"http://localhost/", "javascript://127.0.0.1/", false},
	} {
		server, _ := url.Parse(c.server)
		to, _ := url.Parse(c.to)
		if err := newGuard(server, netip.Addr{}, nil).allowURL(t.Context(), to); (err == nil) != c.allowed {
			t.Errorf("from %s to %s: %v", c.server, c.to, err)
		}
	}
}

func TestARemoteServerCannotHaveThisMachineAsked(t *testing.T) {
	s := newSite(t)
	c, _ := New(Options{Server: "http://203.0.113.1/mcp", Dir: s.dir, Secrets: secret.NewSet()})
	_, _, err := c.newAttempt(challenge{metadata: s.url}, nil).discover(t.Context())
	if err == nil || !strings.Contains(err.Error(), "may not send a sign-in") || len(s.seen) > 0 {
		t.Errorf("%v; %v", err, s.seen)
	}
}
