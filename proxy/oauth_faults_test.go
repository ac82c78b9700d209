package proxy_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const refreshForm = "grant_type=refresh_token&refresh_token=the-old-refresh-token"

// signInFront is a proxy before a server that counts its refreshes.
type signInFront struct {
	*rig
	origin    string
	transport *http.Transport
	refreshes atomic.Int32
}

func newSignInFront(t *testing.T, forward bool, faults ...string) *signInFront {
	f := &signInFront{transport: plain}
	f.origin = serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if string(body) == refreshForm {
			f.refreshes.Add(1)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token":"the-new-access-token"}`)
	})
	if forward {
		var address string
		f.rig, address = forwardProxy(t, "127.0.0.1", tls.Certificate{})
		f.transport = &http.Transport{Proxy: http.ProxyURL(&url.URL{Host: address}), DisableKeepAlives: true}
	} else {
		f.rig = newRig(t, proxy.Options{Target: proxy.Target{URL: f.origin + "/mcp"}})
		f.origin = f.listen()
	}
	for _, spec := range faults {
		if _, err := f.AddFault(spec); err != nil {
			t.Fatal(err)
		}
	}
	return f
}

// post returns the status and the body, or "broken".
func (f *signInFront) post(ctx context.Context, form string) string {
	r, _ := http.NewRequestWithContext(ctx, http.MethodPost, f.origin+"/token", strings.NewReader(form))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := f.transport.RoundTrip(r)
	if err != nil {
		return "broken"
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return fmt.Sprint(resp.StatusCode, " ", string(body))
}

const tokenReply = `200 {"access_token":"the-new-access-token"}`

func TestFaultsAimedAtAStep(t *testing.T) {
	for _, c := range []struct {
		spec, want string
		ran        int32
	}{
		{"delay by=10ms", tokenReply, 1},
		{"delay by=10ms on=request", tokenReply, 1},
		{"status code=400 body=no", "400 no", 0},
		{"status code=504 on=response", "504 ", 1},
		{"cut", "broken", 1},
		{"cut on=request as=reset", "broken", 0},
		{"timeout", "waits", 1},
		{"drop on=request", "waits", 0},
	} {
		for _, forward := range []bool{false, true} {
			t.Run(fmt.Sprint(c.spec, " forward=", forward), func(t *testing.T) {
				t.Parallel()
				f := newSignInFront(t, forward, c.spec+" step=refresh times=1")
				if got := f.post(t.Context(), "grant_type=authorization_code"); got != tokenReply {
					t.Errorf("another step got %s", got)
				}
				ctx, leave := context.WithCancel(t.Context())
				defer leave()
				outcome := make(chan string, 1)
				go func() { outcome <- f.post(ctx, refreshForm) }()
				for len(f.seen(wire.EventFault)) == 0 {
					time.Sleep(time.Millisecond)
				}
				want := c.want
				if want == "waits" {
					want = "broken"
					f.post(t.Context(), "grant_type=authorization_code") // gives an answer the time to come
					if len(outcome) > 0 {
						t.Error("the client was not left waiting")
					}
					leave()
				}
				if got := <-outcome; got != want || f.refreshes.Load() != c.ran {
					t.Errorf("got %s, and the server refreshed %d times", got, f.refreshes.Load())
				}
				if got := f.post(t.Context(), refreshForm); got != tokenReply {
					t.Errorf("the next refresh got %s", got)
				}
				summary := f.Close()
				if len(summary.Faults) != 1 || len(summary.Findings) > 0 || strings.Contains(f.recording.String(), "the-new-access-token") {
					t.Errorf("firings %v, findings %v, recording:\n%s", summary.Faults, summary.Findings, f.recording.String())
				}
			})
		}
	}
}

func TestAFaultWithoutAStepLeavesASignInAlone(t *testing.T) {
	f := newSignInFront(t, false, "drop", "drop on=request", "status", "cut", "expire-token", "drop step=registration")
	if got := f.post(t.Context(), refreshForm); got != tokenReply {
		t.Errorf("got %s", got)
	}
	if summary := f.Close(); len(summary.Faults) > 0 || !strings.Contains(fmt.Sprint(summary.Unfired), "no sign-in took the step registration") {
		t.Errorf("fired %v, and not %v", summary.Faults, summary.Unfired)
	}
}

func TestAnExpiredTokenGetsTheServersChallenge(t *testing.T) {
	for _, clientSawIt := range []bool{true, false} {
		var tokenless atomic.Int32
		server := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "" {
				t.Error("a refused request reached the server")
			}
			tokenless.Add(1)
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="https://a.test/metadata"`)
			w.WriteHeader(http.StatusUnauthorized)
		})
		front := newRig(t, proxy.Options{Target: proxy.Target{URL: server + "/mcp"}, Faults: []string{"expire-token"}}).listen()
		if clientSawIt {
			send(t, "POST", front+"/mcp", ping(1))
		}
		for id := 2; id <= 3; id++ {
			resp := send(t, "POST", front+"/mcp", ping(id), "Authorization", "Bearer the-access-token")
			challenge := resp.Header.Get("WWW-Authenticate")
			if resp.StatusCode != http.StatusUnauthorized || !strings.Contains(challenge, `resource_metadata="https://a.test/metadata"`) {
				t.Errorf("got %d with %s", resp.StatusCode, challenge)
			}
		}
		if tokenless.Load() != 1 {
			t.Errorf("the server had %d requests without a token", tokenless.Load())
		}
	}
}
