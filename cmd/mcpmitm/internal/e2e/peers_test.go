package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// TestMain lets the test binary double as a stdio server, and as the client that the conformance suite starts.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "sdk-server" {
		if err := sdkServer().Run(context.Background(), &mcp.StdioTransport{}); err != nil {
			os.Exit(1)
		}
		return
	}
	if len(os.Args) == 5 && os.Args[1] == "conformance-client" {
		os.Exit(conformanceClient(os.Args[2], os.Args[3], os.Args[4]))
	}
	os.Exit(m.Run())
}

func sdkServerCommand() []string { return []string{os.Args[0], "sdk-server"} }

type addends struct {
	A int `json:"a"`
	B int `json:"b"`
}

// sdkServer is built on the official Go SDK. Listing its tools shows a bug: one has a space in its name.
func sdkServer() *mcp.Server {
	add := func(_ context.Context, _ *mcp.CallToolRequest, in addends) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(in.A + in.B)}}}, nil, nil
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "sdk", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "add"}, add)
	mcp.AddTool(server, &mcp.Tool{Name: "add up"}, add)
	return server
}

// sdkHandler serves sdkServer over Streamable HTTP ("http") or HTTP+SSE ("sse").
func sdkHandler(transport string, revision wire.Revision) http.Handler {
	server := sdkServer()
	find := func(*http.Request) *mcp.Server { return server }
	if transport == "sse" {
		return mcp.NewSSEHandler(find, nil)
	}
	return mcp.NewStreamableHTTPHandler(find, &mcp.StreamableHTTPOptions{Stateless: revision == wire.Jul26})
}

func serve(t *testing.T, handler http.Handler) *httptest.Server {
	s := httptest.NewServer(handler)
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

func connect(t *testing.T, transport mcp.Transport, revision wire.Revision) *mcp.ClientSession {
	t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "sdk", Version: "1"}, nil)
	session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: string(revision)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	return session
}

func call(t *testing.T, session *mcp.ClientSession, tool string, arguments any) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		t.Fatalf("calling %s: %v", tool, err)
	}
	return result.Content[0].(*mcp.TextContent).Text
}

func newRecording(t *testing.T) string { return filepath.Join(t.TempDir(), "recording.jsonl") }

// judged returns a recording's findings, as "id side", and the faults that fired. The findings that the proxy wrote down
// as it ran must be the same.
func judged(t *testing.T, recording string) (findings, faults string) {
	t.Helper()
	out := testkit.Run(t, "", "check", "--format", "json", recording)
	if out.Code > 1 {
		t.Fatal(out.Stderr)
	}
	list := func(json, path string) string {
		return strings.NewReplacer(`","`, " ", `"`, "", "[", "", "]", "").Replace(gjson.Get(json, path).Raw)
	}
	findings = list(out.Stdout, "findings.#.[id,side]")
	if live := list(testkit.ReadFile(t, recording), `..#(type=="finding")#.finding.[id,side]`); live != findings {
		t.Errorf("found live: %s\nfound by check: %s", live, findings)
	}
	return findings, list(out.Stdout, "faults.#.fault")
}
