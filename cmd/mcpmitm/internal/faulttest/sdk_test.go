package faulttest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/control"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// serveSDK is a server on the official SDK. Each of its tools answers with its name and the number of calls so far.
func serveSDK() {
	var calls atomic.Int32
	s := mcp.NewServer(&mcp.Implementation{Name: "server", Version: "1"}, nil)
	for _, name := range []string{"a", "b"} {
		mcp.AddTool(s, &mcp.Tool{Name: name}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(name, calls.Add(1))}}}, nil, nil
		})
	}
	_ = s.Run(context.Background(), &mcp.StdioTransport{}) // it ends with its input
}

// wrapped is the official SDK's client, talking through the built binary to serveSDK.
type wrapped struct {
	*mcp.ClientSession
	t            *testing.T
	dir          string
	cmd          *exec.Cmd
	wire, stderr testkit.Buffer
}

func wrap(t *testing.T, dir string, flags ...string) *wrapped {
	w := &wrapped{t: t, dir: dir}
	w.cmd = testkit.Command(t, slices.Concat([]string{testkit.Binary(t)}, flags, []string{"--", os.Args[0]})...)
	w.cmd.Env, w.cmd.Stderr = append(w.cmd.Env, "FAULTTEST_SERVER=sdk", "MCPMITM_DIR="+dir), &w.stderr
	transport := &mcp.LoggingTransport{Transport: &mcp.CommandTransport{Command: w.cmd}, Writer: &w.wire}
	var err error
	w.ClientSession, err = mcp.NewClient(&mcp.Implementation{Name: "client", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err, w.stderr.String())
	}
	t.Cleanup(func() { w.Close() })
	return w
}

// start calls a tool in the background. The result is its text, or its error's.
func (w *wrapped) start(ctx context.Context, tool string) <-chan string {
	done := make(chan string, 1)
	go func() {
		result, err := w.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: struct{}{}})
		switch {
		case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
			done <- "gave up"
		case err != nil:
			done <- err.Error()
		default:
			done <- result.Content[0].(*mcp.TextContent).Text
		}
	}()
	return done
}

func (w *wrapped) want(call <-chan string, want string) {
	w.t.Helper()
	if got := <-call; got != want {
		w.t.Fatalf("the call gave %q, want %q\n%s%s", got, want, &w.wire, &w.stderr)
	}
}

func (w *wrapped) calls(tool, want string) { w.t.Helper(); w.want(w.start(w.t.Context(), tool), want) }

// startFaulty calls the tool "a", and returns once the fault has fired on it.
func (w *wrapped) startFaulty() (call <-chan string, giveUp func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	call = w.start(ctx, "a")
	testkit.Eventually(w.t, "the fault to fire", func() bool {
		proxies, err := control.Find(ctx, w.dir)
		if err != nil || len(proxies) != 1 {
			return false
		}
		faults, err := proxies[0].Faults(ctx)
		return err == nil && faults[0].Fired > 0
	})
	return call, cancel
}

// read waits until the client has read these results, and no others, in this order.
func (w *wrapped) read(texts ...string) {
	w.t.Helper()
	testkit.Eventually(w.t, fmt.Sprint("the client to read ", texts), func() bool {
		var got []string
		for _, after := range strings.Split(w.wire.String(), `"text":"`)[1:] {
			text, _, _ := strings.Cut(after, `"`)
			got = append(got, text)
		}
		return slices.Equal(got, texts)
	})
}

func TestEffectsOnTheSDKClient(t *testing.T) {
	waitsInVain := func(next string, read ...string) func(*wrapped) {
		return func(w *wrapped) {
			call, giveUp := w.startFaulty()
			w.calls("b", next)
			giveUp()
			w.want(call, "gave up")
			w.read(read...)
		}
	}
	for spec, play := range map[string]func(*wrapped){
		"delay tool=a by=200ms": func(w *wrapped) {
			start := time.Now()
			w.calls("a", "a1")
			if time.Since(start) < 200*time.Millisecond {
				w.t.Error("it was not late")
			}
		},
		"timeout tool=a":         waitsInVain("b2", "b2"),
		"drop on=request tool=a": waitsInVain("b1", "b1"),
		"wrong-id tool=a":        waitsInVain("b2", "a1", "b2"),
		"orphan tool=a": func(w *wrapped) {
			call, giveUp := w.startFaulty()
			w.read()
			giveUp()
			w.want(call, "gave up")
			w.read("a1")
			w.calls("b", "b2")
		},
		"reorder method=tools/call wait=1h": func(w *wrapped) {
			call, _ := w.startFaulty()
			w.calls("b", "b2")
			w.want(call, "a1")
			w.read("b2", "a1")
		},
		"swap-ids method=tools/call wait=1h": func(w *wrapped) {
			call, _ := w.startFaulty()
			w.calls("b", "a1")
			w.want(call, "b2")
		},
		"duplicate tool=a": func(w *wrapped) {
			w.calls("a", "a1")
			w.calls("b", "b2")
			w.read("a1", "a1", "b2")
		},
	} {
		t.Run(strings.Fields(spec)[0], func(t *testing.T) {
			t.Parallel()
			play(wrap(t, t.TempDir(), "--fault", spec))
		})
	}
}
