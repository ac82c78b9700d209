package proxy_test

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

func TestStoppingAForwardProxyIsNotRecordedAsClientsLeaving(t *testing.T) {
	t.Parallel()
	back := serve(t, func(w http.ResponseWriter, r *http.Request) {
		stream(w)
		<-r.Context().Done()
	})
	recording := filepath.Join(t.TempDir(), "run.jsonl")
	forward := testkit.Listen(t, "proxy", "--listen", "0", "--record", recording, "--intercept", back)
	address, _ := url.Parse(forward.URL)
	through := &http.Transport{Proxy: http.ProxyURL(address), DisableKeepAlives: true}
	const streams = 20
	for range streams {
		resp, err := through.RoundTrip(request(t, "GET", back+"/mcp", "", "Mcp-Session-Id", "s"))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
	}
	forward.Stop()
	text, err := os.ReadFile(recording)
	if err != nil || strings.Count(string(text), `"from":"proxy","reason":"shutdown"`) != streams {
		t.Errorf("%v\n%s", err, text)
	}
}
