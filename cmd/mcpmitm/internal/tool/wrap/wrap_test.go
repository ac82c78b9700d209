package wrap_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/wrap"
)

var plain = wrap.Options{Program: "/bin/mcpmitm"}

type sample struct{ name, before, after string }

var files = []sample{
	{"mcp.json", `// mine
{
	"servers": {
		"long": {
			"command": "n\u0070x", // the runner
			"args": [
				"-y", /* why */
				"pkg",
			],
		},
		"short": {"args": ["x"], "command": "C:\\Program Files\\a.exe"},
		"empty": {"command": "a", "args": [ ]},
		"bare": {
			"command": "a",
			"env": {"command": "not this"}
		},
		"web": {"type": "sse", "url": "http://localhost:1/sse", "timeout": 5},
		"own": {"command": "mcpmitm", "args": ["replay", "--", "f"]}
	}
} // end`, `// mine
{
	"servers": {
		"long": {
			"command": "/bin/mcpmitm", // the runner
			"args": [
				"--name",
				"long",
				"--",
				"n\u0070x",
				"-y", /* why */
				"pkg",
			],
		},
		"short": {"args": ["--name", "short", "--", "C:\\Program Files\\a.exe", "x"], "command": "/bin/mcpmitm"},
		"empty": {"command": "/bin/mcpmitm", "args": ["--name", "empty", "--", "a" ]},
		"bare": {
			"command": "/bin/mcpmitm",
			"args": ["--name", "bare", "--was=no-args", "--", "a"],
			"env": {"command": "not this"}
		},
		"web": {"type": "stdio", "command": "/bin/mcpmitm", "args": ["--name", "web", "--was=url:sse", "--url", "http://localhost:1/sse"], "timeout": 5},
		"own": {"command": "/bin/mcpmitm", "args": ["--name", "own", "--", "mcpmitm", "replay", "--", "f"]}
	}
} // end`},
	{".claude.json", `{"projects":{"/p":{"mcpServers":{"a":{"command":"a"}}}},"mcpServers":{"b":{"serverUrl":"http://127.0.0.1:1"}}}`,
		`{"projects":{"/p":{"mcpServers":{"a":{"command":"/bin/mcpmitm", "args":["--name", "a", "--was=no-args", "--", "a"]}}}},` +
			`"mcpServers":{"b":{"command":"/bin/mcpmitm", "args":["--name", "b", "--was=serverUrl", "--url", "http://127.0.0.1:1"]}}}`},
	{"config.toml", `model = "x"
mcp_servers.dotted.command = 'a\b'

[mcp_servers."my table"] # mine
  command = "npx"
  args = [ # flags
    '-y',
  ]
[mcp_servers."my table".env]
command = "not this"

[mcp_servers.web]
url="http://[::1]:1/mcp"`, `model = "x"
mcp_servers.dotted.command = "/bin/mcpmitm"
mcp_servers.dotted.args = ["--name", "dotted", "--was=no-args", "--", 'a\b']

[mcp_servers."my table"] # mine
  command = "/bin/mcpmitm"
  args = [ "--name", "my table", "--", "npx", # flags
    '-y',
  ]
[mcp_servers."my table".env]
command = "not this"

[mcp_servers.web]
command="/bin/mcpmitm"
args=["--name", "web", "--was=url", "--url", "http://[::1]:1/mcp"]`},
	{"bridges.json", `{"mcpServers": {
  "a": {
    "type": "http",
    "url": "https://example.com/mcp",
    "headers": {
      "Authorization": "Bearer ${input:hush}",
      "X-Api-Key": "hush"
    }
  },
  "b": {"url": "https://example.com/?token=hush"},
  "c": {"headers":{"A":"1","B":""},"url":"https://u:hush@example.com"}
}}`, `{"mcpServers": {
  "a": {
    "type": "stdio",
    "command": "/bin/mcpmitm",
    "args": ["--name", "a", "--was=url:http:headers", "--url", "https://example.com/mcp"],
    "env": {
      "MCPMITM_HEADER": "Authorization: Bearer ${input:hush}\nX-Api-Key: hush"
    }
  },
  "b": {"command": "/bin/mcpmitm", "args": ["--name", "b", "--was=url"], "env": {"MCPMITM_URL": "https://example.com/?token=hush"}},
  "c": {"env":{"MCPMITM_URL": "https://u:hush@example.com", "MCPMITM_HEADER":"A: 1\nB: "},"command":"/bin/mcpmitm", "args":["--name", "c", "--was=url::headers"]}
}}`},
	{"bridges.toml", `[mcp_servers.a]
url = "http://localhost/mcp"
http_headers = { "X-A" = "1", "X-B" = "2" }
[mcp_servers.b]
url = "https://example.com/?key=hush"
`, `[mcp_servers.a]
command = "/bin/mcpmitm"
args = ["--name", "a", "--was=url::http_headers", "--url", "http://localhost/mcp"]
env = { "MCPMITM_HEADER" = "X-A: 1\nX-B: 2" }
[mcp_servers.b]
command = "/bin/mcpmitm"
args = ["--name", "b", "--was=url"]
env = {MCPMITM_URL = "https://example.com/?key=hush"}
`},
	{"first.toml", "mcp_servers.a.command = \"a\"\n", `mcp_servers.a.command = "/bin/mcpmitm"
mcp_servers.a.args = ["--name", "a", "--was=no-args", "--", "a"]
`},
	{"inline", "[mcp_servers]\na = { command = \"a\" }\nb = { args = [], command = \"b\" }\n", `[mcp_servers]
a = { command = "/bin/mcpmitm", args = ["--name", "a", "--was=no-args", "--", "a"] }
b = { args = ["--name", "b", "--", "b"], command = "/bin/mcpmitm" }
`},
}

func edited(t *testing.T, edit func(string, string, wrap.Options) (*wrap.Change, error), name, text string, o wrap.Options) string {
	t.Helper()
	change, err := edit(name, text, o)
	if err != nil {
		t.Fatalf("%v, in\n%s", err, text)
	}
	return change.New
}

func same(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\ngot  %s\nwant %s", what, got, want)
	}
}

func TestWrapAndUnwrap(t *testing.T) {
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	for _, f := range slices.Concat(files, dialects) {
		for before, after := range map[string]string{f.before: f.after, windows(f.before): windows(f.after)} {
			same(t, "wrapped", edited(t, wrap.Wrap, f.name, before, plain), after)
			same(t, "wrapped twice", edited(t, wrap.Wrap, f.name, after, plain), after)
			same(t, "unwrapped", edited(t, wrap.Unwrap, f.name, after, plain), before)
		}
	}
}

func TestUnwrapKeepsLaterEdits(t *testing.T) {
	edit := strings.NewReplacer(`"pkg",`, `"pkg", "--new",`, `"timeout": 5`, `"timeout": 6`, "// mine", "// ours").Replace
	same(t, "edited", edited(t, wrap.Unwrap, "f", edit(files[0].after), plain), edit(files[0].before))
	same(t, "given arguments",
		edited(t, wrap.Unwrap, "f", `{"servers":{"a":{"command":"/x/mcpmitm","args":["--was=no-args","--record","r","--", /* mine */ "a","b"]}}}`, plain),
		`{"servers":{"a":{"command":"a","args":[/* mine */ "b"]}}}`)
	same(t, "moved last",
		edited(t, wrap.Unwrap, "f", `{"servers":{"a":{"command":"mcpmitm","env":{},"args":["--was=no-args","--","a"]}}}`, plain),
		`{"servers":{"a":{"command":"a","env":{}}}}`)

	// Clients write their files again, with their own order and layout.
	rewritten := func(text string) string {
		var v any
		if err := json.Unmarshal([]byte(text), &v); err != nil {
			t.Fatal(err)
		}
		out, _ := json.MarshalIndent(v, "", "  ")
		return string(bytes.TrimSpace(out))
	}
	same(t, "rewritten", edited(t, wrap.Unwrap, "f", rewritten(files[1].after), plain), rewritten(files[1].before))
	same(t, "rewritten bridges", rewritten(edited(t, wrap.Unwrap, "f", rewritten(files[3].after), plain)), rewritten(files[3].before))

	// A variable must not turn into a header.
	grown := `{"servers":{"a":{"command":"mcpmitm","args":["--was=url::headers","--url","u"],"env":{"MCPMITM_HEADER":"A: 1","MINE":"2"}}}}`
	same(t, "a new variable", edited(t, wrap.Unwrap, "f", grown, plain), grown)
	grown = strings.Replace(grown, `,"MINE":"2"}`, `},"headers":{"B":"2"}`, 1)
	same(t, "new headers", edited(t, wrap.Unwrap, "f", grown, plain), grown)
}

func TestTheDiffShowsNoCredential(t *testing.T) {
	for _, text := range []string{files[3].before, gooseBefore + "\n  flags: {cmd: a, args: [--api-key, hush]}"} {
		change, err := wrap.Wrap("f", text, plain)
		if err != nil {
			t.Fatal(err)
		}
		if diff := strings.Join(change.Diff(), "\n"); !strings.Contains(diff, "MCPMITM_HEADER") || strings.Count(diff, "hush") != strings.Count(diff, "${input:hush}") {
			t.Error(diff)
		}
	}
}

func TestWrappingAgainUpdatesFaultsAndProgram(t *testing.T) {
	const old = `{"servers":{"a":{"command":"/old/mcpmitm","args":["--fault", "drop", "--no-record", "--", "a", "--fault", "its own"]}}}`
	moved := strings.Replace(old, "/old/", "/bin/", 1)
	same(t, "moved", edited(t, wrap.Wrap, "f", old, plain), moved)
	same(t, "new faults", edited(t, wrap.Wrap, "f", old, wrap.Options{Program: plain.Program, Faults: []string{"timeout"}}),
		strings.Replace(moved, `"--fault", "drop", "--no-record"`, `"--no-record", "--fault", "timeout"`, 1))
	same(t, "a fault that came last", edited(t, wrap.Wrap, "f", `{"servers":{"a":{"command":"mcpmitm","args":["--url", "u", "--fault", "drop"]}}}`,
		wrap.Options{Program: "mcpmitm", Faults: []string{"timeout"}}), `{"servers":{"a":{"command":"mcpmitm","args":["--fault", "timeout", "--url", "u"]}}}`)
}

func TestWhatWouldBreakIsLeftAlone(t *testing.T) {
	for entry, want := range map[string]string{
		`{"url":"http://localhost/mcp","headers":{"A":"b",/* mine */"C":"d"}}`: `put its "headers" back`,
		`{"httpUrl":"http://localhost/mcp","oauth":{}}`:                        `lose its "oauth"`,
		`{"url":"https://example.com","headers":{"A":"b"}}`:                    "add --server a",
		`{"url":"https://example.com/mcp"}`:                                    "add --server a",
		`{"url":"${BASE}/mcp"}`:                                                "does not show the host",
		`{"type":"ws","url":"ws://localhost"}`:                                 "bridges only",
		`{"command":"npx -y pkg"}`:                                             "whole command line",
		`{"command":"./wrap_test.go server.js"}`:                               "whole command line",
		`{"command":["npx"]}`:                                                  "not the name of a program",
		`{"command":"a","args":"b"}`:                                           "not a list of strings",
		`null`:                                                                 "neither",
	} {
		change, err := wrap.Wrap("f", `{"mcpServers":{"a":`+entry+`}}`, plain)
		if err != nil || change.New != change.Old || !strings.Contains(change.Servers[0].Obstacle, want) {
			t.Errorf("%s: got %+v, %v; want it left alone with %q", entry, change, err, want)
		}
	}
	named := wrap.Options{Program: "/mcpmitm", Servers: []string{"a"}}
	same(t, "a named remote server", edited(t, wrap.Wrap, "f", `{"servers":{"a":{"url":"https://example.com"},"b":{"command":"b"}}}`, named),
		`{"servers":{"a":{"command":"/mcpmitm", "args":["--name", "a", "--was=url", "--url", "https://example.com"]},"b":{"command":"b"}}}`)
}

func TestBadInputIsNamed(t *testing.T) {
	bad := map[string]string{
		"{\n\"servers\": {]}":          "f is not valid JSON: line 2",
		"a = 1\nb = \n":                "f is not valid TOML: line 2",
		"a: 1\nb: [\n":                 "f is not valid YAML: line",
		"\xff\xfe{\x00":                "UTF-16",
		`{"servers":{"github":{}}}`:    `no server "githb", only github; did you mean`,
		strings.Repeat(`{"a":`, 20000): "f is not valid JSON",
	}
	for _, text := range slices.Sorted(maps.Keys(bad)) {
		if _, err := wrap.Wrap("f", text, wrap.Options{Servers: []string{"githb"}}); err == nil || !strings.Contains(err.Error(), bad[text]) {
			t.Errorf("%.40q: got %v, want %s", text, err, bad[text])
		}
	}
}

// Any file that reads can be wrapped, a second time changes nothing, and unwrapping gives back its bytes.
func FuzzWrap(f *testing.F) {
	for _, file := range slices.Concat(files, dialects) {
		f.Add(file.before, "timeout")
		f.Add(file.after, "--")
	}
	for _, args := range []string{`"--name", "b", "--=x", "--url", "http://127.0.0.1:1"`, `"--=x"`, `"--url", "--url=x"`} {
		f.Add(`{"mcpServers":{"b":{"command":"/bin/mcpmitm", "args":[`+args+`]}}}`, "drop")
	}
	f.Fuzz(func(t *testing.T, text, fault string) {
		o := wrap.Options{Program: plain.Program, Faults: []string{strings.ToValidUTF8(fault, "")}}
		unwrapped, err := wrap.Unwrap("f", text, o)
		if err != nil {
			if strings.Contains(err.Error(), "would break") {
				t.Fatal(err)
			}
			return
		}
		wrapped := edited(t, wrap.Wrap, "f", text, o)
		same(t, "wrapped twice", edited(t, wrap.Wrap, "f", wrapped, o), wrapped)
		if !slices.ContainsFunc(unwrapped.Servers, func(s wrap.Server) bool { return s.Wrapped }) {
			same(t, "unwrapped", edited(t, wrap.Unwrap, "f", wrapped, o), text)
		}
	})
}

func TestAServerThatWantsASignInIsNotBridgedWithoutOne(t *testing.T) {
	o := plain
	o.SignedIn = func(url string) bool { return strings.HasSuffix(url, "/in") }
	o.AsksForSignIn = func(url string) (asks, answered bool) {
		if !strings.HasPrefix(url, "http://localhost:1/") || o.SignedIn(url) {
			t.Errorf("%s was asked", url)
		}
		return strings.HasSuffix(url, "/guarded"), !strings.HasSuffix(url, "/down")
	}
	for _, c := range []struct {
		url            string
		named, bridged bool
		says           string
	}{
		{"https://far.test/in", false, true, ""},
		{"https://far.test/mcp", false, false, "if this one does, run mcpmitm login https://far.test/mcp"},
		{"https://far.test/mcp", true, true, "if it signs in with OAuth"},
		{"http://localhost:1/in", false, true, ""},
		{"http://localhost:1/open", false, true, ""},
		{"http://localhost:1/guarded", false, false, "run mcpmitm login http://localhost:1/guarded, and wrap it again"},
		{"http://localhost:1/guarded", true, true, "will not work until"},
		{"http://localhost:1/down", false, true, "if it signs in with OAuth"},
		{"http://localhost:${PORT}/mcp", false, true, "with the variables filled in"},
	} {
		o.Servers = nil
		if c.named {
			o.Servers = []string{"a"}
		}
		change, err := wrap.Wrap("f", `{"mcpServers":{"a":{"url":"`+c.url+`"}}}`, o)
		if err != nil {
			t.Fatal(err)
		}
		s := change.Servers[0]
		said := s.Obstacle + strings.Join(s.Notes, "")
		if s.Changed != c.bridged || !strings.Contains(said, c.says) || c.says == "" && said != "" {
			t.Errorf("%+v: got %+v", c, s)
		}
	}
}

func TestAProxyBehindARunnerIsNotWrappedAgain(t *testing.T) {
	forms := func(line string) []string {
		words := strings.Fields(line)
		quoted := func(words []string) string { return `"` + strings.Join(words, `", "`) + `"` }
		return []string{
			`{"mcpServers": {"a": {"command": ` + quoted(words[:1]) + `, "args": [` + quoted(words[1:]) + `]}}}`,
			`{"mcp": {"a": {"command": [` + quoted(words) + `]}}}`,
		}
	}
	o := wrap.Options{Program: plain.Program, StateDir: "/state"}
	faulty := wrap.Options{Program: plain.Program, Faults: []string{"drop"}}
	for start, kept := range map[string]string{
		"npx mcpmitm": "", "/usr/bin/npx -y mcpmitm@1.2.3 --record r": "", "npx.cmd -p mcpmitm mcpmitm proxy": "", "pnpm dlx mcpmitm": "",
		"uvx mcpmitm==1.2": "", "uvx --from mcpmitm mcpmitm": "", "pipx run mcpmitm": "",
		"cmd /c npx -y mcpmitm": "cmd /c", "cmd.exe /C mcpmitm": "cmd.exe /C", "uv --directory /p run --frozen mcpmitm": "uv --directory /p run --frozen",
	} {
		for i, text := range forms(start + " -- node s.js") {
			same(t, "wrapped again", edited(t, wrap.Wrap, "f", text, o), text)
			same(t, "with a fault", edited(t, wrap.Wrap, "f", text, faulty), forms(start + " --fault drop -- node s.js")[i])
			same(t, "unwrapped", edited(t, wrap.Unwrap, "f", text, o), forms(kept + " node s.js")[i])
		}
	}
	for _, line := range []string{"npx mcpmitm demo server", "npx -y server mcpmitm --url u", "docker run --name mcpmitm --rm image -- s", "npx mcpmitm"} {
		if text := forms(line)[0]; edited(t, wrap.Wrap, "f", text, plain) == text {
			t.Errorf("%s was taken for a proxy", line)
		}
	}
}
