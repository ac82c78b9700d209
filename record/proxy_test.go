package record_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}` + "\n"

// recordRun returns what the client got, what was logged and what was recorded.
func recordRun(t *testing.T, args ...string) (got, log, recording string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.jsonl")
	result := testkit.Run(t, ping, append([]string{"--log-level", "debug", "--record", path}, args...)...)
	file, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err, result.Stderr)
	}
	return result.Stdout, result.Stderr, string(file)
}

func TestCredentialsReachTheServerAndNotTheRecording(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Set-Cookie", "id=s3cret-cookie; HttpOnly")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":1,"result":{"saw":"%s %s %s"}}`, r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"), r.URL.RawQuery)
	}))
	defer server.Close()
	got, log, recording := recordRun(t, "--url", server.URL+"/mcp?token=s3cret-query", "--bearer", "s3cret-bearer", "--header", "X-Api-Key: s3cret-key")
	if !strings.Contains(got, "Bearer s3cret-bearer s3cret-key token=s3cret-query") {
		t.Errorf("the client got %s", got)
	}
	if strings.Contains(log+recording, "s3cret") || !strings.Contains(recording, `"saw":"Bearer REDACTED-`) {
		t.Error(log, recording)
	}
}

func TestAServerThatPrintsItsArguments(t *testing.T) {
	t.Parallel()
	_, log, recording := recordRun(t, "--", testkit.Tool(t, "sh"), "-c", `echo "using $1" >&2; cat >/dev/null`, "--token", "s3cret-argument")
	if !strings.Contains(log, "using s3cret-argument") || strings.Contains(recording, "s3cret") || !strings.Contains(recording, "using REDACTED-") {
		t.Error(log, recording)
	}
}
