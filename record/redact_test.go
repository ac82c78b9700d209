package record

import (
	"net/http"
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
