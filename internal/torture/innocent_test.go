package torture_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpmitm/mcpmitm/internal/report"
	"github.com/mcpmitm/mcpmitm/internal/wire"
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
	t.Parallel()
	var last atomic.Value
	last.Store("")
	start := time.Now()
	o := torture(t, words("--probe", "parallel,crosstalk", "--concurrency", "12", "--timeout", "30"), serve(t, sdkServer(map[string]func(string) string{
		"coin":     func(string) string { return fmt.Sprint(rand.IntN(2)) },
		"clock":    func(string) string { return fmt.Sprint(int64(time.Since(start) / (50 * time.Millisecond))) },
		"previous": func(text string) string { return last.Swap(text).(string) },
		"destroy":  func(string) string { t.Error("a tool that is not read-only was called"); return "" },
	})))
	if o.expect(t); len(o.with(report.Passed)) != 2 {
		t.Error(o.Stderr)
	}
}

func TestAServerThatQueuesCallsHasNotHung(t *testing.T) {
	t.Parallel()
	var turn sync.Mutex
	var over atomic.Bool
	target := serve(t, sdkServer(map[string]func(string) string{"slow": func(text string) string {
		turn.Lock()
		defer turn.Unlock()
		if !over.Load() {
			time.Sleep(100 * time.Millisecond)
		}
		return text
	}}))
	defer over.Store(true)
	o := torture(t, words("--probe", "parallel", "--concurrency", "40", "--timeout", "3", "--grace", "100ms"), target)
	if o.expect(t); !strings.Contains(o.Stdout, "slow but still answering") {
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
	if o.expect(t); len(o.with(report.Passed)) != 2 {
		t.Error(o.Stderr)
	}
}

func TestSessionsThatExpirePass(t *testing.T) {
	t.Parallel()
	o := torture(t, words("--probe", "sessions", "--ttl", "2"), practice(t, wire.HTTP, "--ttl", "2"))
	if o.expect(t); !slices.Equal(o.with(report.Passed), words("sessions")) {
		t.Error(o.Stderr)
	}
}
