package audit_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/oauth2/clientcredentials"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/authserver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func (r result) findingIDs() (ids []string) {
	for _, f := range r.Findings {
		ids = append(ids, f.ID)
	}
	return ids
}

func TestASoundProtectedServerPassesEveryProbe(t *testing.T) {
	t.Parallel()
	r := audit(t, "--only", "auth,gauntlet", "--sign-in", "headless", "--url", practiceURL(t, "--oauth"))
	r.expect(t, 0, report.AuditPassed, "")
	if part := r.Audit.Parts[1]; part.Summary != "3 of 3 probes ran" || len(r.Findings) > 0 {
		t.Errorf("%+v, with %v", part, r.Findings)
	}
}

func TestAProtectedServerIsProbedWithoutASignIn(t *testing.T) {
	t.Parallel()
	for bug, want := range map[string]string{
		"any-token": "auth.bad-token-accepted", "token-500": "auth.wrong-status", "metadata-404": "auth.no-metadata",
		"no-pkce": "auth.pkce-not-offered",
	} {
		r := audit(t, "--url", practiceURL(t, "--oauth", "--bug", bug))
		r.expect(t, 2, report.AuditIncomplete, "401")
		if part := r.Audit.Parts[1]; !slices.Contains(r.findingIDs(), want) || part.Status != report.Failed {
			t.Errorf("%s: %v, %+v", bug, r.findingIDs(), part)
		}
	}
}

func TestAServerThatWantsAKeyMustOnlyRefuseProperly(t *testing.T) {
	t.Parallel()
	server, _ := url.Parse(practiceURL(t))
	relay := testkit.Relay(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: server.Scheme, Host: server.Host}))
	for status, want := range map[int][]string{
		http.StatusUnauthorized: nil, http.StatusForbidden: nil,
		http.StatusInternalServerError: {"auth.wrong-status", "auth.wrong-status"}, // with no key, and with junk
	} {
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path != server.Path:
				http.NotFound(w, r)
			case r.Header.Get("Authorization") != "Bearer a-key-12345":
				w.WriteHeader(status)
			default:
				relay.ServeHTTP(w, r)
			}
		}))
		t.Cleanup(front.Close)
		r := audit(t, "--only", "auth", "--bearer", "a-key-12345", "--url", front.URL+server.Path)
		if !slices.Equal(r.findingIDs(), want) || strings.Contains(r.Stderr, "auth.no-metadata") {
			t.Errorf("with %d: %v\n%s", status, r.Findings, r.Stderr)
		}
	}
}

func TestTheProbesGoToNoOtherHost(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("got %s", r.URL) }))
	t.Cleanup(other.Close)
	locked := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+other.URL+`/metadata"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(locked.Close)
	r := audit(t, "--url", locked.URL)
	if !slices.ContainsFunc(r.NotTested, func(n wire.NotTested) bool { return n.What == "the resource metadata" }) {
		t.Errorf("not tested: %v", r.NotTested)
	}
}

func TestAnotherUserIsTriedAgainstASignedInOne(t *testing.T) {
	t.Parallel()
	for bugs, want := range map[string][]string{"": nil, "--bug hijack": {"session.hijacked"}} {
		server := practiceURL(t, append(strings.Fields(bugs), "--oauth")...)
		other := clientcredentials.Config{
			ClientID: authserver.ClientID, ClientSecret: authserver.ClientSecret, TokenURL: strings.TrimSuffix(server, "/mcp") + "/token",
		}
		token, err := other.Token(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		r := audit(t, "--only", "torture", "--fail-on", "warning", "--sign-in", "headless",
			"--other-header", "Authorization: Bearer "+token.AccessToken, "--url", server)
		if !slices.Equal(r.findingIDs(), want) || r.Code != len(want) {
			t.Errorf("with %q: exit %d, %v", bugs, r.Code, r.Findings)
		}
	}
}
