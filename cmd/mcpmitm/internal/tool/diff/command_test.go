package diff_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

func run(t *testing.T, code int, want string, args ...string) string {
	t.Helper()
	r := testkit.Run(t, "", args...)
	if r.Code != code || !strings.Contains(r.Stdout+r.Stderr, want) {
		t.Errorf("%q: got %+v, want status %d and %q", args, r, code, want)
	}
	return r.Stdout
}

func save(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCommand(t *testing.T) {
	t.Parallel()
	recording := func(lines string) string { return save(t, testkit.Recording(exchange("initialize", `{}`, `{}`)+lines)) }
	fewer, more := recording(call("t", `{}`, text(`{"a":1}`))), recording(call("t", `{}`, text(`{"a":1,"b":2}`)))
	const words = "tool t no longer returns the field b"
	run(t, 0, "no breaking changes, 1 other change in 2 requests", "diff", fewer, more)
	run(t, 1, "Breaking\n  fail  "+words, "diff", more, fewer)
	for _, format := range report.FormatNames() {
		run(t, 1, words, "diff", more, fewer, "--format", format)
	}
	for _, c := range []struct {
		old, now, want string
		code           int
	}{{more, fewer, `[["removed",true]]`, 1}, {fewer, more, `[["added",false]]`, 0}} {
		text := run(t, c.code, "", "diff", c.old, c.now, "--format", "json")
		if got := gjson.Get(text, "differences.#.[change,breaking]").Raw; got != c.want {
			t.Errorf("got the differences %s, want %s", got, c.want)
		}
		run(t, c.code, "the field b", "report", save(t, text))
	}
	other := recording(call("u", `{}`, `{}`))
	run(t, 2, "not tested: tool u (1 request): only "+other, "diff", fewer, other)
	run(t, 2, "no request in common", "diff", "--gateway", fewer, recording(exchange("prompts/get", `{}`, `{}`)))
	run(t, 2, "two recordings", "diff", fewer)
	run(t, 2, "holds no messages", "diff", fewer, save(t, testkit.Recording(`"type":"end"`)))
}

func TestOurOwnBridgeIsFaithful(t *testing.T) {
	t.Parallel()
	binary, near, far := testkit.Binary(t), filepath.Join(t.TempDir(), "near.jsonl"), filepath.Join(t.TempDir(), "far.jsonl")
	bridge := testkit.Listen(t, "--listen", "0", "--", binary, "--record", far, "--", binary, "demo", "server")
	run(t, 0, "", "demo", "client", "--timeout", "1m", "--", binary, "--record", near, "--url", bridge.URL)
	bridge.Stop()
	run(t, 0, "no gateway errors in", "diff", "--gateway", near, far)
	run(t, 0, near+" is taken for the client's side", "diff", "--gateway", far, near)
}
