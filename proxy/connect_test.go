package proxy_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// httpModes are the ways to an HTTP server. Each returns its proxy, and a function that sends a message and awaits the outcome.
var httpModes = map[string]func(t *testing.T, url string) (*rig, func(string)){
	"reverse proxy": func(t *testing.T, url string) (*rig, func(string)) {
		return overHTTP(t, proxy.Target{URL: url})
	},
	"bridge from HTTP": func(t *testing.T, url string) (*rig, func(string)) {
		return overHTTP(t, proxy.Target{URL: url, Bridge: true})
	},
	"bridge from stdio": func(t *testing.T, url string) (*rig, func(string)) {
		r, client := dial(t, url)
		return r, func(message string) {
			client.say(message)
			if message != initialized {
				client.hear()
			}
		}
	},
}

func overHTTP(t *testing.T, target proxy.Target) (*rig, func(string)) {
	r := newRig(t, proxy.Options{Target: target})
	front := r.listen() + "/mcp"
	var headers []string
	return r, func(message string) {
		if resp, err := try(t, "POST", front, message, headers...); err == nil {
			_, _ = io.Copy(io.Discard, resp.Body) // it may be cut
			if id := resp.Header.Get(wire.SessionHeader); id != "" {
				headers = []string{wire.SessionHeader, id, wire.VersionHeader, "2025-11-25"}
			}
		}
	}
}

func (r *rig) wantFindings(ids ...string) {
	r.t.Helper()
	var got []string
	for _, f := range r.Close().Findings {
		got = append(got, f.ID)
	}
	if !slices.Equal(got, ids) {
		r.t.Errorf("found %q, want %q", got, ids)
	}
}

// wantOneFinding demands a single finding that has the text in "ID: MESSAGE | SAID".
func (r *rig) wantOneFinding(text string) {
	r.t.Helper()
	var got []string
	for _, f := range r.Close().Findings {
		got = append(got, fmt.Sprintf("%s: %s | %s", f.ID, f.Message, f.Said))
	}
	if len(got) != 1 || !strings.Contains(got[0], text) {
		r.t.Errorf("got %q, want %q", got, text)
	}
}

// waitForEnds waits until the proxy has recorded the end of each POST, which may follow the client's answer.
func (r *rig) waitForEnds(t *testing.T) {
	testkit.Eventually(t, "the ends", func() bool { return len(r.seen(wire.EventStreamClose)) >= len(r.seen(wire.EventHTTPRequest)) })
}

func TestAFailureToConnectIsExplainedInEveryMode(t *testing.T) {
	t.Parallel()
	answering := func(status int, contentType, body string) string {
		return serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		})
	}
	secure := httptest.NewUnstartedServer(nil)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	t.Cleanup(secure.Close)
	missing := answering(404, "text/plain", "nothing here")
	for want, origin := range map[string]string{
		"connect.unreachable: the server could not be reached: the connection was refused": "http://" + testkit.DeadAddress(t),
		"its TLS certificate is not trusted":                                               secure.URL,
		"the URL has https, but that port speaks plain HTTP":                               strings.Replace(missing, "http", "https", 1),
		"POST /mcp got 404 Not Found, so no MCP server is at that path | nothing here":     missing,
		"a web page, not by an MCP server | Welcome":                                       answering(200, "text/html", "<h1>Welcome</h1>"),
		"answered 502 Bad Gateway to the handshake | no upstream":                          answering(502, "text/plain", "no upstream"),
		"no later request succeeded | expired":                                             answering(401, "application/json", `{"error":"expired"}`),
		"it does not allow the request's Host | Invalid Host: a": answering(403, "application/json",
			wire.BuildError("null", wire.CodeServerError, "Invalid Host: a", "")),
	} {
		for mode, connect := range httpModes {
			t.Run(mode, func(t *testing.T) {
				r, say := connect(t, origin+"/mcp")
				say(initialize)
				r.waitForEnds(t)
				r.wantOneFinding(want)
			})
		}
	}
}

func TestAFailedCallIsExplainedInEveryMode(t *testing.T) {
	t.Parallel()
	refusing := func(status int, text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, text, status) }
	}
	cutting := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for want, fail := range map[string]http.HandlerFunc{
		"connect.broken: the server cut the connection during":                    cutting,
		"connect.broken: the server answered 500":                                 refusing(500, "oops"),
		"status 404; the client did not start a new one | Session not found":      refusing(404, "Session not found"),
		"; the client did not start a new one | Bad Request: No valid session ID": refusing(400, "Bad Request: No valid session ID"),
	} {
		for mode, connect := range httpModes {
			t.Run(mode, func(t *testing.T) {
				var opened atomic.Bool
				r, say := connect(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
					switch m := wire.Parse(readAll(t, r.Body)); {
					case r.Method != http.MethodPost:
						w.WriteHeader(http.StatusMethodNotAllowed)
					case m.Kind == wire.Notification:
						w.WriteHeader(http.StatusAccepted)
					case opened.CompareAndSwap(false, true):
						w.Header().Set(wire.SessionHeader, farSession)
						reply(w, welcome)
					default:
						fail(w, r)
					}
				})+"/mcp")
				say(initialize)
				say(initialized)
				say(ping(1))
				r.waitForEnds(t)
				r.wantOneFinding(want)
			})
		}
	}
}

func TestARefusalIsReportedLiveOnceNoFallBackHasCome(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, proxy.Options{Target: proxy.Target{Handler: http.NotFoundHandler()}})
		r.ServeHTTP(httptest.NewRecorder(), request(t, "POST", "http://localhost/mcp", initialize))
		time.Sleep(9 * time.Second)
		if early := r.seen(wire.EventFinding); len(early) > 0 {
			t.Errorf("before a fall-back could come: %+v", early[0].Finding)
		}
		time.Sleep(2 * time.Second)
		if found := r.seen(wire.EventFinding); len(found) != 1 || found[0].Finding.ID != "connect.wrong-url" {
			t.Errorf("then: %+v", found)
		}
	})
}

func TestAClientThatSpeaksTLSToThePlainPortIsExplained(t *testing.T) {
	r := newRig(t, proxy.Options{Target: proxy.Target{URL: "http://127.0.0.1:1/mcp"}})
	resp, err := http.Get(strings.Replace(r.listen(), "http:", "https:", 1))
	if err == nil {
		resp.Body.Close()
		t.Fatal("TLS succeeded")
	}
	r.wantOneFinding("connect.unreachable: a client spoke TLS to mcpmitm")
}

func TestAnAccountQuotesNothingThatIsToBeRedacted(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "no account ACME-42", http.StatusInternalServerError)
	}))
	defer server.Close()
	r := newRig(t, proxy.Options{Target: proxy.Target{URL: server.URL}, Redact: []string{"ACME-[0-9]+"}})
	if _, err := try(t, "POST", r.listen(), initialize); err != nil {
		t.Fatal(err)
	}
	account := r.Close().Accounts[0]
	if account.Outcome != wire.OutcomeFailed || strings.Contains(account.String(), "ACME") {
		t.Errorf("the account is: %s", account)
	}
}
