//go:build unix

package difftest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"syscall"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// httpPair is a client and a server, both played by the test on bare TCP, so that no library retries or hides an ending.
type httpPair struct {
	*witness
	address  string // that the client dials
	arrivals chan arrival
	listener *net.TCPListener // the server's
	readers  sync.WaitGroup
	calls    *link // the connection that the client keeps for its POSTs; nil if it has none
	stream   *link // that of its GET stream
}

// link is one connection of the client's, with the connection on which the server got its last request.
type link struct {
	client  *net.TCPConn
	replies *bufio.Reader
	body    io.Reader // of the last response
	server  *serverConn
}

type serverConn struct {
	*net.TCPConn
	ended chan error // why no further request could be read
}

type arrival struct {
	conn    *serverConn
	request string
	isFirst bool // on its connection
}

func startHTTP(w *witness) *httpPair {
	p := &httpPair{witness: w, arrivals: make(chan arrival, 16)}
	w.t.Cleanup(p.readers.Wait)
	p.serve(w.listen(0))
	p.address = p.listener.Addr().String()
	return p
}

func (p *httpPair) serve(listener *net.TCPListener) {
	p.listener = listener
	p.readers.Go(func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			p.readers.Go(func() { p.readRequests(&serverConn{conn, make(chan error, 1)}) })
			p.readers.Go(func() {
				<-p.t.Context().Done()
				conn.Close()
			})
		}
	})
}

// whileDown has the server refuse connections. One that it accepted before must be open, or another program could take its port.
func (p *httpPair) whileDown(play func()) {
	p.check(p.listener.Close())
	play()
	p.serve(p.listen(p.listener.Addr().(*net.TCPAddr).Port))
}

// callInVain sends a request on a new connection. A proxy has accepted that before it learns that the server refuses, so
// the nearest that it can come is a reset.
func (p *httpPair) callInVain() {
	request := "POST /mcp HTTP/1.1\r\nHost: " + p.address + "\r\n" + withBody("application/json", `{"jsonrpc":"2.0","method":"x"}`)
	conn, err := net.Dial("tcp", p.address)
	if err == nil {
		defer conn.Close()
		p.check(conn.SetDeadline(deadline()))
		_, err = io.WriteString(conn, request)
	}
	if err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		err = syscall.ECONNRESET
	}
	p.saw("client, no connection: %s", ending(err))
}

func (p *httpPair) throughProxy() *httpPair {
	proxy := testkit.Listen(p.t, "--listen", "0", "--url", "http://"+p.address+"/mcp")
	listening, err := url.Parse(proxy.URL)
	p.check(err)
	p.address = listening.Host
	return p
}

func (p *httpPair) readRequests(conn *serverConn) {
	in := bufio.NewReader(conn)
	for n := 0; ; n++ {
		r, err := http.ReadRequest(in)
		if err != nil {
			conn.ended <- err
			return
		}
		p.arrivals <- arrival{conn, fmt.Sprintf("%s %s %v %s", r.Method, r.RequestURI, r.Header, read(r.Body, toTheEnd)), n == 0}
	}
}

func (p *httpPair) dial() *link {
	conn, err := net.Dial("tcp", p.address)
	p.check(err)
	p.t.Cleanup(func() { conn.Close() })
	p.check(conn.SetDeadline(deadline()))
	return &link{client: conn.(*net.TCPConn), replies: bufio.NewReader(conn)}
}

// send writes a request, and waits until the server has it.
func (p *httpPair) send(l *link, method, headersAndBody string) {
	target := p.oneOf("/mcp", "/mcp", "/mcp?a=%2f&b")
	_, err := fmt.Fprintf(l.client, "%s %s HTTP/1.1\r\nHost: %s\r\n%s", method, target, p.address, headersAndBody)
	p.check(err)
	select {
	case a := <-p.arrivals:
		p.saw("server: %s", a.request)
		p.saw("server: a new connection: %v; the same as before: %v", a.isFirst, a.conn == l.server)
		l.server = a.conn
	case <-time.After(testkit.Patience):
		p.t.Fatal("the request never reached the server")
	}
}

func (p *httpPair) post(message string) *link {
	if p.calls == nil {
		p.calls = p.dial()
	}
	headers := "Accept: application/json, text/event-stream\r\n" + p.oneOf("", "User-Agent: test\r\n", "X-Twice: a\r\nX-Twice: b\r\n")
	p.send(p.calls, http.MethodPost, headers+withBody("application/json", message))
	return p.calls
}

func withBody(contentType, body string) string {
	return fmt.Sprintf("Content-Type: %s\r\nContent-Length: %d\r\n\r\n%s", contentType, len(body), body)
}

// reply has the server write while the client reads, since the bytes may be more than a connection holds.
func (p *httpPair) reply(l *link, data string, clientReads func()) {
	written := make(chan error, 1)
	go func() {
		_, err := io.WriteString(l.server, data)
		written <- err
	}()
	clientReads()
	p.saw("server, write: %s", ending(<-written))
}

func (p *httpPair) readHead(l *link) {
	response, err := http.ReadResponse(l.replies, nil)
	if err != nil {
		p.saw("client, no response: %s", ending(err))
		l.body = http.NoBody
		return
	}
	p.saw("client: %s %v", response.Status, response.Header)
	l.body = response.Body
}

func (p *httpPair) readBody(l *link, size int) { p.saw("client, body: %s", read(l.body, size)) }

func (p *httpPair) readResponse(l *link) {
	p.readHead(l)
	p.readBody(l, toTheEnd)
}

func (p *httpPair) answer(l *link, status, headersAndBody string) {
	p.reply(l, "HTTP/1.1 "+status+"\r\n"+headersAndBody, func() { p.readResponse(l) })
}

func (p *httpPair) call() *link {
	l := p.post(p.request())
	p.answer(l, "200 OK", withBody("application/json", p.response()))
	return l
}

func (p *httpPair) beginStream(l *link) *link {
	p.reply(l, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n", func() { p.readHead(l) })
	p.event(l, p.notification())
	return l
}

func (p *httpPair) event(l *link, message string) {
	event := fmt.Sprintf(p.oneOf("data: %s\n\n", "event: message\nid: 7\ndata:%s\n\n", ": comment\n\nretry: 10\ndata: %s\n\n"), message)
	p.reply(l, chunk(event), func() { p.readBody(l, len(event)) })
}

func chunk(data string) string { return fmt.Sprintf("%x\r\n%s\r\n", len(data), data) }

// forget makes the client dial anew when it next needs this connection.
func (p *httpPair) forget(l *link) {
	if p.calls == l {
		p.calls = nil
	}
	if p.stream == l {
		p.stream = nil
	}
}

func (p *httpPair) clientSeesEnd(l *link) {
	p.saw("client, rest of the connection: %s", read(l.replies, toTheEnd))
	p.check(l.client.Close())
	p.forget(l)
}

func (p *httpPair) serverSeesEnd(l *link) {
	select {
	case err := <-l.server.ended:
		p.saw("server, end of the connection: %s", ending(err))
	case <-time.After(testkit.Patience):
		p.saw("server, end of the connection: %s", neverCame)
	}
	p.forget(l)
}
