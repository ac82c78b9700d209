package faulttest

import (
	"bufio"
	"compress/gzip"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// TestMain lets the test binary be a stdio server: the SDK's, or one that joins its standard streams to a socket of the test.
func TestMain(m *testing.M) {
	addr := os.Getenv("FAULTTEST_SERVER")
	switch addr {
	case "":
		m.Run()
		return
	case "sdk":
		serveSDK()
		return
	}
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		panic(err)
	}
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		_ = conn.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(os.Stdout, conn)
}

const (
	initialize  = `{"jsonrpc":"2.0","id":"init","method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{"roots":{}},"clientInfo":{"name":"c","version":"1"}}}`
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	welcome     = `{"jsonrpc":"2.0","id":"init","result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"logging":{}},"serverInfo":{"name":"s","version":"1"}}}`
	logLine     = `{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"é"}}`
	askRoots    = `{"jsonrpc":"2.0","id":"roots","method":"roots/list"}`
	roots       = `{"jsonrpc":"2.0","id":"roots","result":{"roots":[]}}`

	ended  = "(the stream ended)"
	broken = "(the stream broke)"
)

func call(id any, tool string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":"tools/call","params":{"name":%q}}`, id, tool)
}

func result(id any, text string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"result":{"content":[{"type":"text","text":%q}]}}`, id, text)
}

func cancellation(id any) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%v}}`, id)
}

// server answers each tool call with the tool's name, and reports all that it gets after the handshake.
type server struct {
	got    chan string
	json   bool
	header atomic.Value // of the latest POST
	oldSSE sync.Map     // each session's channel of messages
}

func (s *server) answer(raw string) (replies []string) {
	m := wire.Parse(raw)
	switch {
	case m.Method == "initialize":
		return []string{welcome}
	case m.Method == "notifications/initialized":
		raw = initialized
	case m.Kind != wire.Request || m.Tool() == "silent":
	case m.Tool() == "log":
		replies = []string{logLine, result(m.ID, "log")}
	case m.Tool() == "ask":
		replies = []string{askRoots, result(m.ID, "ask")}
	default:
		replies = []string{result(m.ID, m.Tool())}
	}
	s.got <- raw
	return replies
}

func (s *server) serveLines(conn net.Conn) {
	defer conn.Close()
	for lines := bufio.NewReader(conn); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			s.got <- line + ended
			return
		}
		for _, reply := range s.answer(strings.TrimSuffix(line, "\n")) {
			fmt.Fprintln(conn, reply)
		}
	}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	switch {
	case err != nil:
		s.got <- string(body) + broken
	case r.URL.Path == "/sse" && r.Method == http.MethodGet:
		s.serveOldStream(w, r)
	case r.Method != http.MethodPost || r.URL.Path == "/sse":
		w.WriteHeader(http.StatusMethodNotAllowed)
	case r.URL.Path == "/message":
		s.header.Store(r.Header)
		stream, _ := s.oldSSE.Load(r.URL.RawQuery)
		for _, reply := range s.answer(string(body)) {
			stream.(chan string) <- reply
		}
		w.WriteHeader(http.StatusAccepted)
	default:
		s.header.Store(r.Header)
		s.servePost(w, r, string(body))
	}
}

func (s *server) servePost(w http.ResponseWriter, r *http.Request, body string) {
	m, replies := wire.Parse(body), s.answer(body)
	if m.Method == "initialize" {
		w.Header().Set("Mcp-Session-Id", rand.Text())
	}
	switch {
	case m.Kind == wire.Invalid:
		w.WriteHeader(http.StatusBadRequest)
	case m.Kind != wire.Request:
		w.WriteHeader(http.StatusAccepted)
	case len(replies) == 0:
		<-r.Context().Done()
		s.got <- ended
	case m.Tool() == "zipped":
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Encoding", "gzip")
		if !s.json {
			w.Header().Set("Content-Type", "text/event-stream")
			replies[0] = "data: " + replies[0] + "\n\n"
		}
		zipper := gzip.NewWriter(w)
		fmt.Fprint(zipper, replies[0])
		zipper.Close()
	case s.json && len(replies) == 1:
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, replies[0])
	default:
		for _, reply := range replies {
			sendEvent(w, "message", reply)
		}
	}
}

func (s *server) serveOldStream(w http.ResponseWriter, r *http.Request) {
	key, stream := "session="+rand.Text(), make(chan string, 100)
	s.oldSSE.Store(key, stream)
	sendEvent(w, "endpoint", "/message?"+key)
	for {
		select {
		case message := <-stream:
			sendEvent(w, "message", message)
		case <-r.Context().Done():
			return
		}
	}
}

func sendEvent(w http.ResponseWriter, name, data string) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "event: %s\ndata: %s\n\n", name, data)
	w.(http.Flusher).Flush()
}
