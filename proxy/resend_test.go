package proxy_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	bigCall  = `{"name":"add", "arguments":{"n":9007199254740993},"_meta":{"progressToken":1}}`
	question = `{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{"message":"?","requestedSchema":{"type":"object","properties":{}}}}`
	declined = `{"jsonrpc":"2.0","id":"q","result":{"action":"decline"}}`

	strongID = "k3J9x7Qw2LmZ8vB5nR4tY6uP1aS0dFgH"
)

func progressOf(request wire.Message) string {
	return wire.BuildNotification("notifications/progress", `{"progress":1,"progressToken":`+wire.MetaProgressToken.In(request.Params).Raw+`}`)
}

func answerTo(request wire.Message) string {
	return wire.BuildResult(request.ID, `{"content":[],"n":1.50}`)
}

type resendOutcome struct {
	proxy.Resent
	err error
}

func (r *rig) resend(ctx context.Context, params string) <-chan resendOutcome {
	done := make(chan resendOutcome, 1)
	go func() {
		resent, err := r.Resend(ctx, "", "tools/call", params)
		done <- resendOutcome{resent, err}
	}()
	return done
}

func wantAnswer(t *testing.T, done <-chan resendOutcome, request wire.Message) {
	t.Helper()
	if got := <-done; got.err != nil || got.Response != answerTo(request) || got.Request != request.Raw {
		t.Fatalf("got %+v for %s", got, request.Raw)
	}
}

// lineConn is a Conn over a pair of byte streams.
type lineConn struct {
	in *bufio.Reader
	io.WriteCloser
}

func (c lineConn) Read() ([]byte, error) {
	line, err := c.in.ReadString('\n')
	return []byte(strings.TrimSuffix(line, "\n")), err
}

func (c lineConn) Write(message []byte) error {
	_, err := c.WriteCloser.Write(append(message, '\n'))
	return err
}

// stdioClient opens a session of a client on stdio.
func (r *rig) stdioClient() script {
	in, toProxy := io.Pipe()
	fromProxy, out := io.Pipe()
	go func() { _, _ = r.ServeStdio(context.Background(), in, out) }()
	r.t.Cleanup(func() {
		toProxy.Close()
		fromProxy.Close()
	})
	return script{r.t, lineConn{bufio.NewReader(fromProxy), toProxy}}
}

func sharedConnection(t *testing.T) (r *rig, client, server script) {
	target, servers := scriptedServers(t)
	r = newRig(t, proxy.Options{Target: target, Redact: []string{"params.arguments.pin"}})
	client, server = r.stdioClient(), <-servers
	t.Cleanup(func() { server.Close() })
	client.say(initialize)
	server.want(initialize)
	server.say(welcome)
	client.want(welcome)
	client.say(initialized)
	server.want(initialized)
	return r, client, server
}

func TestAResentCallIsKeptFromTheClient(t *testing.T) {
	r, client, server := sharedConnection(t)
	done := r.resend(t.Context(), strings.Replace(bigCall, `"n"`, `"pin":"hunter22","n"`, 1))
	request := server.hear()
	if !strings.Contains(request.Raw, "9007199254740993") || wire.MetaProgressToken.In(request.Params).Raw != string(request.ID) {
		t.Fatalf("the server got %s", request.Raw)
	}
	server.say(progressOf(request), question)
	server.want(declined)
	server.say(wire.BuildCancellation(`"q"`, ""), answerTo(request), answerTo(request), changed)
	wantAnswer(t, done, request)
	client.want(changed)
	if resent, own := len(r.seen(wire.EventResend)), len(r.seen(wire.EventMessage)); resent != 7 || own != 4 {
		t.Errorf("%d messages are recorded as resent, and %d as the peers'", resent, own)
	}
	server.Close()
	r.wantNoFindings()
	if strings.Contains(r.recording.String(), "hunter22") {
		t.Error("--redact missed the call")
	}
}

func TestAQuestionThatMayBeForTheClientGoesToTheClient(t *testing.T) {
	r, client, server := sharedConnection(t)
	done := r.resend(t.Context(), bigCall)
	request := server.hear()
	client.say(ping(1))
	server.want(ping(1))
	server.say(question, answerTo(request), pong(1))
	client.want(question)
	client.want(pong(1))
	wantAnswer(t, done, request)
}

func TestAnErrorWithoutAnIDAnswersTheOnlyOpenCall(t *testing.T) {
	const unreadable = `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}`
	r, client, server := sharedConnection(t)
	done := r.resend(t.Context(), bigCall)
	server.hear()
	server.say(unreadable, changed)
	client.want(changed)
	if got := <-done; got.Response != unreadable {
		t.Fatalf("got %+v", got)
	}

	done = r.resend(t.Context(), bigCall)
	request := server.hear()
	client.say(ping(1))
	server.want(ping(1))
	server.say(unreadable, answerTo(request))
	client.want(unreadable)
	wantAnswer(t, done, request)
}

func TestAResentCallCanBeGivenUp(t *testing.T) {
	r, client, server := sharedConnection(t)
	ctx, giveUp := context.WithCancel(t.Context())
	done := r.resend(ctx, bigCall)
	request := server.hear()
	giveUp()
	if got, cancellation := <-done, server.hear(); !errors.Is(got.err, context.Canceled) || cancellation.Cancels() != request.ID {
		t.Fatalf("got %+v, and the server %s", got, cancellation.Raw)
	}
	server.say(progressOf(request), answerTo(request), changed)
	client.want(changed)

	done = r.resend(t.Context(), bigCall)
	server.hear()
	server.Close()
	if got := <-done; got.err == nil || !strings.Contains(got.err.Error(), "the session ended") {
		t.Fatalf("got %+v", got)
	}
}

// Between two pipes, the start of a line is otherwise passed on before its end has come.
func TestALongAnswerIsKeptFromTheClientWhole(t *testing.T) {
	const server = `read -r l; echo "$1"; read -r l; id=${l#*\"id\":}
		printf '{"jsonrpc":"2.0","id":%s,"result":{"pad":"%0200000d"}}\n' "${id%%,*}" 0; echo "$2"; read -r l`
	r := newRig(t, proxy.Options{Target: proxy.Target{Command: []string{testkit.Tool(t, "sh"), "-c", server, "sh", welcome, changed}}})
	client := r.stdioClient()
	client.say(initialize)
	client.want(welcome)
	done := r.resend(t.Context(), bigCall)
	if got := client.hear().Raw; got != changed {
		t.Fatalf("the client got %.80s", got)
	}
	if got := <-done; len(got.Response) < 200_000 {
		t.Errorf("got %d bytes, %v", len(got.Response), got.err)
	}
}

func TestWhatIsNotResent(t *testing.T) {
	r, _, _ := sharedConnection(t)
	for _, c := range []struct{ session, method, params, want string }{
		{"", "tools/call", `{"arguments":{"keys":["Bearer REDACTED-0123abcd"]}}`, "arguments.keys.0 has a placeholder"},
		{"", "tools/call", `{"a":`, "not JSON"},
		{"", "tools/call", `[]`, "must be a JSON object"},
		{"", "tools/call", `{"_meta":1}`, "_meta must be"},
		{"", "initialize", ``, "would change the client's session"},
		{"", "notifications/cancelled", ``, "not the method of a request"},
		{"s9", "ping", ``, `session "s9" is not open; the proxy has s1`},
	} {
		if _, err := r.Resend(t.Context(), c.session, c.method, c.params); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
	if sent := r.seen(wire.EventResend); len(sent) > 0 {
		t.Errorf("sent %s", sent[0].Message.Raw)
	}
}

func TestResendingThroughABridgeToStdio(t *testing.T) {
	target, servers := scriptedServers(t)
	r := newRig(t, proxy.Options{Target: target})
	url := r.listen() + "/mcp"
	opened := make(chan script)
	go func() {
		server := <-servers
		server.want(initialize)
		server.say(welcome)
		opened <- server
	}()
	id := send(t, "POST", url, initialize).Header.Get(wire.SessionHeader)
	server := <-opened
	defer server.Close()
	send(t, "POST", url, initialized, wire.SessionHeader, id)
	server.want(initialized)
	events := bufio.NewReader(send(t, "GET", url, "", wire.SessionHeader, id).Body)
	done := r.resend(t.Context(), bigCall)
	request := server.hear()
	server.say(progressOf(request), question)
	server.want(declined)
	server.say(answerTo(request), changed)
	wantAnswer(t, done, request)
	if got := nextData(t, events); got != changed {
		t.Errorf("the client got %s", got)
	}
}

func nextData(t *testing.T, events *bufio.Reader) string {
	for {
		if e := nextEvent(t, events); e.Data != "" {
			return e.Data
		}
	}
}

// posted is a message that an HTTP server has been sent, and has yet to respond to.
type posted struct {
	wire.Message
	r    *http.Request
	w    http.ResponseWriter
	done chan struct{}
}

// askingServer sees to a handshake itself, and hands every call and every answer of a client to the test.
func askingServer(t *testing.T) (url string, posts <-chan posted) {
	handed := make(chan posted)
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		m := wire.Parse(readAll(t, r.Body))
		switch {
		case r.Method != http.MethodPost:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case m.Method == "initialize":
			w.Header().Set(wire.SessionHeader, strongID)
			reply(w, welcome)
		case m.Method == "notifications/initialized":
			w.WriteHeader(http.StatusAccepted)
		case m.Method == "ping":
			reply(w, wire.BuildResult(m.ID, "{}"))
		case m.Method == "tools/list":
			reply(w, wire.BuildResult(m.ID, `{"resultType":"complete","ttlMs":0,"cacheScope":"private","tools":[{"name":"add",`+
				`"inputSchema":{"type":"object","properties":{"n":{"type":"integer","x-mcp-header":"N"}}}}]}`))
		default:
			post := posted{m, r, w, make(chan struct{})}
			handed <- post
			select {
			case <-post.done:
			case <-t.Context().Done():
			}
		}
	}) + "/mcp", handed
}

// toHTTP are the ways to an HTTP server. Each returns a function with which its client sends a message and awaits any answer.
var toHTTP = map[string]func(t *testing.T, url string) (*rig, func(message string)){
	"reverse proxy": func(t *testing.T, url string) (*rig, func(string)) {
		r := newRig(t, proxy.Options{Target: proxy.Target{URL: url}})
		return r, httpClient(t, r.listen()+"/mcp")
	},
	"--bridge": func(t *testing.T, url string) (*rig, func(string)) {
		r := newRig(t, proxy.Options{Target: proxy.Target{URL: url, Bridge: true, Header: withToken}})
		return r, httpClient(t, r.listen()+"/mcp")
	},
	"from stdio": func(t *testing.T, url string) (*rig, func(string)) {
		r := newRig(t, proxy.Options{Target: proxy.Target{URL: url, Header: withToken}})
		client := r.stdioClient()
		return r, func(message string) {
			client.say(message)
			if sent := wire.Parse(message); sent.ID != "" && client.hear().ID != sent.ID {
				t.Errorf("the client got something before the answer to %s", message)
			}
		}
	},
}

var withToken = http.Header{"Authorization": {"Bearer tok-1234567890"}}

func httpClient(t *testing.T, url string) func(string) {
	headers := []string{"Authorization", withToken.Get("Authorization")}
	return func(message string) {
		m, all := wire.Parse(message), headers
		if m.Revision() != "" {
			all = append(all, wire.VersionHeader, string(m.Revision()), wire.MethodHeader, m.Method)
		}
		resp := send(t, "POST", url, message, all...)
		readAll(t, resp.Body)
		if id := resp.Header.Get(wire.SessionHeader); id != "" {
			headers = append(headers, wire.SessionHeader, id, wire.VersionHeader, "2025-11-25")
		}
	}
}

func wantHeaders(t *testing.T, post posted, want map[string]string) {
	t.Helper()
	want["Authorization"] = withToken.Get("Authorization")
	for name, value := range want {
		if got := post.r.Header.Get(name); got != value {
			t.Errorf("%s is %q, not %q", name, got, value)
		}
	}
}

func TestResendingInAnHTTPSession(t *testing.T) {
	for name, connect := range toHTTP {
		t.Run(name, func(t *testing.T) {
			url, posts := askingServer(t)
			r, ask := connect(t, url)
			ask(initialize)
			ask(initialized)
			ask(ping(1))
			done := r.resend(t.Context(), bigCall)
			call := <-posts
			wantHeaders(t, call, map[string]string{wire.SessionHeader: strongID, wire.VersionHeader: "2025-11-25", wire.MethodHeader: ""})
			stream(call.w)
			flushed(call.w, "data: "+progressOf(call.Message)+"\n\ndata: "+question+"\n\n")
			answer := <-posts
			close(answer.done)
			if answer.Raw != declined {
				t.Errorf("the question got %s", answer.Raw)
			}
			flushed(call.w, "data: "+answerTo(call.Message)+"\n\n")
			close(call.done)
			wantAnswer(t, done, call.Message)

			ctx, giveUp := context.WithCancel(t.Context())
			done = r.resend(ctx, bigCall)
			call = <-posts
			giveUp()
			cancellation := <-posts
			close(cancellation.done)
			if got := <-done; got.err == nil || cancellation.Cancels() != call.ID {
				t.Errorf("got %+v, and the server %s", got, cancellation.Raw)
			}

			done = r.resend(t.Context(), bigCall)
			call = <-posts
			call.w.WriteHeader(http.StatusInternalServerError)
			close(call.done)
			if got := <-done; got.err == nil || !strings.Contains(got.err.Error(), "HTTP 500") {
				t.Errorf("got %+v", got)
			}
			ask(ping(2))
			r.wantNoFindings()
			if strings.Contains(r.recording.String(), "tok-1234567890") {
				t.Error("the token is in the recording")
			}
		})
	}
}

func TestResendingWithoutASession(t *testing.T) {
	for name, connect := range toHTTP {
		t.Run(name, func(t *testing.T) {
			url, posts := askingServer(t)
			r, ask := connect(t, url)
			ask(wire.BuildRequest("1", "tools/list", `{"_meta":{`+modernMeta+`}}`))
			ctx, giveUp := context.WithCancel(t.Context())
			done := r.resend(ctx, bigCall)
			call := <-posts
			wantHeaders(t, call, map[string]string{
				wire.VersionHeader: "2026-07-28", wire.MethodHeader: "tools/call", wire.NameHeader: "add", "Mcp-Param-N": "9007199254740993",
			})
			if call.Revision() != "2026-07-28" || !wire.MetaClientCapabilities.In(call.Params).IsObject() {
				t.Errorf("the server got %s", call.Raw)
			}
			giveUp()
			<-call.r.Context().Done()
			<-done
		})
	}
}

func TestResendingOnHTTPWithSSE(t *testing.T) {
	posts, toClient := make(chan wire.Message, 1), make(chan string)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			posts <- wire.Parse(readAll(t, r.Body))
			w.WriteHeader(http.StatusAccepted)
			return
		}
		stream(w)
		flushed(w, "event: endpoint\ndata: /post?s=1\n\n")
		for {
			select {
			case text := <-toClient:
				flushed(w, text)
			case <-r.Context().Done():
				return
			}
		}
	})
	r := newRig(t, proxy.Options{Target: proxy.Target{URL: url + "/sse"}})
	origin := r.listen()
	events := bufio.NewReader(send(t, "GET", origin+"/sse", "").Body)
	send(t, "POST", origin+nextData(t, events), initialize)
	<-posts
	toClient <- "data: " + welcome + "\n\n"
	nextData(t, events)
	done := r.resend(t.Context(), bigCall)
	request := <-posts
	toClient <- "data: " + answerTo(request)[:20]
	toClient <- answerTo(request)[20:] + "\n\ndata: " + changed + "\n\n"
	wantAnswer(t, done, request)
	if got := nextData(t, events); got != changed {
		t.Errorf("the client got %s", got)
	}
}
