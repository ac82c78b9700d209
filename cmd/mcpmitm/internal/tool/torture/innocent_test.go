package torture_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/pause"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// sdkServer serves tools that take one text. They are marked read-only, unless their name is "destroy".
func sdkServer(tools map[string]func(text string) string) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	for name, run := range tools {
		server.AddTool(&mcp.Tool{
			Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name != "destroy"},
			InputSchema: json.RawMessage(`{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}`),
		}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: run(string(r.Params.Arguments))}}}, nil
		})
	}
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
}

func serve(t *testing.T, handler http.Handler) []string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return words("--url", server.URL)
}

func TestToolsThatVaryAreNoMixUp(t *testing.T) {
	varies := func(probes string, listed map[string]func(string) string) func(*testing.T) {
		return func(t *testing.T) {
			listed["destroy"] = func(string) string { t.Error("a tool that is not read-only was called"); return "" }
			o := torture(t, words("--probe", probes, "--concurrency", "12", "--timeout", "30"), serve(t, sdkServer(listed)))
			o.expect(t)
			o.expectNotTested(t, "1 tool (destroy)")
			if strings.Join(o.with(report.Passed), ",") != probes {
				t.Error(o.Stderr)
			}
		}
	}
	var last atomic.Value
	last.Store("")
	start := time.Now()
	together(t, map[string]func(*testing.T){
		"by chance or with time": varies("parallel,crosstalk", map[string]func(string) string{
			"coin":  func(string) string { return fmt.Sprint(rand.IntN(2)) },
			"clock": func(string) string { return fmt.Sprint(int64(time.Since(start) / (50 * time.Millisecond))) },
		}),
		"with the session's last call": varies("parallel", map[string]func(string) string{
			"previous": func(text string) string { return last.Swap(text).(string) },
		}),
	})
}

func TestAServerThatQueuesCallsHasNotHung(t *testing.T) {
	t.Parallel()
	const note = "slow but still answering"
	pace := 20 * time.Millisecond
	o := hurried(t, note, func() []string {
		pace *= 4 // as --timeout does, which 32 calls in turn always outlast
		pace, turn := pace, make(chan struct{}, 1)
		return append(words("--probe", "parallel", "--grace", "100ms"), serve(t, &plain{tools: tools{"slow": func(*wire.Message) string {
			turn <- struct{}{}
			defer func() { <-turn }()
			pause.For(pace, t.Context().Done()) // the queue empties when the test ends
			return says("done")
		}}})...)
	})
	o.expect(t)
	if !strings.Contains(o.Stdout, note) {
		t.Error(o.Stderr)
	}
}

func TestABusyServerIsWaitedFor(t *testing.T) {
	t.Parallel()
	inner := sdkServer(map[string]func(string) string{"echo": func(text string) string { return text }})
	var requests atomic.Int64
	o := torture(t, words("--probe", "parallel,churn", "--concurrency", "4", "--timeout", "30"), serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch n := requests.Add(1); {
		case n == 1:
			w.Header().Set("Retry-After", "1")
			http.Error(w, "starting", http.StatusServiceUnavailable)
		case n%7 == 0 && r.Method == http.MethodPost:
			http.Error(w, "slow down", http.StatusTooManyRequests)
		default:
			inner.ServeHTTP(w, r)
		}
	})))
	o.expect(t)
	if len(o.with(report.Passed)) != 2 {
		t.Error(o.Stderr)
	}
}

func TestSessionsThatExpirePass(t *testing.T) {
	t.Parallel()
	// Only the session that is opened last is left idle. Expiring no other keeps a slow machine out of the test.
	server := &plain{}
	var opened, used atomic.Int64
	server.intercept = func(w http.ResponseWriter, _ *http.Request, m *wire.Message) bool {
		if m.Method == "initialize" {
			opened.Add(1)
		}
		idle := time.Duration(time.Now().UnixNano() - used.Swap(time.Now().UnixNano()))
		expired := m.Method == "ping" && opened.Load() > 100 && idle >= 200*time.Millisecond
		if expired {
			w.WriteHeader(http.StatusNotFound)
		}
		return expired
	}
	o := torture(t, words("--probe", "sessions", "--timeout", "60", "--ttl", "200ms", "--grace", "100ms"), serve(t, server))
	o.expect(t)
	if !slices.Equal(o.with(report.Passed), words("sessions")) {
		t.Error(o.Stderr)
	}
}

func TestRoundingALargeIDIsAdvice(t *testing.T) {
	t.Parallel()
	sound := sdkServer(map[string]func(string) string{"echo": func(text string) string { return text }})
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if wire.Parse(string(body)).ID.IsLarge() {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, wire.BuildResult("9007199254740992", `{"content":[]}`))
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		sound.ServeHTTP(w, r)
	}))
	o := hurried(t, "rpc.large-id", func() []string {
		return append(words("--probe", "parallel", "--tool", "echo", "--fault", "rename-id as=large tool=echo nth=12"), url...)
	})
	o.expect(t)
	if !strings.Contains(o.Stdout, "rpc.large-id") {
		t.Error(o.Stdout)
	}
}
