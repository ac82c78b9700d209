package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

const (
	modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
	firstStart = `{"jsonrpc":"2.0","id":1,"method":"server/discover","params":{` + modernMeta + "}}\n"
	laterStart = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"add_numbers","arguments":{"a":2,"b":3},` + modernMeta + "}}\n"
)

func TestAClientThatStartsItsServerTwice(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server := []string{"--", testkit.Binary(t), "demo", "server"}
	changed := append([]string{"--", testkit.Binary(t), "--fault", "delete tool=add_numbers path=result.structuredContent.sum"}, server...)
	run := func(stdin string, code int, want string, args []string, last ...string) string {
		t.Helper()
		r := testkit.Run(t, stdin, append(args, last...)...)
		if r.Code != code || !strings.Contains(r.Stdout+r.Stderr, want) {
			t.Fatalf("%q: got %+v, want status %d and %q", args, r, code, want)
		}
		return r.Stdout
	}
	old, old2 := filepath.Join(dir, "old.jsonl"), filepath.Join(dir, "old-2.jsonl")
	now, now2 := filepath.Join(dir, "new.jsonl"), filepath.Join(dir, "new-2.jsonl")
	var answers []string
	for _, start := range []string{firstStart, laterStart} {
		answers = append(answers, run(start, 0, `"result"`, []string{"--record", old}, server...))
		run(start, 0, `"result"`, []string{"--record", now}, changed...)
	}

	text, err := os.ReadFile(old2)
	if err != nil {
		t.Fatal(err)
	}
	asked, answered := gjson.GetBytes(text, `..#(from=="client").seq`).Raw, gjson.GetBytes(text, `..#(message.result).seq`).Raw

	run(firstStart, 0, answers[0], []string{"replay", old2, old})
	run(laterStart, 0, answers[1], []string{"replay", old2, old})
	run(laterStart, 0, answers[1], []string{"replay", old2, old, "--session", "2/s1"})
	run(strings.Replace(laterStart, `"b":3`, `"b":4`, 1), 1, "The nearest is seq "+asked+" of "+old2, []string{"replay", old, old2})
	if got := run(laterStart, 1, "", []string{"replay", old}); !strings.Contains(got, "old-2.jsonl") {
		t.Errorf("the client is not told of the sibling: %s", got)
	}
	run("", 2, "named twice", []string{"replay", old, old})

	run("", 2, "also name "+old2, []string{"verify", old}, server...)
	run("", 0, "2 compared", []string{"verify", old2, old}, server...)
	report := run("", 1, "", []string{"verify", "--format", "json", old2, old}, changed...)
	if got := gjson.Get(report, "differences.0"); got.Get("recording").Str != old2 || got.Get("seq").Raw != answered {
		t.Errorf("the difference is not placed at seq %s of the second file: %s", answered, got.Raw)
	}

	run("", 1, "seq "+answered+" of "+old2, []string{"diff", old2, old, now2, now})
	run("", 1, "no longer returns the field structuredContent.sum", []string{"diff", old, old2, "--", now2})
	run("", 2, "also name "+old2+", "+now2, []string{"diff", old, now})
	run("", 2, "put -- between them", []string{"diff", old, now, filepath.Join(dir, "third.jsonl")})
}
