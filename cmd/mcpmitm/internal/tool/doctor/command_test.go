//go:build unix

package doctor_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

const token = "tok-9fQ2xLm8Zr7aB3"

// home is a user's home, with mcpmitm in its bin. In a file's text, HOME stands for it.
type home struct {
	*testing.T
	dir  string
	work string // the current folder
}

func newHome(t *testing.T) home {
	t.Parallel()
	dir := t.TempDir()
	h := home{t, dir, dir}
	h.write("bin/serve", "#!/bin/sh\nexec "+testkit.Binary(t)+" demo server\n")
	return h
}

func (h home) write(name, text string) {
	h.Helper()
	path := filepath.Join(h.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		h.Fatal(err)
	}
	testkit.WriteProgram(h, path, strings.ReplaceAll(text, "HOME", h.dir))
}

func (h home) command(args ...string) *exec.Cmd {
	cmd := testkit.Command(h, append([]string{testkit.Binary(h), "doctor"}, args...)...)
	cmd.Dir = h.work
	cmd.Env = []string{"HOME=" + h.dir, "PATH=" + h.dir + "/bin:/usr/bin:/bin", "NOTES_TOKEN=" + token, "GORACE=atexit_sleep_ms=0"}
	return cmd
}

func (h home) doctor(code int, args ...string) testkit.Result {
	h.Helper()
	r := testkit.Finish(h, h.command(args...))
	if r.Code != code {
		h.Fatalf("doctor %s: got %+v, want status %d", args, r, code)
	}
	return r
}

// expect checks a server's status in a JSON report, and that some texts are in its part of it.
func (h home) expect(report testkit.Result, name, status string, texts ...string) {
	h.Helper()
	server := gjson.Get(report.Stdout, `servers.#(name=="`+name+`")`)
	if server.Get("status").Str != status {
		h.Errorf("%s should be %s: %s", name, status, server.Raw)
	}
	h.contains(server.Raw, texts...)
}

func (h home) contains(got string, texts ...string) {
	h.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			h.Errorf("%q is not in:\n%s", text, got)
		}
	}
}

func (h home) hidesToken(r testkit.Result) {
	h.Helper()
	if strings.Contains(r.Stdout+r.Stderr, token) {
		h.Errorf("the token is in %+v", r)
	}
}

func TestEachUsualCauseIsNamed(t *testing.T) {
	h := newHome(t)
	h.write("notes.txt", "")
	h.write("bin/variable", "#!/bin/sh\n: ${NOTES_TOKEN:?}\nexec serve\n")
	h.write("bin/module", "#!/bin/sh\necho \"ModuleNotFoundError: No module named 'yaml'\" >&2\nexit 1\n")
	h.write("bin/noise", "#!/bin/sh\necho Ready\nexec serve\n")
	h.write("claude_desktop_config.json", `{"mcpServers": {
		"sound":    {"command": "HOME/bin/serve"},
		"by-name":  {"command": "serve"},
		"command":  {"command": "no-such-launcher"},
		"module":   {"command": "module"},
		"variable": {"command": "variable"},
		"folder":   {"command": "sh", "args": ["bin/serve"]},
		"noise":    {"command": "noise"},
		"empty":    {},
		"off":      {"command": "no-such-launcher", "disabled": true},
		"moved":    {"command": "HOME/gone/mcpmitm", "args": ["--name", "moved", "--", "serve"]}}}`)
	r := h.doctor(1, "claude_desktop_config.json", "--format", "json")
	h.expect(r, "sound", "pass", "tools")
	h.expect(r, "by-name", "pass", "your shell finds serve in "+h.dir)
	h.expect(r, "command", "fail", "was not found on PATH")
	h.expect(r, "module", "fail", "server.exited", "the Python module yaml is missing")
	h.expect(r, "variable", "fail", "NOTES_TOKEN, which is set here but was withheld")
	h.expect(r, "folder", "fail", "bin/serve", "started in the folder /")
	h.expect(r, "noise", "fail", "stdio.noise", "Ready")
	h.expect(r, "empty", "fail", "neither a command nor a URL")
	h.expect(r, "off", "skip")
	h.expect(r, "moved", "fail", "mcpmitm wrap")
	h.contains(gjson.Get(r.Stdout, "not_tested").Raw, "server off")
}

func TestFilesAndEntriesAreFoundUnnamed(t *testing.T) {
	h := newHome(t)
	h.contains(h.doctor(2).Stderr, "mcpmitm doctor FILE")
	h.write(".codex/config.toml", "")
	h.write(".gemini/settings.json", `{"theme": "dark"}`)
	h.contains(h.doctor(2).Stderr, "none of these files has an MCP server", ".codex/config.toml", ".gemini/settings.json")
	h.write(".codex/config.toml", "[mcp_servers.notes]\ncommand = 'serve'\n")
	h.write(".claude.json", `{"projects": {"/elsewhere": {"mcpServers": {"other": {"command": "no-such-launcher"}}}}}`)
	h.contains(h.doctor(0).Stdout, "Codex: ", "pass  notes", "servers: 1 of 1 passed", "no server was found in "+h.dir+"/.gemini")
	h.contains(h.doctor(1, "other").Stdout, "fail  other (in /elsewhere)", "servers: 1 of 1 failed")
	h.contains(h.doctor(2, "ntoes").Stderr, `did you mean "notes"?`)
	h.contains(h.doctor(2, "missing.json").Stderr, "cannot read missing.json")
	h.contains(h.doctor(2, "--", "serve").Stderr, "mcpmitm tools -- COMMAND")
	h.contains(h.doctor(0, "--format", "har").Stdout, "tools/list")

	h.write(".cursor/mcp.json", `{"mcpServers": {"mail": {"command": "serve" "args": []}}}`)
	h.contains(h.doctor(1).Stdout, "pass  notes", "fail  the file", "line 1")
	h.contains(h.doctor(1, "mail").Stdout, "fail  the file", `no other file has a server named "mail"`)
	h.contains(h.doctor(0, "notes").Stdout, "servers: 1 of 1 passed", "not tested: the servers in "+h.dir+"/.cursor/mcp.json", "line 1")
	h.contains(h.doctor(1, "notes", ".cursor/mcp.json", ".codex/config.toml").Stdout, "pass  notes", "fail  the file")
}

func TestAServerThatAListTurnsOffDoesNotPass(t *testing.T) {
	h := newHome(t)
	h.write(".gemini/settings.json", `{"mcp": {"excluded": ["b"], "allowed": ["a", "b"]},
		"mcpServers": {"a": {"command": "serve"}, "b": {"command": "serve"}, "c": {"command": "serve"}}}`)
	r := h.doctor(0, "--format", "json")
	h.expect(r, "a", "pass")
	h.expect(r, "b", "skip", "turned off", "mcp.excluded", h.dir+"/.gemini/settings.json")
	h.expect(r, "c", "skip", "mcp.allowed", "leaves it out")
	h.expect(h.doctor(0, "b", "--format", "json"), "b", "warn", "mcp.excluded")
}

func TestWhatOnlyTheClientWouldRefuseIsReported(t *testing.T) {
	h := newHome(t)
	h.write("copy.json", "{\"mcpServers\": {\n\"a\": {\"command\": \"serve\"},\n}}")
	h.doctor(0, "copy.json", "--as-client", "vs-code")
	h.contains(h.doctor(1, "copy.json", "--as-client", "claude-desktop").Stdout, "only plain JSON", "line 3")
	h.contains(h.doctor(1, "copy.json", "--as-client", "claude-code").Stdout, "only plain JSON", "line 3")
	h.write(".mcp.json", "\ufeff"+`{"mcpServers": {"a": {"command": "serve"}}}`)
	h.contains(h.doctor(0, ".mcp.json").Stdout, "pass  a")
}

func TestOneMistakeFailsEveryServerOfAFileThatIsRefusedWhole(t *testing.T) {
	h := newHome(t)
	h.write(".codex/config.toml", "[mcp_servers.a]\ncommand = 'serve'\nenv = {PORT = 8080}\n[mcp_servers.b]\ncommand = 'serve'\n")
	h.contains(h.doctor(1, "b").Stdout, `fail  b: Codex refuses the whole file over the entry "a"`, `"PORT" that must be text`)
}

func TestAProjectsEntryForCodexAddsToTheUsers(t *testing.T) {
	h := newHome(t)
	h.write("bin/both", "#!/bin/sh\n[ $A$B = 13 ] && exec serve\n")
	h.write(".codex/config.toml", "[mcp_servers.a]\ncommand = 'both'\nenv = {A = '1', B = '2'}\n")
	const project = "p/.codex/config.toml"
	h.write(project, "[mcp_servers.a]\nenv = {B = '3'}\n")
	h.contains(h.doctor(0, project).Stdout, "pass  a")
	h.write(project, "[mcp_servers.a]\nurl = 'http://127.0.0.1:0'\n")
	h.contains(h.doctor(1, project).Stdout, `it has a command, so it must not have "url"`)

	h.write(".codex/config.toml", "[mcp_servers.a]\nenabled = false\n[mcp_servers.b]\ncommand = 'serve'\n")
	h.contains(h.doctor(1).Stdout, `fail  b: Codex refuses the whole file over the entry "a": it has neither`)
}

func TestAWrappedCommandBesideAURLIsPassedOver(t *testing.T) {
	h := newHome(t)
	url := testkit.Listen(t, "demo", "server", "--listen", "127.0.0.1:0").URL
	h.write(".gemini/settings.json", `{"mcpServers": {"a": {"command": "serve", "url": "`+url+`"}}}`)
	wrap := h.command(".gemini/settings.json")
	wrap.Args[1] = "wrap"
	wrapped := testkit.Finish(t, wrap)
	h.contains(wrapped.Stdout+wrapped.Stderr, "a: wrapped", "goes past the proxy")
	h.contains(h.doctor(0).Stdout, "warn  a: it answers", `does not run its "command"`)
}

func TestAServerIsStartedWithoutWhatItsClientPassesOver(t *testing.T) {
	h := newHome(t)
	const file = `{"mcpServers": {"a": {"command": "sh", "args": ["serve"], "cwd": "HOME/bin"}}}`
	h.work = t.TempDir()
	h.write("copy.json", file)
	path := filepath.Join(h.dir, "copy.json")
	h.doctor(0, path, "--as-client", "gemini-cli")
	h.contains(h.doctor(1, path, "--as-client", "claude-code").Stdout, "fail  a", `Claude Code does not read its "cwd"`)
}

func TestAServerWithoutAHandshakeWorksWithAWarning(t *testing.T) {
	h := newHome(t)
	const refusal = `{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"Method not found"}}`
	h.write("bin/new", `#!/bin/sh
read -r first
case $first in
*'"initialize"'*) echo '`+refusal+`'; exec cat >/dev/null ;;
esac
{ echo "$first"; exec cat; } | serve
`)
	h.write(".mcp.json", `{"mcpServers": {"new": {"command": "new"}}}`)
	h.contains(h.doctor(0).Stdout, "warn  new: it starts", "it refuses initialize")
}

func TestASignInIsNotTakenForAFailure(t *testing.T) {
	h := newHome(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "refused "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	}))
	defer server.Close()
	at := `"type": "http", "url": "` + server.URL
	h.write(".mcp.json", `{"mcpServers": {"bare": {`+at+`"},
		"tenant": {`+at+`", "headers": {"X-Tenant": "tests"}},
		"query": {`+at+`?api_key=${NOTES_TOKEN}"},
		"bridged": {"command": "`+testkit.Binary(t)+`", "args": ["--name", "bridged", "--was=url:http", "--url", "`+server.URL+`"]},
		"untyped": {"url": "`+server.URL+`"},
		"keyed": {`+at+`", "headers": {"Authorization": "Bearer ${NOTES_TOKEN}"}}}}`)
	r := h.doctor(1, "--format", "json")
	h.expect(r, "bare", "skip", "mcpmitm login")
	h.expect(r, "tenant", "skip", "mcpmitm login")
	h.expect(r, "bridged", "fail", "mcpmitm login", "mcpmitm unwrap", "--server bridged")
	h.expect(r, "query", "fail", "401")
	h.expect(r, "untyped", "fail", `Claude Code cannot use this entry: it has a URL, and so needs \"type\": \"http\"`)
	h.expect(r, "keyed", "fail", "401", "REDACTED")
	h.hidesToken(r)
	h.doctor(2, "bare")
	h.contains(h.doctor(1, "bare", "--as-client", "claude-desktop").Stdout, "takes only commands")
}

func TestAMistakeInAFileIsNamedWithoutItsValue(t *testing.T) {
	h := newHome(t)
	for value, want := range map[string]string{
		token:                      "not in double quotes",
		`"C:\Users\` + token + `"`: "for each backslash",
		`"` + token + ",\n":        "no closing quote",
	} {
		h.write("a.json", `{"mcpServers": {"a": {"env": {"API_KEY": `+value+` "B": "c"}}}}`)
		r := h.doctor(1, "a.json")
		h.contains(r.Stdout, "the file: it is not valid JSON: line 1, column 42", want)
		h.hidesToken(r)
	}
	for _, prefix := range []string{"*", "!!int "} {
		h.write("a.yaml", "extensions: {a: {cmd: serve, envs: {API_KEY: "+prefix+token+"}}}")
		r := h.doctor(1, "a.yaml")
		h.contains(r.Stdout, "put it in quotes")
		h.hidesToken(r)
	}
}

func TestAnEntryThatItsClientWouldMissDoesNotPass(t *testing.T) {
	h := newHome(t)
	h.write(".cursor/mcp.json", `{"mcpServers": {"lost": {"command": "serve"}},
		"mcpServers": {"twice": {"command": "gone"}, "twice": {"command": "serve"}, "guess": {"command": "serve", "arguments": ["x"]}}}`)
	h.write(".vscode/mcp.json", `{"mcpServers": {"misplaced": {"command": "serve"}}}`)
	h.write(".copilot/mcp-config.json", `{"mcpServers": {"copilot": {"command": "serve"}}}`)
	r := h.doctor(1, "--format", "json")
	h.expect(r, "lost", "fail", `the key \"mcpServers\" comes again`)
	h.expect(r, "twice", "fail", `the key \"twice\" comes again`)
	h.expect(r, "guess", "warn", `call it \"args\"`)
	h.expect(r, "misplaced", "warn", `VS Code looks for servers under \"servers\"`)
	h.expect(r, "copilot", "pass")
	h.contains(gjson.Get(r.Stdout, `servers.#(name=="twice")#.status`).Raw, `["fail","pass"]`)

	h.write("claude_desktop_config.json", "\ufeff"+`{"mcpServers": {"a": {"command": "serve", "env": {"PORT": 80}}}}`)
	h.contains(h.doctor(0, "claude_desktop_config.json").Stdout, "warn  a", "byte order mark", "put that in quotes")
}

func TestWhatOnlyTheClientCanStartIsNotTested(t *testing.T) {
	h := newHome(t)
	h.write(".zed/settings.json", `{"context_servers": {"extension": {"settings": {}}}}`)
	h.write(".vscode/mcp.json", `{"servers": {"input": {"command": "serve", "env": {"KEY": "${input:key}"}}}}`)
	h.write(".mcp.json", `{"mcpServers": {"socket": {"type": "ws", "url": "ws://127.0.0.1:0"}}}`)
	h.contains(h.doctor(2).Stdout, "only Zed can start", "MCPMITM_INPUT_KEY", "WebSocket", "servers: 3 skipped, and none tested")
}

func TestAnEmptyListAndASlowStartAreExplained(t *testing.T) {
	h := newHome(t)
	h.write("bin/empty", `#!/bin/sh
read -r line
echo '{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"s","version":"1"}}}'
while read -r line; do
	case $line in *tools/list*) echo '{"jsonrpc":"2.0","id":2,"result":{"tools":[]}}' ;; esac
done
`)
	h.write(".mcp.json", `{"mcpServers": {"empty": {"command": "empty"}, "silent": {"command": "sh", "args": ["-c", "cat >/dev/null; true"]}}}`)
	h.contains(h.doctor(0, "empty").Stdout, "warn  empty: it starts, but lists no tools")
	for _, timeout := range []string{"50ms", "1ns"} { // the second is up before the request has been written
		h.contains(h.doctor(1, "silent", "--timeout", timeout).Stdout, "fail  silent", "a longer --timeout")
	}
}

func TestAnEntryWithTheWrongTransportGetsAWarning(t *testing.T) {
	h := newHome(t)
	origin := strings.TrimSuffix(testkit.Listen(t, "demo", "server", "--listen", "127.0.0.1:0").URL, "/mcp")
	h.write(".mcp.json", strings.ReplaceAll(`{"mcpServers": {
		"new":        {"type": "http", "url": "ORIGIN/mcp"},
		"old":        {"type": "sse",  "url": "ORIGIN/sse"},
		"new-as-old": {"type": "sse",  "url": "ORIGIN/mcp"},
		"old-as-new": {"type": "http", "url": "ORIGIN/sse"}}}`, "ORIGIN", origin))
	r := h.doctor(0, "--format", "json")
	h.expect(r, "new", "pass")
	h.expect(r, "old", "pass")
	h.expect(r, "new-as-old", "warn", "speaks Streamable HTTP")
	h.expect(r, "old-as-new", "warn", "speaks HTTP+SSE")
}

func TestAServerThatFailsBesideAnotherIsTriedAgainAlone(t *testing.T) {
	h := newHome(t)
	// The first holds the lock until the second has failed over it, which waits for that even if it starts first.
	h.write("bin/holder", "#!/bin/sh\nmkdir lock\nread -r _ <refused\nrmdir lock\nexec serve\n")
	h.write("bin/rival", "#!/bin/sh\n[ -e tried ] && [ ! -d lock ] && exec serve\n: >tried\necho >refused\nexit 1\n")
	if err := syscall.Mkfifo(filepath.Join(h.dir, "refused"), 0o600); err != nil {
		t.Fatal(err)
	}
	h.write(".mcp.json", `{"mcpServers": {"holder": {"command": "holder"}, "rival": {"command": "rival"}}}`)
	cmd := h.command("--format", "json")
	cmd.Env = append(cmd.Env, "MCPMITM_DIR="+filepath.Join(h.dir, "state"))
	r := testkit.Finish(t, cmd)
	h.contains(r.Stderr, "trying rival (Claude Code) again, alone")
	h.contains(gjson.Get(r.Stdout, "servers.#.[name,status]|@ugly").Raw, `[["holder","pass"],["rival","pass"]]`)
	if recordings, _ := filepath.Glob(filepath.Join(h.dir, "state/*/*.jsonl")); len(recordings) != 2 {
		t.Errorf("each server should have one recording: %q", recordings)
	}
}

func TestARuleThatCostsTheAnswerIsNamed(t *testing.T) {
	h := newHome(t)
	h.write("bin/banner", "#!/bin/sh\nread -r _\necho 'Starting... {\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}'\ncat >/dev/null\n")
	h.write(".mcp.json", `{"mcpServers": {"banner": {"command": "banner"}}}`)
	h.expect(h.doctor(1, "--timeout", "1s", "--format", "json"), "banner", "fail", "stdio.noise", "Starting...", "to stderr")
}

func TestAnInterruptionKeepsWhatIsKnown(t *testing.T) {
	h := newHome(t)
	h.write("bin/hung", "#!/bin/sh\ncat >/dev/null\n")
	h.write("bin/broken", "#!/bin/sh\necho 'no database' >&2\nexit 1\n")
	h.write("bin/interrupt", "#!/bin/sh\nkill -INT $PPID\ncat >/dev/null\n")
	h.write(".mcp.json", `{"mcpServers": {
		"hung": {"command": "hung"}, "broken": {"command": "broken"}, "interrupt": {"command": "interrupt"}, "last": {"command": "serve"}}}`)
	r := h.doctor(2, "--format", "json")
	h.expect(r, "hung", "skip", "interrupted")
	h.expect(r, "broken", "fail", "no database")
	h.expect(r, "last", "skip", "interrupted")
	if _, err := os.Stat(gjson.Get(r.Stdout, `servers.#(name=="broken").recording`).Str); err != nil {
		t.Error(err)
	}
}
