//go:build unix

package doctor_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

const token = "tok-9fQ2xLm8Zr7aB3"

// home is a user's home, with mcpmitm in its bin. In a file's text, HOME stands for it.
type home struct {
	*testing.T
	dir string
}

func newHome(t *testing.T) home {
	t.Parallel()
	h := home{t, t.TempDir()}
	h.write("bin/serve", "#!/bin/sh\nexec "+testkit.Binary(t)+" demo server\n")
	return h
}

func (h home) write(name, text string) {
	h.Helper()
	path := filepath.Join(h.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		h.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(text, "HOME", h.dir)), 0o700); err != nil {
		h.Fatal(err)
	}
}

func (h home) doctor(code int, args ...string) testkit.Result {
	h.Helper()
	cmd := testkit.Command(h, append([]string{testkit.Binary(h), "doctor"}, args...)...)
	cmd.Dir = h.dir
	cmd.Env = []string{"HOME=" + h.dir, "PATH=" + h.dir + "/bin:/usr/bin:/bin", "NOTES_TOKEN=" + token, "GORACE=atexit_sleep_ms=0"}
	r := testkit.Finish(h, cmd)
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
	h.write(".codex/config.toml", "[mcp_servers.notes]\ncommand = 'serve'\n")
	h.write(".claude.json", `{"projects": {"/elsewhere": {"mcpServers": {"other": {"command": "no-such-launcher"}}}}}`)
	h.contains(h.doctor(0).Stdout, "Codex: ", "pass  notes", "servers: 1 of 1 passed")
	h.contains(h.doctor(1, "other").Stdout, "fail  other (in /elsewhere)", "servers: 1 of 1 failed")
	h.contains(h.doctor(2, "ntoes").Stderr, `did you mean "notes"?`)
	h.contains(h.doctor(2, "missing.json").Stderr, "cannot read missing.json")

	h.write(".cursor/mcp.json", `{"mcpServers": {"mail": {"command": "serve" "args": []}}}`)
	h.contains(h.doctor(1).Stdout, "pass  notes", "fail  the file", "line 1")
	h.contains(h.doctor(1, "mail").Stdout, "fail  the file", `no other file has a server named "mail"`)
}

func TestWhatOnlyTheClientWouldRefuseIsReported(t *testing.T) {
	h := newHome(t)
	h.write("copy.json", "{\"mcpServers\": {\n\"a\": {\"command\": \"serve\"},\n}}")
	h.doctor(0, "copy.json", "--as-client", "vs-code")
	h.contains(h.doctor(1, "copy.json", "--as-client", "claude-desktop").Stdout, "only plain JSON", "line 3")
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
	h.write(".mcp.json", `{"mcpServers": {"bare": {"url": "`+server.URL+`"},
		"keyed": {"url": "`+server.URL+`", "headers": {"Authorization": "Bearer ${NOTES_TOKEN}"}}}}`)
	r := h.doctor(1, "--format", "json")
	h.expect(r, "bare", "skip", "mcpmitm login")
	h.expect(r, "keyed", "fail", "401", "REDACTED")
	if strings.Contains(r.Stdout+r.Stderr, token) {
		t.Errorf("the token is in %+v", r)
	}
	h.doctor(2, "bare")
	h.contains(h.doctor(1, "bare", "--as-client", "claude-desktop").Stdout, "takes only commands")
}
