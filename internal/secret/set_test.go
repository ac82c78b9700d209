package secret

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const planted = "pl4nted7Xq9Zt2Lm5Vb8"

func setOf(secret string) *Set {
	s := NewSet()
	s.Add(secret)
	return s
}

func TestWhatASetTakesForASecret(t *testing.T) {
	header := func(name, value string) func(*Set) { return func(s *Set) { s.AddHeaders(http.Header{name: {value}}) } }
	env := func(variable string) func(*Set) { return func(s *Set) { s.AddEnvironment([]string{variable}) } }
	command := func(argv ...string) func(*Set) { return func(s *Set) { s.AddCommand(argv) } }
	for i, c := range []struct {
		add    func(*Set)
		text   string
		secret bool
	}{
		{header("authorization", "Bearer "+planted), planted, true},
		{header("Authorization", "Basic bWU6aHVudGVyMg=="), "hunter2", true},
		{header("X-Tenant-Auth", "open-sesame"), "open-sesame", true},
		{header("X-Acme", planted), planted, true},
		{header("X-Workspace-Id", planted), planted, false},
		{header("X-MCP-Toolsets", "pull_requests"), "pull_requests", false},
		{header("X-Region", "europe-west4"), "europe-west4", false},
		{env("SERVICE_API_KEY=" + planted), planted, true},
		{env("DATABASE_URL=pg://me:" + planted + "@db/x"), planted, true},
		{env("GOOGLE_APPLICATION_CREDENTIALS=/etc/acme/key.json"), "/etc/acme/key.json", false},
		{env("GOOGLE_APPLICATION_CREDENTIALS=./service-account.json"), "./service-account.json", false},
		{env("SSH_KEY=~/.ssh/id_ed25519"), "~/.ssh/id_ed25519", false},
		{env(`TLS_KEY=C:\certs\server.pem`), `C:\certs\server.pem`, false},
		{env("HOST_PWD=/Users/alice/Projects"), "/Users/alice/Projects", false},
		{env("AWS_SECRET_ACCESS_KEY=/" + planted + "/x+Q="), "/" + planted + "/x+Q=", true},
		{env("SONAR_PROJECT_KEY=billing-service"), "billing-service", false},
		{env("SORT_KEY=last_modified_at"), "last_modified_at", false},
		{env("ORDER_KEY=last_modified_at"), "last_modified_at", false},
		{env("LOOKUP_KEY=customerAccountId"), "customerAccountId", false},
		{env("MAP_KEY=metadata.displayname"), "metadata.displayname", false},
		{env("GROUP_KEY=ACCOUNT_REGION"), "ACCOUNT_REGION", false},
		{env("ACME_API_KEY=last_modified_at"), "last_modified_at", true},
		{env("ACME_KEY=super_secret_value"), "super_secret_value", true},
		{env("ACME_KEY=qwrtzpsdfghjklxcvbnm"), "qwrtzpsdfghjklxcvbnm", true},
		{env("ACME_KEY=qwRtZPsdFgHjklXc"), "qwRtZPsdFgHjklXc", true},
		{command("srv", "--order-key", "last_modified_at"), "last_modified_at", false},
		{command("sh", "-c", "ORDER_KEY='last_modified_at' srv"), "last_modified_at", false},
		{command("srv", "--key", "last_modified_at"), "last_modified_at", true},
		{command("srv", "--sort-key="+planted), planted, true},
		{env("DETA_PROJECT_KEY=" + planted), planted, true},
		{env("ACME_KEY=open-sesame-now"), "open-sesame-now", true},
		{env("REPOSITORY=https://acme-industries@git.example/acme-industries/x"), "acme-industries", false},
		{env("SENTRY_DSN=https://" + planted + "@errors.example/1"), planted, true},
		{env("POSTGRES_PASSWORD=postgres"), "postgres", false},
		{env("BUILD=" + planted), planted, false},
		{command("srv", "me:"+planted+"@tcp(db)/x"), planted, true},
		{command("srv", "--db=me:"+planted+"@db:3306/x"), planted, true},
		{command("deno", "npm:server-files2@1.2.3"), "server-files2", false},
		{func(s *Set) { s.AddTarget(wire.Target{URL: "http://h/?api_key=" + planted}) }, planted, true},
		{func(s *Set) { s.AddFault("header name=x-acme-key value='Bearer " + planted + "'") }, planted, true},
		{func(s *Set) { s.AddFault(`set path=params.arguments.apiKey value='"` + planted + `"'`) }, planted, true},
		{func(s *Set) { s.AddFault("header name=Mcp-Session-Id value=" + planted) }, planted, false},
	} {
		s := NewSet()
		c.add(s)
		if got := s.Mask(c.text); (got == hidden) != c.secret {
			t.Errorf("case %d: %s became %s", i, c.text, got)
		}
	}
}

func TestAPlainHeaderIsHiddenOnlyAsAHeader(t *testing.T) {
	s := NewSet()
	s.AddHeaders(http.Header{"X-MCP-Toolsets": {"pull_requests"}})
	m := s.NewMasker()
	sent := request("/", "X-MCP-Toolsets", "pull_requests")
	m.Mask(sent)
	const list = `{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"list_pull_requests"}]}}`
	answer := wire.MessageEvent("s1", wire.Server, list)
	m.Mask(answer)
	if sent.Header.Get("X-MCP-Toolsets") != hidden || sent.Caller == "" || answer.Message.Raw != list {
		t.Error(sent.Header, sent.Caller, answer.Message.Raw)
	}
}

func TestGivenSecretsOutliveThoseOfTheTraffic(t *testing.T) {
	s := setOf(planted)
	m := s.NewMasker()
	for i := range maxEchoes + 1 {
		m.Mask(request("/", "Authorization", fmt.Sprint("Bearer caller-", i)))
	}
	if got := s.Mask(fmt.Sprint(planted, " caller-0 caller-", maxEchoes)); got != "REDACTED caller-0 REDACTED" {
		t.Error(got)
	}
}

func TestClipLeavesNoByteOfASecret(t *testing.T) {
	s := setOf(planted)
	for n := range len(planted) + 5 {
		if got := s.Clip("key "+planted, n); got != human.Clip("key "+hidden, n) {
			t.Errorf("cut after %d bytes, it is %s", n, got)
		}
	}
}

func TestAClippedSecretIsMasked(t *testing.T) {
	s := setOf(planted)
	for kept := headSize; kept < len(planted); kept++ {
		text := "wait… bad key " + human.Clip(planted, kept) + " (twice…)"
		if got := s.Mask(text); got != "wait… bad key REDACTED… (twice…)" {
			t.Errorf("%s became %s", text, got)
		}
	}
	e := wire.MessageEvent("s1", wire.Proxy, `{"jsonrpc":"2.0","id":1,"error":{"code":1,"message":"`+human.Clip(planted, 12)+`"}}`)
	s.NewMasker().Mask(e)
	if !strings.Contains(e.Message.Raw, `"REDACTED…"`) {
		t.Error(e.Message.Raw)
	}
}

func TestAnEscapedSecretIsMasked(t *testing.T) {
	s := setOf(`p4ss"w&rd/100%`)
	for _, spelling := range []string{`p4ss\"w&rd/100%`, `p4ss\"w\u0026rd/100%`, `p4ss%22w%26rd%2F100%25`} {
		if got := s.Mask(spelling); got != hidden {
			t.Errorf("%s became %s", spelling, got)
		}
	}
}

func TestASecretThatOverlapsAnEscapeDoesNotSaveTheOthers(t *testing.T) {
	s := setOf(planted)
	s.Add("note1234")
	got := s.MaskMessage(wire.Parse(`{"jsonrpc":"2.0","id":1,"result":["\note1234","` + planted + `"]}`))
	if plain(got.Raw) != `{"jsonrpc":"2.0","id":1,"result":["\note1234","█"]}` {
		t.Error(got.Raw)
	}
}

func TestMaskedReachesEveryFieldAndLeavesTheOriginal(t *testing.T) {
	type inner struct{ Text string }
	type outer struct {
		List    []inner
		Pointer *inner
		Map     map[string]any
		Raw     json.RawMessage
		Empty   []string
		count   int
	}
	build := func(text string) outer {
		return outer{[]inner{{text}}, &inner{text}, map[string]any{text: []any{text, 1}}, []byte(text), []string{}, 7}
	}
	original := build(planted)
	if got := Masked(setOf(planted), original); !reflect.DeepEqual(got, build(hidden)) {
		t.Errorf("%+v", got)
	}
	if !reflect.DeepEqual(original, build(planted)) {
		t.Errorf("the original became %+v", original)
	}
}

func TestMaskLists(t *testing.T) {
	for in, want := range map[string]string{
		`"args": ["-y", "srv", "--api-key", "k", "--port", "80"]`: `"args": ["-y", "srv", "--api-key", "REDACTED", "--port", "80"]`,
		"args = [\n  '--token', # mine\n  'k',\n]":                "args = [\n  '--token', # mine\n  'REDACTED',\n]",
		`{"args": ["--token"], "cwd": "/srv"}`:                    `{"args": ["--token"], "cwd": "/srv"}`,
	} {
		if got := MaskLists(in); got != want {
			t.Errorf("%s became %s", in, got)
		}
	}
}
