package main

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

// The peers do as little as legal traffic allows, so that the time is the proxy's. They list a tool, so that the proxy
// has a schema to check every call against.
const (
	initialize  = `{"jsonrpc":"2.0","id":-1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`
	welcome     = `{"jsonrpc":"2.0","id":-1,"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"logging":{}},"serverInfo":{"name":"bench","version":"1"}}}`
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	listTools   = `{"jsonrpc":"2.0","id":-2,"method":"tools/list"}`
	toolList    = `{"jsonrpc":"2.0","id":-2,"result":{"tools":[{"name":"echo","inputSchema":{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}}]}}`

	beforeID   = `{"jsonrpc":"2.0","id":`
	beforeText = `,"method":"tools/call","params":{"name":"echo","arguments":{"text":"`
	afterText  = `"}}}`

	afterPingID = `,"method":"ping"}`

	eventsPerStream = 20
)

// filler returns the text that makes a call about size bytes long.
func filler(size int) string {
	n := max(size-len(beforeID+beforeText+afterText)-4, 2)
	return strings.Repeat("the quick brown fox ", n/20+1)[:n]
}

func appendCall(dst []byte, id int, text string) []byte {
	dst = strconv.AppendInt(append(dst, beforeID...), int64(id), 10)
	return append(append(append(dst, beforeText...), text...), afterText...)
}

// appendAnswer appends nothing for a notification.
func appendAnswer(dst, request []byte) []byte {
	head, text, isCall := bytes.Cut(request, []byte(beforeText))
	switch {
	case isCall:
		dst = append(append(dst, head...), `,"result":{"content":[{"type":"text","text":"`...)
		return append(append(dst, text[:len(text)-len(afterText)]...), `"}]}}`...)
	case bytes.HasSuffix(request, []byte(afterPingID)):
		return append(append(dst, request[:len(request)-len(afterPingID)]...), `,"result":{}}`...)
	case string(request) == initialize:
		return append(dst, welcome...)
	case string(request) == listTools:
		return append(dst, toolList...)
	}
	return dst
}

var roles = map[string]func(args []string){
	"stdio-server": func([]string) {
		in := bufio.NewReaderSize(os.Stdin, 2<<20)
		var out []byte
		for line, err := in.ReadSlice('\n'); err == nil; line, err = in.ReadSlice('\n') {
			out = appendAnswer(out[:0], line[:len(line)-1])
			if len(out) > 0 {
				out = append(out, '\n')
				must(os.Stdout.Write(out))
			}
		}
	},
	"sink":        func([]string) { must(io.Copy(io.Discard, os.Stdin)) },
	"http-server": func([]string) { listen(http.HandlerFunc(serveMCP)) },
	"reverse-proxy": func(args []string) {
		target := must(url.Parse(args[0]))
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: target.Scheme, Host: target.Host})
		proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 256}
		listen(proxy)
	},
}

func listen(handler http.Handler) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Fprintf(os.Stderr, "listening on http://%s/mcp\n", listener.Addr())
	check(http.Serve(listener, handler))
}

func serveMCP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		w.Header().Set("Content-Type", "text/event-stream")
		for i := range eventsPerStream {
			fmt.Fprintf(w, `data: {"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":%d}}`+"\n\n", i)
			w.(http.Flusher).Flush()
			time.Sleep(100 * time.Millisecond)
		}
		<-r.Context().Done()
		return
	}
	request, err := io.ReadAll(r.Body)
	if err != nil {
		return // a fault broke the request off
	}
	answer := appendAnswer(nil, request)
	if len(answer) == 0 {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	if string(request) == initialize {
		w.Header().Set("Mcp-Session-Id", rand.Text())
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(answer) // a fault may have closed the connection
}
