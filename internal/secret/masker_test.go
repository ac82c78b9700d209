package secret

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The made-up token is joined at run time so that secret scanners leave this file alone.
var githubToken = "ghp_" + strings.Repeat("a1B2", 9)

// plain makes placeholders, which are salted, comparable.
func plain(text string) string { return regexp.MustCompile(Placeholder).ReplaceAllString(text, "█") }

func TestMaskURL(t *testing.T) {
	for in, want := range map[string]string{
		"https://u:p%40ss@h/mcp":                "https://REDACTED:REDACTED@h/mcp",
		"https://tok@h/a@b":                     "https://REDACTED@h/a@b",
		"/m?sessionId=7&api%5Fkey=k&b=%20&key=": "/m?sessionId=7&api%5Fkey=REDACTED&b=%20&key=",
		"/cb?code=c&state=s#access_token=t":     "/cb?code=REDACTED&state=s#access_token=REDACTED",
		"http://h/s/" + githubToken + "/mcp":    "http://h/s/REDACTED/mcp",
		"me:pw@localhost:1/mcp":                 "REDACTED:REDACTED@localhost:1/mcp",
		"pg://me:a#b/c?d@e@h/db?key=k":          "pg://REDACTED:REDACTED@h/db?key=REDACTED",
		"http://h:80/a@b":                       "http://h:80/a@b",
		"http://[::1]/a@b":                      "http://[::1]/a@b",
		"http://h:${PORT}/a@b":                  "http://h:${PORT}/a@b",
		"/cb?to=http://h/a@b":                   "/cb?to=http://h/a@b",
		"server@latest":                         "server@latest",
		"http://h/@scope/pkg?author=me":         "http://h/@scope/pkg?author=me",
	} {
		if got := MaskURL(in); got != want {
			t.Errorf("%s became %s", in, got)
		}
	}
}

func request(u string, header ...string) *wire.Event {
	e := &wire.Event{Type: wire.EventHTTPRequest, Stream: "h1", URL: u, Header: http.Header{}}
	for i := 0; i < len(header); i += 2 {
		e.Header.Add(header[i], header[i+1])
	}
	return e
}

func TestMaskHeaders(t *testing.T) {
	m := NewMasker("x-tenant")
	for _, c := range [][3]string{
		{"Authorization", "Bearer abc", "Bearer REDACTED"}, {"Authorization", "abc", "REDACTED"}, {"X-Api-Key", "abc", "REDACTED"},
		{"X-Tenant", "abc", "REDACTED"}, {"Cookie", "a=1; b=2", "a=REDACTED; b=REDACTED"}, {"Set-Cookie", "a=1; Path=/", "a=REDACTED; Path=/"},
		{"Location", "/cb?code=abc", "/cb?code=REDACTED"}, {"Mcp-Session-Id", "abc", "abc"}, {"Mcp-Param-Token", "abc", "abc"},
		{"X-Authentication", "abc", "REDACTED"}, {"Mcp-Auth-Token", "abc", "REDACTED"}, {"X-Original-Url", "/?token=a", "/?token=REDACTED"},
		{"Www-Authenticate", `Bearer realm="x"`, `Bearer realm="x"`},
	} {
		e := request("/mcp", c[0], c[1])
		m.Mask(e)
		if e.Header.Get(c[0]) != c[2] {
			t.Errorf("%s: %s became %s", c[0], c[1], e.Header.Get(c[0]))
		}
	}
}

func TestCaller(t *testing.T) {
	m := NewMasker()
	caller := func(e *wire.Event) string {
		u, _ := url.Parse(e.URL)
		direct := m.Caller(e.Header, u)
		m.Mask(e)
		if e.Caller != direct {
			t.Errorf("Caller gives %q and Mask %q", direct, e.Caller)
		}
		return direct
	}
	a := caller(request("/", "Authorization", "Bearer a"))
	if a != caller(request("/x", "Authorization", "Bearer a", "Cookie", "lb=2")) || caller(request("/?page=1", "Accept", "a")) != "" {
		t.Error("something other than the credentials counts")
	}
	seen := map[string]bool{"": true, a: true}
	for _, other := range []string{
		caller(request("/", "Authorization", "Bearer b")), caller(request("/", "Cookie", "s=1")), caller(request("/?token=t")),
		NewMasker().Caller(http.Header{"Authorization": {"Bearer a"}}, nil),
	} {
		if seen[other] {
			t.Errorf("%q is not a new fingerprint", other)
		}
		seen[other] = true
	}
}

func TestEchoedCredentials(t *testing.T) {
	m := NewMasker()
	m.Learn(wire.Target{Command: []string{"srv", "--token", "argv-s3cret", "--sort-key", "created_at"}})
	for i := range 1000 {
		m.Mask(request("/", "Authorization", fmt.Sprint("Bearer caller-", i, "-token")))
	}
	m.Mask(request("/", "Authorization", "Basic bWU6aHVudGVyMg==", "Cookie", "lang=en-GB; at=1700000000000", "X-Api-Key", "result"))
	for in, want := range map[string]string{
		`{"jsonrpc":"2.0", "result":["caller-0-token","x caller-999-token"]}`: `{"jsonrpc":"2.0", "result":["█","x █"]}`,
		`{"jsonrpc":"2.0","result":"argv-s3cret\nhunter2, hunter22"}`:         `{"jsonrpc":"2.0","result":"█\n█, hunter22"}`,
		`{"jsonrpc":"2.0","result":{"created_at":1700000000000,"l":"en-GB"}}`: "",
		`{"jsonrpc":"2.0","params":{"password":"mine"}}`:                      "",
		`{"access_token":"t","token_type":"Bearer","refresh_token":"r"}`:      `{"access_token":"REDACTED","token_type":"Bearer","refresh_token":"REDACTED"}`,
		"grant_type=authorization_code&code=c&code_verifier=v&client_id=i":    "grant_type=authorization_code&code=REDACTED&code_verifier=REDACTED&client_id=i",
	} {
		e := wire.MessageEvent("s1", wire.Server, in)
		e.Stream = "h1"
		m.Mask(e)
		if want == "" && e.Message.Raw != in || want != "" && plain(e.Message.Raw) != want {
			t.Errorf("%s became %s", in, e.Message.Raw)
		}
	}
	for in, want := range map[string]string{
		"got caller-7-token; Bearer n3v3r-s33n. at https://a:b@c/":  "got █; Bearer REDACTED. at https://REDACTED:REDACTED@c/",
		"API_KEY=hunter3 {'x-api-key': 'n3v3r-s33n'}":               "API_KEY=REDACTED {'x-api-key': 'REDACTED'}",
		"Authorization: Token n3v3r-s33n, GET /?api_key=n3v3r-s33n": "Authorization: Token REDACTED, GET /?api_key=REDACTED",
		"    token = fetch_access_token(request)":                   "    token = fetch_access_token(request)",
		"Bearer authentication failed, token: expired":              "Bearer authentication failed, token: expired",
	} {
		e := &wire.Event{Type: wire.EventStderr, Text: in}
		m.Mask(e)
		if plain(e.Text) != want {
			t.Errorf("%s became %s", in, e.Text)
		}
	}
}

func TestAPrivateKeyOnStderrIsMaskedLineByLine(t *testing.T) {
	m := NewMasker()
	var got []string
	for _, line := range []string{"key: -----BEGIN PRIVATE" + " KEY-----", strings.Repeat("Ab1+", 16), "Zz==", "-----END PRIVATE KEY-----", "ready"} {
		e := &wire.Event{Type: wire.EventStderr, Text: line}
		m.Mask(e)
		got = append(got, e.Text)
	}
	if all := strings.Join(got, "|"); all != "key: REDACTED|REDACTED|REDACTED|-----END PRIVATE KEY-----|ready" {
		t.Error(all)
	}
}

func TestEchoesAreFoundAtEveryOffset(t *testing.T) {
	for length := groupSize; length < 12; length++ {
		var e echoes
		secret := "ab1cd2ef3gh4"[:length]
		e.add(secret)
		for offset := range 12 {
			pad := strings.Repeat(" ", offset)
			if got := e.mask(pad+secret, true, hide); got != pad+hidden {
				t.Errorf("%q is left", got)
			}
		}
	}
}

func BenchmarkMask(b *testing.B) {
	const call = `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"search","arguments":{"city":"Oslo"}}}`
	m := NewMasker()
	for b.Loop() {
		m.Mask(request("/mcp", "Authorization", "Bearer "+githubToken, "Accept", "application/json", "Mcp-Method", "ping"))
		m.Mask(wire.MessageEvent("s1", wire.Client, call))
	}
}
