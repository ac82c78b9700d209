package torture_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var quick = words("--quick", "--concurrency", "4", "--timeout", "60")

func TestAQuickRunSendsTenCallAndCancelPairsInARow(t *testing.T) {
	t.Parallel()
	const diesOfPairs = `while read -r line; do
		case $line in *tools/call*) seen=${seen}c;; *notifications/cancelled*) seen=${seen}x;; esac
		case $seen in *cxcxcxcxcxcxcxcxcxcx) break;; esac
		printf '%s\n' "$line"
	done | "$0" demo server`
	o := torture(t, quick, words("--probe", "cancel", "--tool", "echo", "--", testkit.Tool(t, "sh"), "-c", diesOfPairs, testkit.Binary(t)))
	o.expect(t, "torture.crash")
}

// sharedGateway is an HTTP+SSE gateway with one server behind it, which gives every response to every client.
func sharedGateway() http.Handler {
	var streams sync.Map
	server := &plain{tools: tools{"echo": echo}}
	session := fmt.Sprintf("mcp-session-%032x", 0)
	server.sessions.Store(session, true)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		events := make(chan wire.SSE, 1000)
		streams.Store(events, true)
		defer streams.Delete(events)
		events <- wire.SSE{Name: "endpoint", Data: "/message?session=" + rand.Text()}
		w.Header().Set("Content-Type", "text/event-stream")
		for {
			select {
			case e := <-events:
				fmt.Fprint(w, e)
				w.(http.Flusher).Flush()
			case <-r.Context().Done():
				return
			}
		}
	})
	mux.HandleFunc("POST /message", func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Mcp-Session-Id", session)
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, r)
		for events := range streams.Range {
			if answer.Body.Len() > 0 {
				events.(chan wire.SSE) <- wire.SSE{Data: answer.Body.String()}
			}
		}
		w.WriteHeader(http.StatusAccepted)
	})
	return mux
}

func TestAQuickRunCatchesAGatewayThatSharesResponses(t *testing.T) {
	t.Parallel()
	o := torture(t, quick, words("--probe", "crosstalk", "--revision", "2025-06-18"), serve(t, sharedGateway()))
	if !slices.Contains(o.ids(), "leak.cross-session-response") || o.Code != 1 {
		t.Errorf("exit %d\n%s", o.Code, o.Stderr)
	}
}
