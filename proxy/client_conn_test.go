package proxy_test

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// socket is one end of a connection, on which the test speaks HTTP itself.
type socket struct {
	t *testing.T
	*net.TCPConn
	in *bufio.Reader
}

func newSocket(t *testing.T, conn net.Conn, err error) socket {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	return socket{t, conn.(*net.TCPConn), bufio.NewReader(conn)}
}

func (s socket) post(body string) {
	fmt.Fprintf(s, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nMcp-Session-Id: s\r\nContent-Type: application/json\r\n"+
		"Accept: application/json, text/event-stream\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
}

func (s socket) answer(headers, body string) {
	fmt.Fprintf(s, "HTTP/1.1 200 OK\r\n%sContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", headers, len(body), body)
}

func (s socket) wantRequest(body string) {
	s.t.Helper()
	r, err := http.ReadRequest(s.in)
	if err != nil {
		s.t.Fatal(err)
	}
	if got := readAll(s.t, r.Body); got != body {
		s.t.Fatalf("the server got %q, want %q", got, body)
	}
}

func (s socket) wantResponse(status int, body string) *http.Response {
	s.t.Helper()
	resp, err := http.ReadResponse(s.in, nil)
	if err != nil {
		s.t.Fatal(err)
	}
	if got := readAll(s.t, resp.Body); got != body || resp.StatusCode != status {
		s.t.Fatalf("the client got %s %q, want %d %q", resp.Status, got, status, body)
	}
	return resp
}

func (s socket) wantEnd(want error) {
	s.t.Helper()
	if text, err := s.in.ReadString('\n'); text != "" || !errors.Is(err, want) {
		s.t.Fatalf("got %q, %v; want %v", text, err, want)
	}
}

func (s socket) reset() {
	_ = s.SetLinger(0)
	s.Close()
}

// sockets is a reverse proxy of which the test plays both peers.
type sockets struct {
	*rig
	t      *testing.T
	front  string
	server net.Listener
}

func newSockets(t *testing.T) *sockets {
	t.Parallel()
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	_ = server.(*net.TCPListener).SetDeadline(time.Now().Add(time.Minute))
	r := newRig(t, proxy.Options{Target: proxy.Target{URL: "http://" + server.Addr().String() + "/mcp"}})
	return &sockets{r, t, r.listen(), server}
}

func (s *sockets) dial() socket {
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.front, "http://"))
	return newSocket(s.t, conn, err)
}

func (s *sockets) accept() socket {
	conn, err := s.server.Accept()
	return newSocket(s.t, conn, err)
}

// ask returns both ends of a new connection, on which the server has read a ping.
func (s *sockets) ask(id int) (client, server socket) {
	client = s.dial()
	client.post(ping(id))
	server = s.accept()
	server.wantRequest(ping(id))
	return client, server
}

// idle returns both ends of a new connection that has carried one call.
func (s *sockets) idle(id int) (client, server socket) {
	client, server = s.ask(id)
	server.answer("", pong(id))
	client.wantResponse(http.StatusOK, pong(id))
	return client, server
}

func TestAConnectionToTheServerLivesAndDiesWithTheClients(t *testing.T) {
	s := newSockets(t)
	first, firstServer := s.idle(1)
	second, secondServer := s.idle(2)
	third, thirdServer := s.idle(3)
	first.post(ping(4))
	firstServer.wantRequest(ping(4))
	firstServer.answer("", pong(4))
	first.wantResponse(http.StatusOK, pong(4))

	firstServer.Close()
	first.wantEnd(io.EOF)
	second.Close()
	secondServer.wantEnd(io.EOF)
	third.reset()
	thirdServer.wantEnd(syscall.ECONNRESET)
	fourth, fourthServer := s.idle(5)
	fourthServer.reset()
	fourth.wantEnd(syscall.ECONNRESET)
}

func TestAForwardProxyPassesAnIdleCloseOn(t *testing.T) {
	s := newSockets(t)
	origin := s.server.Addr().String()
	for _, intercepted := range []string{origin, "other.test"} {
		_, s.front = forwardProxy(t, intercepted, tls.Certificate{})
		client := s.dial()
		fmt.Fprintf(client, "GET http://%s/other HTTP/1.1\r\nHost: %[1]s\r\n\r\n", origin)
		server := s.accept()
		server.wantRequest("")
		server.answer("", "{}")
		client.wantResponse(http.StatusOK, "{}")
		server.Close()
		client.wantEnd(io.EOF)
	}
}

func TestTheClientLearnsHowLongTheServerKeepsAConnection(t *testing.T) {
	s := newSockets(t)
	client, server := s.ask(1)
	server.answer("Keep-Alive: timeout=5\r\n", pong(1))
	if hint := client.wantResponse(http.StatusOK, pong(1)).Header.Get("Keep-Alive"); hint != "timeout=5" {
		t.Errorf("Keep-Alive is %q", hint)
	}
	client.post(ping(2))
	server.wantRequest(ping(2))
	server.answer("Connection: close\r\n", pong(2))
	if !client.wantResponse(http.StatusOK, pong(2)).Close {
		t.Error("the client was not told that the connection closes")
	}
	client.wantEnd(io.EOF)
}

func TestUnderAPlainServerClientsShareNoConnection(t *testing.T) {
	s := newSockets(t)
	front := httptest.NewServer(s.rig)
	t.Cleanup(front.Close)
	s.front = front.URL
	for id := range 2 {
		_, server := s.idle(id)
		server.wantEnd(io.EOF)
	}
	client, _ := s.ask(2)
	_ = client.CloseWrite()
	client.wantEnd(io.EOF) // and no empty 200
}

func TestNoResponseIsMadeUp(t *testing.T) {
	s := newSockets(t)
	client, server := s.ask(1)
	server.Close()
	client.wantEnd(io.EOF)

	client, server = s.ask(2)
	server.reset()
	client.wantEnd(syscall.ECONNRESET)

	client, server = s.idle(3)
	fmt.Fprint(client, "GET /other HTTP/1.1\r\nHost: localhost\r\n\r\n")
	server.wantRequest("")
	server.Close()
	client.wantEnd(io.EOF) // a second try would wait for an answer

	refused := newRig(t, proxy.Options{Target: proxy.Target{URL: "http://" + testkit.DeadAddress(t) + "/mcp"}})
	s.front = refused.listen()
	for _, head := range []string{"", "Connection: upgrade\r\nUpgrade: websocket\r\n"} {
		client = s.dial()
		fmt.Fprintf(client, "GET /other HTTP/1.1\r\nHost: localhost\r\n%s\r\n", head)
		client.wantEnd(syscall.ECONNRESET)
	}
	for cause, r := range map[string]*rig{"closed the connection": s.rig, "reset the connection": s.rig, "refused": refused} {
		if !r.noticed(cause) {
			t.Errorf("no notice says %q", cause)
		}
	}
}

func TestInterimResponsesAndTrailersPass(t *testing.T) {
	s := newSockets(t)
	client, server := s.ask(1)
	fmt.Fprint(server, "HTTP/1.1 103 Early Hints\r\nLink: </style>\r\n\r\n")
	if link := client.wantResponse(http.StatusEarlyHints, "").Header.Get("Link"); link != "</style>" {
		t.Errorf("the hint is %q", link)
	}
	fmt.Fprintf(server, "HTTP/1.1 200 OK\r\nTrailer: Sum\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n", len(pong(1)), pong(1))
	resp, err := http.ReadResponse(client.in, nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, announced := resp.Trailer["Sum"]; !announced || resp.Header.Get("Link") != "" {
		t.Errorf("the head has %v, and announces %v", resp.Header, resp.Trailer)
	}
	fmt.Fprint(server, "0\r\nSum: 7\r\n\r\n")
	if body := readAll(t, resp.Body); body != pong(1) || len(resp.Trailer["Sum"]) != 1 || resp.Trailer.Get("Sum") != "7" {
		t.Errorf("got %s with %v", body, resp.Trailer)
	}
}

func TestAHalfCloseReachesTheServerWhichDecidesWhatItMeans(t *testing.T) {
	s := newSockets(t)
	s.SetHalfCloseWindow(time.Hour)
	halfClose := func(id int) (client, server socket) {
		client = s.dial()
		client.post(ping(id))
		_ = client.CloseWrite()
		server = s.accept()
		server.wantRequest(ping(id))
		server.wantEnd(io.EOF)
		return client, server
	}
	client, server := halfClose(1)
	server.answer("", pong(1))
	client.wantResponse(http.StatusOK, pong(1))
	client.wantEnd(io.EOF)

	client, server = halfClose(2)
	server.Close()
	client.wantEnd(io.EOF)

	closes := s.seen(wire.EventStreamClose)
	if len(closes) != 2 || closes[0].Reason != wire.ReasonEnd || closes[1].From != wire.Client || len(s.messages(wire.Server)) != 1 {
		t.Errorf("recorded %q, and the endings %+v", s.messages(wire.Server), closes)
	}
}

func TestAClientThatClosesLateHasLeft(t *testing.T) {
	s := newSockets(t)
	s.SetHalfCloseWindow(0)
	client, server := s.ask(1)
	_ = client.CloseWrite()
	client.wantEnd(io.EOF)
	server.wantEnd(io.EOF)
	if closes := s.seen(wire.EventStreamClose); len(closes) != 1 || closes[0].From != wire.Client {
		t.Errorf("the endings are %+v", closes)
	}
}

func TestAGatewaysReactionToALeavingClientIsNoRefusal(t *testing.T) {
	s := newSockets(t)
	s.SetHalfCloseWindow(time.Hour)
	for id, status := range []int{499, http.StatusBadGateway, http.StatusUnauthorized} {
		client, server := s.ask(id)
		_ = client.CloseWrite()
		server.wantEnd(io.EOF)
		fmt.Fprintf(server, "HTTP/1.1 %d Gone\r\nContent-Length: 4\r\n\r\ngone", status)
		client.wantResponse(status, "gone")
		client.wantEnd(io.EOF)
	}
	closes, responses := s.seen(wire.EventStreamClose), s.seen(wire.EventHTTPResponse)
	if len(responses) != 1 || responses[0].Status != http.StatusUnauthorized || len(s.seen(wire.EventHTTPBody)) != 1 {
		t.Errorf("the responses are %+v, with the bodies %+v", responses, s.seen(wire.EventHTTPBody))
	}
	if len(closes) != 3 || closes[0].From != wire.Client || closes[1].From != wire.Client || closes[2].From != wire.Server {
		t.Errorf("the endings are %+v", closes)
	}
}

func TestAProxyRefusesToLoopOntoItself(t *testing.T) {
	t.Parallel()
	for _, paired := range []bool{true, false} {
		front := httptest.NewUnstartedServer(nil)
		r := newRig(t, proxy.Options{Target: proxy.Target{URL: "http://" + front.Listener.Addr().String() + "/mcp"}})
		front.Config.Handler = r
		if paired {
			front.Listener = r.PairConnections(front.Config, front.Listener)
		}
		front.Start()
		t.Cleanup(front.Close)
		resp := send(t, "POST", front.URL+"/mcp", initialize)
		if body := readAll(t, resp.Body); resp.StatusCode != http.StatusLoopDetected || !strings.Contains(body, "--url") {
			t.Errorf("got %s %s", resp.Status, body)
		}
		testkit.Eventually(t, "a notice", func() bool { return r.noticed("leads back") })
		if requests := r.seen(wire.EventHTTPRequest); len(requests) != 1 {
			t.Errorf("%d requests were passed on", len(requests))
		}
	}
}

// A Go server whose handler returns because the client has left sends an empty 200.
func TestAServerThatGivesUpOnALeavingClientIsNotBlamed(t *testing.T) {
	const head = "%s /mcp HTTP/1.1\r\nHost: localhost\r\nMcp-Session-Id: s\r\nMcp-Protocol-Version: 2025-11-25\r\n" +
		"Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
	for name, request := range map[string]string{
		"request":      fmt.Sprintf(head, "POST", len(ping(1)), ping(1)),
		"notification": fmt.Sprintf(head, "POST", len(initialized), initialized),
		"stream":       fmt.Sprintf(head, "GET", 0, ""),
	} {
		t.Run(name, func(t *testing.T) {
			s := newSockets(t)
			s.SetHalfCloseWindow(time.Hour)
			client := s.dial()
			fmt.Fprint(client, request)
			_ = client.CloseWrite()
			server := s.accept()
			readAll(t, server)
			fmt.Fprint(server, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
			client.wantResponse(http.StatusOK, "")
			client.wantEnd(io.EOF)
			if closes := s.seen(wire.EventStreamClose); len(closes) != 1 || closes[0].From != wire.Client {
				t.Errorf("the endings are %+v", closes)
			}
			s.wantNoFindings()
		})
	}
}
