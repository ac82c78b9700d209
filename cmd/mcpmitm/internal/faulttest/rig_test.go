package faulttest

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

type transport struct {
	name           string
	Client, Server wire.Transport
	json, old      bool // the server replies with JSON; the HTTP is HTTP+SSE
}

var transports = []transport{
	{name: "stdio", Client: wire.Stdio, Server: wire.Stdio},
	{name: "json", Client: wire.HTTP, Server: wire.HTTP, json: true},
	{name: "sse", Client: wire.HTTP, Server: wire.HTTP},
	{name: "http+sse", Client: wire.HTTP, Server: wire.HTTP, old: true},
	{name: "http-to-stdio", Client: wire.HTTP, Server: wire.Stdio},
	{name: "stdio-to-http", Client: wire.Stdio, Server: wire.HTTP, json: true},
}

// posts reports whether each of the client's requests is answered on a connection of its own.
func (t transport) posts() bool { return t.Client == wire.HTTP && !t.old }

// rig is a proxy between a raw client and a raw server.
type rig struct {
	*proxy.Proxy
	transport
	t       *testing.T
	server  *server
	url     string
	http    *http.Client
	running sync.WaitGroup
	earned  []string // findings that the script's own peers deserve

	mu       sync.Mutex
	writes   []string // to the client
	recorded []string // what the recording says that the client was given
}

func newRig(t *testing.T, tr transport, faults ...string) *rig {
	r := &rig{transport: tr, t: t, server: &server{got: make(chan string, 100), json: tr.json}}
	t.Cleanup(r.running.Wait)
	var err error
	r.Proxy, err = proxy.New(proxy.Options{Target: r.startServer(), Faults: faults, Seed: 1, OnEvent: func(e *proxy.Event) {
		if e.Delivered() == wire.Client {
			r.note(&r.recorded, strings.Clone(e.Message.Raw))
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	if tr.Client == wire.HTTP {
		front := r.listen(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { r.ServeHTTP(notingResponse{w, r}, req) }))
		r.url, r.http = front.URL, front.Client()
	}
	t.Cleanup(func() { r.Close() })
	return r
}

func (r *rig) listen(h http.Handler) *httptest.Server {
	s := httptest.NewUnstartedServer(h)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Start()
	r.t.Cleanup(s.Close)
	return s
}

func (r *rig) startServer() proxy.Target {
	if r.Server == wire.HTTP {
		url := r.listen(r.server).URL
		if r.old {
			return proxy.Target{URL: url + "/sse"}
		}
		return proxy.Target{URL: url + "/mcp"}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { listener.Close() })
	r.running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			r.running.Go(func() { r.server.serveLines(conn) })
		}
	})
	env := append(os.Environ(), "FAULTTEST_SERVER="+listener.Addr().String(), "GORACE=atexit_sleep_ms=0")
	return proxy.Target{Command: []string{os.Args[0]}, Env: env}
}

func (r *rig) next(from chan string) string {
	r.t.Helper()
	select {
	case got := <-from:
		return got
	case <-time.After(testkit.Patience):
		r.t.Fatal("nothing came")
		return ""
	}
}

func (r *rig) expect(who string, from chan string, want []string) {
	r.t.Helper()
	for _, w := range want {
		if got := r.next(from); got != w {
			r.t.Fatalf("the %s got\n%s\nwant\n%s", who, human.Clip(got, 300), human.Clip(w, 300))
		}
	}
}

func (r *rig) serverGets(want ...string) { r.t.Helper(); r.expect("server", r.server.got, want) }

// expectCrossing is for messages that may each have a connection of their own, and then race one another.
func (r *rig) expectCrossing(from chan string, crossing bool, want ...string) {
	r.t.Helper()
	var got []string
	for range want {
		got = append(got, r.next(from))
	}
	if crossing {
		slices.Sort(got)
		want = slices.Sorted(slices.Values(want))
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// clientGetsAcross wants the messages given to the client in this order, though over several connections.
func (r *rig) clientGetsAcross(c *client, want ...string) {
	r.t.Helper()
	r.expectCrossing(c.got, r.posts(), want...)
	r.Sync()
	if all := r.noted(&r.recorded); !slices.Equal(all[max(len(all)-len(want), 0):], want) {
		r.t.Fatalf("the recording has the client given\n%s", strings.Join(all, "\n"))
	}
}

func (r *rig) holds(n int) {
	r.t.Helper()
	testkit.Eventually(r.t, "messages to be held", func() bool { return len(r.Held()) == n })
}

func (r *rig) fired() {
	r.t.Helper()
	testkit.Eventually(r.t, "the fault to fire", func() bool { return r.Faults()[0].Fired > 0 })
}

func (r *rig) note(list *[]string, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*list = append(*list, text)
}

func (r *rig) noted(list *[]string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(*list)
}

// wroteAtOnce reports whether any one write to the client held all the texts.
func (r *rig) wroteAtOnce(texts ...string) bool {
	return slices.ContainsFunc(r.noted(&r.writes), func(write string) bool {
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(write, text) })
	})
}

type notingPipe struct {
	*io.PipeWriter
	rig *rig
}

func (p notingPipe) Write(b []byte) (int, error) {
	p.rig.note(&p.rig.writes, string(b))
	return p.PipeWriter.Write(b)
}

type notingResponse struct {
	http.ResponseWriter
	rig *rig
}

func (w notingResponse) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w notingResponse) Write(b []byte) (int, error) {
	w.rig.note(&w.rig.writes, string(b))
	return w.ResponseWriter.Write(b)
}
