//go:build unix

package e2e

import (
	"context"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

const (
	shortGrace = 20 * time.Millisecond
	hungCall   = `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"stuck"}}`
	hello      = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},` +
		`"clientInfo":{"name":"c","version":"1"}}}`
)

// wantFinding demands that the live run and check both tell of a finding, in the same words.
func wantFinding(t *testing.T, recording, liveStderr, id, words string) {
	t.Helper()
	checked := testkit.Run(t, "", "check", "--format", "json", recording)
	message := gjson.Get(checked.Stdout, `findings.#(id=="`+id+`").message`).Str
	if !strings.Contains(message, words) || !strings.Contains(liveStderr, message) {
		t.Errorf("no %s that says %q\ncheck: %s\nlive: %s", id, words, checked.Stdout, liveStderr)
	}
}

func TestAHostStopsAServerThatNeverShookHands(t *testing.T) {
	t.Parallel()
	recording := newRecording(t)
	const script = `read line; echo "Uvicorn running on http://127.0.0.1:8000" >&2; echo; exec sleep 600`
	cmd := proxied(t, script, "--record", recording, "--grace", shortGrace.String())
	var stderr testkit.Buffer
	cmd.Stderr = &stderr
	in, out := started(t, cmd)
	_, _ = io.WriteString(in, hello+"\n")
	line(t, out)
	time.Sleep(shortGrace)
	_ = cmd.Process.Signal(syscall.SIGTERM)
	_ = cmd.Wait()
	wantFinding(t, recording, stderr.String(), "server.unresponsive", "HTTP")
}

func TestAClientDropsACallThatHangs(t *testing.T) {
	t.Parallel()
	ctx, drop := context.WithCancel(t.Context())
	dropped := make(chan struct{})
	server := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		time.Sleep(shortGrace)
		drop()
		<-r.Context().Done()
		close(dropped)
	}))
	recording := newRecording(t)
	front := testkit.Listen(t, "proxy", "--listen", "0", "--url", server.URL+"/mcp", "--record", recording, "--grace", shortGrace.String())
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, front.URL, strings.NewReader(hungCall))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if response, err := http.DefaultClient.Do(request); err == nil {
		response.Body.Close()
		t.Fatalf("got %s", response.Status)
	}
	<-dropped
	testkit.Eventually(t, "the end of the exchange", func() bool {
		recorded, _ := os.ReadFile(recording)
		return strings.Contains(string(recorded), "stream.close")
	})
	front.Stop()
	wantFinding(t, recording, front.Stderr.String(), "rpc.unanswered", "(tools/call stuck) was unanswered when the client closed its POST")
}

func TestAReplayThatMissedFailsItsCheck(t *testing.T) {
	t.Parallel()
	original, replayed := newRecording(t), newRecording(t)
	testkit.Run(t, hello+"\n", "--record", original, "--", testkit.Binary(t), "demo", "server")
	live := testkit.Run(t, hello+"\n"+`{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n"+hungCall+"\n",
		"replay", "--record", replayed, original)
	wantFinding(t, replayed, live.Stderr, "replay.miss", "no tools/call request was recorded")
	if checked := testkit.Run(t, "", "check", replayed); live.Code != 1 || checked.Code != 1 {
		t.Errorf("replay exited %d, and check %d", live.Code, checked.Code)
	}
}
