package verify_test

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

const calls = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"add_numbers","arguments":{"a":2,"b":3}}}
`

func TestCommands(t *testing.T) {
	t.Parallel()
	binary, file := testkit.Binary(t), filepath.Join(t.TempDir(), "run.jsonl")
	run := func(stdin string, code int, want string, args ...string) testkit.Result {
		t.Helper()
		r := testkit.Run(t, stdin, args...)
		if r.Code != code || !strings.Contains(r.Stdout+r.Stderr, want) {
			t.Fatalf("%q: got %+v, want status %d and %q", args, r, code, want)
		}
		return r
	}
	live := run(calls, 0, `"sum":5`, "--record", file, "--", binary, "demo", "server")
	run(calls, 0, live.Stdout, "replay", file)
	run(strings.Replace(calls, `"b":3`, `"b":4`, 1), 1, "params.arguments.b (recorded 3, got 4)", "replay", file)
	run(calls, 0, `"sum":7`, "replay", file, "--fault", "set tool=add_numbers path=result.structuredContent.sum value=7")
	run(calls, 2, `no session "s9"; it has s1`, "replay", file, "--session", "s9")
	run(calls, 2, "add --listen", "replay", "-")

	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	run(string(text), 0, "2 compared with the recording, 0 differences", "verify", "-", "--", binary, "demo", "server")
	run(string(text)+`{"type":"gap","size":3}`+"\n", 0, "not tested: unrecorded requests: the recording has a gap", "verify", "-", "--", binary, "demo", "server")
	against := func(flags ...string) []string {
		return append(append([]string{"verify", file}, flags...),
			"--", binary, "--fault", "set tool=add_numbers path=result.structuredContent.sum value=6", "--", binary, "demo", "server")
	}
	r := run("", 1, "", against("--format", "json")...)
	if got := gjson.Get(r.Stdout, "differences.#.[method,path,recorded,got]").Raw; got != `[["tools/call","result.structuredContent.sum",5,6]]` {
		t.Errorf("got the differences %s", got)
	}
	if r := run("", 1, "got:      6", against()...); strings.Contains(r.Stdout, "--ignore") || strings.Contains(r.Stdout, "--shape") {
		t.Errorf("a wrong sum is to be hidden:\n%s", r.Stdout)
	}
	run("", 0, "no breaking changes", against("--breaking")...)
	run("", 0, "1 not compared", against("--ignore", "add_numbers")...)
	run("", 0, "0 differences", against("--ignore", "add_numbers:structuredContent.sum")...)
	run("", 1, "1 difference", against("--ignore", "echo:structuredContent.sum")...)
	run("", 2, "too little was compared", against("--breaking", "--ignore", "add_numbers")...)
	failing := []string{"--", binary, "--fault", "set tool=add_numbers path=result.isError value=true", "--", binary, "demo", "server"}
	for _, flag := range []string{"--breaking", "--shape"} {
		run("", 1, "tool add_numbers succeeded, and now fails", append([]string{"verify", file, flag}, failing...)...)
	}
	run("", 0, "0 differences", against("--ignore", "result.structuredContent.sum")...)
	run("", 0, "0 differences", against("--shape")...)

	run("", 2, "exited with status 2", "verify", file, "--", binary, "--no-such-flag")
	down := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer down.Close()
	run("", 2, "cannot reach the server", "verify", file, "--url", down.URL)
}
