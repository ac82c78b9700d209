package signin

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/authserver"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var asPractice = Options{ClientID: authserver.ClientID, ClientSecret: authserver.ClientSecret, ClientCredentials: true}

// interceptAt has answer take the first n requests for a path.
func (s *site) interceptAt(path string, n int64, answer func(w http.ResponseWriter, r *http.Request, next http.Handler)) {
	var count atomic.Int64
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = func(w http.ResponseWriter, r *http.Request, next http.Handler) bool {
		taken := r.URL.Path == path && count.Add(1) <= n
		if taken {
			answer(w, r, next)
		}
		return taken
	}
}

func answering(status int, body string) func(http.ResponseWriter, *http.Request, http.Handler) {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func (s *site) expire(g *grant) { s.refuseToken(g.AccessToken, http.StatusUnauthorized, "") }

// atBrowser returns a client whose user has only the address that is printed.
func (s *site) atBrowser(o Options) (*Client, *testkit.Buffer) {
	stderr := new(testkit.Buffer)
	o.Stderr, o.Opener = stderr, filepath.Join(s.dir, "no-such-browser")
	return s.client(o), stderr
}

func TestARefreshSurvivesALostReplyAndAHiccup(t *testing.T) {
	lost := func(_ http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	}
	for _, fault := range []func(http.ResponseWriter, *http.Request, http.Handler){lost, answering(http.StatusServiceUnavailable, "")} {
		s := newSite(t, "no-rotation")
		s.expire(s.login(Options{}))
		s.interceptAt("/token", 1, fault)
		if got := s.call(s.client(Options{Mode: Never})); got != "200 hello" || len(s.notices) > 0 {
			t.Errorf("got %s; %q", got, s.notices)
		}
	}
}

func TestAnOutageOpensNoBrowser(t *testing.T) {
	s := newSite(t)
	s.expire(s.login(Options{}))
	s.interceptAt("/token", refreshTries, answering(http.StatusServiceUnavailable, ""))
	c, stderr := s.atBrowser(Options{Mode: Browser})
	if got := s.call(c); got != "401 " || stderr.String() != "" || !strings.Contains(s.notices[0], "at the refresh") {
		t.Errorf("got %s; %s; %q", got, stderr, s.notices)
	}
	if pause := time.Until(c.setbacks.tryAgain["token"]); pause > outagePause {
		t.Errorf("it pauses for %v", pause)
	}
}

func TestADeadRefreshTokenIsTriedOnceWhileTheTokenWorks(t *testing.T) {
	s := newSite(t)
	g := s.login(Options{})
	g.Issued, g.Expires, g.RefreshToken = time.Now().Add(-time.Hour), time.Now(), "dead-token"
	c := s.client(Options{Mode: Never})
	if err := c.keep(g); err != nil {
		t.Fatal(err)
	}
	if got := s.call(c) + s.call(c); got != "200 hello200 hello" || s.seen["/tokenrefresh_token"] != 1 {
		t.Errorf("got %s; %v", got, s.seen)
	}
}

func TestAFailedStepUpHoldsUpNoRefresh(t *testing.T) {
	s := newSite(t)
	g := s.login(Options{ClientID: authserver.ClientID, ClientSecret: authserver.ClientSecret})
	c := s.client(Options{Mode: Never})
	s.refuseToken(g.AccessToken, http.StatusForbidden, `error="insufficient_scope", scope="write"`)
	s.call(c)
	s.expire(g)
	if got := s.call(c); got != "200 hello" || !strings.Contains(s.notices[0], "--client-id practice --redirect-uri http://127.0.0.1:") {
		t.Errorf("got %s; %q", got, s.notices)
	}
}

func TestARunningProxyUndoesNoLogout(t *testing.T) {
	for _, o := range []Options{{}, asPractice} {
		s := newSite(t)
		g := s.login(o)
		running := s.client(Options{})
		s.call(running)
		_, err := s.client(Options{}).Logout()
		s.expire(g)
		if got := s.call(running); err != nil || !strings.HasPrefix(got, "401 ") || s.client(Options{}).HasToken() {
			t.Errorf("as %q: %s; %v", o.ClientID, got, err)
		}
	}
}

func TestAnotherProcessesRefreshCountsWhateverTheClockSays(t *testing.T) {
	s := newSite(t)
	g := s.login(Options{})
	first, second := s.client(Options{Mode: Never}), s.client(Options{Mode: Never})
	second.current().Issued = time.Now().Add(time.Minute)
	second.current().Expires = time.Now()
	s.expire(g)
	if got := s.call(first) + s.call(second); got != "200 hello200 hello" || s.seen["/tokenrefresh_token"] != 1 {
		t.Errorf("got %s; %v", got, s.seen)
	}
}

func TestFlagsThatNameAnotherClientOrScopeAreHeeded(t *testing.T) {
	s := newSite(t)
	person := s.login(Options{})
	program := s.client(asPractice)
	if got := s.call(program); got != "200 hello" || !program.current().Client.ActsAlone {
		t.Errorf("got %s, as %s", got, program.current().Client.ID)
	}
	s.expire(program.current())
	if got := s.call(program); got != "200 hello" || !s.client(Options{}).current().hasTokensOf(person) {
		t.Errorf("got %s, or the person's token is gone", got)
	}
	wider := s.client(Options{Mode: Headless, Scopes: []string{"mcp", "write"}})
	if got := s.call(wider); got != "200 hello" || wider.current().Scope != "mcp write" {
		t.Errorf("got %s, with the scope %q", got, wider.current().Scope)
	}
}

func TestAFolderThatTakesNoFile(t *testing.T) {
	s := newSite(t)
	s.dir = filepath.Join(s.dir, "file")
	if err := os.WriteFile(s.dir, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	c := s.client(Options{Mode: Headless})
	if _, err := c.Login(t.Context()); err == nil || !strings.Contains(err.Error(), s.dir) || len(s.seen) > 0 {
		t.Errorf("login: %v; %v", err, s.seen)
	}
	s.call(c)
	s.expire(c.current())
	if got := s.call(c); got != "200 hello" || s.seen["/authorize"] != 1 || len(s.notices) != 1 {
		t.Errorf("a token in memory: %s; %v; %q", got, s.seen, s.notices)
	}
}

func TestTheEndOfTheProgramWaitsForARefresh(t *testing.T) {
	s := newSite(t)
	g := s.login(Options{})
	s.expire(g)
	ctx, giveUp := context.WithCancel(t.Context())
	gone := make(chan struct{})
	s.interceptAt("/token", 1, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		giveUp()
		<-gone
		next.ServeHTTP(w, r)
	})
	c := s.client(Options{Mode: Never})
	c.newAttempt(challenge{status: http.StatusUnauthorized}, nil).replace(ctx, c.current())
	close(gone)
	c.Finish()
	if s.client(Options{}).current().hasTokensOf(g) {
		t.Error("the file still has the refresh token that was used up")
	}
}

func TestASlowPersonsTokenIsKept(t *testing.T) {
	s := newSite(t)
	c, stderr := s.atBrowser(Options{AtTerminal: true, Patience: time.Millisecond})
	if got := s.call(c); !strings.HasPrefix(got, "401 ") {
		t.Errorf("got %s", got)
	}
	testkit.Eventually(t, "the address", func() bool { return strings.Contains(stderr.String(), "open that address yourself") })
	late := make(chan bool)
	go func() { late <- c.Finish() }()
	testkit.Eventually(t, "the wait", func() bool { return strings.Contains(stderr.String(), "still waiting") })
	page, err := http.Get(strings.TrimSpace(strings.Split(stderr.String(), "\n")[1]))
	if err != nil {
		t.Fatal(err)
	}
	page.Body.Close()
	if !<-late || !s.client(Options{}).HasToken() {
		t.Errorf("no token: %q", s.notices)
	}
}

func TestNoSignInStartsUnaskedForAnAPIKeyOrForADelete(t *testing.T) {
	s := newSite(t)
	s.refuseToken("", http.StatusUnauthorized, "")
	c, _ := s.atBrowser(Options{AtTerminal: true})
	if got := s.call(c); got != "401 " || len(s.seen) != 1 || len(s.notices) > 0 {
		t.Errorf("got %s; %v; %q", got, s.seen, s.notices)
	}
	r, _ := http.NewRequest(http.MethodDelete, s.url, nil)
	resp, err := s.client(Options{Mode: Headless}).RoundTrip(r, http.DefaultTransport, nil)
	if err != nil || resp.Body.Close() != nil || len(s.seen) != 1 {
		t.Errorf("%v; %v", err, s.seen)
	}
}

func TestLoginFindsTheChallenge(t *testing.T) {
	redirect := func(to string) func(http.ResponseWriter, *http.Request, http.Handler) {
		return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			http.Redirect(w, r, to, http.StatusTemporaryRedirect)
		}
	}
	const challenged = "at the use of the token"
	for _, c := range []struct {
		n      int64
		answer func(http.ResponseWriter, *http.Request, http.Handler)
		want   string
	}{
		{2, redirect("/mcp/"), challenged},
		{2, redirect("http://127.0.0.1:1/mcp"), "the server redirects to http://127.0.0.1:1/mcp"},
		{9, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == http.MethodGet {
				next.ServeHTTP(w, r)
			} else {
				w.WriteHeader(http.StatusMethodNotAllowed)
			}
		}, challenged},
	} {
		s := newSite(t, "wrong-audience")
		s.interceptAt("/mcp", c.n, c.answer)
		if _, err := s.client(Options{Mode: Headless}).Login(t.Context()); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestAnErrorShowsNoSecretThatIsEchoed(t *testing.T) {
	for _, c := range []struct {
		path, part string
		o          Options
		answer     func(http.ResponseWriter, *http.Request, http.Handler)
	}{
		{"/register", "s3cret", Options{Mode: Headless}, answering(http.StatusCreated, `{"client_id":7,"client_secret":"s3cret-value"}`)},
		{"/token", "cHJhY3RpY2U6", asPractice, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			http.Error(w, "bad "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		}},
		{"/mcp", "eyJ", asPractice, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			w.Header().Set("WWW-Authenticate", `Bearer error_description="bad `+r.Header.Get("Authorization")+`"`)
			w.WriteHeader(http.StatusUnauthorized)
		}},
	} {
		s := newSite(t)
		s.interceptAt(c.path, 2, c.answer)
		if _, err := s.client(c.o).Login(t.Context()); err == nil || strings.Contains(err.Error(), c.part) {
			t.Errorf("%s: %v", c.path, err)
		}
	}
}

// headerEcho answers each request with its Authorization.
type headerEcho struct{}

func (headerEcho) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(r.Header.Get("Authorization")))}, nil
}

func TestATokenGoesToItsServerHoweverThatIsSpeltAndNowhereElse(t *testing.T) {
	s := &site{t: t, dir: t.TempDir(), url: "https://Example.com:443/mcp/"}
	if err := s.client(Options{}).keep(&grant{AccessToken: "the-token"}); err != nil {
		t.Fatal(err)
	}
	s.url = "https://example.com/mcp"
	for address, want := range map[string]string{
		"https://example.com:443/mcp":       "Bearer the-token",
		"https://example.com/messages?id=1": "Bearer the-token",
		"http://example.com/mcp":            "",
		"https://example.com:8443/mcp":      "",
		"https://example.com.test/mcp":      "",
	} {
		resp, _ := s.client(Options{}).RoundTrip(httptest.NewRequest(http.MethodGet, address, nil), headerEcho{}, nil)
		got, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		if string(got) != want {
			t.Errorf("%s: got %q", address, got)
		}
	}
}

func TestTheNetworkOfAnAdapterIsNotRemote(t *testing.T) {
	actual := attachedNetworks
	t.Cleanup(func() { attachedNetworks = actual })
	attachedNetworks = func() []netip.Prefix { return []netip.Prefix{netip.MustParsePrefix("2001:db8::5/64")} }
	for address, allowed := range map[string]bool{"2001:db8::5": false, "2001:db8::6": false, "2001:db8:1::5": true} {
		if err := (guard{nearest: remote}).allowAddress(netip.MustParseAddr(address)); (err == nil) != allowed {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestAUsersRefusalIsToldWithItsIssuer(t *testing.T) {
	s := newSite(t)
	issuer := strings.TrimSuffix(s.url, "/mcp")
	s.interceptAt("/authorize", 1, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		answer := "?error=access_denied&iss=" + issuer + "&state=" + r.FormValue("state")
		http.Redirect(w, r, r.FormValue("redirect_uri")+answer, http.StatusFound)
	})
	c := s.client(Options{Mode: Headless})
	s.call(c)
	e := &wire.Event{Type: wire.EventNotice, Text: s.notices[0]}
	c.Secrets.NewMasker().Mask(e)
	if !strings.HasSuffix(e.Text, issuer+" refused: access_denied") {
		t.Errorf("got %s", e.Text)
	}
}
