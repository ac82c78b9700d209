package proxy_test

import (
	"bufio"
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const farSession = "5f1c0e7a9b3d4c68a2e47b90d1f3c685"

// bridgedToHTTP returns a bridge whose server is on HTTP, and is given each request's message.
func bridgedToHTTP(t *testing.T, opts proxy.Options, handle func(http.ResponseWriter, *http.Request, wire.Message)) bridged {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) { handle(w, r, wire.Parse(readAll(t, r.Body))) })
	opts.Target = proxy.Target{URL: url + "/far", Bridge: true}
	r := newRig(t, opts)
	return bridged{rig: r, url: r.listen() + "/mcp"}
}

// failingServer has sessions. It answers its first ping, and fails each later one in another way.
func failingServer(deleted chan<- string) func(http.ResponseWriter, *http.Request, wire.Message) {
	return func(w http.ResponseWriter, r *http.Request, m wire.Message) {
		switch {
		case r.Method == http.MethodDelete:
			deleted <- r.Header.Get(wire.SessionHeader)
		case r.Method == http.MethodGet:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case m.Method == "initialize":
			w.Header().Set(wire.SessionHeader, farSession)
			reply(w, welcome)
		case m.ID == "":
			w.WriteHeader(http.StatusAccepted)
		case m.ID == "1":
			stream(w)
			flushed(w, "id: far-1\ndata:\n\nid: far-2\nretry: 77\ndata: "+pong(1)+"\n\n")
		case m.ID == "2":
			http.Error(w, "out of order", http.StatusInternalServerError)
		case m.ID == "3":
			http.Error(w, wire.BuildError("null", wire.CodeSessionNotFound, "gone", ""), http.StatusBadRequest)
		case m.ID == "4":
			stream(w)
		default:
			panic(http.ErrAbortHandler)
		}
	}
}

func nextMessage(t *testing.T, events *bufio.Reader) wire.Message {
	t.Helper()
	for {
		if e := nextEvent(t, events); e.IsMessage() {
			return wire.Parse(e.Data)
		}
	}
}

func TestTheFarHalfsErrorsAreTheProxys(t *testing.T) {
	t.Parallel()
	// Each kind of client makes the handshake, and returns its way to make a request.
	for name, connect := range map[string]func(*testing.T, bridged) func(string) wire.Message{
		"Streamable HTTP": func(t *testing.T, b bridged) func(string) wire.Message {
			resp := send(t, "POST", b.url, initialize)
			readAll(t, resp.Body)
			session := []string{wire.SessionHeader, resp.Header.Get(wire.SessionHeader), wire.VersionHeader, "2025-11-25"}
			send(t, "POST", b.url, initialized, session...)
			return func(request string) wire.Message {
				return nextMessage(t, bufio.NewReader(send(t, "POST", b.url, request, session...).Body))
			}
		},
		"HTTP+SSE": func(t *testing.T, b bridged) func(string) wire.Message {
			origin := strings.TrimSuffix(b.url, "/mcp")
			events := bufio.NewReader(send(t, "GET", origin+"/sse", "").Body)
			endpoint := origin + nextEvent(t, events).Data
			ask := func(request string) wire.Message {
				send(t, "POST", endpoint, request)
				return nextMessage(t, events)
			}
			ask(initialize)
			send(t, "POST", endpoint, initialized)
			return ask
		},
	} {
		t.Run(name, func(t *testing.T) {
			deleted := make(chan string, 1)
			b := bridgedToHTTP(t, proxy.Options{Grace: testkit.Patience}, failingServer(deleted))
			ask := connect(t, b)
			if m := ask(ping(1)); m.Raw != pong(1) {
				t.Errorf("got %s", m.Raw)
			}
			var failures []string
			for i, cause := range []string{"500 Internal Server Error: out of order", `"code":-32001`, "without an answer", "cannot reach"} {
				m := ask(ping(i + 2))
				if m.ID != wire.Parse(ping(i+2)).ID || !strings.Contains(m.Error, cause) {
					t.Errorf("got %s, want an error about %s", m.Raw, cause)
				}
				failures = append(failures, m.Raw)
			}
			b.wantFindings("connect.broken", "connect.broken", "connect.refused")
			if id := <-deleted; id != farSession {
				t.Errorf("the session that was deleted is %q", id)
			}
			if !slices.Equal(b.messages(wire.Proxy), failures) || !slices.Equal(b.messages(wire.Server), []string{welcome, pong(1)}) {
				t.Errorf("recorded from the proxy %q, and from the server %q", b.messages(wire.Proxy), b.messages(wire.Server))
			}
			for _, ofTheFarHalf := range []string{farSession, `"url":"/far"`, "far-1", "far-2", `"retry"`} {
				for line := range strings.Lines(b.recording.String()) {
					isOwn := strings.Contains(line, `"type":"bridge.`) || strings.Contains(line, `"type":"http.failure"`)
					if strings.Contains(line, ofTheFarHalf) && !isOwn {
						t.Errorf("the recording has %s among the client's exchanges", ofTheFarHalf)
					}
				}
			}
			request, response := b.seen(wire.EventBridgeRequest)[0], b.seen(wire.EventBridgeResponse)[0]
			if request.URL != "/far" || response.Stream != request.Stream || response.Header.Get(wire.SessionHeader) != farSession {
				t.Errorf("the far half's handshake is recorded as %+v and %+v", request, response)
			}
		})
	}
}

func TestCallersWhoShareTheFarHalfKeepTheirIDs(t *testing.T) {
	t.Parallel()
	arrived, left := make(chan struct{}), make(chan struct{})
	b := bridgedToHTTP(t, proxy.Options{Grace: testkit.Patience}, func(w http.ResponseWriter, r *http.Request, m wire.Message) {
		if m.Param("arguments.text").Str != "first" {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		close(arrived)
		<-r.Context().Done()
		close(left)
	})
	first, headers := modernCall("first")
	second, _ := modernCall("second")
	leaving, leave := context.WithCancel(t.Context())
	gone := b.post(leaving, first, headers...)
	<-arrived
	if m := wire.Parse(readAll(t, send(t, "POST", b.url, second, headers...).Body)); m.ID != "1" || !strings.Contains(m.Error, "503") {
		t.Errorf("the second caller got %s", m.Raw)
	}
	leave()
	<-gone
	<-left
	b.wantFindings("connect.gateway")
}

func TestAClientCanLeaveAHandshakeThatTheFarServerNeverAnswers(t *testing.T) {
	t.Parallel()
	arrived, left := make(chan struct{}), make(chan struct{})
	b := bridgedToHTTP(t, proxy.Options{Grace: 50 * time.Millisecond}, func(_ http.ResponseWriter, r *http.Request, m wire.Message) {
		if m.Method == "initialize" {
			close(arrived)
			<-r.Context().Done()
			close(left)
		}
	})
	leaving, leave := context.WithCancel(t.Context())
	gone := b.post(leaving, initialize)
	<-arrived
	leave()
	<-gone
	<-left
}

func TestAnErrorOfTheProxysHasTheClientsIDAndMeetsNoFault(t *testing.T) {
	t.Parallel()
	faults := []string{"rename-id as=string", "drop from=server"}
	refuse := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }

	conn, err := newRig(t, proxy.Options{Target: proxy.Target{URL: serve(t, refuse)}, Faults: faults}).Dial(nil)
	if err != nil {
		t.Fatal(err)
	}
	client := script{t, conn}
	client.say(ping(1))
	if m := client.hear(); m.ID != "1" || m.Error == "" {
		t.Errorf("a client with one connection got %s", m.Raw)
	}

	b := bridgedToHTTP(t, proxy.Options{Faults: faults}, func(w http.ResponseWriter, r *http.Request, _ wire.Message) { refuse(w, r) })
	call, headers := modernCall("hi")
	if m := wire.Parse(readAll(t, send(t, "POST", b.url, call, headers...).Body)); m.ID != "1" || m.Error == "" {
		t.Errorf("a client on HTTP got %s", m.Raw)
	}
	b.wantFindings("connect.refused")
}

func TestANotificationIsAcceptedWhileTheFarServerHoldsUpTheHandshake(t *testing.T) {
	t.Parallel()
	proceed, arrived := make(chan struct{}), make(chan string, 4)
	b := bridgedToHTTP(t, proxy.Options{Grace: testkit.Patience}, func(w http.ResponseWriter, r *http.Request, m wire.Message) {
		switch {
		case r.Method != http.MethodPost:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case m.Method == "initialize":
			<-proceed
			reply(w, welcome)
		default:
			arrived <- m.Raw
			w.WriteHeader(http.StatusAccepted)
		}
	})
	origin := strings.TrimSuffix(b.url, "/mcp")
	b.url = origin + nextEvent(t, bufio.NewReader(send(t, "GET", origin+"/sse", "").Body)).Data
	notifications := []string{initialized, `{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}`}
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	for _, raw := range append([]string{initialize}, notifications...) {
		resp := <-b.post(ctx, raw)
		if resp == nil || resp.StatusCode != http.StatusAccepted {
			close(proceed)
			t.Fatalf("%s was not accepted", raw)
		}
		resp.Body.Close()
	}
	close(proceed)
	for _, want := range notifications {
		if got := <-arrived; got != want {
			t.Errorf("the server got %s, want %s", got, want)
		}
	}
}

func TestTheCodeOfAFarRefusalWithoutAnIDIsJudged(t *testing.T) {
	t.Parallel()
	b := bridgedToHTTP(t, proxy.Options{}, func(w http.ResponseWriter, _ *http.Request, m wire.Message) {
		switch m.Param("arguments.text").Str {
		case "refuse":
			http.Error(w, wire.BuildError("null", wire.CodeResourceNotFound, "no", ""), http.StatusBadRequest)
		case "break":
			http.Error(w, "out of order", http.StatusInternalServerError)
		default:
			reply(w, echoed(m.ID, "hi"))
		}
	})
	var answers []string
	for _, text := range []string{"hi", "refuse", "break"} {
		call, headers := modernCall(text)
		answers = append(answers, readAll(t, send(t, "POST", b.url, call, headers...).Body))
	}
	findings := b.Close().Findings
	b.wantFindings("rpc.reserved-code", "connect.broken", "connect.refused")
	if len(findings) == 0 || findings[0].Side != wire.Server {
		t.Errorf("found %+v", findings)
	}
	if !slices.Equal(b.messages(wire.Server), answers[:2]) || !slices.Equal(b.messages(wire.Proxy), answers[2:]) {
		t.Errorf("recorded from the server %q, and from the proxy %q", b.messages(wire.Server), b.messages(wire.Proxy))
	}
}
