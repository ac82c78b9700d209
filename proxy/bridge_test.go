package proxy_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// bridged is HTTP clients and scripted servers with a bridge between them.
type bridged struct {
	*rig
	url     string
	servers <-chan script
}

func newBridged(t *testing.T, opts proxy.Options) bridged {
	t.Parallel()
	var b bridged
	opts.Target, b.servers = scriptedServers(t)
	opts.Grace = 50 * time.Millisecond
	b.rig = newRig(t, opts)
	b.url = b.listen() + "/mcp"
	return b
}

// post sends a message whose response has no head until the server speaks.
func (b bridged) post(ctx context.Context, body string, headers ...string) <-chan *http.Response {
	response := make(chan *http.Response, 1)
	go func() {
		resp, _ := plain.RoundTrip(request(b.t, "POST", b.url, body, headers...).WithContext(ctx))
		response <- resp
	}()
	return response
}

// open makes a session, and returns its server and the headers that name it.
func (b bridged) open() (script, []string) {
	b.t.Helper()
	response := b.post(b.t.Context(), initialize)
	server := <-b.servers
	server.want(initialize)
	server.say(welcome)
	resp := <-response
	session := []string{"Mcp-Session-Id", resp.Header.Get("Mcp-Session-Id"), "Mcp-Protocol-Version", "2025-11-25"}
	if body := readAll(b.t, resp.Body); body != welcome || len(session[1]) < 22 {
		b.t.Fatalf("got %s with session id %q", body, session[1])
	}
	if status := send(b.t, "POST", b.url, initialized, session...).StatusCode; status != http.StatusAccepted {
		b.t.Fatalf("a notification got %d", status)
	}
	server.want(initialized)
	return server, session
}

func TestDeleteEndsEverythingOfOneSession(t *testing.T) {
	b := newBridged(t, proxy.Options{MaxSessions: 2})
	server, session := b.open()
	otherServer, other := b.open()
	if full := send(t, "POST", b.url, initialize); full.StatusCode != http.StatusServiceUnavailable {
		t.Errorf("a full table answered %s", full.Status)
	}
	listening, pending := send(t, "GET", b.url, "", session...), send(t, "POST", b.url, ping(1), session...)
	server.want(ping(1))
	if status := send(t, "DELETE", b.url, "", session...).StatusCode; status != http.StatusOK {
		t.Errorf("DELETE got %d", status)
	}
	readAll(t, listening.Body)
	readAll(t, pending.Body)
	if m := server.hear(); m.Cancels() != "1" {
		t.Errorf("the server got %s", m.Raw)
	}
	if _, err := server.Read(); !errors.Is(err, io.EOF) {
		t.Errorf("the server's input did not end: %v", err)
	}
	if status := send(t, "POST", b.url, ping(2), session...).StatusCode; status != http.StatusNotFound {
		t.Errorf("a deleted session got %d", status)
	}
	send(t, "POST", b.url, ping(1), other...)
	otherServer.want(ping(1))
	b.open()
}

func TestABridgeResumesStreams(t *testing.T) {
	b := newBridged(t, proxy.Options{})
	server, session := b.open()
	server.say(changed) // before there is a stream for it
	testkit.Eventually(t, "the notification", func() bool { return len(b.messages(wire.Server)) == 2 })
	call := send(t, "POST", b.url, ping(1), session...)
	server.want(ping(1))
	primed := nextEvent(t, bufio.NewReader(call.Body))
	call.Body.Close()
	testkit.Eventually(t, "the disconnect", func() bool { return len(b.Sessions()[0].Streams) == 0 })
	server.say(pong(1))

	resumed := bufio.NewReader(send(t, "GET", b.url, "", append(session, "Last-Event-ID", primed.ID)...).Body)
	if e := nextEvent(t, resumed); e.Data != pong(1) || e.ID == primed.ID || readAll(t, resumed) != "" {
		t.Errorf("resumed with %+v", e)
	}
	if e := nextEvent(t, bufio.NewReader(send(t, "GET", b.url, "", session...).Body)); e.Data != changed {
		t.Errorf("the GET stream began with %+v", e)
	}
	b.wantNoFindings()
}

func modernCall(text string) (string, []string) {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"text":"` + text + `"},"_meta":{"progressToken":"t",` + modernMeta + `}}}`,
		[]string{"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", "echo"}
}

func echoed(id wire.ID, text string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"resultType":"complete","content":[{"type":"text","text":%q}]}}`, id, text)
}

func TestCallersWithoutASessionGetTheirOwnAnswers(t *testing.T) {
	b := newBridged(t, proxy.Options{})
	progress := func(token string) string {
		return `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":` + token + `,"progress":1}}`
	}
	first, headers := modernCall("first")
	second, _ := modernCall("second")
	third, _ := modernCall("third")
	leaving, leave := context.WithCancel(t.Context())
	gone := b.post(leaving, first, headers...)
	server := <-b.servers
	server.want(first)
	leave()
	<-gone
	if m := server.hear(); m.Cancels() != "1" {
		t.Fatalf("a disconnect became %s", m.Raw)
	}
	secondReply := b.post(t.Context(), second, headers...)
	m2 := server.hear()
	thirdReply := b.post(t.Context(), third, headers...)
	m3 := server.hear()
	server.say(progress(`"t"`), echoed("1", "first"), progress(m3.Param("_meta.progressToken").Raw), echoed(m3.ID, "third"), echoed(m2.ID, "second"))

	if got := readAll(t, (<-secondReply).Body); got != echoed("1", "second") {
		t.Errorf("the second caller got %s", got)
	}
	if got, want := readAll(t, (<-thirdReply).Body), (wire.SSE{Name: "message", Data: progress(`"t"`)}).String()+
		(wire.SSE{Name: "message", Data: echoed("1", "third")}).String(); got != want {
		t.Errorf("the third caller got %s", got)
	}
	b.wantNoFindings()
}

func TestABridgeRefusesWhatAServerMust(t *testing.T) {
	b := newBridged(t, proxy.Options{Origins: []string{"https://app.example"}})
	call, headers := modernCall("x")
	for _, c := range []struct {
		method, body string
		headers      []string
		status       int
		says         string
	}{
		{"POST", initialize, []string{"Origin", "http://localhost.evil.example"}, 403, "Origin"},
		{"POST", initialize, []string{"Origin", "null"}, 403, "Origin"},
		{"POST", initialize, []string{"Origin", "http://localhost@evil.example"}, 403, "Origin"},
		{"POST", initialize, []string{"Host", "evil.example"}, 403, "Host"},
		{"OPTIONS", "", []string{"Origin", "http://localhost:6274"}, 204, ""},
		{"OPTIONS", "", []string{"Origin", "https://app.example"}, 204, ""},
		{"POST", ping(1), nil, 400, "initialize first"},
		{"POST", ping(1), []string{"Mcp-Session-Id", "guess"}, 404, `"id":1`},
		{"POST", "{", nil, 400, "-32700"},
		{"GET", "", nil, 405, "POST"},
		{"POST", call, headers[:4], 400, "-32020"},
		{"POST", call, append(headers[:6:6], "Mcp-Method", "tools/list"), 400, "-32020"},
	} {
		resp := send(t, c.method, b.url, c.body, c.headers...)
		if body := readAll(t, resp.Body); resp.StatusCode != c.status || !strings.Contains(body, c.says) {
			t.Errorf("%s %v: %s %s", c.method, c.headers, resp.Status, body)
		}
	}
	if len(b.servers) > 0 {
		t.Error("a refused request started a server")
	}
}

func TestAFailedOpeningKeepsNoPlace(t *testing.T) {
	b := newBridged(t, proxy.Options{MaxSessions: 1})
	for _, opening := range [][]string{
		{`{"jsonrpc":"2.0","id":0,"method":"server/discover","params":{"_meta":{` + modernMeta + `}}}`, "Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "server/discover"},
		{initialize},
	} {
		response := b.post(t.Context(), opening[0], opening[1:]...)
		server := <-b.servers
		server.want(opening[0])
		server.say(`{"jsonrpc":"2.0","id":0,"error":{"code":-32601,"message":"no"}}`)
		want := http.StatusBadRequest // which is what makes a probing client fall back
		if opening[0] == initialize {
			want = http.StatusOK
		}
		if resp := <-response; resp.StatusCode != want || resp.Header.Get("Mcp-Session-Id") != "" {
			t.Errorf("got %s with %v", resp.Status, resp.Header)
		}
		if _, err := server.Read(); !errors.Is(err, io.EOF) {
			t.Errorf("the server's input did not end: %v", err)
		}
	}
	b.open()
}

func TestStreamsEndWithTheirServer(t *testing.T) {
	b := newBridged(t, proxy.Options{})
	server, session := b.open()
	listening, pending := send(t, "GET", b.url, "", session...), send(t, "POST", b.url, ping(1), session...)
	server.want(ping(1))
	server.Close()
	readAll(t, listening.Body)
	if got := readAll(t, pending.Body); !strings.Contains(got, `"id":1,"error":{"code":-32603`) {
		t.Errorf("the pending request got %q", got)
	}
	if status := send(t, "POST", b.url, ping(2), session...).StatusCode; status != http.StatusNotFound {
		t.Errorf("the dead session got %d", status)
	}
}

func TestAnAnswerThatAFaultTookStaysLostWhenTheServerEnds(t *testing.T) {
	call, headers := modernCall("lost")
	for _, c := range []struct {
		fault, request, answer string
		headers                []string
	}{
		{"kill", call, echoed("1", "lost"), headers},
		{"timeout", call, echoed("1", "lost"), headers},
		{"kill method=initialize", initialize, welcome, nil},
	} {
		t.Run(c.fault, func(t *testing.T) {
			b := newBridged(t, proxy.Options{Faults: []string{c.fault}})
			response := b.post(t.Context(), c.request, c.headers...)
			server := <-b.servers
			server.want(c.request)
			server.say(c.answer)
			server.Close()
			if resp := <-response; resp != nil {
				defer resp.Body.Close()
				if body, _ := io.ReadAll(resp.Body); strings.Contains(string(body), "result") {
					t.Errorf("the client got %s", body)
				}
			}
		})
	}
}

func TestAnIdleSessionLosesItsServer(t *testing.T) {
	t.Parallel()
	target, servers := scriptedServers(t)
	r := newRig(t, proxy.Options{Target: target, IdleTimeout: 50 * time.Millisecond, Grace: 10 * time.Millisecond})
	b := bridged{r, r.listen() + "/mcp", servers}
	response := b.post(t.Context(), initialize)
	server := <-servers
	server.want(initialize)
	time.Sleep(150 * time.Millisecond) // an open request is not idleness
	server.say(welcome)
	if body := readAll(t, (<-response).Body); body != welcome {
		t.Fatalf("got %s", body)
	}
	if _, err := server.Read(); !errors.Is(err, io.EOF) {
		t.Errorf("the server's input did not end: %v", err)
	}
	testkit.Eventually(t, "the session to go", func() bool { return len(r.Sessions()) == 0 })
}

func TestAStreamThatNobodyReadsIsBrokenOff(t *testing.T) {
	b := newBridged(t, proxy.Options{Record: io.Discard})
	server, session := b.open()
	otherServer, other := b.open()
	send(t, "GET", b.url, "", session...)
	flooded := make(chan struct{})
	go func() {
		defer close(flooded)
		for range 400 {
			server.say(`{"jsonrpc":"2.0","method":"x","params":{"a":"` + strings.Repeat("x", 64<<10) + `"}}`)
		}
	}()
	call := send(t, "POST", b.url, ping(1), other...)
	otherServer.want(ping(1))
	otherServer.say(pong(1))
	if body := readAll(t, call.Body); !strings.Contains(body, pong(1)) {
		t.Errorf("another session got %q", body)
	}
	<-flooded
	if !b.noticed("does not read") {
		t.Error("the stream was kept, and its backlog with it")
	}
}

func TestOneCallerCannotCancelAnothersRequest(t *testing.T) {
	b := newBridged(t, proxy.Options{Faults: []string{"cancel where=params.arguments.text==doomed"}})
	first, headers := modernCall("first")
	firstReply := b.post(t.Context(), first, headers...)
	server := <-b.servers
	server.want(first)
	const cancellation = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
	if status := send(t, "POST", b.url, cancellation, headers[:2]...).StatusCode; status != http.StatusAccepted {
		t.Errorf("the cancellation got %d", status)
	}
	doomed, _ := modernCall("doomed")
	doomedReply := b.post(t.Context(), doomed, headers...)
	call := server.hear()
	if call.Kind != wire.Request {
		t.Fatalf("the server got %s", call.Raw)
	}
	if m := server.hear(); m.Cancels() != call.ID {
		t.Errorf("the fault cancelled %s, not %s", m.Cancels(), call.ID)
	}
	server.say(echoed("1", "first"), echoed(call.ID, "doomed"))
	if got := readAll(t, (<-firstReply).Body); got != echoed("1", "first") {
		t.Errorf("the first caller got %s", got)
	}
	(<-doomedReply).Body.Close()
}

func TestASubscriptionThatTheServerEndedIsNotPending(t *testing.T) {
	b := newBridged(t, proxy.Options{})
	listen := `{"jsonrpc":"2.0","id":9,"method":"subscriptions/listen","params":{"notifications":{},"_meta":{` + modernMeta + `}}}`
	listening := b.post(t.Context(), listen, "Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "subscriptions/listen")
	server := <-b.servers
	server.want(listen)
	server.say(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":9}}`)
	readAll(t, (<-listening).Body)

	call, headers := modernCall("x")
	response := b.post(t.Context(), call, headers...)
	server.want(call)
	const vendor = `{"jsonrpc":"2.0","method":"vendor/note"}`
	server.say(vendor, echoed("1", "x"))
	if got := readAll(t, (<-response).Body); !strings.Contains(got, vendor) {
		t.Errorf("the only caller got %s", got)
	}
}

func TestTheStreamOfACancelledRequestIsNotResumed(t *testing.T) {
	b := newBridged(t, proxy.Options{})
	server, session := b.open()
	for id, progresses := range []bool{false, true} {
		call := fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"ping","params":{"_meta":{"progressToken":%[1]d}}}`, id+1)
		events := bufio.NewReader(send(t, "POST", b.url, call, session...).Body)
		server.want(call)
		last := nextEvent(t, events)
		if progresses {
			server.say(fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%d,"progress":1}}`, id+1))
			last = nextEvent(t, events)
		}
		cancellation := fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id+1)
		send(t, "POST", b.url, cancellation, session...)
		server.want(cancellation)
		readAll(t, events)
		if resp := send(t, "GET", b.url, "", append(session, "Last-Event-ID", last.ID)...); resp.StatusCode != http.StatusNoContent {
			t.Errorf("resuming after %s got %s", last.ID, resp.Status)
		}
	}
}

func TestAServerThatEndsAtOnceGivesEachCallerOneAnswer(t *testing.T) {
	t.Parallel()
	r := newRig(t, proxy.Options{Target: proxy.Target{Open: func() (proxy.Conn, error) {
		near, far := proxy.Pipe()
		time.Sleep(5 * time.Millisecond) // lets callers gather
		return near, far.Close()
	}}})
	b := bridged{rig: r, url: r.listen() + "/mcp"}
	call, headers := modernCall("x")
	var responses []<-chan *http.Response
	for range 50 {
		responses = append(responses, b.post(t.Context(), call, headers...))
	}
	for _, response := range responses {
		resp := <-response
		if body := readAll(t, resp.Body); resp.StatusCode != http.StatusBadGateway || wire.Parse(body).Kind != wire.Response {
			t.Fatalf("got %s: %s", resp.Status, body)
		}
	}
}

func TestFaultsHoldForWhatWaitsForTheGetStream(t *testing.T) {
	b := newBridged(t, proxy.Options{Faults: []string{
		"drop on=notification from=server method=vendor/dropped", "set on=notification from=server method=vendor/edited path=params.n value=2",
	}})
	server, session := b.open()
	note := func(name string, n int) string {
		return fmt.Sprintf(`{"jsonrpc":"2.0","method":"vendor/%s","params":{"n":%d}}`, name, n)
	}
	server.say(note("dropped", 1), note("edited", 1), note("plain", 1))
	testkit.Eventually(t, "the notifications", func() bool { return len(b.messages(wire.Server)) == 4 })
	events := bufio.NewReader(send(t, "GET", b.url, "", session...).Body)
	for _, want := range []string{note("edited", 2), note("plain", 1)} {
		if got := nextEvent(t, events).Data; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAnAnswerThatAFaultKeptDoesNotArriveWhenTheServerEnds(t *testing.T) {
	for _, fault := range []string{"kill", "timeout"} {
		t.Run(fault, func(t *testing.T) {
			b := newBridged(t, proxy.Options{})
			if _, err := b.AddFault(fault + " tool=echo"); err != nil {
				t.Fatal(err)
			}
			call, headers := modernCall("kept")
			answered := b.post(t.Context(), call, headers...)
			server := <-b.servers
			server.say(echoed(server.hear().ID, "kept"))
			server.Close()
			resp := <-answered
			if resp == nil {
				return // it was broken off before its head
			}
			defer resp.Body.Close()
			if body, err := io.ReadAll(resp.Body); len(body) > 0 || err == nil {
				t.Errorf("the client got %q, and the error %v", body, err)
			}
		})
	}
}
