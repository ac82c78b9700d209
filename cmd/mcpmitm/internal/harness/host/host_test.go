package host

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// withPrograms returns a machine on which the shipped hosts, and one called agent, are a shell script.
func withPrograms(t *testing.T, script string) Machine {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the stand-ins are shell scripts")
	}
	bin := t.TempDir()
	for _, name := range append(Names(), "agent") {
		write(t, filepath.Join(bin, name), "#!/bin/sh\n"+script+"\n")
	}
	return Machine{Environ: []string{
		"PATH=" + bin, "HOME=/users-own", "XDG_CONFIG_HOME=/users-own", "CODEX_HOME=/users-own", "OPENAI_API_KEY=users-own",
		"DBUS_SESSION_BUS_ADDRESS=users-own", "NODE_OPTIONS=users-own", "https_proxy=users-own",
	}}
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	testkit.WriteProgram(t, path, text)
	return path
}

func prepare(t *testing.T, nameOrFile string, s Setting) *Launch {
	t.Helper()
	h, err := Find(nameOrFile, withPrograms(t, ""))
	if err != nil {
		t.Fatal(err)
	}
	l, err := h.Prepare(s)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Remove)
	return l
}

// settingsOf returns a file of the home as JSON.
func settingsOf(t *testing.T, l *Launch, name string) gjson.Result {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(l.root, "home", name))
	if err != nil {
		t.Fatal(err)
	}
	if filepath.Ext(name) == ".toml" {
		var table map[string]any
		if err := toml.Unmarshal(text, &table); err != nil {
			t.Fatal(err)
		}
		text, _ = json.Marshal(table)
	}
	return gjson.ParseBytes(text)
}

func TestEachHostIsToldOfOneServer(t *testing.T) {
	const odd = "C:\\a \"b\" 'c'\n[d] {url} é\x7f"
	for _, c := range []struct {
		host, file, entry, command, timeout string
		want                                float64
	}{
		{"codex", ".codex/config.toml", "mcp_servers.server", "command", "tool_timeout_sec", 2.5},
		{"gemini", ".gemini/settings.json", "mcpServers.server", "command", "timeout", 2500},
		{"opencode", ".config/opencode/opencode.json", "mcp.server", "command.0", "timeout", 2500},
	} {
		l := prepare(t, c.host, Setting{Server: odd, CallTimeout: 2500 * time.Millisecond})
		entry := settingsOf(t, l, c.file).Get(c.entry)
		if entry.Get(c.command).Str != odd || entry.Get("url").Exists() || entry.Get(c.timeout).Num != c.want {
			t.Errorf("%s on stdio: %s", c.host, entry)
		}
		entry = settingsOf(t, prepare(t, c.host, Setting{URL: odd}), c.file).Get(c.entry)
		if entry.Get("url").Str != odd || entry.Get("command").Exists() {
			t.Errorf("%s on HTTP: %s", c.host, entry)
		}
	}
}

func TestAHostGetsNothingOfTheUsersAndLeavesNothing(t *testing.T) {
	for _, name := range Names() {
		l := prepare(t, name, Setting{Server: "s", Model: "http://127.0.0.1:1"})
		if env := strings.Join(l.Env, "\n"); strings.Contains(env, "users-own") {
			t.Errorf("%s gets:\n%s", name, env)
		}
		if !slices.Contains(l.Env, "HOME="+filepath.Dir(l.Dir)) {
			t.Errorf("%s works in %s, outside its home", name, l.Dir)
		}
		l.Remove()
		if _, err := os.Stat(l.root); err == nil {
			t.Errorf("%s left %s", name, l.root)
		}
	}
}

func TestTheVersionIsAskedInAHomeOfItsOwn(t *testing.T) {
	for _, c := range []struct{ script, want string }{
		{`[ -f "$HOME/.gemini/settings.json" -a -z "$OPENAI_API_KEY" ] && echo "cli 1.20.3-rc.1"`, "1.20.3-rc.1"},
		{`echo "its install script was not run" >&2; exit 3`, "does not start (exit status 3): its install script was not run"},
	} {
		h, err := Find("gemini", withPrograms(t, c.script))
		if err != nil {
			t.Fatal(err)
		}
		got, err := h.Version(t.Context())
		if err != nil {
			got = err.Error()
		}
		if !strings.HasSuffix(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestAHostOfTheUsersOwn(t *testing.T) {
	dir := t.TempDir()
	program := write(t, filepath.Join(dir, "mine"), "#!/bin/sh\n")
	file := write(t, filepath.Join(dir, "mine.yaml"), `
program: ./mine
arguments: ["--server={server}", "{timeout_s}"]
environment: {BASE: "{model}/v1", RETRIES: 0}
`)
	l := prepare(t, file, Setting{Server: "s", Model: "m"})
	if want := []string{program, "--server=s", "10"}; !slices.Equal(l.Command, want) {
		t.Errorf("got %q, want %q", l.Command, want)
	}
	if !slices.Contains(l.Env, "BASE=m/v1") || !slices.Contains(l.Env, "RETRIES=0") {
		t.Errorf("got %q", l.Env)
	}
}

func TestWithoutGitAHostIsKeptFromSettingsAboveItsHome(t *testing.T) {
	machine := withPrograms(t, "")
	project := t.TempDir()
	settings := write(t, filepath.Join(project, "opencode.json"), "{}")
	t.Setenv("TMPDIR", filepath.Join(project, "a", "b"))
	if _, err := Find("opencode", machine); err == nil || !strings.Contains(err.Error(), "would obey "+settings) {
		t.Errorf("without git: %v", err)
	}
	write(t, filepath.Join(machine.searchPath(), "git"), "#!/bin/sh\n")
	if _, err := Find("opencode", machine); err != nil {
		t.Errorf("with git: %v", err)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	machine := withPrograms(t, "")
	file := filepath.Join(t.TempDir(), "mine.yaml")
	for _, c := range []struct{ text, want string }{
		{"arguments: [a]", `names no "program"`},
		{"", `names no "program"`},
		{"- program: agent", `line 1: expected lines like "program: my-agent"`},
		{"program: agent\n---\nprogram: other", "line 3: a second document"},
		{"program: agent\nargs: [a]", `line 2: unknown key "args"; there are arguments, environment,`},
		{"program: agent\nenvironmint:\n  A: b", `line 2: unknown key "environmint"; did you mean "environment"?`},
		{"program: agent\nprogram: other", `line 2: "program" is already set on line 1`},
		{"program: [agent, go]", `line 1: "program" takes one text`},
		{"program: agent\narguments: --prompt go", `line 2: "arguments" takes a list of texts`},
		{"program: agent\nenvironment:\n  A: b\n  C: [d]", `line 4: "environment" takes lines like "NAME: TEXT"`},
		{"program: agent\nfiles: [a.json]", `line 2: "files" takes lines like "PATH: CONTENT"`},
		{"program: agent\narguments: [{server}]", "line 2: YAML reads {server} as a table"},
		{"program: agent\nhttp: {a.json: {{name}: 1}}", "line 2: YAML reads {name} as a table"},
		{"program: agent\nhttp: {a.json: {[a]: 1}}", "line 2: a key has to be a text"},
		{"program: agent\nfiles: {a.json: {1: '{sever}'}}", "unknown placeholder {sever}"},
		{"program: agent\nfiles: {a.json: {a: &n 1, *n : '{sever}'}}", "unknown placeholder {sever}"},
		{"program: agent\nfiles: {a.json: {a: &n [1], *n : b}}", "line 2: a key has to be a text"},
		{"program: agent\nfiles: {a.json: [.inf]}", `the file "a.json": it has a value that JSON cannot hold`},
		{"program: agent\nfiles: {a.toml: [1]}", `the file "a.toml": TOML takes`},
		{"program: agent\nfiles: {a.toml: {a: [null]}}", `the file "a.toml": TOML takes`},
		{"program: agent\nenvironment:\n\tA: b", "line 3: "},
		{"program: ./absent", "absent"},
		{"program: absent\ninstall: brew install absent", "install it with: brew install absent"},
		{"program: agent\narguments: ['{sever}']", `did you mean "{server}"`},
		{"program: agent\nhttp: {a.json: {url: {url}}}", "put it in quotes"},
		{"program: agent\nfiles: {../a.json: {}}", "outside the host's home"},
		{"program: agent\nfiles: {~/.a.json: {}}", "outside the host's home"},
		{"program: agent\nstdio: {a.ini: {a: b}}", "give this one as text"},
		{"program: agent\nsystem_files: [" + file + "]", "would obey " + file},
	} {
		if _, err := Find(write(t, file, c.text), machine); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.text, err, c.want)
		}
	}
	for name, want := range map[string]string{"codx": `did you mean "codex"`, "zed": "give codex, gemini, opencode or the path"} {
		if _, err := Find(name, machine); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}
