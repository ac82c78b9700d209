package invariant_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// watch runs a client through a proxy. The traffic must hold each of the wanted texts, and give no finding, live or offline.
func watch(t *testing.T, target proxy.Target, client func(*proxy.Proxy), wanted []string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "recording.jsonl")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	p := newProxy(t, proxy.Options{Target: target, Record: file, Grace: testkit.Patience})
	defer p.Close()
	client(p)
	live := p.Close().Findings
	for _, f := range append(live, checkFile(t, path)...) {
		t.Errorf("%s against the %s at %d: %s\n%s", f.ID, f.Side, f.Seq, f.Message, f.Excerpt)
	}
	recording, _ := os.ReadFile(path)
	for _, text := range wanted {
		if !strings.Contains(string(recording), text) {
			t.Errorf("the traffic has no %s", text)
		}
	}
}

// serving gives a client the proxy's address.
func serving(path string, client func(url string)) func(*proxy.Proxy) {
	return func(p *proxy.Proxy) {
		front := httptest.NewServer(p)
		defer front.Close()
		defer front.CloseClientConnections()
		client(front.URL + path)
	}
}

var (
	features       = []string{"notifications/progress", "sampling/createMessage", "elicitation/create", "resources/read", "prompts/get"}
	legacyFeatures = append([]string{"notifications/cancelled", "notifications/resources/updated", "notifications/message"}, features...)
	modernFeatures = append([]string{"notifications/subscriptions/acknowledged", "inputResponses"}, features...)
)

func TestTypeScriptSDK(t *testing.T) {
	if testing.Short() {
		t.Skip("this starts many Node processes; TestGoSDK takes the same paths through the proxy")
	}
	t.Parallel()
	for _, c := range []struct {
		name, major, path string
		server            []string
		wanted            []string
	}{
		{"1 on stdio", "v1", "/mcp", testkit.Everything(t, "stdio"), legacyFeatures},
		{"1 on HTTP", "v1", "/mcp", testkit.Everything(t, "streamableHttp"), append([]string{"tasks/result"}, legacyFeatures...)},
		{"1 on SSE", "v1", "/sse", testkit.Everything(t, "sse"), legacyFeatures},
		{"2 on stdio", "v2", "/mcp", testkit.Node(t, "workout-server.mjs", "stdio"), modernFeatures},
		{"2 on HTTP", "v2", "/mcp", testkit.Node(t, "workout-server.mjs", "http"), modernFeatures},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			target := proxy.Target{Command: c.server}
			if c.server[len(c.server)-1] != "stdio" {
				cmd := testkit.Command(t, slices.Insert(c.server, 1, "--import", "./loopback.mjs")...)
				cmd.Dir = filepath.Join(testkit.Root(), "testdata", "node")
				target = proxy.Target{URL: testkit.Start(t, cmd).URL + c.path}
			}
			watch(t, target, serving(c.path, func(url string) {
				client := testkit.Command(t, testkit.Node(t, "workout.mjs", c.major, url)...)
				if slices.Contains(c.wanted, "tasks/result") {
					client.Env = append(client.Environ(), "TASKS=1")
				}
				if result := testkit.Finish(t, client); result.Code != 0 {
					t.Errorf("the client failed: %s", result.Stderr)
				}
			}), c.wanted)
		})
	}
}

func goServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "s", Version: "1"}, &mcp.ServerOptions{
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})
	type amount struct {
		N int `json:"n"`
	}
	tool := func(name string, run func(context.Context, *mcp.CallToolRequest) *mcp.CallToolResult) {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(ctx context.Context, r *mcp.CallToolRequest, in amount) (*mcp.CallToolResult, amount, error) {
			return run(ctx, r), in, nil
		})
	}
	tool("slow", func(ctx context.Context, r *mcp.CallToolRequest) *mcp.CallToolResult {
		_ = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1})
		<-ctx.Done()
		return nil
	})
	tool("tell", func(ctx context.Context, r *mcp.CallToolRequest) *mcp.CallToolResult {
		_ = r.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "error", Data: "hello"}) //nolint:staticcheck // peers still log
		_ = server.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: "test://watched"})
		return nil
	})
	tool("ask", func(_ context.Context, r *mcp.CallToolRequest) *mcp.CallToolResult {
		if r.Params.InputResponses != nil {
			return nil
		}
		return &mcp.CallToolResult{RequestState: "s", InputRequests: mcp.InputRequestMap{
			"a": &mcp.ElicitParams{Message: "m", RequestedSchema: map[string]any{"type": "object", "properties": map[string]any{}}},
			"b": &mcp.CreateMessageParams{MaxTokens: 1, Messages: []*mcp.SamplingMessage{}}, //nolint:staticcheck // and sample
		}}
	})
	server.AddResource(&mcp.Resource{Name: "w", URI: "test://watched"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: "test://watched", Text: "t"}}}, nil
	})
	server.AddPrompt(&mcp.Prompt{Name: "p"}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: "t"}}}}, nil
	})
	return server
}

//nolint:staticcheck // sampling and logging are deprecated, and in use
func goWorkout(t *testing.T, transport mcp.Transport, revision wire.Revision) {
	ctx := t.Context()
	slow, cancel := context.WithCancel(ctx)
	defer cancel()
	var updated atomic.Bool
	session, err := mcp.NewClient(&mcp.Implementation{Name: "c", Version: "1"}, &mcp.ClientOptions{
		CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			return &mcp.CreateMessageResult{Role: "assistant", Model: "m", Content: &mcp.TextContent{Text: "t"}}, nil
		},
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "decline"}, nil
		},
		ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { cancel() },
		ResourceUpdatedHandler:      func(context.Context, *mcp.ResourceUpdatedNotificationRequest) { updated.Store(true) },
		ToolListChangedHandler:      func(context.Context, *mcp.ToolListChangedRequest) {},
	}).Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: string(revision)})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Error(err)
		}
	}
	call := func(name string) *mcp.CallToolParams {
		return &mcp.CallToolParams{Name: name, Arguments: map[string]int{"n": 1}, Meta: mcp.Meta{"progressToken": name}}
	}
	must(session.ListTools(ctx, nil))
	if _, err := session.CallTool(slow, call("slow")); err == nil {
		t.Error("the cancelled call succeeded")
	}
	must(nil, session.Subscribe(ctx, &mcp.SubscribeParams{URI: "test://watched"}))
	if revision != wire.Jul26 {
		must(nil, session.SetLoggingLevel(ctx, &mcp.SetLoggingLevelParams{Level: "debug"}))
	}
	must(session.CallTool(ctx, call("tell")))
	// From 2026-07-28 Subscribe does not wait for the server, so the first update may come too early.
	testkit.Eventually(t, "an update", func() bool {
		if revision == wire.Jul26 && !updated.Load() {
			must(session.CallTool(ctx, call("tell")))
		}
		return updated.Load()
	})
	if revision >= wire.Jun25 {
		must(session.CallTool(ctx, call("ask")))
	}
	must(session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "test://watched"}))
	must(session.GetPrompt(ctx, &mcp.GetPromptParams{Name: "p"}))
}

func TestGoSDK(t *testing.T) {
	t.Parallel()
	for _, revision := range wire.Revisions() {
		wanted := []string{"notifications/progress", "resources/read"}
		if revision == wire.Jul26 {
			wanted = modernFeatures
		} else if revision >= wire.Jun25 {
			wanted = append([]string{"notifications/resources/updated", "notifications/message"}, features...)
		}
		server := goServer()
		pick := func(*http.Request) *mcp.Server { return server }
		t.Run(fmt.Sprint(revision, " on stdio"), func(t *testing.T) {
			watch(t, proxy.Target{Command: []string{os.Args[0]}, Env: append(os.Environ(), "GO_SDK_SERVER=1")}, func(p *proxy.Proxy) {
				requests, requestWriter := io.Pipe()
				responses, responseWriter := io.Pipe()
				var running sync.WaitGroup
				defer running.Wait()
				running.Go(func() { _, _ = p.ServeStdio(t.Context(), requests, responseWriter) })
				goWorkout(t, &mcp.IOTransport{Reader: responses, Writer: requestWriter}, revision)
			}, wanted)
		})
		t.Run(fmt.Sprint(revision, " on HTTP"), func(t *testing.T) {
			options := &mcp.StreamableHTTPOptions{Stateless: revision == wire.Jul26, EventStore: mcp.NewMemoryEventStore(nil)}
			watch(t, proxy.Target{Handler: mcp.NewStreamableHTTPHandler(pick, options)}, serving("/mcp", func(url string) {
				goWorkout(t, &mcp.StreamableClientTransport{Endpoint: url}, revision)
			}), wanted)
		})
		if revision == wire.Nov24 || revision == wire.Nov25 {
			t.Run(fmt.Sprint(revision, " on SSE"), func(t *testing.T) {
				watch(t, proxy.Target{Handler: mcp.NewSSEHandler(pick, nil)}, serving("/sse", func(url string) {
					goWorkout(t, &mcp.SSEClientTransport{Endpoint: url}, revision)
				}), wanted)
			})
		}
	}
}

// TestMain makes the test binary a stdio server when the proxy starts it as one.
func TestMain(m *testing.M) {
	if os.Getenv("GO_SDK_SERVER") == "" {
		os.Exit(m.Run())
	}
	_ = goServer().Run(context.Background(), &mcp.StdioTransport{})
}
