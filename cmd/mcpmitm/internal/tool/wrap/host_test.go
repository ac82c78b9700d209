//go:build unix

package wrap_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// in runs a program in a home folder, with no other variables than those given.
func in(t *testing.T, home string, variables []string, argv ...string) testkit.Result {
	t.Helper()
	cmd := testkit.Command(t, argv...)
	cmd.Dir, cmd.Env = home, append([]string{"HOME=" + home}, variables...)
	r := testkit.Finish(t, cmd)
	if r.Code != 0 {
		t.Fatalf("%q: %+v", argv, r)
	}
	return r
}

func write(t *testing.T, path, text string, mode os.FileMode) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), mode))
}

// requireFound starts a proxy called "a" as a client would, with only the given variables, and looks for it from a shell.
func requireFound(t *testing.T, home string, shell, argv, given []string) {
	t.Helper()
	binary, proxy := testkit.Binary(t), testkit.Command(t, argv...)
	proxy.Env = given
	stdin, err := proxy.StdinPipe()
	must(t, err)
	must(t, proxy.Start())
	testkit.Eventually(t, "ctl to find the proxy", func() bool {
		return strings.Contains(in(t, home, shell, binary, "ctl", "ls", "--format", "json").Stdout, `"a"`)
	})
	in(t, home, shell, binary, "ctl", "faults", "--to", "a")
	must(t, stdin.Close())
	must(t, proxy.Wait())
	same(t, "recordings", gjson.Get(in(t, home, shell, binary, "ls", "--format", "json").Stdout, "#.name").Raw, `["a"]`)
}

func TestAProxyThatWasWrappedByHandIsFoundWithoutXDGStateHome(t *testing.T) {
	t.Parallel()
	home, binary := t.TempDir(), testkit.Binary(t)
	argv := []string{binary, "--name", "a", "--", binary, "demo", "server"}
	requireFound(t, home, []string{"XDG_STATE_HOME=" + filepath.Join(home, "elsewhere")}, argv, []string{"HOME=" + home})
}

func TestAnEntryOutlivesTheCacheAndIsFoundWithoutTheShellsVariables(t *testing.T) {
	t.Parallel()
	home, binary := t.TempDir(), testkit.Binary(t)
	shell := []string{"MCPMITM_DIR=" + filepath.Join(home, "elsewhere")}
	cached, file := filepath.Join(home, ".npm/_npx/0a/mcpmitm"), filepath.Join(home, "opencode.json")
	must(t, os.MkdirAll(filepath.Dir(cached), 0o700))
	in(t, home, nil, "/bin/cp", binary, cached)
	write(t, file, `{"mcp": {"a": {"command": ["npx", "mcpmitm", "--", "a"]}}}`, 0o600)
	if out := in(t, home, nil, cached, "wrap", file).Stdout; strings.Contains(out, "copy") {
		t.Errorf("an entry that keeps npx needs no copy: %s", out)
	}
	write(t, file, fmt.Sprintf(`{"mcp": {"a": {"type": "local", "command": [%q, "demo", "server"]}}}`, binary), 0o600)

	if out := in(t, home, shell, cached, "wrap", file).Stdout; !strings.Contains(out, "start a copy of it: "+home+"/elsewhere/bin/mcpmitm") {
		t.Error(out)
	}
	must(t, os.RemoveAll(filepath.Join(home, ".npm")))
	var argv []string
	for _, word := range gjson.Get(testkit.ReadFile(t, file), "mcp.a.command").Array() {
		argv = append(argv, word.Str)
	}
	requireFound(t, home, shell, argv, []string{})

	must(t, os.Remove(argv[0]))
	if out := in(t, home, shell, binary, "wrap").Stdout; !strings.Contains(out, argv[0]+" is gone, so wrap it again") {
		t.Error(out)
	}
}

func TestALocalServerWithOAuthIsBridgedOnlyAfterLogin(t *testing.T) {
	t.Parallel()
	home, binary := t.TempDir(), testkit.Binary(t)
	server := testkit.Start(t, testkit.Command(t, binary, "demo", "server", "--oauth", "--listen", "0"))
	write(t, filepath.Join(home, "mcp.json"), `{"mcpServers": {"a": {"url": "`+server.URL+`"}}}`, 0o600)
	if out := in(t, home, nil, binary, "wrap", "mcp.json").Stdout; !strings.Contains(out, "a: left alone: it asks for a sign-in") {
		t.Error(out)
	}
	in(t, home, nil, binary, "login", "--sign-in", "headless", server.URL)
	if out := in(t, home, nil, binary, "wrap", "mcp.json").Stdout; !strings.Contains(out, "a: wrapped, as a bridge\nA bridge") {
		t.Error(out)
	}
}

// wrappedHosts says how each real host is made to connect to the servers in its file.
var wrappedHosts = map[string]struct {
	title, folderVariable, file string
	text                        string // of the file, with %q for the program
	argv                        []string
	says                        string // once it has connected
}{
	"gemini": {
		"Gemini CLI", "GEMINI_CLI_HOME", ".gemini/settings.json", `{"mcpServers": {"a": {"command": %q, "args": ["demo", "server"]}}}`,
		[]string{"GEMINI_API_KEY=dummy", "GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true", "gemini", "mcp", "list"},
		"Connected",
	},
	"opencode": {
		"opencode", "XDG_CONFIG_HOME", "opencode/opencode.json", `{"mcp": {"a": {"type": "local", "command": [%q, "demo", "server"]}}}`,
		[]string{"OPENCODE_DISABLE_MODELS_FETCH=1", "npm_config_offline=true", "opencode", "mcp", "list", "--pure"},
		"✓ a",
	},
	// Codex connects only for a turn. It asks its model, which is not there, once the required server is ready.
	"codex": {
		"Codex", "CODEX_HOME", "config.toml", `model_provider = "none"
features = {unbounded_connection_retries = false}
[model_providers.none]
name = "none"
base_url = "http://127.0.0.1:1"
request_max_retries = 0
stream_max_retries = 0
[mcp_servers.a]
command = %q
args = ["demo", "server"]
required = true
`,
		[]string{"codex", "exec", "--skip-git-repo-check", "--ephemeral", "go"},
		"error sending request",
	},
}

func TestARealHostStartsAWrappedServer(t *testing.T) {
	t.Parallel()
	for _, name := range testkit.PinnedHosts() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host, home, binary := wrappedHosts[name], t.TempDir(), testkit.Binary(t)
			folder := host.folderVariable + "=" + filepath.Join(home, name)
			shell := []string{"XDG_STATE_HOME=" + filepath.Join(home, "elsewhere"), folder}
			file := filepath.Join(home, name, host.file)
			write(t, file, fmt.Sprintf(host.text, binary), 0o600)
			if out := in(t, home, shell, binary, "wrap").Stdout; !strings.Contains(out, host.title+": "+file) {
				t.Error(out)
			}
			in(t, home, shell, binary, "wrap", file)

			cmd := testkit.Isolated(t, name, append([]string{folder}, host.argv...)...)
			cmd.Dir = home
			r := testkit.Finish(t, cmd)
			if !strings.Contains(r.Stdout+r.Stderr, host.says) {
				t.Errorf("%+v", r)
			}
			same(t, "recordings", gjson.Get(in(t, home, shell, binary, "ls", "--format", "json").Stdout, "#.name").Raw, `["a"]`)
			answered := regexp.MustCompile(`(initialize|server/discover) ok `)
			testkit.Eventually(t, "the recording of the handshake", func() bool {
				return answered.MatchString(in(t, home, shell, binary, "show").Stdout)
			})
		})
	}
}
