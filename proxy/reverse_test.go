package proxy_test

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"github.com/r3labs/sse/v2"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// reverse puts a reverse proxy before a handler, and returns it with its origin and the server's.
func reverse(t *testing.T, opts proxy.Options, handler http.HandlerFunc) (r *rig, front, back string) {
	t.Parallel()
	back = serve(t, handler)
	opts.Target.URL = back + "/mcp"
	r = newRig(t, opts)
	return r, r.listen(), back
}

func TestHeadersAndBodiesPassUnchanged(t *testing.T) {
	type seen struct {
		Status      int
		Header      http.Header
		Target, Via string
		Body        string
	}
	atServer := make(chan seen, 1)
	_, front, back := reverse(t, proxy.Options{}, func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Connection")
		atServer <- seen{0, r.Header, r.Method + " " + r.RequestURI, r.Host + fmt.Sprint(r.TransferEncoding), readAll(t, r.Body)}
		w.Header()["Date"], w.Header()["Content-Type"] = nil, nil
		w.Header()["Set-Cookie"], w.Header()["Mcp-Session-Id"] = []string{"a=1", "b=2"}, []string{"ID"}
		w.WriteHeader(http.StatusTeapot)
		fmt.Fprint(w, " {\"id\": 9007199254740993 ,\"result\":\xff")
	})
	for _, c := range [][3]string{
		{"POST", "/mcp", " { \"jsonrpc\":\"2.0\",\"id\":9007199254740993,\r\n\"method\":\"ping\"}\n"},
		{"POST", "/mcp?a=%2f&b;c", "not JSON \xff"}, {"POST", "/mcp", ""}, {"DELETE", "/mcp", ""}, {"OPTIONS", "/mcp", ""},
		{"GET", "/.well-known/a%2Fb//c/../d", ""}, {"PUT", "/upload", "bytes"},
	} {
		look := func(origin string) [2]seen {
			resp := send(t, c[0], origin+c[1], c[2], "User-Agent", "", "X-Forwarded-For", "x", "Origin", "https://elsewhere.example", "Mcp-Session-Id", "ID")
			resp.Header.Del("Connection")
			return [2]seen{<-atServer, {Status: resp.StatusCode, Header: resp.Header, Body: readAll(t, resp.Body)}}
		}
		if direct, proxied := look(back), look(front); !reflect.DeepEqual(direct, proxied) {
			t.Errorf("%s %s\ndirect:  %+v\nproxied: %+v", c[0], c[1], direct, proxied)
		}
	}
}

func TestEventsPassAsTheyArrive(t *testing.T) {
	next := make(chan string)
	r, front, _ := reverse(t, proxy.Options{}, func(w http.ResponseWriter, _ *http.Request) {
		stream(w)
		for text := range next {
			flushed(w, text)
		}
	})
	resp := send(t, "GET", front+"/mcp", "", "Mcp-Session-Id", "ID") // returns, though the stream is silent
	large := `{"jsonrpc":"2.0","method":"x","params":{"a":"` + strings.Repeat("x", 200_000) + `"}}`
	for _, text := range []string{
		": comment\n", "\nid: 1\nretry: 5\ndata:\n\n", "data: " + changed + "\r\n\r", "\ndata: {\"jsonrpc\":\"2.0\",\rdata: \"meth", "od\":\"y\"}\r\r",
		"event: other\ndata: text\n\n", "data: " + large + "\n\n",
	} {
		next <- text
		expect(t, resp.Body, text)
	}
	close(next)
	if rest := readAll(t, resp.Body); rest != "" {
		t.Errorf("then %q", rest)
	}
	if got := r.messages(wire.Server); !slices.Equal(got, []string{changed, "{\"jsonrpc\":\"2.0\",\n\"method\":\"y\"}", large}) {
		t.Errorf("recorded %.60q", got)
	}
	if others := r.seen(wire.EventSSE); len(others) != 2 || others[0].EventID != "1" || others[0].Retry != "5" || others[1].Name != "other" {
		t.Errorf("other events: %+v", others)
	}
}

func TestAnIndependentClientReadsAReplyTurnedIntoAStream(t *testing.T) {
	_, front, _ := reverse(t, proxy.Options{Faults: []string{"duplicate"}}, func(w http.ResponseWriter, _ *http.Request) { reply(w, pong(1)) })
	events := sse.NewEventStreamReader(send(t, "POST", front+"/mcp", ping(1)).Body, 1<<16)
	for range 2 {
		if event, err := events.ReadEvent(); err != nil || string(event) != "event: message\ndata: "+pong(1) {
			t.Fatalf("got %q, %v", event, err)
		}
	}
}

func TestEndingsKeepTheirKind(t *testing.T) {
	left := make(chan string, 2)
	r, front, _ := reverse(t, proxy.Options{}, func(w http.ResponseWriter, r *http.Request) {
		readAll(t, r.Body)
		how := r.Header.Get("How")
		switch how {
		case "cut-stream", "stay":
			stream(w)
			flushed(w, "data: {")
		case "cut-body":
			w.Header().Set("Content-Length", "100")
			reply(w, `{"jsonrpc"`)
			flushed(w, "")
		}
		if !strings.HasPrefix(how, "stay") {
			panic(http.ErrAbortHandler)
		}
		<-r.Context().Done()
		left <- how
	})
	for how, want := range map[string]string{"cut-stream": "data: {", "cut-body": `{"jsonrpc"`} {
		if got, err := io.ReadAll(send(t, "POST", front+"/mcp", ping(1), "How", how).Body); string(got) != want || err == nil {
			t.Errorf("%s: got %q, %v; want a broken connection", how, got, err)
		}
	}
	if resp, err := try(t, "POST", front+"/mcp", ping(1), "How", "cut-head"); err == nil {
		t.Errorf("a server that hangs up became %s", resp.Status)
	}
	leaving, staying := send(t, "POST", front+"/mcp", ping(1), "How", "stay"), send(t, "POST", front+"/mcp", ping(2), "How", "stay")
	leaving.Body.Close()
	<-left
	expect(t, staying.Body, "data: {")
	testkit.Eventually(t, "four endings", func() bool { return len(r.seen(wire.EventStreamClose)) == 4 })
	var enders []wire.Side
	for _, e := range r.seen(wire.EventStreamClose) {
		if e.Reason == wire.ReasonCut {
			enders = append(enders, e.From)
		}
	}
	slices.Sort(enders)
	if !slices.Equal(enders, []wire.Side{wire.Client, wire.Server, wire.Server, wire.Server}) || len(left) > 0 {
		t.Errorf("streams were cut by %v", enders)
	}
}

type compressor interface {
	io.WriteCloser
	Flush() error
}

var compressors = map[string]func(io.Writer) compressor{
	"gzip":    func(w io.Writer) compressor { return gzip.NewWriter(w) },
	"deflate": func(w io.Writer) compressor { return zlib.NewWriter(w) },
	"Deflate": func(w io.Writer) compressor { c, _ := flate.NewWriter(w, 1); return c },
	"br":      func(w io.Writer) compressor { return brotli.NewWriter(w) },
	"zstd":    func(w io.Writer) compressor { c, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1)); return c },
}

func compress(coding, text string) string {
	var b bytes.Buffer
	c := compressors[coding](&b)
	fmt.Fprint(c, text)
	c.Close()
	return b.String()
}

func TestCompressedBodiesAreReadAndPassedAsTheyAre(t *testing.T) {
	for coding, open := range compressors {
		t.Run(coding, func(t *testing.T) {
			bomb := compress(coding, `{"jsonrpc":"2.0","id":2,"result":{"a":"`+strings.Repeat("0", 1<<20)+`"}}`)
			var event bytes.Buffer
			c := open(&event)
			fmt.Fprint(c, "data: "+changed+"\n\n")
			c.Flush()
			r, front, _ := reverse(t, proxy.Options{MaxMessage: 64 << 10}, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Encoding", coding)
				switch readAll(t, r.Body) {
				case compress(coding, ping(1)):
					reply(w, compress(coding, pong(1)))
				case ping(2):
					reply(w, bomb)
				case "":
					stream(w)
					flushed(w, event.String())
					<-r.Context().Done()
				}
			})
			expect(t, send(t, "POST", front+"/mcp", compress(coding, ping(1)), "Content-Encoding", coding).Body, compress(coding, pong(1)))
			expect(t, send(t, "POST", front+"/mcp", ping(2)).Body, bomb)
			expect(t, send(t, "GET", front+"/mcp", "", "Mcp-Session-Id", "ID").Body, event.String())
			if !slices.Equal(r.messages(wire.Client), []string{ping(1), ping(2)}) || !slices.Equal(r.messages(wire.Server), []string{pong(1), "", changed}) || !r.noticed("--max-message") {
				t.Errorf("recorded %q and %.60q", r.messages(wire.Client), r.messages(wire.Server))
			}
		})
	}
}

func TestBodiesOverTheLimitPass(t *testing.T) {
	large := `{"jsonrpc":"2.0","id":1,"method":"x","params":{"a":"` + strings.Repeat("x", 300_000) + `"}}`
	r, front, _ := reverse(t, proxy.Options{MaxMessage: 1000, Faults: []string{"drop"}}, func(w http.ResponseWriter, r *http.Request) {
		if body := readAll(t, r.Body); r.Header.Get("How") == "stream" {
			stream(w)
			flushed(w, "data: "+body+"\n\n")
		} else {
			reply(w, body)
		}
	})
	for how, want := range map[string]string{"json": large, "stream": "data: " + large + "\n\n"} {
		if got := readAll(t, send(t, "POST", front+"/mcp", large, "How", how).Body); got != want {
			t.Errorf("%s: %d bytes came back", how, len(got))
		}
	}
	r.wantNoFindings()
}

func TestWhatNamesTheServerNamesTheProxy(t *testing.T) {
	posted := make(chan string, 1)
	r, front, _ := reverse(t, proxy.Options{}, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/mcp":
			stream(w)
			flushed(w, "event: endpoint\ndata: http://"+r.Host)
			flushed(w, "/messages?session=1\n\n")
			flushed(w, "data: "+<-posted+"\n\n")
		case "/messages":
			posted <- pong(1)
			w.WriteHeader(http.StatusAccepted)
		default:
			http.Redirect(w, r, strings.Replace(r.URL.Query().Get("to"), "self", r.Host, 1), http.StatusTemporaryRedirect)
		}
	})
	for to, want := range map[string]string{"http://self/x?y": front + "/x?y", "/x": "/x", "https://elsewhere.example/x": "https://elsewhere.example/x"} {
		if got := send(t, "GET", front+"/old?to="+to, "", "Accept", "*/*").Header.Get("Location"); got != want {
			t.Errorf("a redirect to %s became one to %s", to, got)
		}
	}
	events := bufio.NewReader(send(t, "GET", front+"/mcp", "").Body)
	if endpoint := nextEvent(t, events).Data; endpoint != front+"/messages?session=1" {
		t.Fatalf("the endpoint is %s", endpoint)
	}
	send(t, "POST", front+"/messages?session=1", ping(1), "Accept", "*/*")
	if nextEvent(t, events).Data != pong(1) {
		t.Fatal("no answer")
	}
	if m := r.seen(wire.EventMessage); len(m) != 2 || m[0].Session != m[1].Session {
		t.Errorf("the POST and the stream are not one session: %+v", m)
	}
}

func TestAnUnreachableServer(t *testing.T) {
	t.Parallel()
	secure := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { reply(w, pong(1)) }))
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	t.Cleanup(secure.Close)
	roots := x509.NewCertPool()
	roots.AddCert(secure.Certificate())
	for cause, url := range map[string]string{"refused": "http://" + testkit.DeadAddress(t) + "/mcp", "--ca": secure.URL} {
		r := newRig(t, proxy.Options{Target: proxy.Target{URL: url}})
		front := r.listen()
		for _, session := range []string{"", "", "s", "s"} {
			if resp, err := try(t, "POST", front+r.Path(), ping(1), "Mcp-Session-Id", session, "Mcp-Protocol-Version", "2025-11-25"); err == nil {
				t.Errorf("%s became %s", cause, resp.Status)
			}
		}
		if !r.noticed(cause) {
			t.Errorf("no notice says %q", cause)
		}
		r.wantFindings("connect.unreachable")
	}
	trusting := newRig(t, proxy.Options{Target: proxy.Target{URL: secure.URL, TLS: &tls.Config{RootCAs: roots}}})
	expect(t, send(t, "POST", trusting.listen()+trusting.Path(), ping(1)).Body, pong(1))
	trusting.wantNoFindings()
}

func TestCredentialsReachTheServerAndNotTheRecording(t *testing.T) {
	t.Parallel()
	atServer := make(chan string, 1)
	back := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		atServer <- strings.Join([]string{user, password, r.URL.RawQuery, r.Header.Get("X-Tenant"), r.Header.Get("Cookie")}, " ")
		w.Header().Set("Set-Cookie", "a=hush-set-cookie")
		w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="http://server.example/meta"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	r := newRig(t, proxy.Options{Target: proxy.Target{
		URL: strings.Replace(back, "//", "//me:hush-password@", 1) + "/mcp?api_key=hush-query", Header: http.Header{"X-Tenant": {"hush-header"}},
	}})
	send(t, "POST", r.listen()+"/mcp", ping(1), "Cookie", "a=hush-cookie", "X-Api-Key", "hush-key", "Authorization", "Bearer hush-token")
	if got := <-atServer; got != "me hush-password api_key=hush-query hush-header a=hush-cookie" {
		t.Errorf("the server got %s", got)
	}
	if !r.noticed("--intercept") || !r.noticed("--bearer") {
		t.Error("no word of what works with OAuth")
	}
	r.Close()
	if strings.Contains(r.recording.String(), "hush") {
		t.Errorf("recorded:\n%s", r.recording.String())
	}
}

func TestAForeignHostIsRefused(t *testing.T) {
	_, front, _ := reverse(t, proxy.Options{Hosts: []string{"proxy.example"}}, func(http.ResponseWriter, *http.Request) {})
	for host, want := range map[string]int{"evil.example": 403, "localhost.evil.example:80": 403, "localhost:1": 200, "[::1]:1": 200, "PROXY.example": 200} {
		if got := send(t, "GET", front+"/x", "", "Host", host).StatusCode; got != want {
			t.Errorf("Host %s got %d", host, got)
		}
	}
}

func TestAReverseProxyOnlyForgetsSessions(t *testing.T) {
	r, front, _ := reverse(t, proxy.Options{MaxSessions: 2, IdleTimeout: 300 * time.Millisecond}, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			reply(w, pong(1))
			return
		}
		stream(w)
		<-r.Context().Done()
	})
	send(t, "GET", front+"/mcp", "", "Mcp-Session-Id", "listening", "User-Agent", "agent/1")
	for _, id := range []string{"a", "b", "c", "a"} {
		if got := readAll(t, send(t, "POST", front+"/mcp", ping(1), "Mcp-Session-Id", id).Body); got != pong(1) {
			t.Fatalf("session %s got %q", id, got)
		}
	}
	testkit.Eventually(t, "expiry", func() bool { return len(r.Sessions()) == 1 })
	if s := r.Sessions()[0]; s.ID != "listening" || s.UserAgent != "agent/1" || s.Remote == "" {
		t.Errorf("what is left is %+v", s)
	}
	for _, e := range r.seen(wire.EventHTTPRequest) {
		if e.Method == http.MethodDelete {
			t.Error("the proxy ended a session that is not its own")
		}
	}
}

// The observer masks a recorded head in place, which the race detector sees if the path still reads it.
func TestAHeadIsRecordedWhileItsBodyIsAwaited(t *testing.T) {
	recorded := make(chan struct{})
	r, front, _ := reverse(t, proxy.Options{}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Set-Cookie", "a=secret-cookie-1")
		w.Header().Set("Content-Type", "application/json")
		flushed(w, "")
		<-recorded
		fmt.Fprint(w, pong(1))
	})
	resp := send(t, "POST", front+"/mcp", ping(1))
	r.Sync()
	close(recorded)
	if body := readAll(t, resp.Body); body != pong(1) || resp.Header.Get("Set-Cookie") != "a=secret-cookie-1" {
		t.Errorf("got %s with %v", body, resp.Header)
	}
}

func TestOtherAPIsOfTheServerAreNotJudged(t *testing.T) {
	const events = "data: {\"delta\":\"x\"}\n\ndata: [DONE]\n\n"
	r, front, _ := reverse(t, proxy.Options{}, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/chat" {
			stream(w)
			flushed(w, events)
		} else {
			reply(w, `{"got":`+wire.Quote(readAll(t, r.Body))+`}`)
		}
	})
	const form = "application/x-www-form-urlencoded"
	for _, c := range []struct {
		method, path, body, want string
		headers                  []string
	}{
		{"POST", "/token", "a=b", `{"got":"a=b"}`, []string{"Content-Type", form, "Mcp-Protocol-Version", "2025-11-25"}},
		{"POST", "/token", "a=b", `{"got":"a=b"}`, []string{"Content-Type", form, "Mcp-Session-Id", "s"}},
		{"POST", "/register", "{}", `{"got":"{}"}`, []string{"Mcp-Protocol-Version", "2025-11-25"}},
		{"POST", "/chat", `{"model":"m"}`, events, nil},
		{"GET", "/chat", "", events, nil},
	} {
		if got := readAll(t, send(t, c.method, front+c.path, c.body, c.headers...).Body); got != c.want {
			t.Errorf("%s %s got %q", c.method, c.path, got)
		}
	}
	if messages := r.seen(wire.EventMessage); len(messages) > 0 {
		t.Errorf("%s was taken for a message", messages[0].Message.Raw)
	}
	r.wantNoFindings()
}

func TestClientsOfAServerWithoutSessionsAreNotJudgedAsOne(t *testing.T) {
	r, front, _ := reverse(t, proxy.Options{}, func(w http.ResponseWriter, r *http.Request) {
		switch m := wire.Parse(readAll(t, r.Body)); {
		case m.Method == "initialize":
			reply(w, strings.Replace(welcome, "2025-11-25", m.Param("protocolVersion").Str, 1))
		case m.Kind == wire.Request:
			reply(w, pong(1))
		default:
			w.WriteHeader(http.StatusAccepted)
		}
	})
	const rootsChanged = `{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}`
	for _, c := range []struct{ revision, offers, last string }{
		{"2025-11-25", "{}", ping(1)},
		{"2025-06-18", `{"roots":{"listChanged":true}}`, rootsChanged},
		{"2025-03-26", "{}", ping(1)},
		{"2025-11-25", "{}", ping(1)},
	} {
		readAll(t, send(t, "POST", front+"/mcp", strings.NewReplacer("2025-11-25", c.revision, "{}", c.offers).Replace(initialize)).Body)
		var headers []string
		if c.revision != "2025-03-26" {
			headers = []string{"Mcp-Protocol-Version", c.revision}
		}
		for _, body := range []string{initialized, c.last} {
			readAll(t, send(t, "POST", front+"/mcp", body, headers...).Body)
		}
	}
	r.wantNoFindings()
}

func TestAnExpiredSessionRefusesOnlyItsOwnRequestsWithoutAMessage(t *testing.T) {
	_, front, _ := reverse(t, proxy.Options{Faults: []string{"expire-session times=1"}}, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, "{}")
	})
	for _, c := range []struct {
		method, path, body, session string
		want                        int
	}{
		{"POST", "/mcp", ping(1), "expired", 404},
		{"GET", "/mcp", "", "expired", 404},
		{"DELETE", "/mcp", "", "expired", 404},
		{"DELETE", "/mcp", "", "other", 200},
		{"PUT", "/token", "", "", 200},
	} {
		if got := send(t, c.method, front+c.path, c.body, "Mcp-Session-Id", c.session).StatusCode; got != c.want {
			t.Errorf("%s %s in session %q got %d, want %d", c.method, c.path, c.session, got, c.want)
		}
	}
}
