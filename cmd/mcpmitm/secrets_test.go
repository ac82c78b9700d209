package main

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// Every planted secret begins with plantedMark, so that a search also finds one that was clipped.
const (
	plantedMark  = "pl4nted7"
	plantedToken = plantedMark + "Xq9Zt2Lm5Vb8Kc3Rd6"
	plantedFault = "header on=request tool=none name=X-Api-Key value=" + plantedMark + "InAFault"
	plantedCall  = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{}}}`
)

// secretRun runs commands in a folder of its own, and searches all that they print and write.
type secretRun struct {
	*testing.T
	dir string
	env []string
}

func newSecretRun(t *testing.T) *secretRun {
	t.Parallel()
	dir := t.TempDir()
	return &secretRun{t, dir, []string{"MCPMITM_DIR=" + dir}}
}

func (r *secretRun) run(args ...string) string {
	r.Helper()
	cmd := testkit.Command(r, append([]string{testkit.Binary(r)}, args...)...)
	cmd.Dir, cmd.Env = r.dir, append(cmd.Env, r.env...)
	got := testkit.Finish(r, cmd)
	return r.search(strings.Join(args, " "), got.Stdout+got.Stderr)
}

func (r *secretRun) search(where, text string) string {
	r.Helper()
	if i := max(strings.Index(text, plantedMark[:6]), indexOfClipped(text)); i >= 0 {
		r.Errorf("%s has a secret: %s", where, text[max(i-200, 0):min(i+40, len(text))])
	}
	return text
}

// indexOfClipped finds the start of a planted secret that was cut too short to be told from other text, or returns -1.
func indexOfClipped(text string) int {
	for n := 2; n < 6; n++ {
		if i := strings.Index(text, plantedMark[:n]+"…"); i >= 0 {
			return i
		}
	}
	return -1
}

// files searches the folder, and returns the text of the files whose paths have a certain part.
func (r *secretRun) files(part string) string {
	r.Helper()
	var chosen strings.Builder
	err := filepath.WalkDir(r.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := os.ReadFile(path)
		r.search(path, string(text))
		if strings.Contains(strings.TrimPrefix(path, r.dir), part) {
			chosen.Write(text)
		}
		return err
	})
	if err != nil {
		r.Fatal(err)
	}
	return chosen.String()
}

// masked shows that a secret did get as far as the text, so that not finding it there means something.
func (r *secretRun) masked(text, want string) {
	r.Helper()
	if !strings.Contains(text, want) {
		r.Errorf("%q is not in %s", want, text)
	}
}

// quotingServer fails every call of its one tool with a stack trace that ends in the planted token. The padding moves
// the token to where a command clips the text.
func quotingServer(t *testing.T, padding int) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		id := gjson.GetBytes(body, "id")
		if r.Method != http.MethodPost {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		if !id.Exists() {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		answer := `"error":{"code":-32601,"message":"no such method"}`
		switch gjson.GetBytes(body, "method").Str {
		case "initialize":
			answer = `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}`
		case "ping":
			answer = `"result":{}`
		case "tools/list":
			answer = `"result":{"tools":[{"name":"echo","annotations":{"readOnlyHint":true},` +
				`"inputSchema":{"type":"object","properties":{"n":{"type":"integer"}}}}]}`
		case "tools/call":
			answer = fmt.Sprintf(`"error":{"code":-32603,"message":"Traceback (most recent call last):%s key %s"}`,
				strings.Repeat(".", padding), plantedToken)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, id.Raw, answer)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/mcp"
}

func postCall(t *testing.T, url, call string) string {
	response, err := http.Post(url, "application/json", strings.NewReader(call))
	if err != nil {
		t.Error(err)
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func TestAReverseProxyKeepsEachKindOfCredentialToItself(t *testing.T) {
	url := quotingServer(t, 0)
	for name, flags := range map[string][]string{
		"bearer":  {"--url", url, "--bearer", plantedToken},
		"api-key": {"--url", url, "--api-key", plantedToken},
		"basic":   {"--url", url, "--basic", "me:" + plantedToken},
		"header":  {"--url", url, "--header", "X-Acme: " + plantedToken},
		"query":   {"--url", url + "?api_key=" + plantedToken},
	} {
		t.Run(name, func(t *testing.T) {
			r := newSecretRun(t)
			own := []string{"--listen", "0", "--fault", plantedFault, "--record", filepath.Join(r.dir, "run.jsonl")}
			proxy := testkit.Listen(t, append(own, flags...)...)
			if got := postCall(t, proxy.URL, plantedCall); !strings.Contains(got, plantedToken) {
				t.Errorf("the client got %s", got)
			}
			proxy.Stop()
			r.masked(r.search("the log", proxy.Stderr.String()), "value=REDACTED")
			r.masked(r.files("run.jsonl"), "key REDACTED-")
		})
	}
}

func TestCtlShowsNoSecretAndAnEditDeliversIt(t *testing.T) {
	r := newSecretRun(t)
	cmd := testkit.Command(t, testkit.Binary(t), "--listen", "0", "--url", quotingServer(t, 0), "--bearer", plantedToken,
		"--fault", "hold on=response")
	cmd.Env = append(cmd.Env, r.env...)
	proxy := testkit.Start(t, cmd)
	answer := make(chan string, 1)
	go func() { answer <- postCall(t, proxy.URL, plantedCall) }()
	testkit.Eventually(t, "a held message", func() bool { return strings.Contains(r.run("ctl", "held"), "tools/call") })
	r.run("ctl", "add", plantedFault)
	r.masked(r.run("ctl", "faults"), "value=REDACTED")

	edited := strings.Replace(r.run("ctl", "held", "1"), "key REDACTED-", "edited REDACTED-", 1)
	if err := os.WriteFile(filepath.Join(r.dir, "edit.json"), []byte(edited), 0o600); err != nil {
		t.Fatal(err)
	}
	r.run("ctl", "release", "1", "--edit", "edit.json")
	if got := <-answer; !strings.Contains(got, "edited "+plantedToken) {
		t.Errorf("the client got %s", got)
	}
	proxy.Stop()
	r.search("the log", proxy.Stderr.String())
	r.masked(r.files(".jsonl"), "edited REDACTED-")
}

func TestFuzzSavesAndReportsNoSecretEvenIfClipped(t *testing.T) {
	r := newSecretRun(t)
	r.env = append(r.env, "MCPMITM_BEARER="+plantedToken)
	output := r.run("fuzz", "--url", quotingServer(t, 68), "--fault", plantedFault, "--mode", "tools", "--runs", "30", "--seed", "1",
		"--log-level", "debug", "--output", "report.json", "--output", "report.sarif", "--output", "report.html")
	r.masked(output, "key REDACTED")
	r.masked(r.files("report.json"), "key REDACTED")
	r.masked(r.files("corpus"), "value=REDACTED")
}

func TestVerifyShowsADifferenceWithoutItsSecret(t *testing.T) {
	r := newSecretRun(t)
	proxy := testkit.Listen(t, "--listen", "0", "--url", quotingServer(t, 0), "--bearer", plantedToken,
		"--record", filepath.Join(r.dir, "run.jsonl"))
	postCall(t, proxy.URL, plantedCall)
	proxy.Stop()
	output := r.run("verify", "run.jsonl", "--url", quotingServer(t, 3), "--bearer", plantedToken, "--output", "report.json")
	r.masked(output, "... key REDACTED")
	r.masked(r.files("report.json"), "... key REDACTED")
}

func TestTheGauntletKeepsItsClientsOutputWithoutSecrets(t *testing.T) {
	r := newSecretRun(t)
	r.env = append(r.env, "MODEL_API_KEY="+plantedToken)
	output := r.run("gauntlet", "--url", quotingServer(t, 0), "--", testkit.Tool(t, "sh"), "-c", `echo "using $MODEL_API_KEY"; exit 1`, "{url}")
	r.masked(output, "using REDACTED")
	r.masked(r.files(".log"), "using REDACTED")
}

func TestAServersEnvironmentStaysOutOfTheRecordingAndErrors(t *testing.T) {
	r := newSecretRun(t)
	r.env = append(r.env, "SERVICE_API_KEY="+plantedToken)
	output := r.run("torture", "--record", "run.jsonl", "--", testkit.Tool(t, "sh"), "-c", `echo "using $SERVICE_API_KEY" >&2; exit 1`)
	r.masked(output, "using REDACTED")
	r.masked(r.files("run.jsonl"), "using REDACTED-")
}

func TestMistakesAreExplainedWithoutTheirSecrets(t *testing.T) {
	r := newSecretRun(t)
	for _, args := range [][]string{
		{"--url", "me:" + plantedToken + "@localhost:1/mcp"},
		{"--", "npx server --token " + plantedToken},
		{"--url", "http://localhost:1", "--fault", plantedFault + " nth=x'"},
	} {
		r.masked(r.run(args...), "mcpmitm: ")
	}
}

// Each padding puts the third byte of the secret where the command cuts the text.
func TestNoByteOfASecretOutlivesClipping(t *testing.T) {
	say := func(padding int) string {
		return `printf '%0` + fmt.Sprint(padding) + `d%s\n' 0 "$SERVICE_API_KEY" >&2; exit 1`
	}
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, strings.Repeat("0", 197)+plantedToken, http.StatusForbidden)
	}))
	t.Cleanup(refusing.Close)
	sh := testkit.Tool(t, "sh")
	for name, args := range map[string][]string{
		"fuzz's answer":       {"fuzz", "--url", quotingServer(t, 78), "--mode", "tools", "--runs", "30", "--seed", "1"},
		"torture's answer":    {"torture", "--url", quotingServer(t, 158), "--probe", "parallel", "--tool", "echo", "--args", "{}"},
		"a refusal":           {"torture", "--url", refusing.URL},
		"the server's stderr": {"fuzz", "--", sh, "-c", say(447)},
		"the client's stderr": {"gauntlet", "--url", refusing.URL, "--", sh, "-c", say(297), "{url}"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newSecretRun(t)
			r.env = append(r.env, "SERVICE_API_KEY="+plantedToken, "MCPMITM_BEARER="+plantedToken)
			r.masked(r.run(args...), "RED…")
			r.files("")
		})
	}
}

func TestTheGauntletsScenariosAndBaselinesHaveNoSecret(t *testing.T) {
	r := newSecretRun(t)
	const fault = "set on=response method=tools/call path=result.apiKey value='\"" + plantedToken + "\"'"
	client := []string{"--", testkit.Tool(t, "sh"), "-c", `echo "$1" | "$0" | { ! grep apiKey || kill -SEGV $$; }`, "{server}", plantedCall}
	gauntlet := func(flags ...string) string {
		server := `read a; echo '{"jsonrpc":"2.0","id":1,"result":{"content":[]}}'; read b`
		return r.run(slices.Concat([]string{"gauntlet", "--server", server}, flags, client)...)
	}
	r.masked(gauntlet("--fault", fault, "--list"), "REDACTED")
	r.masked(gauntlet("--fault", fault, "--output", "baseline.json"), "crashed")
	r.masked(gauntlet("--fault", fault, "--baseline", "baseline.json"), "the baseline already has the problems of 1 run")
	r.masked(r.files("baseline.json"), "REDACTED")
	r.masked(r.files(".yaml"), "REDACTED")
	saved, _ := filepath.Glob(filepath.Join(r.dir, "*", "*", "*.yaml"))
	if len(saved) == 0 {
		t.Fatal("no scenario was saved")
	}
	r.masked(gauntlet("--scenario", saved[0], "--list"), "a fault has REDACTED where a secret was")
}

// keyedServer has a tool whose one valid argument is the planted token, and which dies of exactly that.
const keyedServer = `while read -r line; do
	id=${line#*\"id\":}; id=${id%%[,\}]*}
	case $line in
	*'"initialize"'*) answer='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}';;
	*tools/list*) answer='"result":{"tools":[{"name":"echo","annotations":{"readOnlyHint":true},"inputSchema":
		{"type":"object","required":["k"],"properties":{"k":{"type":"string","enum":["'$SERVICE_API_KEY'"]}}}}]}';;
	*"\"$SERVICE_API_KEY\""*) exit 3;;
	*tools/call*) answer='"error":{"code":-32602,"message":"no"}';;
	*'"id":'*) answer='"error":{"code":-32601,"message":"no"}';;
	*) continue;;
	esac
	echo '{"jsonrpc":"2.0","id":'$id, $answer'}'
done`

func TestASavedCaseThatLacksItsSecretSaysSo(t *testing.T) {
	r := newSecretRun(t)
	r.env = append(r.env, "SERVICE_API_KEY="+plantedToken)
	fuzz := func(flags ...string) string {
		return r.run(slices.Concat([]string{"fuzz"}, flags, []string{"--", testkit.Tool(t, "sh"), "-c", "set -f; " + keyedServer})...)
	}
	fresh := []string{"--mode", "tools", "--phase", "realistic", "--runs", "2", "--seed", "1"}
	r.masked(fuzz(append(fresh, "--dry-run")...), `"k":"REDACTED"`)
	r.masked(fuzz(fresh...), "fuzz.crash")
	text := r.files("corpus")
	path := filepath.Join(t.TempDir(), "case.json")
	for content, want := range map[string]string{
		text: "have REDACTED where a secret was",
		strings.ReplaceAll(text, "REDACTED", plantedToken): "error fuzz.crash",
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		r.masked(fuzz("--case", path), want)
	}
}

func TestWrapShowsNoSecretOfTheFile(t *testing.T) {
	r := newSecretRun(t)
	config := strings.ReplaceAll(`{"mcpServers": {
		"a": {"command": "srv", "args": ["@Positional"], "env": {"ACME_TOKEN": "@Positional"}},
		"b": {"type": "http", "url": "http://localhost:1/mcp", "oauth": false, "headers": {"X-Acme": "@Xq9Zt2Lm5Vb8"}}}}`, "@", plantedMark)
	path := filepath.Join(t.TempDir(), "mcp.json")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	r.masked(r.run("wrap", path, "--fault", "set path=params.apiKey value="+plantedMark+"InAFault"), "X-Acme: REDACTED")
	r.masked(r.run("wrap", path), "with faults: set path=params.apiKey value=REDACTED")
	r.masked(r.run("unwrap", path), `"srv", "args": ["REDACTED"]`)
}

func TestWrapAndUnwrapShowNoSecret(t *testing.T) {
	r := newSecretRun(t)
	config := `{"mcpServers": {"docs": {"command": "npx", "args": ["server", "--api-key", "` + plantedToken + `"]}}}`
	path := filepath.Join(t.TempDir(), "mcp.json")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	r.masked(r.run("wrap", path), `"--api-key", "REDACTED"`)
	r.masked(r.run("unwrap", path), `"--api-key", "REDACTED"`)
	if after, _ := os.ReadFile(path); string(after) != config {
		t.Errorf("the file became %s", after)
	}
}

func TestTheDemoClientMasksBeforeItClips(t *testing.T) {
	r := newSecretRun(t)
	r.env = append(r.env, "MCPMITM_BEARER="+plantedToken, "SERVICE_API_KEY="+plantedToken)
	r.masked(r.run("demo", "client", "--url", quotingServer(t, 158)), "RED…")
}
