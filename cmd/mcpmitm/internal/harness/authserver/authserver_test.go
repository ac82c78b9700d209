package authserver_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/authserver"
)

const (
	site     = "http://localhost:3000"
	callback = "http://127.0.0.1:7777/callback"
	verifier = "a-verifier-that-is-long-enough-for-the-rules-of-pkce"
)

// visitor is a public client that has registered with a server.
type visitor struct {
	server *authserver.Server
	id     string
}

func newVisitor(bugs ...string) visitor {
	greet := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "hello ", authserver.User(r), r.Header.Get("Authorization"))
	})
	v := visitor{server: authserver.New(greet, authserver.Options{Bugs: bugs})}
	v.id = field(v.do("POST", "/register", `{"redirect_uris":["http://127.0.0.1/callback"],"token_endpoint_auth_method":"none"}`, ""), "client_id")
	return v
}

func field(reply *httptest.ResponseRecorder, name string) string {
	return gjson.Get(reply.Body.String(), name).String()
}

func (v visitor) do(method, path, body, token string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, site+path, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	reply := httptest.NewRecorder()
	v.server.ServeHTTP(reply, request)
	return reply
}

// authorize takes parameters that replace the usual ones.
func (v visitor) authorize(instead string) (status int, answer url.Values) {
	usual := url.Values{
		"client_id": {v.id}, "redirect_uri": {callback}, "response_type": {"code"}, "state": {"s"}, "resource": {site + "/mcp"},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(verifier)}, "code_challenge_method": {"S256"},
	}
	reply := v.do("GET", "/authorize?"+instead+"&"+usual.Encode(), "", "")
	back, _ := url.Parse(reply.Header().Get("Location"))
	return reply.Code, back.Query()
}

func (v visitor) exchange(code, verifier string) *httptest.ResponseRecorder {
	return v.do("POST", "/token", "grant_type=authorization_code&client_id="+v.id+"&code="+code+"&code_verifier="+verifier, "")
}

func (v visitor) signIn(instead string) *httptest.ResponseRecorder {
	_, answer := v.authorize(instead)
	return v.exchange(answer.Get("code"), verifier)
}

func (v visitor) refresh(tokens *httptest.ResponseRecorder) *httptest.ResponseRecorder {
	return v.do("POST", "/token", "grant_type=refresh_token&client_id="+v.id+"&refresh_token="+field(tokens, "refresh_token"), "")
}

func (v visitor) call(tokens *httptest.ResponseRecorder) *httptest.ResponseRecorder {
	return v.do("POST", "/mcp", "", field(tokens, "access_token"))
}

func TestATokenWorksUntilItExpiresAndIsThenRefreshed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := newVisitor()
		first := v.signIn("login_hint=ann")
		time.Sleep(authserver.DefaultTokenLife)
		if got := v.call(first).Body.String(); got != "hello ann" {
			t.Errorf("with a good token: %s", got)
		}
		time.Sleep(2 * time.Second)
		if got := v.call(first); got.Code != http.StatusUnauthorized || !strings.Contains(got.Header().Get("WWW-Authenticate"), "invalid_token") {
			t.Errorf("with an expired token: %d %v", got.Code, got.Header())
		}
		if got := v.call(v.refresh(first)).Body.String(); got != "hello ann" {
			t.Errorf("after a refresh: %s", got)
		}
	})
}

func TestWhatItRefuses(t *testing.T) {
	v := newVisitor()
	status := func(code int, _ url.Values) string { return fmt.Sprint(code) }
	_, withoutPKCE := v.authorize("code_challenge_method=plain")
	_, first := v.authorize("")
	_, second := v.authorize("")
	v.exchange(second.Get("code"), verifier)
	credentials := "grant_type=client_credentials&client_id=" + authserver.ClientID + "&client_secret="
	for what, c := range map[string][2]string{
		"an unknown client":   {status(v.authorize("client_id=x")), "400"},
		"another redirect":    {status(v.authorize("redirect_uri=https://example.com/callback")), "400"},
		"plain PKCE":          {withoutPKCE.Get("error"), "invalid_request"},
		"a wrong verifier":    {field(v.exchange(first.Get("code"), "wrong"), "error"), "invalid_grant"},
		"a used code":         {field(v.exchange(second.Get("code"), verifier), "error"), "invalid_grant"},
		"too little scope":    {field(v.call(v.signIn("scope=other")), "error"), "insufficient_scope"},
		"another resource":    {field(v.call(v.signIn("resource="+site+"0/mcp")), "error"), "invalid_token"},
		"a wrong secret":      {field(v.do("POST", "/token", credentials+"x", ""), "error"), "invalid_client"},
		"(the right secret)":  {v.call(v.do("POST", "/token", credentials+authserver.ClientSecret, "")).Body.String(), "hello practice"},
		"a redirect in clear": {field(v.do("POST", "/register", `{"redirect_uris":["http://example.com/"]}`, ""), "error"), "invalid_redirect_uri"},
	} {
		if c[0] != c[1] {
			t.Errorf("%s: got %q, want %q", what, c[0], c[1])
		}
	}
}

// observe returns all that a bug can change.
func observe(bugs ...string) map[string]string {
	v := newVisitor(bugs...)
	resource := v.do("GET", "/.well-known/oauth-protected-resource/mcp", "", "")
	server := v.do("GET", "/.well-known/oauth-authorization-server", "", "")
	tokens := v.signIn("")
	v.refresh(tokens)
	return map[string]string{
		"metadata-404":   fmt.Sprint(resource.Code),
		"no-challenge":   v.do("POST", "/mcp", "", "").Header().Get("WWW-Authenticate"),
		"no-issuer":      field(resource, "authorization_servers.0"),
		"wrong-resource": field(resource, "resource"),
		"wrong-issuer":   field(server, "issuer"),
		"no-pkce":        field(server, "code_challenge_methods_supported.0"),
		"wrong-audience": fmt.Sprint(v.call(tokens).Code),
		"any-audience":   fmt.Sprint(v.call(v.signIn("resource=https://example.com")).Code),
		"any-token":      fmt.Sprint(v.do("POST", "/mcp", "", "junk").Code),
		"token-500":      fmt.Sprint(v.do("POST", "/mcp", "", "junk").Code),
		"no-rotation":    fmt.Sprint(v.refresh(tokens).Code),
	}
}

func TestEachBugChangesWhatItSays(t *testing.T) {
	want := map[string][2]string{
		"metadata-404":   {"200", "404"},
		"no-challenge":   {`Bearer resource_metadata="` + site + `/.well-known/oauth-protected-resource/mcp", scope="mcp"`, ""},
		"no-issuer":      {site, ""},
		"wrong-resource": {site + "/mcp", "http://127.0.0.1:1/elsewhere"},
		"wrong-issuer":   {site, "http://127.0.0.1:1/elsewhere"},
		"no-pkce":        {"S256", ""},
		"wrong-audience": {"200", "401"},
		"any-audience":   {"401", "200"},
		"any-token":      {"401", "200"},
		"token-500":      {"401", "500"},
		"no-rotation":    {"400", "200"},
	}
	sound := observe()
	for _, bug := range authserver.Bugs {
		if got := [2]string{sound[bug.Name], observe(bug.Name)[bug.Name]}; got != want[bug.Name] || got[0] == got[1] {
			t.Errorf("%s: sound and buggy give %q, want %q", bug.Name, got, want[bug.Name])
		}
	}
}
