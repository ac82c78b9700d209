//go:build unix

package gauntlet_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

func TestAServerIsNotBlamedForASessionThatItsClientEnded(t *testing.T) {
	t.Parallel()
	server, _ := url.Parse(testkit.Listen(t, "demo", "server", "--listen", "0").URL)
	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: server.Scheme, Host: server.Host})
	relay.ErrorLog = log.New(io.Discard, "", 0) // the client hangs up on purpose
	relay.ModifyResponse = func(r *http.Response) error {
		if r.StatusCode == http.StatusNotFound { // HTTP+SSE names no status for a session that is over
			r.StatusCode = http.StatusServiceUnavailable
		}
		return nil
	}
	front := httptest.NewServer(testkit.Relay(relay))
	t.Cleanup(front.Close)
	expect(t, "survived", "--judge=server --at=add_numbers --only=rename-id:zero --url="+front.URL+"/sse",
		"--", testkit.Binary(t), "call", "add_numbers", "a=1", "b=2", "--no-record", "--url", "{url}")
}
