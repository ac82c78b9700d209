//go:build unix

package clientconfig_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
	"github.com/mcpmitm/mcpmitm/internal/secret"
)

const token = "tok-4f9aQ2xLm8Zr7"

func machine() clientconfig.Machine {
	return clientconfig.Machine{
		Folders: clientconfig.Folders{Home: "/home/u", Project: "/here"},
		Environ: []string{"HOME=/home/u", "PATH=/bin", "LANG=C", "API_TOKEN=" + token, "MODE=fast", "MCPMITM_INPUT_DB_PASS=pw-77Hq2kk"},
		Secrets: secret.NewSet(),
	}
}

func launch(m clientconfig.Machine, path, text, name string) (*clientconfig.Launch, error) {
	file, err := clientconfig.Parse(path, text)
	if err != nil {
		return nil, err
	}
	entry, err := file.Choose(name, m.Folders.Project)
	if err != nil {
		return nil, err
	}
	return file.Launch(entry, nil, m)
}

func TestEachClientStartsAServerInItsOwnWay(t *testing.T) {
	const entry = `{"mcpServers":{"a":{"command":"s","args":["${MODE}","$MODE","${env:MODE}","${NO:-d}","${workspaceFolder}","~/x"]}}}`
	for _, c := range []struct{ path, client, dir, args, withheld string }{
		{"/x/claude_desktop_config.json", "Claude Desktop", "/", "${MODE} $MODE ${env:MODE} ${NO:-d} ${workspaceFolder} ~/x",
			"API_TOKEN LANG MCPMITM_INPUT_DB_PASS MODE"},
		{"/p/.mcp.json", "Claude Code", "/p", "fast $MODE ${env:MODE} d ${workspaceFolder} ~/x", ""},
		{".mcp.json", "Claude Code", "/here", "fast $MODE ${env:MODE} d ${workspaceFolder} ~/x", ""},
		{"/p/.vscode/mcp.json", "VS Code", "/p", "${MODE} $MODE fast ${NO:-d} /p /home/u/x", ""},
		{"/c/Code/User/profiles/7/mcp.json", "VS Code", "/home/u", "${MODE} $MODE fast ${NO:-d} /here /home/u/x", ""},
		{"/home/u/.cursor/mcp.json", "Cursor", "/here", "${MODE} $MODE fast ${NO:-d} /here ~/x", "API_TOKEN LANG MCPMITM_INPUT_DB_PASS MODE"},
		{"/p/.gemini/settings.json", "Gemini CLI", "/p", "fast fast ${env:MODE} d ${workspaceFolder} ~/x", "API_TOKEN"},
		{"/p/.zed/settings.json", "Zed", "/p", "${MODE} $MODE ${env:MODE} ${NO:-d} ${workspaceFolder} ~/x", ""},
		{"/p/.amp/settings.json", "Amp", "/p", "fast $MODE ${env:MODE} ${NO:-d} ${workspaceFolder} ~/x", ""},
		{"/x/cline_mcp_settings.json", "Cline", "/here", "${MODE} $MODE fast ${NO:-d} ${workspaceFolder} ~/x", "API_TOKEN LANG MCPMITM_INPUT_DB_PASS MODE"},
		{"/p/mine.json", "an unknown client", "/here", "fast $MODE fast d /here ~/x", "API_TOKEN LANG MCPMITM_INPUT_DB_PASS MODE"},
	} {
		l, err := launch(machine(), c.path, entry, "a")
		if err != nil {
			t.Fatal(err)
		}
		got := []string{l.Client.Name, l.Dir, strings.Join(l.Command[1:], " "), strings.Join(l.Withheld, " ")}
		if want := []string{c.client, c.dir, c.args, c.withheld}; !slices.Equal(got, want) {
			t.Errorf("%s:\ngot  %q\nwant %q", c.path, got, want)
		}
	}
}

func TestEachDialectIsRead(t *testing.T) {
	m := machine()
	m.Environ = []string{"MODE=fast"}
	m.Folders.Home = t.TempDir()
	if err := os.WriteFile(filepath.Join(m.Folders.Home, "key"), []byte("k\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const opencode = `{"mcp":{"a":{"type":"local","command":["s","{env:MODE}"],"environment":{"A":"{file:~/key}"}}}}`
	for _, c := range []struct{ path, text, want string }{
		{"/p/.opencode/opencode.json", opencode, "opencode /p [s fast] [MODE=fast A=k]"},
		{m.Folders.Home + "/.config/opencode/opencode.json", opencode, "opencode /here [s fast] [MODE=fast A=k]"},
		{"f", `{"mcp":{"servers":{"a":{"type":"remote","url":"http://h/{env:MODE}"}}}}`, "opencode http://h/fast map[]"},
		{"f", `{"mcp":{"servers":{"a":{"url":"http://h/${env:MODE}"}}}}`, "VS Code http://h/fast map[]"},
		{"f", `{"context_servers":{"a":{"command":{"path":"s","args":["x"],"env":{"A":"1"}}}}}`, "Zed /here [s x] [MODE=fast A=1]"},
		{"f", `{"mcpServers":{"a":{"transport":{"type":"stdio","command":"s","env":{"A":"1"}}}}}`, "Cline /here [s] [A=1]"},
		{"f", `{"amp.mcpServers":{"a":{"command":"s"}}}`, "Amp /here [s] [MODE=fast]"},
		{"f", "[mcp_servers.a]\ncommand = 's'\nenv_vars = [{name = 'MODE'}]", "Codex /here [s] [MODE=fast]"},
		{"f", `{"a":{"command":"s"}}`, "an unknown client /here [s] []"},
		{"f", "base: &b {A: 1}\nextensions:\n  1: {}\n  a: {cmd: s, args: [$MODE, 80], envs: *b}", "goose /here [s $MODE 80] [MODE=fast A=1]"},
		{"f", "extensions:\n  a: {uri: 'http://h', env_keys: [MODE], envs: {B: b}, headers: {X: '${MODE} $B'}}", "goose http://h map[X:[fast b]]"},
	} {
		l, err := launch(m, c.path, c.text, "a")
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprintln(l.Client.Name, l.Dir, l.Command, l.Env)
		if l.URL != "" {
			got = fmt.Sprintln(l.Client.Name, l.URL, l.Header)
		}
		if got != c.want+"\n" {
			t.Errorf("%s:\ngot  %swant %s", c.text, got, c.want)
		}
	}
}

func TestCodexEntries(t *testing.T) {
	const text = `
[mcp_servers.a]
command = "s"
cwd = "sub"
env_vars = ["MODE"]
[mcp_servers.a.env]
PORT = 80
[mcp_servers.web]
url = "https://example.com/mcp"
bearer_token_env_var = "API_TOKEN"
http_headers = { x-a = "1" }
env_http_headers = { X-Mode = "MODE", X-None = "NONE" }
`
	l, err := launch(machine(), "/p/.codex/config.toml", text, "a")
	if err != nil || l.Dir != "/p/sub" || fmt.Sprint(l.Env) != "[HOME=/home/u PATH=/bin LANG=C MODE=fast PORT=80]" {
		t.Errorf("got %+v, %v", l, err)
	}
	m := machine()
	l, err = launch(m, "copy.toml", text, "web")
	if err != nil || fmt.Sprint(l.Header) != "map[Authorization:[Bearer "+token+"] X-A:[1] X-Mode:[fast]]" || len(l.Warnings) != 1 {
		t.Errorf("got %+v, %v", l, err)
	}
	if m.Secrets.Mask(token) == token {
		t.Error("the token is not known to be a secret")
	}
}

func TestVSCodesEnvFileAndInputs(t *testing.T) {
	m := machine()
	m.Folders.Project = t.TempDir()
	envFile := "\ufeff# mine\r\nexport A=1 # why\rB=\"two\\nlines\"\r\nC='pa$$ #word'\r\nLANG=file\r\n"
	if err := os.WriteFile(filepath.Join(m.Folders.Project, ".env"), []byte(envFile), 0o600); err != nil {
		t.Fatal(err)
	}
	l, err := launch(m, ".vscode/mcp.json", `{
		"inputs": [{"id": "db-pass", "password": true}, {"id": "n", "default": "7"}], // asked for
		"servers": {"a": {"command": "s", "envFile": "${workspaceFolder}/.env", "env": {
			"LANG": "own", "PATH": "/more", "MODE": null, "API_TOKEN": null, "D": "${input:db-pass}", "N": "${input:n}", "BIG": 9007199254740993,
		}}}}`, "a")
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		"HOME=/home/u", "MCPMITM_INPUT_DB_PASS=pw-77Hq2kk", "A=1", "B=two\nlines", "C=pa$$ #word",
		"BIG=9007199254740993", "D=pw-77Hq2kk", "LANG=own", "N=7", "PATH=/bin:/more",
	}
	if !slices.Equal(l.Env, want) || m.Secrets.Mask("pw-77Hq2kk") == "pw-77Hq2kk" {
		t.Errorf("got %q", l.Env)
	}
}

func TestTheCurrentProjectsEntryComesFirst(t *testing.T) {
	const text = `{"mcpServers":{"a":{"command":"own"}},"projects":{
		"/here":{"mcpServers":{"a":{"command":"here"}}},"/p":{"mcpServers":{"b":{"command":"p"}}}}}`
	for name, want := range map[string]string{"a": "here in /here", "b": "p in /p"} {
		l, err := launch(machine(), "/home/u/.claude.json", text, name)
		if err != nil || l.Command[0]+" in "+l.Dir != want {
			t.Errorf("%s: got %+v, %v", name, l, err)
		}
	}
}

func TestWhatIsWrongWithAnEntryIsNamed(t *testing.T) {
	for _, c := range []struct{ text, name, want string }{
		{`{"servers":{"github":{},"my db":{}}}`, "", "needs --entry NAME; f.json has: github 'my db'"},
		{`{"servers":{"github":{},"db":{}}}`, "githb", `only: github db; did you mean "github"?`},
		{`{"projects":{"/a":{"mcpServers":{"a":{}}},"/b":{"mcpServers":{"a":{}}}}}`, "a", "in several projects"},
		{`{}`, "a", "has no MCP servers"},
		{`{"servers":{"a":null}}`, "a", "neither"},
		{`{"servers":{"a":{"command":["s"]}}}`, "a", "not the name of a program"},
		{`{"servers":{"a":{"command":"s","args":"x"}}}`, "a", `"args" is not a list`},
		{`{"servers":{"a":{"command":"s","env":["A=1"]}}}`, "a", `"env" is not an object`},
		{`{"servers":{"a":{"command":"s","envFile":"/no/such"}}}`, "a", `"envFile" cannot be read`},
		{`{"servers":{"a":{"command":"s","args":["${input:key}"]}}}`, "a", "the variable MCPMITM_INPUT_KEY"},
		{`{"servers":{"a":{"url":"http://h","headers":{"A":"x\ny"}}}}`, "a", `header "A"`},
	} {
		if _, err := launch(machine(), "f.json", c.text, c.name); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.text, err, c.want)
		}
	}
}

func TestDifferencesNameTheVariableThatTheServerMissed(t *testing.T) {
	l, err := launch(machine(), "claude_desktop_config.json", `{"mcpServers":{"a":{"command":"s"}}}`, "a")
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Join(l.Differences("KeyError: 'API_TOKEN'"), "\n")
	for _, want := range []string{"as Claude Desktop would start it, in the folder /\n", "mentions API_TOKEN,", "API_TOKEN, LANG, MODE"} {
		if !strings.Contains(got, want) || strings.Contains(got, token) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAValueOfTheWrongTypeIsToldInTheFilesOwnTerms(t *testing.T) {
	const goose = "extensions:\n  a:\n    cmd: s\n    "
	for _, c := range []struct{ path, text, ending string }{
		{"f.yaml", goose + "envs: {KEY: {{TOKEN}}}", "line 4: a key is a list or a table; if it is text, such as {{NAME}}, put it in quotes"},
		{"f.yaml", goose + "args: [{8080: 80}]", `its "args" has null, a list or an object where text must be`},
		{"f.toml", "timeout = 1e999", "unable to parse float"},
	} {
		if _, err := launch(machine(), c.path, c.text, "a"); err == nil || !strings.HasSuffix(err.Error(), c.ending) {
			t.Errorf("%q: got %v, want it to end in %q", c.text, err, c.ending)
		}
	}
}

func TestADateOrANumberInYAMLStaysAsItIsWritten(t *testing.T) {
	l, err := launch(machine(), "f.yaml", "extensions: {a: {cmd: s, args: [2025-06-18, 3.10, 007, 0x1F, 1e3]}}", "a")
	if err != nil || !slices.Equal(l.Command, []string{"s", "2025-06-18", "3.10", "007", "0x1F", "1e3"}) {
		t.Errorf("got %+v, %v", l, err)
	}
}

func TestGeminiEmptiesAnUnsetVariableOnlyInEnv(t *testing.T) {
	const text = `{"mcpServers": {"a": {"command": "s", "args": ["$word"], "env": {"A": "pa$word ${NO}${NO:-d} $MODE"}}}}`
	l, err := launch(machine(), "/p/.gemini/settings.json", text, "a")
	if err != nil || l.Command[1] != "$word" || !slices.Contains(l.Env, "A=pa d fast") {
		t.Fatalf("got %+v, %v", l, err)
	}
	said := strings.Join(l.Warnings, "; ")
	if !strings.Contains(said, "leaves both out") || !strings.Contains(said, "NO, which is not set") || strings.Contains(said, "word") {
		t.Errorf("got the warnings %q", said)
	}
}

func TestADateInTOMLKeepsItsForm(t *testing.T) {
	dates := []string{"2025-06-18T10:00:00Z", "2025-06-18T10:00:00.5+02:00", "2025-06-18T10:00:00", "2025-06-18", "10:00:00"}
	l, err := launch(machine(), "f.toml", "[mcp_servers.a]\ncommand = 's'\nargs = ["+strings.Join(dates, ", ")+"]", "a")
	if err != nil || !slices.Equal(l.Command[1:], dates) {
		t.Errorf("got %+v, %v", l, err)
	}
}
