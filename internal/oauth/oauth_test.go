package oauth

import (
	"maps"
	"net/http"
	"testing"
)

func TestStepOf(t *testing.T) {
	for _, c := range []struct {
		method, url, body string
		want              Step
	}{
		{"GET", "/.well-known/oauth-protected-resource/mcp", "", ResourceMetadata},
		{"GET", "https://as.test/.well-known/oauth-authorization-server", "", ServerMetadata},
		{"GET", "/tenant/.well-known/openid-configuration", "", ServerMetadata},
		{"OPTIONS", "/.well-known/oauth-protected-resource", "", ""},
		{"GET", "/find?q=/.well-known/oauth-protected-resource", "", ""},
		{"GET", "/a?response_type=code&client_id=c", "", Authorization},
		{"GET", "/mcp?client_id=c", "", ""},
		{"POST", "/r", ` {"redirect_uris":[]}`, Registration},
		{"POST", "/r", `{"grant_types":["client_credentials"]}`, Registration},
		{"POST", "/mcp", `{"jsonrpc":"2.0","redirect_uris":[]}`, ""},
		{"POST", "/t", "code=c&grant_type=authorization_code", CodeExchange},
		{"POST", "/t", "bad=%zz&grant_type=refresh_token\n", Refresh},
		{"POST", "/t", `{"grant_type":"client_credentials"}`, ClientCredentials},
		{"POST", "/token", "", ""},
	} {
		if got := StepOf(c.method, c.url, c.body); got != c.want {
			t.Errorf("%s %s %s: got %q, want %q", c.method, c.url, c.body, got, c.want)
		}
	}
}

func TestBearerChallenge(t *testing.T) {
	for header, want := range map[string]map[string]string{
		``:                        nil,
		`Basic realm="Bearer, x"`: nil,
		`bearer`:                  {},
		`Bearer Scope = "a b",error=invalid_token`:          {"scope": "a b", "error": "invalid_token"},
		`Basic realm="x", Bearer a="\"b\\", DPoP algs="ES"`: {"a": `"b\`},
		`Bearer resource_metadata=https://a.test/m?x=1`:     {"resource_metadata": "https://a.test/m?x=1"},
	} {
		got := BearerChallenge(http.Header{"Www-Authenticate": {header}})
		if !maps.Equal(got, want) || (got == nil) != (want == nil) {
			t.Errorf("%s: got %#v, want %#v", header, got, want)
		}
	}
}
