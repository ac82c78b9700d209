package proxy_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/proxy"
)

// forwardProxy serves a forward proxy that trusts any server, and returns its address.
func forwardProxy(t *testing.T, intercepted string, ca tls.Certificate) (*rig, string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := newRig(t, proxy.Options{Target: proxy.Target{Intercept: []string{intercepted}, TLS: &tls.Config{InsecureSkipVerify: true}}})
	r.SetHalfCloseWindow(time.Hour)
	done := make(chan error)
	go func() { done <- r.ServeForward(t.Context(), listener, ca) }()
	t.Cleanup(func() { <-done })
	return r, listener.Addr().String()
}

func TestAHostThatCannotBeReachedGetsNoMadeUpStatus(t *testing.T) {
	s := newSockets(t)
	_, s.front = forwardProxy(t, "other.test", tls.Certificate{})
	client := s.dial()
	fmt.Fprintf(client, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", testkit.DeadAddress(t))
	client.wantEnd(syscall.ECONNRESET)
}

func TestAnUnwatchedHostMayAnswerDuringAnUpload(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		if control.EnableFullDuplex() == nil && control.Flush() == nil {
			_, _ = io.Copy(w, r.Body)
		}
	}))
	t.Cleanup(server.Close)
	_, front := forwardProxy(t, "other.test", tls.Certificate{})
	client, err := net.Dial("tcp", front)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	_ = client.SetDeadline(time.Now().Add(testkit.Patience))
	fmt.Fprintf(client, "POST %s HTTP/1.1\r\nHost: %s\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n", server.URL, server.Listener.Addr())
	resp, err := http.ReadResponse(bufio.NewReader(client), nil)
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprint(client, "1\r\nb\r\n0\r\n\r\n")
	if got := readAll(t, resp.Body); got != "ab" {
		t.Errorf("got %q", got)
	}
}

func TestAnHTTP2ClientReusesOnlyAnHTTP2Connection(t *testing.T) {
	t.Parallel()
	for serverHasHTTP2, want := range map[bool]int{false: 3, true: 1} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RemoteAddr) }))
		server.EnableHTTP2 = serverHasHTTP2
		server.StartTLS()
		t.Cleanup(server.Close)
		_, front := forwardProxy(t, "127.0.0.1", server.TLS.Certificates[0])
		through := &http.Transport{
			Proxy: http.ProxyURL(&url.URL{Host: front}), ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		}
		t.Cleanup(through.CloseIdleConnections)
		connections := map[string]bool{}
		for id := range 3 {
			resp, err := through.RoundTrip(request(t, "POST", server.URL+"/mcp", ping(id)))
			if err != nil || resp.ProtoMajor != 2 {
				t.Fatalf("got %+v, %v", resp, err)
			}
			connections[readAll(t, resp.Body)] = true
			resp.Body.Close()
		}
		if len(connections) != want {
			t.Errorf("server has HTTP/2: %v; it saw the connections %v, want %d", serverHasHTTP2, connections, want)
		}
	}
}

func TestAHalfCloseOfTLSReachesTheServer(t *testing.T) {
	s := newSockets(t)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
		reply(w, pong(1))
	}))
	t.Cleanup(server.Close)
	_, s.front = forwardProxy(t, "127.0.0.1", server.TLS.Certificates[0])
	client := s.dial()
	fmt.Fprintf(client, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", server.Listener.Addr())
	expect(t, client, "HTTP/1.1 200 Connection established\r\n\r\n")
	secure := tls.Client(client, &tls.Config{InsecureSkipVerify: true})
	if err := request(t, "POST", server.URL+"/mcp", ping(1)).Write(secure); err != nil {
		t.Fatal(err)
	}
	_ = secure.CloseWrite()
	client.in = bufio.NewReader(secure)
	client.wantResponse(http.StatusOK, pong(1))
}

func TestStoppingAForwardProxyIsNotRecordedAsClientsLeaving(t *testing.T) {
	t.Parallel()
	back := serve(t, func(w http.ResponseWriter, r *http.Request) {
		stream(w)
		<-r.Context().Done()
	})
	recording := filepath.Join(t.TempDir(), "run.jsonl")
	forward := testkit.Listen(t, "proxy", "--listen", "0", "--record", recording, "--intercept", back)
	address, _ := url.Parse(forward.URL)
	through := &http.Transport{Proxy: http.ProxyURL(address), DisableKeepAlives: true}
	const streams = 20
	for range streams {
		resp, err := through.RoundTrip(request(t, "GET", back+"/mcp", "", "Mcp-Session-Id", "s"))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
	}
	forward.Stop()
	text, err := os.ReadFile(recording)
	if err != nil || strings.Count(string(text), `"from":"proxy","reason":"shutdown"`) != streams {
		t.Errorf("%v\n%s", err, text)
	}
}
