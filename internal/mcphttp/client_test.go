package mcphttp_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	initialize  = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`
	welcome     = `{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":"2025-06-18"}}`
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	changed     = `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`
	ping        = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	pong        = `{"jsonrpc":"2.0","id":1,"result":{}}`
	modernCall  = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"text":"hi"},` +
		`"_meta":{"progressToken":1,"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}}`
)

// server answers a request, which holds m, without a network.
type server func(r *http.Request, m wire.Message) *http.Response

// rig is a client, the transport under it and the observer above it.
type rig struct {
	*mcphttp.Client
	t     *testing.T
	serve server

	mu       sync.Mutex
	requests []*http.Request
	told     []string
	failures []error
	mayRetry bool // the last failure was told while the session still took messages
}

// play runs a test in virtual time.
func play(t *testing.T, serve server, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, serve: serve}
		r.Client = mcphttp.New(t.Context(), mcphttp.Config{
			URL: &url.URL{Scheme: "http", Host: "server.test", Path: "/mcp"}, Header: http.Header{"Authorization": {"Bearer key"}},
			Transport: r, MaxMessage: 1000, Patience: time.Second, Observer: r, RenewsSession: true,
		})
		defer r.Close()
		test(r)
	})
}

func (r *rig) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		body, _ = io.ReadAll(req.Body)
	}
	r.mu.Lock()
	r.requests = append(r.requests, req)
	r.mu.Unlock()
	if trace := httptrace.ContextClientTrace(req.Context()); trace != nil {
		trace.WroteRequest(httptrace.WroteRequestInfo{})
	}
	resp := r.serve(req, wire.Parse(string(body)))
	if resp == nil {
		return nil, errors.Join(io.ErrUnexpectedEOF, req.Context().Err())
	}
	resp.Request = req
	return resp, nil
}

func (r *rig) tell(words ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.told = append(r.told, strings.Join(strings.Fields(fmt.Sprintln(words...)), " "))
}

func (r *rig) Note(e *wire.Event) {
	switch e.Type {
	case wire.EventHTTPRequest:
		h := e.Header
		r.tell(e.Stream, e.Method, e.URL, h.Get(wire.SessionHeader), h.Get(wire.VersionHeader), h.Get(mcphttp.ResumeHeader))
	case wire.EventBridgeRequest, wire.EventBridgeResponse, wire.EventBridgeMessage:
	case wire.EventHTTPResponse:
		r.tell(e.Stream, e.Status)
	case wire.EventHTTPFailure:
		r.tell("refused with", e.Status)
	default:
		r.tell(e.Stream, e.Reason, e.From, e.Text)
	}
}

func (r *rig) Opened(id string) { r.tell("opened", id) }

func (r *rig) Tool(string) string { return "" }

func (r *rig) Received(stream string, items []mcphttp.Item, noted func()) {
	for _, item := range items {
		if item.Usable() {
			r.tell(stream, item.Message.Raw)
		}
	}
	noted()
}

func (r *rig) Failed(stream string, ids []wire.ID, err error) {
	r.tell(stream, "failed", ids)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures = append(r.failures, err)
	select {
	case <-r.Done():
		r.mayRetry = false
	default:
		r.mayRetry = true
	}
}

// say sends each message, and lets all that comes of it happen.
func (r *rig) say(messages ...string) {
	for _, raw := range messages {
		r.Send(r.Prepare(wire.Parse(raw)))
		time.Sleep(time.Minute)
		synctest.Wait()
	}
}

// want checks what the observer has been told since the last check.
func (r *rig) want(lines ...string) {
	r.t.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.told, lines) {
		r.t.Errorf("told\n%s\nwant\n%s", strings.Join(r.told, "\n"), strings.Join(lines, "\n"))
	}
	r.told = nil
}

func (r *rig) done() bool {
	synctest.Wait()
	select {
	case <-r.Done():
		return true
	default:
		return false
	}
}

// respond makes a response, with headers given as names and values.
func respond(status int, body string, headers ...string) *http.Response {
	resp := &http.Response{
		StatusCode: status, Status: fmt.Sprint(status, " ", http.StatusText(status)), Header: http.Header{}, ContentLength: -1,
		Body: io.NopCloser(strings.NewReader(body)),
	}
	for pair := range slices.Chunk(headers, 2) {
		resp.Header.Set(pair[0], pair[1])
	}
	return resp
}

func reply(body string, headers ...string) *http.Response {
	return respond(http.StatusOK, body, append(headers, "Content-Type", "application/json")...)
}

func stream(events string, headers ...string) *http.Response {
	return respond(http.StatusOK, events, append(headers, "Content-Type", "text/event-stream")...)
}

// openStream returns a stream that goes on after its first events, and the way to write more.
func openStream(r *http.Request, events string) (*http.Response, *io.PipeWriter) {
	later, w := io.Pipe()
	context.AfterFunc(r.Context(), func() { w.CloseWithError(r.Context().Err()) })
	resp := stream("")
	resp.Body = io.NopCloser(io.MultiReader(strings.NewReader(events), later))
	return resp, w
}

func TestALegacySessionFromStartToEnd(t *testing.T) {
	play(t, func(r *http.Request, m wire.Message) *http.Response {
		switch {
		case m.Method == "initialize":
			return reply(welcome, wire.SessionHeader, "abc")
		case m.Method == "ping":
			return stream("id: 7\ndata:\n\n")
		case r.Header.Get(mcphttp.ResumeHeader) == "7":
			return stream("data: " + pong + "\n\n")
		case r.Method == http.MethodGet:
			resp, _ := openStream(r, "")
			return resp
		}
		return respond(http.StatusAccepted, "")
	}, func(r *rig) {
		r.say(initialize)
		r.want("1 POST /mcp", "1 200", "opened abc", "1 "+welcome, "1 end server")
		r.say(initialized)
		r.want("2 POST /mcp abc 2025-06-18", "2 202", "3 GET /mcp abc 2025-06-18", "3 200", "2 end server")
		r.say(ping)
		r.want("4 POST /mcp abc 2025-06-18", "4 200", "4 end server", "5 GET /mcp abc 2025-06-18 7", "5 200", "5 "+pong, "5 end server")
		r.EndWhenAnswered()
		if !r.done() || r.Close() != nil {
			t.Error("the session did not end in good order")
		}
		r.Delete(context.Background())
		r.want("3 shutdown proxy", "6 DELETE /mcp abc 2025-06-18", "6 202", "6 end server")
		for _, req := range r.requests {
			if req.Header.Get("Authorization") != "Bearer key" {
				t.Errorf("a %s had no credentials", req.Method)
			}
		}
	})
}

func TestAStatelessCallMirrorsItsBodyAndIsCancelledByHangingUp(t *testing.T) {
	play(t, func(r *http.Request, m wire.Message) *http.Response {
		switch {
		case m.Method != "tools/list":
			resp, _ := openStream(r, "id: 1\ndata:\n\n")
			return resp
		case m.Param("_meta.progressToken").Exists():
			t.Error("the listing took the call's progress token")
		case m.Param("cursor").Str == "":
			return reply(wire.BuildResult(m.ID, `{"tools":[],"nextCursor":"2"}`))
		}
		tool := `{"name":"echo","inputSchema":{"properties":{"text":{"x-mcp-header":"Text"}}}}`
		return stream("data: " + wire.BuildResult(m.ID, `{"tools":[`+tool+`]}`) + "\n\n")
	}, func(r *rig) {
		r.say(modernCall, wire.BuildCancellation("1", ""))
		r.want("1 POST /mcp 2026-07-28", "1 200", "1 cut client")
		h := r.requests[len(r.requests)-1].Header
		if got := h.Get("Mcp-Method") + " " + h.Get("Mcp-Name") + " " + h.Get("Mcp-Param-Text"); got != "tools/call echo hi" {
			t.Errorf("the call's headers say %q", got)
		}
	})
}

func TestEachFailureHasItsType(t *testing.T) {
	const own = `{"jsonrpc":"2.0","id":null,"error":{"code":-32001,"message":"gone"}}`
	huge := wire.BuildResult("1", wire.Quote(strings.Repeat("x", 5000)))
	refused := func(status int, body string) func(error) bool {
		return func(err error) bool {
			e, ok := errors.AsType[*mcphttp.RefusedError](err)
			return ok && e.Status == status && e.Body.Raw == body
		}
	}
	dropped := func(err error) bool { return errors.As(err, new(*mcphttp.DroppedError)) }
	tooLarge := func(err error) bool { return errors.Is(err, mcphttp.ErrTooLarge) }
	unreachable := func(err error) bool {
		return errors.As(err, new(*mcphttp.UnreachableError)) && errors.Is(err, io.ErrUnexpectedEOF)
	}
	for _, test := range []struct {
		resp *http.Response
		is   func(error) bool
		text string
	}{
		{nil, unreachable, "cannot reach the server: unexpected EOF"},
		{respond(500, "out of order\n"), refused(500, "out of order\n"), "HTTP 500 Internal Server Error: out of order"},
		{respond(404, own), refused(404, own), "HTTP 404 Not Found: gone"},
		{respond(307, "", "Location", "http://other.test/mcp?api_key=hunter2"), refused(307, ""), "redirects to http://other.test/mcp"},
		{respond(302, "", "Location", "/login"), refused(302, ""), "redirects to /login"},
		{respond(202, ""), dropped, "without an answer"},
		{stream("data: " + pong), dropped, "without an answer"},
		{stream("data: "+pong+"\n\n", "Content-Encoding", "morse"), dropped, "unknown content coding"},
		{reply(huge), tooLarge, "--max-message"},
		{respond(200, huge), tooLarge, "--max-message"},
		{stream("data: " + huge + "\n\n"), tooLarge, "--max-message"},
	} {
		play(t, func(*http.Request, wire.Message) *http.Response { return test.resp }, func(r *rig) {
			r.say(ping)
			if len(r.failures) != 1 || len(r.requests) != 1 || !slices.Contains(r.told, "1 failed [1]") {
				t.Fatalf("%s: told %q", test.text, r.told)
			}
			if err := r.failures[0]; !test.is(err) || !strings.Contains(err.Error(), test.text) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: got %T: %v", test.text, err, err)
			}
		})
	}
}

func TestWhatCountsAsTheAnswer(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	fmt.Fprint(w, pong)
	w.Close()
	for name, resp := range map[string]*http.Response{
		"a refusal with the request's id": respond(400, wire.BuildError("1", -32602, "no", "")),
		"an id of the other type":         reply(wire.BuildResult(`"1"`, "{}")),
		"any id on its own stream":        stream("data: " + wire.BuildResult("99", "{}") + "\n\n"),
		"a compressed body":               reply(zipped.String(), "Content-Encoding", "gzip"),
		"a body of another media type":    respond(200, pong, "Content-Type", "text/plain"),
	} {
		play(t, func(*http.Request, wire.Message) *http.Response { return resp }, func(r *rig) {
			r.say(ping)
			r.EndWhenAnswered()
			if len(r.failures) > 0 || !r.done() {
				t.Errorf("%s: told %q", name, r.told)
			}
		})
	}
}

func TestOnlyTheUnansweredPartOfABatchFails(t *testing.T) {
	play(t, func(*http.Request, wire.Message) *http.Response { return stream("data: " + pong + "\n\n") }, func(r *rig) {
		r.say("[" + ping + "," + changed + "," + wire.BuildRequest(`"b"`, "ping", "") + "]")
		r.want("1 POST /mcp", "1 200", "1 "+pong, "1 end server", `1 failed ["b"]`)
	})
}

func TestALostNotificationIsReported(t *testing.T) {
	play(t, func(*http.Request, wire.Message) *http.Response { return nil }, func(r *rig) {
		r.say(changed)
		r.want("1 POST /mcp", "1 cut server unexpected EOF", "1 failed []")
	})
}

func TestAMessageWaitsOnlyUntilItCannotOvertake(t *testing.T) {
	for raw, want := range map[string]time.Duration{ping: 0, changed: time.Second, initialize: time.Hour} {
		play(t, func(r *http.Request, _ wire.Message) *http.Response {
			select {
			case <-time.After(time.Hour):
			case <-r.Context().Done():
			}
			return nil
		}, func(r *rig) {
			start := time.Now()
			r.Send(r.Prepare(wire.Parse(raw)))
			if time.Since(start) > 0 {
				t.Errorf("Send waited for %s", raw)
			}
			r.Send(r.Prepare(wire.Parse(changed)))
			if got := time.Since(start); got != want {
				t.Errorf("%s held the next message for %s, want %s", raw, got, want)
			}
		})
	}
}

func TestTheEndWaitsForAnswersButNotForSubscriptions(t *testing.T) {
	writers := make(chan *io.PipeWriter, 2)
	play(t, func(r *http.Request, _ wire.Message) *http.Response {
		resp, w := openStream(r, "")
		writers <- w
		return resp
	}, func(r *rig) {
		r.say(ping, wire.BuildRequest("2", "subscriptions/listen", ""))
		r.EndWhenAnswered()
		if r.done() {
			t.Fatal("the session ended before its answer")
		}
		fmt.Fprint(<-writers, "data: "+pong+"\n\n")
		if !r.done() || r.Close() != nil || len(r.failures) > 0 {
			t.Errorf("told %q", r.told)
		}
	})
}

func TestResumingGivesUp(t *testing.T) {
	for status, gets := range map[int]int{http.StatusMethodNotAllowed: 1, http.StatusBadGateway: 4} {
		play(t, func(r *http.Request, _ wire.Message) *http.Response {
			if r.Method == http.MethodGet {
				return respond(status, "")
			}
			return stream("id: 1\ndata:\n\n")
		}, func(r *rig) {
			r.say(ping)
			if len(r.requests) != 1+gets || len(r.failures) != 1 || !errors.As(r.failures[0], new(*mcphttp.DroppedError)) {
				t.Errorf("with %d: told %q", status, r.told)
			}
		})
	}
}

func TestARefusalSaysThatTheSessionHasEnded(t *testing.T) {
	play(t, func(_ *http.Request, m wire.Message) *http.Response {
		if m.Method == "initialize" {
			return reply(welcome, wire.SessionHeader, "abc")
		}
		return respond(http.StatusNotFound, "")
	}, func(r *rig) {
		r.say(ping, initialize, ping)
		for i, want := range []bool{false, true} {
			if refusal, ok := errors.AsType[*mcphttp.RefusedError](r.failures[i]); !ok || refusal.SessionEnded() != want {
				t.Errorf("failure %d is %v", i, r.failures[i])
			}
		}
	})
}

// oldServer speaks HTTP+SSE. It names an endpoint, and closes its stream instead of answering a ping.
func oldServer(endpoint string) server {
	var events *io.PipeWriter
	return func(r *http.Request, m wire.Message) (resp *http.Response) {
		switch {
		case r.Method == http.MethodGet:
			resp, events = openStream(r, "event: endpoint\ndata: "+endpoint+"\n\n")
			return resp
		case r.URL.Path == "/mcp":
			return respond(http.StatusMethodNotAllowed, "")
		case m.Method == "initialize":
			time.AfterFunc(time.Second, func() { fmt.Fprint(events, "data: "+welcome+"\n\n") })
		default:
			time.AfterFunc(time.Second, func() { events.Close() })
		}
		return respond(http.StatusAccepted, "Accepted")
	}
}

func TestTheFallBackToHTTPAndSSE(t *testing.T) {
	play(t, oldServer("/messages?s=1"), func(r *rig) {
		r.say(initialize)
		r.want("2 GET /mcp", "2 200", "1 POST /messages?s=1", "1 202", "opened", "1 server Accepted", "1 end server", "2 "+welcome)
		r.say(ping)
		r.want("3 POST /messages?s=1 2025-06-18", "3 202", "3 server Accepted", "3 end server",
			"2 end server", "3 failed [1]", mcphttp.ErrSessionLost.Error())
		if !r.done() || !errors.Is(r.Close(), mcphttp.ErrSessionLost) {
			t.Error("the session outlived its stream")
		}
		if r.mayRetry {
			t.Error("a request was failed before the session was over, so a retry would be sent and never answered")
		}
	})
}

func TestCredentialsDoNotFollowAnEndpointElsewhere(t *testing.T) {
	play(t, oldServer("http://other.test/messages"), func(r *rig) {
		r.say(initialize)
		if slices.ContainsFunc(r.requests, func(req *http.Request) bool { return req.URL.Host != "server.test" }) {
			t.Error("a request left the origin")
		}
		if len(r.failures) != 1 || !strings.Contains(r.failures[0].Error(), "405") {
			t.Errorf("told %q", r.told)
		}
	})
}

func TestABadCertificateIsKnownByItsType(t *testing.T) {
	s := httptest.NewUnstartedServer(http.NotFoundHandler())
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	defer s.Close()
	_, err := mcphttp.Do(t.Context(), &http.Transport{}, http.MethodPost, s.URL, http.Header{}, ping)
	if e, ok := errors.AsType[*mcphttp.UnreachableError](err); !ok || !e.BadCertificate() || !strings.Contains(e.Error(), "--ca") {
		t.Errorf("got %v", err)
	}
	if worded := (&mcphttp.UnreachableError{Cause: errors.New("lookup certificate.test: no such host")}); worded.BadCertificate() {
		t.Error("a word in the cause was taken for a bad certificate")
	}
}
