//go:build unix

package call_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// user runs commands in a folder of its own. In a line, DEMO stands for the practice server's command.
type user struct {
	*testing.T
	dir string
	env []string
}

func newUser(t *testing.T, env ...string) user {
	t.Parallel()
	return user{t, t.TempDir(), env}
}

func (u user) run(code int, line string, wants ...string) testkit.Result {
	u.Helper()
	binary := testkit.Binary(u)
	cmd := testkit.Command(u, append([]string{binary}, strings.Fields(strings.ReplaceAll(line, "DEMO", "-- "+binary+" demo server"))...)...)
	cmd.Dir, cmd.Env = u.dir, append(cmd.Env, u.env...)
	r := testkit.Finish(u, cmd)
	for _, want := range append(wants, "") {
		if r.Code != code || !strings.Contains(r.Stdout+r.Stderr, want) {
			u.Fatalf("%s: got %+v, want status %d and %q", line, r, code, want)
		}
	}
	return r
}

func (u user) write(name, text string) {
	u.Helper()
	testkit.WriteProgram(u, filepath.Join(u.dir, name), text)
}

func (u user) read(name string) string {
	u.Helper()
	return testkit.ReadFile(u, filepath.Join(u.dir, name))
}

func TestTheExitStatusTellsHowTheCallWent(t *testing.T) {
	u := newUser(t)
	if r := u.run(0, "call add_numbers a=2 b=3 --revision 2024-11-05 DEMO"); r.Stdout != "5\n" {
		t.Errorf("got %+v", r)
	}
	if r := u.run(0, "call echo text=007 --format json DEMO"); r.Stdout != `{"resultType":"complete","content":[{"type":"text","text":"007"}]}`+"\n" {
		t.Errorf("got %+v", r)
	}
	u.run(0, "call --method ping DEMO", "{}")
	u.run(1, `call add_numbers {"a":"x"} --output r.xml DEMO`, "the tool reported an error")
	if report := u.read("r.xml"); !strings.Contains(report, `failures="1"`) {
		t.Error(report)
	}
	u.run(1, "call ehco {} DEMO", `did you mean "echo"?`)
	u.run(2, "call ehco text=x DEMO", `did you mean "echo"?`)
	if r := u.run(2, "call echo text=x -- false", "what to try: "); strings.Count(r.Stderr, "the server exited with status 1") != 1 {
		t.Errorf("the cause is not told once:\n%s", r.Stderr)
	}
	u.write("faults.yaml", "faults: [kill tool=echo]")
	u.run(2, "call echo text=x --scenario faults.yaml DEMO", "broke because of a fault")
}

func TestAdviceOnTheListDoesNotBuryTheResult(t *testing.T) {
	u := newUser(t)
	u.write("server", `#!/bin/sh
answer() { echo "$line" | sed 's/.*"id":\([^,}]*\).*/{"jsonrpc":"2.0","id":\1,"result":/' | tr -d '\n'; echo "$1}"; }
while read -r line; do case $line in
*'"initialize"'*) answer '{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}';;
*tools/list*) answer '{"tools":[{"name":"a.b","inputSchema":{"type":"object"}},{"name":"big","inputSchema":{"type":"object"}}]}';;
*'"big"'*) answer "{\"content\":[{\"type\":\"text\",\"text\":\"$(printf %0300000d 1)\"}]}";;
*tools/call*) answer '{"content":[]}';;
esac; done`)
	const server = " --revision 2025-11-25 -- ./server"
	if r := u.run(0, "call a.b -o r.json"+server); strings.Contains(r.Stderr, "advice") || !strings.Contains(u.read("r.json"), "tool.unportable") {
		t.Errorf("the advice belongs in the report alone: %+v", r)
	}
	u.run(1, "call a.b --fail-on advice"+server, `the tool "a.b"`)
	u.run(0, "call big"+server, `the result of the tool "big"`)
}

func TestARecordedCallIsMadeAgain(t *testing.T) {
	u := newUser(t)
	u.run(0, "call add_numbers a=2 b=3 --record r.jsonl --redact params.arguments.b DEMO")
	u.run(2, "call --from r.jsonl DEMO", "6 tools/call add_numbers")
	u.run(2, "call --from r.jsonl --seq 6 DEMO", "redacted", "b=VALUE")
	u.run(0, "call --from r.jsonl --seq 6 b=40 DEMO", "42")
}

func TestAnEntryGetsWhatItsClientWouldGiveIt(t *testing.T) {
	const token = "tok-4f9aQ2xLm8Zr7"
	u := newUser(t, "NOTES_TOKEN="+token)
	u.write("notes", "#!/bin/sh\n"+`[ -n "$NOTES_TOKEN" ] || { echo NOTES_TOKEN is not set >&2; exit 1; }`+"\n"+
		`echo "using $NOTES_TOKEN" >&2; exec `+testkit.Binary(t)+" demo server\n")
	u.write("claude_desktop_config.json", fmt.Sprintf(`{"mcpServers":{"bare":{"command":"%s/notes"},"relative":{"command":"./notes"},
		"given":{"command":"notes","env":{"PATH":"%[1]s","NOTES_TOKEN":"%s"}}}}`, u.dir, token))
	const from = " --from-config claude_desktop_config.json --entry "
	u.run(0, "call echo text=x -- ./notes")
	u.run(2, "call echo text=x"+from+"bare", "as Claude Desktop would", "the server mentions NOTES_TOKEN")
	u.run(2, "call echo text=x"+from+"relative", `not found from the folder "/"`)
	u.run(0, "call echo text=x"+from+"bare --as-client claude-code")
	u.run(2, "call echo text=x"+from+"bear", `did you mean "bare"?`)
	u.run(2, "call echo text=x"+from+"bare DEMO", "two servers")

	u.env = nil
	u.run(0, "wrap claude_desktop_config.json --fault drop")
	r := u.run(0, "call echo text=x --record r.jsonl"+from+"given", "stderr: using REDACTED")
	if strings.Contains(r.Stderr+u.read("r.jsonl"), token) {
		t.Errorf("the token is in %s or the recording", r.Stderr)
	}
	u.run(0, "verify r.jsonl"+from+"given")
	u.run(0, "demo client --timeout 1m"+from+"given")
}

func TestAnEntrysFindingCanBeSeenAgain(t *testing.T) {
	u := newUser(t)
	u.write("mine.json", `{"mcpServers":{"a":{"command":"`+testkit.Binary(t)+`","args":["demo","server","--bug","lost-update"]}}}`)
	r := u.run(1, "torture --probe counter --concurrency 8 --format json --from-config mine.json --entry a")
	again := gjson.Get(r.Stdout, "findings.0.command").Str
	u.run(1, strings.TrimPrefix(again, "mcpmitm "), "--from-config mine.json")
}

func TestAURLEntrySendsItsHeaders(t *testing.T) {
	u := newUser(t, "KEY=key-4f9aQ2xLm8Zr7")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "no tenant "+r.Header.Get("X-Tenant")+" for "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	}))
	defer server.Close()
	u.write(".mcp.json", `{"mcpServers":{"a":{"url":"${BASE:-`+server.URL+`}","headers":{"X-Tenant":"t1","Authorization":"Bearer ${KEY}"}}}}`)
	u.run(2, "call echo --from-config .mcp.json --entry a", "401", "no tenant t1 for Bearer REDACTED")
	u.run(2, "call echo --from-config .mcp.json --entry a --header X-Tenant:t2", "no tenant t2")
}

// await reads until a text has been seen.
func await(t *testing.T, screen *bufio.Reader, text string) {
	t.Helper()
	var seen strings.Builder
	for !strings.HasSuffix(seen.String(), text) {
		b, err := screen.ReadByte()
		if err != nil {
			t.Fatalf("%v before %q, after:\n%s", err, text, &seen)
		}
		seen.WriteByte(b)
	}
}

func TestAPersonAnswersTheReferenceServerAndCancelsIt(t *testing.T) {
	t.Parallel()
	recording := filepath.Join(t.TempDir(), "r.jsonl")
	converse := func(code int, args string, dialogue ...string) {
		t.Helper()
		argv := append([]string{testkit.Binary(t), "call"}, strings.Fields(args+" --")...)
		cmd := testkit.Command(t, append(argv, testkit.Everything(t, "stdio")...)...)
		terminal, err := pty.Start(cmd)
		if err != nil {
			t.Fatal(err)
		}
		defer terminal.Close()
		screen := bufio.NewReader(terminal)
		for i := 0; i < len(dialogue); i += 2 {
			await(t, screen, dialogue[i])
			fmt.Fprint(terminal, dialogue[i+1])
		}
		rest, _ := io.ReadAll(screen) // a terminal ends with an error
		_ = cmd.Wait()
		if cmd.ProcessState.ExitCode() != code {
			t.Errorf("%s: %v, after:\n%s", args, cmd.ProcessState, rest)
		}
	}
	converse(0, "trigger-elicitation-request", "name (required): ", "Ada\n"+strings.Repeat("\n", 20), "Name: Ada", "")
	converse(2, "trigger-long-running-operation duration=60 steps=600 --grace 0.1 --record "+recording, "progress 1/", "\x03", "interrupted", "")
	if text, _ := os.ReadFile(recording); !strings.Contains(string(text), "notifications/cancelled") {
		t.Errorf("the call was not cancelled:\n%s", text)
	}
}
