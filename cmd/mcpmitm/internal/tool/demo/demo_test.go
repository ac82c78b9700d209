package demo_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/demo"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func connect(t *testing.T, server *demo.Server, options driver.Options) *driver.Client {
	t.Helper()
	options.Timeout = time.Hour
	c, err := driver.Connect(t.Context(), func() (driver.Conn, error) { return server.Open() }, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func TestTheGoSDKUsesIt(t *testing.T) {
	t.Parallel()
	for _, revision := range wire.Revisions() {
		useWithSDK(t, revision, &mcp.CommandTransport{Command: testkit.Command(t, testkit.Binary(t), "demo", "server")})
	}
}

func useWithSDK(t *testing.T, revision wire.Revision, transport mcp.Transport) {
	t.Helper()
	ctx := t.Context()
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	s, err := client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: string(revision)})
	if err != nil {
		t.Fatal(revision, err)
	}
	defer s.Close()
	if got := s.InitializeResult().ProtocolVersion; got != string(revision) {
		t.Errorf("offered %s, got %s", revision, got)
	}
	if list, err := s.ListTools(ctx, nil); err != nil || len(list.Tools) != 7 {
		t.Errorf("%s: tools %v, %v", revision, list, err)
	}
	sum, err := s.CallTool(ctx, &mcp.CallToolParams{Name: "add_numbers", Arguments: map[string]float64{"a": 2, "b": 0.5}})
	if err != nil || sum.Content[0].(*mcp.TextContent).Text != "2.5" {
		t.Errorf("%s: sum %v, %v", revision, sum, err)
	}
	if read, err := s.ReadResource(ctx, &mcp.ReadResourceParams{URI: "demo://about"}); err != nil || read.Contents[0].Text == "" {
		t.Errorf("%s: resource %v, %v", revision, read, err)
	}
	prompt, err := s.GetPrompt(ctx, &mcp.GetPromptParams{Name: "greet", Arguments: map[string]string{"name": "you"}})
	if err != nil || prompt.Messages[0].Content.(*mcp.TextContent).Text != "Say hello to you." {
		t.Errorf("%s: prompt %v, %v", revision, prompt, err)
	}
}

func TestSchemasAreEnforced(t *testing.T) {
	c := connect(t, new(demo.Server), driver.Options{})
	for _, test := range []struct{ tool, args, want string }{
		{"add_numbers", `{"a":-1,"b":3e2}`, "299"},
		{"add_numbers", `{"a":1,"b":"2"}`, ""},
		{"add_numbers", `{"a":1}`, ""},
		{"add_numbers", `{"a":1e999,"b":1}`, ""},
		{"sleep_ms", `{"ms":0.0}`, "slept 0 ms"},
		{"sleep_ms", `{"ms":0.5}`, ""},
		{"sleep_ms", `{"ms":-1}`, ""},
		{"sleep_ms", `{"ms":60001}`, ""},
		{"echo", `{"text":1,"text":"a\nb"}`, "a\nb"},
		{"echo", `{"text":null}`, ""},
		{"echo", `[]`, ""},
		{"session_set", `{"key":"` + strings.Repeat("é", 256) + `","value":""}`, "stored"},
		{"session_set", `{"key":"` + strings.Repeat("é", 257) + `","value":""}`, ""},
	} {
		reply := c.CallTool(t.Context(), test.tool, test.args)
		if reply.OK() != (test.want != "") || reply.OK() && reply.Text() != test.want {
			t.Errorf("%s %s: got %s", test.tool, test.args, reply.Message.Raw)
		}
	}
}

func TestSessionsShareTheCounterAndNoValues(t *testing.T) {
	server := new(demo.Server)
	a, b := connect(t, server, driver.Options{}), connect(t, server, driver.Options{})
	a.CallTool(t.Context(), "counter_inc", "{}")
	a.CallTool(t.Context(), "session_set", `{"key":"k","value":"v"}`)
	got := [3]string{
		b.CallTool(t.Context(), "counter_get", "{}").Text(),
		a.CallTool(t.Context(), "session_get", `{"key":"k"}`).Text(),
		b.CallTool(t.Context(), "session_get", `{"key":"k"}`).Text(),
	}
	if got != [3]string{"1", "v", ""} {
		t.Errorf("got %q", got)
	}
}

func TestSleepReportsProgressUntilCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen []string
		c := connect(t, new(demo.Server), driver.Options{OnMessage: func(m *wire.Message) {
			seen = append(seen, m.Param("progress").Raw+string(m.ID))
		}})
		ctx, cancel := context.WithTimeout(t.Context(), 2500*time.Millisecond)
		defer cancel()
		c.Call(ctx, "tools/call", driver.WithToken(driver.ToolParams("sleep_ms", `{"ms":4000}`), `"t"`))
		time.Sleep(time.Minute)
		c.Close()
		if got := strings.Join(seen[1:], " "); got != "1 2" {
			t.Errorf("after the handshake came %q", got)
		}
	})
}
