package proxy_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestMain(m *testing.M) {
	testkit.SeedProperties()
	goleak.VerifyTestMain(m)
}

// rig is a proxy under test, with all that it observed.
type rig struct {
	*proxy.Proxy
	t         testing.TB
	recording testkit.Buffer
	mu        sync.Mutex
	events    []wire.Event
}

func newRig(t testing.TB, opts proxy.Options) *rig {
	t.Helper()
	r := &rig{t: t}
	if opts.Record == nil {
		opts.Record = &r.recording
	}
	opts.OnEvent = func(e *wire.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, *e)
	}
	var err error
	r.Proxy, err = proxy.New(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

func (r *rig) seen(kind wire.EventType) []wire.Event {
	r.Sync()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e wire.Event) bool { return e.Type != kind })
}

// messages returns what one side was recorded as sending.
func (r *rig) messages(from wire.Side) (raws []string) {
	for _, e := range r.seen(wire.EventMessage) {
		if e.From == from {
			raws = append(raws, e.Message.Raw)
		}
	}
	return raws
}

func (r *rig) noticed(text string) bool {
	return slices.ContainsFunc(r.seen(wire.EventNotice), func(e wire.Event) bool { return strings.Contains(e.Text, text) })
}

func (r *rig) wantNoFindings() {
	r.t.Helper()
	for _, f := range r.Close().Findings {
		r.t.Errorf("finding %s (%s): %s", f.ID, f.Side, f.Message)
	}
}

// listen serves the proxy over HTTP, and returns its origin.
func (r *rig) listen() string {
	s := httptest.NewUnstartedServer(r)
	s.Listener = r.PairConnections(s.Config, s.Listener)
	s.Start()
	r.t.Cleanup(func() {
		r.Close()
		s.Close()
	})
	return s.URL
}

func serve(t testing.TB, handler http.HandlerFunc) string {
	s := httptest.NewServer(handler)
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s.URL
}

// plain is a client that adds nothing and follows nothing.
var plain = &http.Transport{DisableCompression: true, DisableKeepAlives: true}

// send makes a request with the headers of an MCP client, and then these, given as names and values.
func send(t testing.TB, method, url, body string, headers ...string) *http.Response {
	t.Helper()
	resp, err := try(t, method, url, body, headers...)
	if err != nil {
		t.Fatal(err)
	}
	return resp
}

func try(t testing.TB, method, url, body string, headers ...string) (*http.Response, error) {
	req := request(t, method, url, body, headers...)
	resp, err := plain.RoundTrip(req)
	if err == nil {
		t.Cleanup(func() { resp.Body.Close() })
	}
	return resp, err
}

func request(t testing.TB, method, url, body string, headers ...string) *http.Request {
	req, _ := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	req.Header.Set("Accept", "application/json, text/event-stream")
	req.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	req.Host = req.Header.Get("Host")
	return req
}

func readAll(t testing.TB, r io.Reader) string {
	t.Helper()
	b, err := io.ReadAll(r)
	if err != nil {
		t.Fatalf("after %q: %v", b, err)
	}
	return string(b)
}

func expect(t testing.TB, r io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(r, got); err != nil || string(got) != want {
		t.Fatalf("got %q, %v; want %q", got[:n], err, want)
	}
}

// nextEvent reads one event of a stream whose lines end in LF.
func nextEvent(t testing.TB, r *bufio.Reader) wire.SSE {
	t.Helper()
	for frame := ""; ; {
		line, err := r.ReadString('\n')
		if err != nil {
			t.Fatalf("the stream ended after %q: %v", frame, err)
		}
		frame += line
		if line == "\n" {
			return wire.ParseSSE(frame)
		}
	}
}

func flushed(w http.ResponseWriter, text string) {
	fmt.Fprint(w, text)
	w.(http.Flusher).Flush()
}

func stream(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.(http.Flusher).Flush()
}

func reply(w http.ResponseWriter, body string) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, body)
}

const (
	initialize  = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}`
	welcome     = `{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{"listChanged":true},"logging":{}},"serverInfo":{"name":"s","version":"1"}}}`
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	changed     = `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`
	modernMeta  = `"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}`
)

func ping(id int) string { return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"ping"}`, id) }
func pong(id int) string { return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"result":{}}`, id) }

// script is one end of a Conn, played by the test.
type script struct {
	t testing.TB
	proxy.Conn
}

func (s script) say(messages ...string) {
	s.t.Helper()
	for _, m := range messages {
		if err := s.Write([]byte(m)); err != nil {
			s.t.Fatal(err)
		}
	}
}

func (s script) hear() wire.Message {
	s.t.Helper()
	b, err := s.Read()
	if err != nil {
		s.t.Fatal(err)
	}
	return wire.Parse(string(b))
}

func (s script) want(raw string) {
	s.t.Helper()
	if got := s.hear().Raw; got != raw {
		s.t.Fatalf("got %s, want %s", got, raw)
	}
}

// scriptedServers returns a target, and the server's end of each session as it opens.
func scriptedServers(t testing.TB) (proxy.Target, <-chan script) {
	servers := make(chan script, 10)
	return proxy.Target{Open: func() (proxy.Conn, error) {
		near, far := proxy.Pipe()
		servers <- script{t, far}
		return near, nil
	}}, servers
}
