package verify_test

import (
	"context"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// useGoClient holds a subscription, makes a call of several rounds and one with progress, and returns their results.
func useGoClient(t *testing.T, transport mcp.Transport) string {
	t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {},
		ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			content := map[string]any{"name": "A"}
			if strings.Contains(r.Params.Message, "color") {
				content = map[string]any{"color": "red"}
			}
			return &mcp.ElicitResult{Action: "accept", Content: content}, nil
		},
	})
	session, err := client.Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	results := []any{session.InitializeResult().ProtocolVersion}
	for _, name := range []string{"test_input_required_result_multi_round", "test_tool_with_progress"} {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Meta: mcp.Meta{"progressToken": name}})
		if err != nil {
			t.Fatal(err)
		}
		results = append(results, result)
	}
	text, _ := json.Marshal(results)
	return string(text)
}

func TestReplayAndVerifyTheModernRevision(t *testing.T) {
	t.Parallel()
	binary, file := testkit.Binary(t), filepath.Join(t.TempDir(), "run.jsonl")
	server := testkit.Build(t, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server")
	proxy := testkit.Listen(t, "--listen", "0", "--record", file, "--", server)
	live := useGoClient(t, &mcp.StreamableClientTransport{Endpoint: proxy.URL})
	proxy.Stop()
	if !strings.Contains(live, "2026-07-28") || !strings.Contains(live, "A likes red") {
		t.Fatalf("the live server gave %s", live)
	}
	replay := testkit.Listen(t, "replay", "--listen", "0", file)
	for _, transport := range []mcp.Transport{
		&mcp.CommandTransport{Command: testkit.Command(t, binary, "replay", file)},
		&mcp.StreamableClientTransport{Endpoint: replay.URL},
	} {
		if got := useGoClient(t, transport); got != live {
			t.Errorf("%T:\ngot  %s\nwant %s", transport, got, live)
		}
	}
	if code := replay.Stop(); code != 0 {
		t.Errorf("replay exited %d:\n%s", code, replay.Stderr)
	}
	if r := testkit.Run(t, "", "verify", file, "--", server); r.Code != 0 || !strings.Contains(r.Stdout, "5 compared with the recording, 0 differences") {
		t.Errorf("verify gave %+v", r)
	}
}
