package proxy_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// restartingServer forgets its session at each restart, and so uses its request ids and event ids again.
type restartingServer struct {
	restarts atomic.Int32
	posts    testkit.Buffer
}

func (s *restartingServer) handle(w http.ResponseWriter, r *http.Request, m wire.Message) {
	id := fmt.Sprint(farSession, s.restarts.Load())
	switch {
	case r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	case m.Method == "initialize":
		w.Header().Set(wire.SessionHeader, id)
		reply(w, welcome)
	case r.Header.Get(wire.SessionHeader) != id:
		w.WriteHeader(http.StatusNotFound)
		return
	case m.Kind == wire.Request:
		stream(w)
		flushed(w, "id: 1\ndata: "+ping(0)+"\n\nid: 2\ndata: "+`{"jsonrpc":"2.0","id":`+string(m.ID)+`,"result":{}}`+"\n\n")
	default:
		w.WriteHeader(http.StatusAccepted)
	}
	fmt.Fprintln(&s.posts, m.Raw)
}

func TestTheBridgeOpensANewSessionAfterARestart(t *testing.T) {
	var server restartingServer
	r, client := dialled(t, server.handle)
	client.say(initialize, initialized)
	client.want(welcome)
	for id := 1; id <= 3; id++ {
		client.say(ping(id))
		client.want(ping(0))
		client.want(pong(id))
		client.say(pong(0))
		testkit.Eventually(t, "the pong", func() bool { return strings.Count(server.posts.String(), pong(0)) == id })
		server.restarts.Add(1)
	}
	client.finish()
	for _, raw := range []string{initialize, initialized} {
		if n := strings.Count(server.posts.String(), raw); n != 3 {
			t.Errorf("the server got %s %d times", raw, n)
		}
	}
	if !r.noticed("opened a new one") {
		t.Error("the user was not told")
	}
	r.wantNoFindings()
	once := []string{"proxy " + initialize, "server " + welcome, "proxy " + initialized}
	if got := ownMessagesIn(t, &r.recording); !slices.Equal(got, slices.Concat(once, once)) {
		t.Errorf("the repeated handshakes are recorded as %q", got)
	}
}

// ownMessagesIn reads a recording, and returns each message of the bridge's own exchanges after its sender.
func ownMessagesIn(t *testing.T, recording *testkit.Buffer) (messages []string) {
	reader, err := record.NewReader(strings.NewReader(recording.String()), "the recording")
	if err != nil {
		t.Fatal(err)
	}
	for e, err := range reader.Events() {
		if err != nil {
			t.Fatal(err)
		}
		if e.Type == wire.EventBridgeMessage {
			messages = append(messages, string(e.From)+" "+e.Message.Raw)
		}
	}
	return messages
}

func TestA404ThatAFaultProvokedLosesNoSession(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"set on=request nth=1 path=params.lost value=true", "header on=request nth=1 name=Mcp-Session-Id value=x"} {
		var server restartingServer
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if m := wire.Parse(readAll(t, r.Body)); m.Param("lost").Bool() {
				w.WriteHeader(http.StatusNotFound)
			} else {
				server.handle(w, r, m)
			}
		})
		r, client := dial(t, url)
		client.say(initialize, initialized)
		client.want(welcome)
		for handshakes := 1; handshakes <= 2; handshakes++ {
			if _, err := r.AddFault(fault + " method=ping"); err != nil {
				t.Fatal(err)
			}
			client.say(ping(handshakes))
			if m := client.hear(); !strings.Contains(m.Error, "404") || strings.Contains(m.Error, "session has ended") {
				t.Errorf("under %s, got %s", fault, m.Raw)
			}
			// Only a restart is a reason for another handshake.
			testkit.Eventually(t, "the handshake", func() bool { return strings.Count(server.posts.String(), initialized) >= handshakes })
			if n := strings.Count(server.posts.String(), initialize); n != handshakes {
				t.Errorf("under %s, the server saw %d handshakes, want %d", fault, n, handshakes)
			}
			server.restarts.Add(1)
		}
	}
}

func TestAClientInThisProcessSeesThatItsSessionHasEnded(t *testing.T) {
	t.Parallel()
	var server restartingServer
	url := serve(t, func(w http.ResponseWriter, r *http.Request) { server.handle(w, r, wire.Parse(readAll(t, r.Body))) })
	conn, err := newRig(t, proxy.Options{Target: proxy.Target{URL: url}}).Dial(nil)
	if err != nil {
		t.Fatal(err)
	}
	client := script{t, conn}
	client.say(initialize)
	client.want(welcome)
	server.restarts.Add(1)
	client.say(ping(1))
	if got := conn.Failure(string(client.hear().ID)); got.Status != http.StatusNotFound {
		t.Errorf("got %+v", got)
	}
}

func TestAnHTTPClientGetsThe404OfARestartedServer(t *testing.T) {
	t.Parallel()
	var server restartingServer
	b := bridgedToHTTP(t, proxy.Options{Grace: testkit.Patience}, server.handle)
	resp := send(t, "POST", b.url, initialize)
	readAll(t, resp.Body)
	session := []string{wire.SessionHeader, resp.Header.Get(wire.SessionHeader), wire.VersionHeader, "2025-11-25"}
	send(t, "POST", b.url, initialized, session...)
	testkit.Eventually(t, "the handshake", func() bool { return strings.Contains(server.posts.String(), initialized) })
	server.restarts.Add(1)
	if resp := send(t, "POST", b.url, ping(1), session...); resp.StatusCode != http.StatusNotFound {
		t.Errorf("got %s", resp.Status)
	}
	if got := readAll(t, send(t, "POST", b.url, initialize).Body); got != welcome {
		t.Errorf("a new handshake got %s", got)
	}
	b.wantNoFindings()
}

func TestAPingDuringTheHandshakeCanBeAnswered(t *testing.T) {
	answered := make(chan struct{})
	_, client := dialled(t, func(w http.ResponseWriter, _ *http.Request, m wire.Message) {
		if m.Kind == wire.Response {
			close(answered)
			return
		}
		stream(w)
		flushed(w, "data: "+ping(9)+"\n\n")
		<-answered
		flushed(w, "data: "+welcome+"\n\n")
	})
	client.say(initialize)
	client.want(ping(9))
	client.say(pong(9))
	client.want(welcome)
}

// large is a message whose id comes last, as the TypeScript SDK writes it.
func large(member, rest string) string {
	return `{"` + member + `":{"a":"` + strings.Repeat("x", 100_000) + `"},"jsonrpc":"2.0",` + rest + `}`
}

func TestWhatIsTooLargeForTheStdioBridgeFailsOnlyItsOwnRequest(t *testing.T) {
	t.Parallel()
	answers := make(chan wire.Message, 2)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if m := wire.Parse(readAll(t, r.Body)); m.Kind == wire.Response {
			answers <- m
			w.WriteHeader(http.StatusAccepted)
			return
		}
		stream(w)
		for _, raw := range []string{large("params", `"method":"note"`), large("params", `"method":"ping","id":8`), pong(2)} {
			flushed(w, "data: "+raw+"\n\n")
		}
	})
	r := newRig(t, proxy.Options{Target: proxy.Target{URL: url}, MaxMessage: 1000, Grace: testkit.Patience})
	in := strings.NewReader(large("params", `"method":"ping","id":1`) + "\n" + large("result", `"id":7`) + "\n")
	later, input := io.Pipe()
	var out testkit.Buffer
	go func() {
		defer input.Close()
		fmt.Fprintln(input, ping(2))
		for _, id := range []wire.ID{"7", "8"} {
			if m := <-answers; m.ID != id || !strings.Contains(m.Error, "--max-message") {
				t.Errorf("the server got %s, want an error for %s", m.Raw, id)
			}
		}
	}()
	if _, err := r.ServeStdio(t.Context(), io.MultiReader(in, later), &out); err != nil {
		t.Fatal(err)
	}
	refusal, rest, _ := strings.Cut(out.String(), "\n")
	if m := wire.Parse(refusal); m.ID != "1" || !strings.Contains(m.Error, "--max-message") || rest != pong(2)+"\n" {
		t.Errorf("the client got %s", &out)
	}
}

func TestEachRequestOfAStdioServerGetsOneAnswer(t *testing.T) {
	t.Parallel()
	// The server answers one request at too great a length, and dies in its answer to the other.
	const server = `read a; read b; printf '{"method":"note","params":{"a":"%02000d"}}\n{"result":{"a":"%02000d"},"id":2}\n' 0 0
		printf '{"jsonrpc":"2.0","id":1,"result":{"a'`
	r := newRig(t, proxy.Options{Target: proxy.Target{Command: []string{"sh", "-c", server}}, MaxMessage: 1000})
	origin := r.listen()
	events := bufio.NewReader(send(t, "GET", origin+"/sse", "").Body)
	endpoint := origin + nextEvent(t, events).Data
	send(t, "POST", endpoint, ping(1))
	send(t, "POST", endpoint, ping(2))
	if m := nextMessage(t, events); m.ID != "2" || !strings.Contains(m.Error, "--max-message") {
		t.Errorf("first came %s", m.Raw)
	}
	if m := nextMessage(t, events); m.ID != "1" || !strings.Contains(m.Error, "ended") {
		t.Errorf("then came %s", m.Raw)
	}
	if rest := readAll(t, events); rest != "" {
		t.Errorf("last came %s", rest)
	}
}

func TestAHeaderIsCheckedAgainstTheLastOfARepeatedKey(t *testing.T) {
	b := newBridged(t, proxy.Options{})
	call, headers := modernCall("x")
	call = strings.Replace(call, `"arguments"`, `"name":"other","arguments"`, 1)
	if got := readAll(t, send(t, "POST", b.url, call, headers...).Body); !strings.Contains(got, "-32020") {
		t.Errorf("got %s", got)
	}
}

func TestAStatelessClientGetsOneLineAndNoRetiredCode(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(readAll(t, r.Body), "indented") {
			reply(w, "{\r\n"+echoed("1", "x")[1:])
		} else {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	for text, want := range map[string]string{"indented": "{  " + echoed("1", "x")[1:], "broken": `"code":-32603`} {
		call, _ := modernCall(text)
		var out testkit.Buffer
		r := newRig(t, proxy.Options{Target: proxy.Target{URL: url}, Grace: testkit.Patience})
		if _, err := r.ServeStdio(t.Context(), strings.NewReader(call+"\n"), &out); err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(out.String(), want) {
			t.Errorf("got %q, want %q", &out, want)
		}
	}
}

func TestWhatAnHTTPClientSendsTooLargeLeavesNobodyWaiting(t *testing.T) {
	b := newBridged(t, proxy.Options{MaxMessage: 1000})
	server, session := b.open()
	resp := send(t, "POST", b.url, large("params", `"method":"ping","id":1`), session...)
	if m := wire.Parse(readAll(t, resp.Body)); resp.StatusCode != http.StatusRequestEntityTooLarge || m.ID != "1" {
		t.Errorf("got %s: %s", resp.Status, m.Raw)
	}
	server.say(ping(7))
	nextMessage(t, bufio.NewReader(send(t, "GET", b.url, "", session...).Body))
	send(t, "POST", b.url, large("result", `"id":7`), session...)
	if m := server.hear(); m.ID != "7" || !strings.Contains(m.Error, "--max-message") {
		t.Errorf("the server got %s", m.Raw)
	}
	b.wantNoFindings()
}

func TestTheBridgeDropsAToolWhoseHeadersCannotBeMade(t *testing.T) {
	const good = `{"name":"good","inputSchema":{"type":"object","properties":{"a":{"type":"string","x-mcp-header":"A"}}}}`
	bad := strings.NewReplacer("good", "bad", `"A"`, `"a b"`).Replace(good)
	listing := func(tools string) string {
		return `{"jsonrpc":"2.0","id":1,"result":{"resultType":"complete","ttlMs":0,"cacheScope":"private","tools":[` + tools + `]}}`
	}
	r, client := dialled(t, func(w http.ResponseWriter, _ *http.Request, _ wire.Message) { reply(w, listing(bad+","+good)) })
	client.say(`{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"_meta":{` + modernMeta + `}}}`)
	client.want(listing(good))
	client.finish()
	if !r.noticed(`"bad" is kept from the client`) {
		t.Error("the user was not told")
	}
	if findings := r.Close().Findings; len(findings) != 1 || findings[0].ID != "tool.bad-header" {
		t.Errorf("found %+v", findings)
	}
}

func TestAClientInThisProcessIsNotToldThatALargeAnswerIsTheServersFault(t *testing.T) {
	t.Parallel()
	const server = `read a; printf '{"jsonrpc":"2.0","result":{"a":"%02000d"},"id":1}\n' 0; read b`
	conn, err := newRig(t, proxy.Options{Target: proxy.Target{Command: []string{"sh", "-c", server}}, MaxMessage: 1000}).Dial(nil)
	if err != nil {
		t.Fatal(err)
	}
	client := script{t, conn}
	client.say(ping(1))
	if m := client.hear(); m.ID != "1" || !strings.Contains(m.Error, `"code":-32000`) {
		t.Errorf("got %s", m.Raw)
	}
}
