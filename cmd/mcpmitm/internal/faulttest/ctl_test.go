package faulttest

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// ctl runs mcpmitm ctl, and wants it to exit with a status and to print something that matches a pattern.
func (w *wrapped) ctl(status int, pattern string, args ...string) string {
	w.t.Helper()
	cmd := testkit.Command(w.t, append([]string{testkit.Binary(w.t), "ctl"}, args...)...)
	cmd.Env = append(cmd.Env, "MCPMITM_DIR="+w.dir)
	got := testkit.Finish(w.t, cmd)
	if got.Code != status || !regexp.MustCompile(pattern).MatchString(got.Stdout+got.Stderr) {
		w.t.Fatalf("ctl %q gave %+v, want status %d and %s", args, got, status, pattern)
	}
	return got.Stdout
}

func TestCtlSwitchesATimeoutOnAndOff(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 40))
	recording := filepath.Join(t.TempDir(), "run.jsonl")
	w := wrap(t, dir, "--record", recording)
	w.calls("a", "a1")

	w.ctl(0, `^1\n$`, "add", "timeout tool=a")
	call, _ := w.startFaulty()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	w.want(w.start(ctx, "a"), "gave up")
	w.ctl(0, `1 +[12] +timeout tool=a`, "faults")
	w.ctl(0, `timeout tool=a`, "rm", "1")
	if got := <-w.start(t.Context(), "a"); got != "a3" && got != "a4" { // a cancelled call may not have run
		t.Fatalf("the next call gave %q", got)
	}
	if len(call) > 0 {
		t.Error("a call that timed out was answered")
	}

	w.ctl(2, `did you mean "delay"`, "add", "dealy")
	w.ctl(2, `cannot apply.*--listen`, "add", "status")
	w.ctl(2, `there is no fault 1`, "rm", "1")
	w.ctl(0, `s1 +active .* client 1 +server 1`, "sessions")
	testkit.Eventually(t, "the changes to be recorded", func() bool {
		data, _ := os.ReadFile(recording)
		return strings.Count(string(data), `"type":"faults"`) == 2
	})
}

func TestCtlWarnsOfAnUnknownName(t *testing.T) {
	t.Parallel()
	w := wrap(t, t.TempDir())
	w.calls("a", "a1")
	if id := w.ctl(0, `fault 1 is in force, but no tool "a\(\)".*did you mean "a"\?`, "add", "delay tool=a() by=1s"); id != "1\n" {
		t.Errorf("the output is %q, want only the id", id)
	}
	w.ctl(0, `did you mean "tools/list"`, "add", "hold method=tool/list")
	w.ctl(0, `no tool "b" has been listed or called`, "add", "hold tool=b nth=2")
	w.calls("b", "b2")
	w.ctl(0, `"corrected":"delay tool=a by=1s".*"spec":"hold tool=b nth=2","fired":0\}`, "faults", "--format", "json")
}

func TestCtlBreakpoint(t *testing.T) {
	t.Parallel()
	w := wrap(t, t.TempDir(), "--fault", "hold on=request tool=a")
	call, _ := w.startFaulty()
	w.ctl(0, `1 +hold .* client +tools/call a`, "held")
	edit := filepath.Join(t.TempDir(), "edit.json")
	write := func(text string) {
		if err := os.WriteFile(edit, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("")
	w.ctl(2, `not JSON.*still held`, "release", "1", "--edit", edit)
	write("\ufeff" + strings.Replace(w.ctl(0, `^\{`, "held", "1"), `"name":"a"`, "\r\n\"name\": \"b\"", 1))
	w.ctl(0, `Released`, "release", "1", "--edit", edit)
	w.want(call, "b1")

	call = w.start(t.Context(), "a")
	testkit.Eventually(t, "a second hold", func() bool { return w.ctl(0, "", "held", "--format", "json") != "[]\n" })
	w.ctl(0, `hold on=request`, "clear")
	w.want(call, "a2")
}

func TestCtlChoosesAmongProxies(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	one, two := wrap(t, dir, "--name", "one"), wrap(t, dir, "--name", "two")
	one.ctl(2, `2 proxies.*one \(pid.*two \(pid`, "faults")
	one.ctl(0, ``, "add", "tool-error", "text=two words", "--to", "two")
	one.ctl(0, `No fault`, "faults", "--to", strconv.Itoa(one.cmd.Process.Pid))
	two.calls("a", "two words")
	one.calls("a", "a1")

	one.Close()
	if err := two.cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	two.Close()
	one.ctl(0, `No proxy`, "ls")
	if left, _ := filepath.Glob(filepath.Join(dir, "control", "*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestASocketThatCannotBeOpenedIsAWarning(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "control"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	w := wrap(t, dir)
	w.calls("a", "a1")
	testkit.Eventually(t, "a warning", func() bool { return strings.Contains(w.stderr.String(), "ctl cannot reach this proxy") })
}

func TestControlOverTCP(t *testing.T) {
	t.Parallel()
	w := wrap(t, t.TempDir(), "--control", "0")
	var found []string
	testkit.Eventually(t, "the address", func() bool {
		found = regexp.MustCompile(`control API at (\S+), token (\S+)\n`).FindStringSubmatch(w.stderr.String())
		return found != nil
	})
	ask := func(token, method, path, body string) string {
		request, _ := http.NewRequestWithContext(t.Context(), method, found[1]+path, strings.NewReader(body))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return strconv.Itoa(response.StatusCode) + " " + string(text)
	}
	for _, c := range []struct{ token, method, path, body, want string }{
		{"", "GET", "/metrics", "", "401"},
		{"wrong", "POST", "/faults", `{"spec":"drop"}`, "401"},
		{found[2], "POST", "/faults", `{"fault":"drop"}`, `400 {"error":"cannot read the body`},
		{found[2], "POST", "/held/7/release", ``, `404 {"error":"no message 7 is held`},
		{found[2], "POST", "/held/7/release", `{"message":"text"}`, `400`},
		{found[2], "PUT", "/faults", ``, `404 {"error":"there is no PUT /faults`},
		{found[2], "POST", "/faults", `{"spec":"tool-error text=no"}`, `200 {"id":1,"spec":"tool-error text=no","fired":0}`},
	} {
		if got := ask(c.token, c.method, c.path, c.body); !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	w.calls("a", "no")
	for _, line := range []string{
		`mcpmitm_messages_total{from="server",kind="response",method="tools/call"} 1`, `mcpmitm_latency_seconds_count{method="tools/call"} 1`,
		`mcpmitm_faults_fired_total{fault="tool-error"} 1`, "mcpmitm_sessions 1", "mcpmitm_sessions_total 1", "mcpmitm_faults 1",
	} {
		testkit.Eventually(t, line, func() bool { return strings.Contains(ask(found[2], "GET", "/metrics", ""), line+"\n") })
	}
}

func TestCtlMakesACallInTheClientsSession(t *testing.T) {
	t.Parallel()
	recording := filepath.Join(t.TempDir(), "run.jsonl")
	w := wrap(t, t.TempDir(), "--record", recording)
	w.calls("a", "a1")
	w.ctl(0, `^a2\n$`, "call", "a")
	w.ctl(1, `"session":"s1".*"n":9007199254740993.*"isError":true`, "call", "a", `{"n": 9007199254740993}`, "--format", "json")
	w.ctl(1, `the server answered with error`, "call", "--method", "no/such")
	w.ctl(2, `not JSON.*nothing was sent`, "call", "a", "{")
	w.ctl(2, `would change the client's session`, "call", "--method", "initialize")
	recorded, _ := os.ReadFile(recording)
	seq := regexp.MustCompile(`"seq":(\d+).*"type":"message".*"tools/call"`).FindSubmatch(recorded)
	w.ctl(0, `^a3\n$`, "call", "--seq", string(seq[1]))
	w.calls("a", "a4")
}
