package record

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Made-up tokens are joined at run time so that secret scanners leave this file alone.
var (
	githubToken = "ghp_" + strings.Repeat("a1B2", 9)
	awsKey      = "AKIA" + strings.Repeat("X7", 8)
	webToken    = "eyJ" + "hbGciOiJub25lIn0.eyJzdWIiOiJ4In0.c2ln"
)

// plain makes placeholders, which are salted, comparable.
func plain(text string) string { return regexp.MustCompile(Placeholder).ReplaceAllString(text, "█") }

func TestMaskURL(t *testing.T) {
	for in, want := range map[string]string{
		"https://u:p%40ss@h/mcp":                "https://REDACTED:REDACTED@h/mcp",
		"https://tok@h/a@b":                     "https://REDACTED@h/a@b",
		"/m?sessionId=7&api%5Fkey=k&b=%20&key=": "/m?sessionId=7&api%5Fkey=REDACTED&b=%20&key=",
		"/cb?code=c&state=s#access_token=t":     "/cb?code=REDACTED&state=s#access_token=REDACTED",
		"http://h/s/" + githubToken + "/mcp":    "http://h/s/REDACTED/mcp",
		"http://h/@scope/pkg?author=me":         "http://h/@scope/pkg?author=me",
	} {
		if got := MaskURL(in); got != want {
			t.Errorf("%s became %s", in, got)
		}
	}
}

func TestCommandLineIsAlwaysMasked(t *testing.T) {
	for in, want := range map[string]string{
		"srv|--api-key|k|--port|80|--token=a b":            "srv|--api-key|REDACTED|--port|80|--token=REDACTED",
		"docker|-e|DB_PASS=p|-e|GITHUB_TOKEN|-e|PWD=/a":    "docker|-e|DB_PASS=REDACTED|-e|GITHUB_TOKEN|-e|PWD=/a",
		"env|STRIPE_KEY=k|srv|postgres://me:pw@db/x":       "env|STRIPE_KEY=REDACTED|srv|postgres://REDACTED:REDACTED@db/x",
		"srv|--header|Authorization: Bearer t|" + awsKey:   "srv|--header|Authorization: Bearer REDACTED|REDACTED",
		"sh|-c|A_SECRET='a b' MY_KEY=k srv --password p x": "sh|-c|A_SECRET='REDACTED' MY_KEY=REDACTED srv --password REDACTED x",
		`srv|--config|{"apiKey":"k","n":1}`:                `srv|--config|{"apiKey":"REDACTED","n":1}`,
		"srv|--no-auth|/data|--max-tokens|9|--auth|--x":    "srv|--no-auth|/data|--max-tokens|9|--auth|--x",
	} {
		argv := strings.Split(in, "|")
		_, r, err := read(write(t, Header{Target: wire.Target{Command: argv}}, nil))
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(r.Header.Target.Command, "|"); got != want || strings.Join(argv, "|") != in {
			t.Errorf("%s became %s", in, got)
		}
	}
}

func request(u string, header ...string) *Event {
	e := &Event{Type: wire.EventHTTPRequest, Stream: "h1", URL: u, Header: http.Header{}}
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
	caller := func(e *Event) string {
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
		e := message(wire.Server, in)
		e.Stream = "h1"
		m.Mask(e)
		if want == "" && e.Message.Raw != in || want != "" && plain(e.Message.Raw) != want {
			t.Errorf("%s became %s", in, e.Message.Raw)
		}
	}
	for in, want := range map[string]string{
		"got caller-7-token; Bearer n3v3r-s33n. at https://a:b@c/": "got █; Bearer REDACTED. at https://REDACTED:REDACTED@c/",
		"Bearer authentication failed, token: expired":             "Bearer authentication failed, token: expired",
	} {
		e := &Event{Type: wire.EventStderr, Text: in}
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
		e := &Event{Type: wire.EventStderr, Text: line}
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

func redact(t fataler, file string, rules ...string) string {
	t.Helper()
	var out strings.Builder
	if _, err := Redact(&out, func() (*Reader, error) { return NewReader(strings.NewReader(file), "f") }, rules); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestRedactMessages(t *testing.T) {
	for _, c := range []struct{ rule, in, want string }{
		{"", `{"params": {"password":"a","password" : "b","Api-Key":7,"n":1.0}}`, `{"params": {"password":"█","password" : "█","Api-Key":"█","n":1.0}}`},
		{"", `{"result":{"credentials":{"user":"u","pin":12}}}`, `{"result":{"credentials":{"user":"█","pin":0}}}`},
		{"", `[{"result":"` + githubToken + ` and\n` + webToken + `"}]`, `[{"result":"█ and\n█"}]`},
		{"", `{"result":"{\"secret\": \"a b\", \"n\": 1} DB_PASSWORD=x y"}`, `{"result":"{\"secret\": \"█\", \"n\": 1} DB_PASSWORD=█ y"}`},
		{"", `{"result":"-----BEGIN EC PRIVATE` + ` KEY-----\nabc\n-----END EC PRIVATE KEY----- z"}`, `{"result":"█ z"}`},
		{"", `{"params":{"password":"text"},"result":{"type":"text","text":"a text, a context"}}`, `{"params":{"password":"█"},"result":{"type":"text","text":"a █, a context"}}`},
		{"", `{"result":"pass: 3 ok; auth::login; PASS: TestA; password = 'a b'"}`, `{"result":"pass: 3 ok; auth::login; PASS: TestA; password = '█'"}`},
		{"", `{"result":"a\\n` + githubToken + ` b%3D` + awsKey + ` \u001b[1;32m` + webToken + `"}`, `{"result":"a\\n█ b%3D█ \u001b[1;32m█"}`},
		{"", `{"result":{"status":"denied, password=p","agent":{"capabilities":{"token":"t"}}}}`, `{"result":{"status":"denied, password=█","agent":{"capabilities":{"token":"█"}}}}`},
		{"", `{"result":{"inputSchema":{"properties":{"token":{"type":"string","default":"t"}}}}}`, `{"result":{"inputSchema":{"properties":{"token":{"type":"string","default":"█"}}}}}`},
		{"", `{"result":{"env":"OPENAI_KEY=k sort_key=n","password_hash":"h","SecretString":"s"}}`, `{"result":{"env":"OPENAI_KEY=█ sort_key=n","password_hash":"█","SecretString":"█"}}`},
		{"", `{"result":"A=1\nexport DB_PASSWORD=a&b,c\ntoken=a&b=c"}`, `{"result":"A=1\nexport DB_PASSWORD=█\ntoken=█&b=c"}`},
		{"", `{"result":[{"name":"DB_PASSWORD","value":"p"},{"name":"A","value":"- name: TOKEN\n  value: t"}]}`,
			`{"result":[{"name":"DB_PASSWORD","value":"█"},{"name":"A","value":"- name: TOKEN\n  value: █"}]}`},
		{"", `{"params":{"name":"get_token","arguments":{"value":"v"}}}`, ""},
		{"", "starting with token=abc \xff", "starting with token=█ \xff"},
		{"", `{"params":{"_meta":{"progressToken":"p"},"maxTokens":5,"key":"k","author":"a"}}`, ""},
		{"", `{"result":{"inputRequests":{"password":{"method":"elicitation/create"}}}}`, ""},
		{"pin", `{"result":{"tools":[{"inputSchema":{"properties":{"password":{"type":"string"},"pin":{"title":"pin"}},"required":["pin"]}}]}}`, ""},
		{"pin", `{"method":"ping","params":{"a":[{"pin":"1"}]}}`, `{"method":"ping","params":{"a":[{"pin":"█"}]}}`},
		{"params.a.#.b", `{"params":{"a":[{"b":"x"},{"b":"y"}],"b":"z"}}`, `{"params":{"a":[{"b":"█"},{"b":"█"}],"b":"z"}}`},
		{"$.result.content[0]", `{"result":{"content":[{"type":"text","text":"x"}]}}`, `{"result":{"content":[{"type":"text","text":"█"}]}}`},
		{`ACME-\d+`, `{"id":1,"result":{"ACME-1":"to \u0041CME-22!"}}`, `{"id":1,"result":{"█":"to █!"}}`},
		{`\d{4}`, `{"id":1234,"result":{"protocolVersion":"2025-11-25","n":"1234"}}`, `{"id":1234,"result":{"protocolVersion":"2025-11-25","n":"█"}}`},
	} {
		got := mustRead(t, redact(t, write(t, Header{}, nil, message(wire.Client, c.in)), strings.Fields(c.rule)...))[0].Message.Raw
		if c.want == "" && got != c.in || c.want != "" && plain(got) != c.want {
			t.Errorf("%s became %s", c.in, plain(got))
		}
	}
}

func TestRedactIsConsistent(t *testing.T) {
	file := redact(t, write(t, Header{}, nil,
		&Event{Type: wire.EventStderr, Text: "issuing swordfish to sess1on-1d"},
		message(wire.Server, `{"id":1,"result":{"token":"swordfish","secret":"other"}}`),
		request("/m?sessionId=sess1on-1d", "Mcp-Session-Id", "sess1on-1d", "Mcp-Param-Handle", "swordfish", "Authorization", "Bearer raw"),
		message(wire.Client, `{"id":2,"params":{"arguments":{"handle":"swordfish"}}}`),
		&Event{Type: wire.EventFinding, Finding: &wire.Finding{Message: "has swordf…", Excerpt: `{"token":"swordf…`}},
	))
	events := mustRead(t, file)
	token, session := gjson.Get(events[1].Message.Result, "token").Str, events[2].Header.Get("Mcp-Session-Id")
	if regexp.MustCompile("swordf|sess1on|Bearer raw").MatchString(file) || token == gjson.Get(events[1].Message.Result, "secret").Str ||
		events[0].Text != "issuing "+token+" to "+session || events[2].URL != "/m?sessionId="+session ||
		events[2].Header.Get("Mcp-Param-Handle") != token || events[3].Message.Param("arguments.handle").Str != token {
		t.Error(file)
	}
	if again := redact(t, file); again != file {
		t.Errorf("a second redaction gives %s", again)
	}
}

func TestWriterAppliesOnlyTheRules(t *testing.T) {
	r, err := NewRedactor([]string{"params.note"})
	if err != nil {
		t.Fatal(err)
	}
	const raw = `{"params":{"note":"private","password":"p"}}`
	sent := message(wire.Client, raw)
	events := mustRead(t, write(t, Header{}, r, sent, message(wire.Server, `{"result":"got private"}`)))
	if got := plain(events[0].Message.Raw + events[1].Message.Raw); got != `{"params":{"note":"█","password":"p"}}{"result":"got █"}` || sent.Message.Raw != raw {
		t.Error(got, sent.Message.Raw)
	}
	for _, bad := range []string{"", "a(", "x*|"} {
		if _, err := NewRedactor([]string{bad}); err == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}

func BenchmarkMask(b *testing.B) {
	m := NewMasker()
	for b.Loop() {
		m.Mask(request("/mcp", "Authorization", "Bearer "+githubToken, "Accept", "application/json", "Mcp-Method", "ping"))
		m.Mask(message(wire.Client, call))
	}
}
