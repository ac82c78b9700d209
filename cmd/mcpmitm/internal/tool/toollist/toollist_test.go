package toollist

import (
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/portability"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// adviceOn returns the advice for a host on a conversation, in which the client and the server take turns.
func adviceOn(t *testing.T, host string, messages ...string) string {
	t.Helper()
	l := New(Options{Scope: portability.Scope{Hosts: []*portability.Host{portability.HostNamed(host)}}})
	for i, raw := range messages {
		from := []wire.Side{wire.Client, wire.Server}[i%2]
		l.Observe(&wire.Event{Seq: int64(i + 1), Type: wire.EventMessage, Session: "s1", From: from, Message: wire.Parse(raw)})
	}
	r := &report.Report{}
	if err := l.Complete(r); err != nil {
		t.Fatal(err)
	}
	var said []string
	for _, f := range r.Advice {
		subject, _, _ := strings.Cut(f.Message, " has ")
		said = append(said, subject)
	}
	return strings.Join(said, "; ")
}

func TestResultsAndInstructionsAreNarrowedToAHost(t *testing.T) {
	long := strings.Repeat("a", 60_000)
	conversation := []string{
		`{"jsonrpc":"2.0","id":1,"method":"initialize"}`,
		`{"jsonrpc":"2.0","id":1,"result":{"instructions":"` + long + `"}}`,
		`[{"jsonrpc":"2.0","id":2,"method":"ping"},{"jsonrpc":"2.0","id":3,"method":"tools/list"}]`,
		`[{"jsonrpc":"2.0","id":2,"result":{}},{"jsonrpc":"2.0","id":3,"result":{"tools":[{"name":"dump","description":"d",` +
			`"inputSchema":{"type":"object","properties":{"p":{"const":1}}},"_meta":{"anthropic/maxResultSizeChars":99000}}]}}]`,
		`{"jsonrpc":"2.0","id":4,"method":"tools/call","params":{"name":"dump"}}`,
		`{"jsonrpc":"2.0","id":4,"result":{"content":[{"type":"text","text":"` + long + `"}]}}`,
	}
	for host, want := range map[string]string{
		"claude-code":       "the server",
		"gemini":            `the result of the tool "dump"`,
		"gemini-parameters": `the tool "dump" (index 0)`,
		"codex":             `the result of the tool "dump"`,
		"cursor":            "",
	} {
		if got := adviceOn(t, host, conversation...); got != want {
			t.Errorf("%s: advice on %q, want %q", host, got, want)
		}
	}
}
