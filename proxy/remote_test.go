package proxy_test

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// dialled returns a client with one connection, bridged to an HTTP server that is given each request's message.
func dialled(t *testing.T, handle func(w http.ResponseWriter, r *http.Request, m wire.Message)) (*rig, script) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, r *http.Request) { handle(w, r, wire.Parse(readAll(t, r.Body))) })
	return dial(t, url+"/mcp")
}

func dial(t *testing.T, url string) (*rig, script) {
	r := newRig(t, proxy.Options{Target: proxy.Target{URL: url, Header: http.Header{"Authorization": {"Bearer token"}}}, Grace: testkit.Patience})
	near, far := proxy.Pipe()
	done := make(chan error)
	go func() { done <- r.Serve(t.Context(), far) }()
	t.Cleanup(func() {
		near.Close()
		if <-done != nil {
			t.Error("the session failed")
		}
	})
	return r, script{t, near}
}

func (s script) finish() {
	s.t.Helper()
	if err := s.Conn.(interface{ CloseWrite() error }).CloseWrite(); err != nil {
		s.t.Fatal(err)
	}
	if extra, err := s.Read(); err == nil {
		s.t.Fatalf("then %s", extra)
	}
}

func TestTheBridgeKeepsALegacySession(t *testing.T) {
	var log testkit.Buffer
	r, client := dialled(t, func(w http.ResponseWriter, r *http.Request, m wire.Message) {
		resume := r.Header.Get("Last-Event-ID")
		fmt.Fprintln(&log, r.Method, m.Method, resume, r.Header.Get("Mcp-Session-Id"), r.Header.Get("Mcp-Protocol-Version"), r.Header.Get("Authorization"))
		switch {
		case m.Method == "initialize":
			w.Header().Set("Mcp-Session-Id", "5f1c0e7a9b3d4c68a2e47b90d1f3c685")
			reply(w, welcome)
		case m.Method == "ping":
			stream(w)
			flushed(w, "id: 7\nretry: 10\ndata:\n\n")
		case resume != "":
			stream(w)
			flushed(w, "id: 8\ndata: {\ndata: "+pong(1)[1:]+"\n\n")
		case r.Method == http.MethodGet:
			stream(w)
			flushed(w, "data: "+changed+"\n\n")
			<-r.Context().Done()
		default:
			w.WriteHeader(http.StatusAccepted)
		}
	})
	client.say(initialize, initialized)
	client.want(welcome)
	client.want(changed)
	client.say(ping(1))
	client.want("{\n" + pong(1)[1:])
	client.finish()
	const session = " 5f1c0e7a9b3d4c68a2e47b90d1f3c685 2025-11-25 Bearer token\n"
	if want := "POST initialize    Bearer token\nPOST notifications/initialized " + session + "GET  " + session + "POST ping " + session +
		"GET  7" + session + "DELETE  " + session; log.String() != want {
		t.Errorf("the server saw\n%swant\n%s", &log, want)
	}
	r.wantNoFindings()
}

func TestTheBridgeSpeaksModern(t *testing.T) {
	headers, left := make(chan http.Header, 1), make(chan struct{})
	var up atomic.Bool
	r, client := dialled(t, func(w http.ResponseWriter, r *http.Request, m wire.Message) {
		if !up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		if m.Method == "tools/list" {
			reply(w, `{"jsonrpc":"2.0","id":`+string(m.ID)+`,"result":{"tools":[{"name":"echo","inputSchema":{"properties":{"text":{"x-mcp-header":"Text"}}}}]}}`)
			return
		}
		headers <- r.Header
		<-r.Context().Done()
		close(left)
	})
	call, want := modernCall("é")
	client.say(call) // a listing that fails must not count as an empty one
	client.hear()
	up.Store(true)
	client.say(call)
	h := <-headers
	for want = append(want, "Mcp-Param-Text", "=?base64?w6k=?="); len(want) > 0; want = want[2:] {
		if h.Get(want[0]) != want[1] {
			t.Errorf("%s is %q, want %q", want[0], h.Get(want[0]), want[1])
		}
	}
	client.say(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	<-left
	client.finish()
	r.wantFindings("connect.gateway")
}

func TestAFailedPostBecomesAnError(t *testing.T) {
	_, client := dialled(t, func(w http.ResponseWriter, r *http.Request, m wire.Message) {
		switch m.ID {
		case "1":
			http.Error(w, "out of order", http.StatusInternalServerError)
		case "2":
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprint(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-32001,"message":"Session not found"}}`)
		case "3":
			stream(w)
		case "4":
			panic(http.ErrAbortHandler)
		case "5":
			w.WriteHeader(http.StatusAccepted)
		case "6":
			http.Redirect(w, r, "https://elsewhere.invalid/mcp", http.StatusMovedPermanently)
		case "7":
			stream(w)
			flushed(w, "data: keep-alive\n\n")
		}
	})
	for i, cause := range []string{"500 Internal Server Error: out of order", `-32001,"message":"mcpmitm: the server answered HTTP 404`, "without an answer", "EOF", "without an answer", "redirects"} {
		client.say(ping(i + 1))
		if m := client.hear(); m.ID != wire.ID(fmt.Sprint(i+1)) || !strings.Contains(m.Error, cause) {
			t.Errorf("got %s, want an error about %s", m.Raw, cause)
		}
	}
	client.say(ping(7))
	client.want("keep-alive")
	if m := client.hear(); m.ID != "7" || !strings.Contains(m.Error, "without an answer") {
		t.Errorf("after noise, got %s", m.Raw)
	}
	r, client := dial(t, "http://"+testkit.DeadAddress(t))
	client.say(initialize)
	if m := client.hear(); !strings.Contains(m.Error, "refused") {
		t.Errorf("got %s", m.Raw)
	}
	client.finish()
	r.wantFindings("connect.unreachable")
}

func TestTheBridgeFallsBackToHTTPAndSSE(t *testing.T) {
	answers := make(chan string)
	r, client := dialled(t, func(w http.ResponseWriter, r *http.Request, m wire.Message) {
		switch {
		case r.Method == http.MethodGet:
			stream(w)
			flushed(w, "event: endpoint\ndata: /messages?session=1\n\n")
			flushed(w, "data: "+<-answers+"\n\n")
			<-answers
		case r.URL.Path != "/messages":
			w.WriteHeader(http.StatusMethodNotAllowed)
		case m.Method == "initialize":
			answers <- welcome
			w.WriteHeader(http.StatusAccepted)
		case m.Method == "ping":
			close(answers)
			fallthrough
		default:
			w.WriteHeader(http.StatusAccepted)
		}
	})
	client.say(initialize, initialized, ping(1))
	client.want(welcome)
	if m := client.hear(); !strings.Contains(m.Error, "closed its event stream") {
		t.Errorf("got %s", m.Raw)
	}
	if _, err := client.Read(); err == nil || len(r.messages(wire.Client)) != 3 {
		t.Errorf("the session went on, or was recorded as %q", r.messages(wire.Client))
	}
}

func TestTwoRequestsWithOneIDGetTwoAnswers(t *testing.T) {
	arrived, answer := make(chan struct{}), make(chan struct{})
	_, client := dialled(t, func(w http.ResponseWriter, _ *http.Request, m wire.Message) {
		if m.ID == "1" {
			arrived <- struct{}{}
			<-answer
		}
		reply(w, `{"jsonrpc":"2.0","id":`+string(m.ID)+`,"result":{}}`)
	})
	client.say(ping(1), ping(1))
	<-arrived
	<-arrived
	for range 2 {
		answer <- struct{}{}
		client.want(pong(1))
	}
	client.say(ping(2))
	client.want(pong(2))
	client.finish()
}

func TestAnAnswerThatIsTooLargeToCrossBecomesAnError(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		readAll(t, r.Body)
		stream(w)
		flushed(w, `data: {"jsonrpc":"2.0","id":1,"result":{"a":"`+strings.Repeat("x", 5000)+"\"}}\n\n")
		<-r.Context().Done()
	})
	conn, err := newRig(t, proxy.Options{Target: proxy.Target{URL: url}, MaxMessage: 1000}).Dial(nil)
	if err != nil {
		t.Fatal(err)
	}
	client := script{t, conn}
	client.say(ping(1))
	if m := client.hear(); m.ID != "1" || !strings.Contains(m.Error, "--max-message") {
		t.Errorf("got %s", m.Raw)
	}
}

func TestTheGetStreamOutlivesRefusals(t *testing.T) {
	var gets atomic.Int32
	_, client := dialled(t, func(w http.ResponseWriter, r *http.Request, m wire.Message) {
		switch {
		case m.Method == "initialize":
			reply(w, welcome)
		case r.Method != http.MethodGet:
			w.WriteHeader(http.StatusAccepted)
		case gets.Add(1) == 1:
			stream(w)
			flushed(w, "id: 1\nretry: 0\ndata:\n\n")
		case gets.Load() == 2:
			w.WriteHeader(http.StatusBadGateway)
		case r.Header.Get("Last-Event-ID") != "":
			w.WriteHeader(http.StatusBadRequest)
		default:
			stream(w)
			flushed(w, "data: "+changed+"\n\n")
			<-r.Context().Done()
		}
	})
	client.say(initialize, initialized)
	client.want(welcome)
	client.want(changed)
}

func TestAClientLearnsHowHTTPFailedIt(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch m := wire.Parse(readAll(t, r.Body)); m.ID {
		case "1":
			w.Header().Set("Retry-After", "3")
			w.WriteHeader(http.StatusTooManyRequests)
		case "2":
			stream(w)
		case "3":
			panic(http.ErrAbortHandler)
		default:
			reply(w, wire.BuildError(m.ID, wire.CodeServerError, "mcpmitm: or so it says", ""))
		}
	})
	conn, err := newRig(t, proxy.Options{Target: proxy.Target{URL: url}}).Dial(nil)
	if err != nil {
		t.Fatal(err)
	}
	client := script{t, conn}
	for i, want := range []proxy.Failure{{Status: 429, RetryAfter: "3"}, {Dropped: true}, {Unreached: "EOF"}, {}} {
		client.say(ping(i + 1))
		id := string(client.hear().ID)
		if got := conn.Failure(id); got != want {
			t.Errorf("request %s: got %+v, want %+v", id, got, want)
		}
		if err := conn.HTTPError(id); err != nil {
			t.Errorf("request %s: told again of %v", id, err)
		}
	}
}

func TestAnOwnRequestToADeadServerFailsWithItsCause(t *testing.T) {
	t.Parallel()
	url := "http://" + testkit.DeadAddress(t) + "/mcp"
	r := newRig(t, proxy.Options{Target: proxy.Target{URL: url}})
	_, err := mcphttp.Do(t.Context(), r, http.MethodPost, url, http.Header{}, ping(1))
	if !errors.As(err, new(*mcphttp.UnreachableError)) || !errors.As(err, new(*net.OpError)) {
		t.Errorf("got %v", err)
	}
}
