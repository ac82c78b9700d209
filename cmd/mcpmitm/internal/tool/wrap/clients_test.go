package wrap_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/wrap"
)

const gooseBefore = `# größer
GOOSE_MODEL: m
extensions:
  developer: {type: builtin, name: developer}
  näme:
    args:
    # why
    - -y # yes
    - 8080
    cmd: npx # the runner
    description: >-
      two
      lines
  flow: {cmd: './a b', args: [x]}
  none:
    cmd: a
    args: []
  bare:
    cmd: a

  web:
    type: streamable_http
    uri: http://localhost:1/mcp?a=1,2
    envs: {}
    env_keys: []
    headers: {}
  keyed:
    uri: https://example.com/?key=hush-hush
    envs: {}
  headed:
    type: streamable_http
    uri: https://example.com/?key=hush-hush
    envs: {}
    headers:
      Authorization: Bearer hush-hush
      X-Count: '2'
      X-Last: "c"
  short:
    uri: https://example.com/?key=hush-hush`

const gooseAfter = `# größer
GOOSE_MODEL: m
extensions:
  developer: {type: builtin, name: developer}
  näme:
    args:
    # why
    - "--name"
    - "näme"
    - "--"
    - npx
    - -y # yes
    - 8080
    cmd: "/bin/mcpmitm" # the runner
    description: >-
      two
      lines
  flow: {cmd: "/bin/mcpmitm", args: ["--name", "flow", "--", './a b', x]}
  none:
    cmd: "/bin/mcpmitm"
    args: ["--name", "none", "--", a]
  bare:
    cmd: "/bin/mcpmitm"
    args:
    - "--name"
    - "bare"
    - "--was=no-args"
    - "--"
    - a

  web:
    type: stdio
    cmd: "/bin/mcpmitm"
    args:
    - "--name"
    - "web"
    - "--was=uri:streamable_http"
    - "--url"
    - http://localhost:1/mcp?a=1,2
    envs: {}
    env_keys: []
    headers: {}
  keyed:
    cmd: "/bin/mcpmitm"
    args:
    - "--name"
    - "keyed"
    - "--was=uri:::env"
    envs:
      MCPMITM_URL: https://example.com/?key=hush-hush
  headed:
    type: stdio
    cmd: "/bin/mcpmitm"
    args:
    - "--name"
    - "headed"
    - "--was=uri:streamable_http:headers:env:quotes=01"
    headers: {}
    envs:
      MCPMITM_URL: https://example.com/?key=hush-hush
      MCPMITM_HEADER: "Authorization: Bearer hush-hush\nX-Count: 2\nX-Last: c"
  short:
    cmd: "/bin/mcpmitm"
    args:
    - "--name"
    - "short"
    - "--was=uri"
    envs:
      MCPMITM_URL: https://example.com/?key=hush-hush`

// dialects are files of the clients that have a form of their own.
var dialects = []sample{
	{"config.yaml", gooseBefore, gooseAfter},
	{"opencode.jsonc", `{"mcp": {
  "servers": {"type": "local", "command": ["npx", "-y", "s"], "environment": {"A": "1"}},
  "off": {"enabled": false},
  "web": {"type": "remote", "url": "https://example.com", "headers": {"Authorization": "Bearer {env:T}"}}
}}`, `{"mcp": {
  "servers": {"type": "local", "command": ["/bin/mcpmitm", "--name", "servers", "--", "npx", "-y", "s"], "environment": {"A": "1"}},
  "off": {"enabled": false},
  "web": {"type": "local", "command": ["/bin/mcpmitm", "--name", "web", "--was=url:remote:headers", "--url", "https://example.com"], ` +
		`"environment": {"MCPMITM_HEADER": "Authorization: Bearer {env:T}"}}
}}`},
	{"opencode2.json", `{"mcp": {"timeout": {"startup": 5}, "servers": {"a": {"type": "remote", "url": "http://localhost:{env:PORT}"}}}}`,
		`{"mcp": {"timeout": {"startup": 5}, "servers": {"a": {"type": "local", ` +
			`"command": ["/bin/mcpmitm", "--name", "a", "--was=url:remote", "--url", "http://localhost:{env:PORT}"]}}}}`},
	{"zed.json", `{"context_servers": {
  "new": {"source": "custom", "command": "a", "args": []},
  "old": {"command": {"path": "a", "args": ["b"]}, "settings": {}},
  "extension": {"settings": {}}
}}`, `{"context_servers": {
  "new": {"source": "custom", "command": "/bin/mcpmitm", "args": ["--name", "new", "--", "a"]},
  "old": {"command": {"path": "/bin/mcpmitm", "args": ["--name", "old", "--", "a", "b"]}, "settings": {}},
  "extension": {"settings": {}}
}}`},
	{"amp.json", `{"amp.mcpServers": {"a": {"url": "http://localhost:${PORT}/mcp", "transport": "http", "includeTools": ["x"], "headers": {}}}}`,
		`{"amp.mcpServers": {"a": {"command": "/bin/mcpmitm", "args": ["--name", "a", "--was=url::headers:transport=http", ` +
			`"--url", "http://localhost:${PORT}/mcp"], "transport": "stdio", "includeTools": ["x"], "env": {}}}}`},
	{"cline.json", `{"mcpServers": {
  "a": {"transport": {"type": "stdio", "command": "a", "args": []}, "disabled": false},
  "b": {"transport": {"type": "sse", "url": "${BASE:-http://localhost:1}/sse"}, "autoApprove": []},
  "c": {"transportType": "sse", "url": "http://localhost:1", "env": {"A": "1"}}
}}`, `{"mcpServers": {
  "a": {"transport": {"type": "stdio", "command": "/bin/mcpmitm", "args": ["--name", "a", "--", "a"]}, "disabled": false},
  "b": {"transport": {"type": "stdio", "command": "/bin/mcpmitm", "args": ["--name", "b", "--was=url:sse", "--url", "${BASE:-http://localhost:1}/sse"]}, "autoApprove": []},
  "c": {"transportType": "stdio", "command": "/bin/mcpmitm", "args": ["--name", "c", "--was=url:::transportType=sse", "--url", "http://localhost:1"], "env": {"A": "1"}}
}}`},
	{"top.json", `{"$schema": "s", "a": {"command": "a", "args": []}, "status": {"type": "command", "command": "b"}}`,
		`{"$schema": "s", "a": {"command": "/bin/mcpmitm", "args": ["--name", "a", "--", "a"]}, "status": {"type": "command", "command": "b"}}`},
	{"package.json", `{"name": "n", "bugs": {"url": "http://localhost/"}}`, `{"name": "n", "bugs": {"url": "http://localhost/"}}`},
}

// goose writes its whole file again whenever a setting changes.
func TestUnwrapAfterGooseHasRewrittenItsFile(t *testing.T) {
	decoded := func(text string) (v any) {
		if err := yaml.Unmarshal([]byte(text), &v); err != nil {
			t.Fatal(err)
		}
		return v
	}
	rewritten, err := yaml.Marshal(decoded(gooseAfter))
	if err != nil {
		t.Fatal(err)
	}
	if got := edited(t, wrap.Unwrap, "f", string(rewritten), plain); !reflect.DeepEqual(decoded(got), decoded(gooseBefore)) {
		t.Error(got)
	}
}

func TestYAMLThatSplicingWouldHarmIsLeftAlone(t *testing.T) {
	for entries, want := range map[string]string{
		"a: &x {cmd: a, args: []}\n  b: *x":                           "anchor",
		"a: {cmd: a, args: &x [b]}\n  b: {cmd: b, args: *x}":          "anchor",
		"a: {<<: {args: [b]}, cmd: a}":                                "anchor",
		"a:\n    cmd: /a,b\n    args: []":                             "double quotes",
		"a: {uri: 'http://localhost', headers: {A: 'Bearer $T'}}":     "would not for a bridge",
		"a: {uri: 'http://localhost', headers: {A: b}, envs: {C: d}}": `needs its "envs"`,
	} {
		change, err := wrap.Wrap("f", "extensions:\n  "+entries+"\n", plain)
		if err != nil || change.New != change.Old || !strings.Contains(change.Servers[0].Obstacle, want) {
			t.Errorf("%s: got %+v, %v; want it left alone with %q", entries, change, err, want)
		}
	}
}

func TestAServerThatIsDebuggedOrSandboxedIsWrappedOnlyByName(t *testing.T) {
	const text = `{"servers": {"debugged": {"command": "node", "dev": {"debug": {"type": "node"}}}, "boxed": {"command": "a", "sandboxEnabled": true},
		"watched": {"command": "a", "dev": {"watch": "*.js"}, "sandboxEnabled": false}}}`
	for _, named := range [][]string{nil, {"debugged", "boxed", "watched"}} {
		change, err := wrap.Wrap("f", text, wrap.Options{Program: plain.Program, Servers: named})
		if err != nil {
			t.Fatal(err)
		}
		for i, word := range []string{"dev.debug", "sandboxEnabled", ""} {
			s := change.Servers[i]
			if s.Changed != (named != nil || word == "") || !strings.Contains(s.Obstacle+strings.Join(s.Notes, ""), word) {
				t.Errorf("named %q: %+v", named, s)
			}
		}
	}
}

func TestOnlyASettingAboutHTTPStopsABridge(t *testing.T) {
	for key, want := range map[string]string{
		"default_tools_approval_mode": "bridged", "supports_parallel_tool_calls": "bridged", "author": "bridged", "colour": "noted",
		"bearer_token_env_var": "left", "scopes": "left", "authProviderType": "left", "headersHelper": "left", "requestInit": "left",
	} {
		change, err := wrap.Wrap("f", `{"mcpServers": {"a": {"url": "http://localhost", "oauth": false, "`+key+`": "x"}}}`, plain)
		if err != nil {
			t.Fatal(err)
		}
		got := "left"
		if s := change.Servers[0]; len(s.Notes) > 0 {
			got = "noted"
		} else if s.Bridged {
			got = "bridged"
		}
		same(t, key, got, want)
	}
}

func TestTheStateFolderIsWrittenAndKeptUpToDate(t *testing.T) {
	for _, f := range slices.Concat(files, dialects) {
		first := wrap.Options{Program: plain.Program, StateDir: "/first"}
		second := wrap.Options{Program: plain.Program, StateDir: "/second", Faults: []string{"drop"}}
		fresh := edited(t, wrap.Wrap, f.name, f.before, second)
		if got, want := strings.Count(fresh, `"--state-dir=/second"`), strings.Count(f.after, plain.Program); got != want {
			t.Errorf("%s has the folder %d times, want %d", f.name, got, want)
		}
		for _, earlier := range []string{f.after, edited(t, wrap.Wrap, f.name, f.before, first)} {
			again := edited(t, wrap.Wrap, f.name, earlier, second)
			if strings.Count(again, "/second") != strings.Count(fresh, "/second") || strings.Contains(again, "/first") {
				t.Error(again)
			}
			same(t, "unwrapped", edited(t, wrap.Unwrap, f.name, again, plain), f.before)
		}
	}
}

func TestAProgramInACacheIsNotTrustedToLast(t *testing.T) {
	lasts := map[string]bool{
		"/usr/lib/node_modules/mcpmitm-linux-x64/bin/mcpmitm":                true,
		"/home/u/.local/share/uv/tools/mcpmitm/bin/mcpmitm":                  true,
		"/home/u/.local/share/pipx/venvs/mcpmitm/bin/mcpmitm":                true,
		"/home/u/.npm/_npx/0a1b/node_modules/mcpmitm-linux-x64/bin/mcpmitm":  false,
		"/c/pnpm/dlx/0a1b/2c/node_modules/mcpmitm-linux-x64/bin/mcpmitm":     false,
		"/tmp/bunx-1000-mcpmitm@latest/node_modules/mcpmitm-linux-x64/bin/m": false,
		"/g/node_modules/.pnpm/mcpmitm-linux-x64@1.0.0/node_modules/m/bin/m": false,
		"/c/uv/archive-v0/Xy/bin/mcpmitm":                                    false,
		"/Users/u/Library/Caches/pipx/0a1b/bin/mcpmitm":                      false,
		"/tmp/go-build123/b001/exe/mcpmitm":                                  false,
		"/gocache/0a/" + strings.Repeat("0a", 32) + "-d/mcpmitm":             false,
	}
	for program, want := range lasts {
		if wrap.IsInCache(program) == want {
			t.Errorf("%s: want lasting to be %v", program, want)
		}
	}
}
