package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var pooled = &http.Transport{MaxIdleConnsPerHost: 256}

// listener is a program that serves HTTP.
type listener struct {
	cmd *exec.Cmd
	url string
}

func (b *bench) listen(argv ...string) listener { return startListener(b.command(argv...)) }

func startListener(cmd *exec.Cmd) listener {
	stderr := bufio.NewReader(must(cmd.StderrPipe()))
	check(cmd.Start())
	_, url, _ := strings.Cut(must(stderr.ReadString('\n')), "listening on ")
	go func() { _, _ = io.Copy(os.Stderr, stderr) }() // ends with the program
	return listener{cmd, strings.TrimSpace(url)}
}

func (l listener) stop() {
	pooled.CloseIdleConnections()
	check(l.cmd.Process.Signal(syscall.SIGTERM)) // a shell starts background jobs with INT ignored
	_ = l.cmd.Wait()                             // the exit code is read below
	if l.cmd.ProcessState.ExitCode() > 0 {
		check(errors.New("the proxy had a finding"))
	}
}

// session is a client's session over Streamable HTTP.
type session struct{ url, id string }

func openSession(url string) *session {
	s := &session{url: url}
	s.id = s.post([]byte(initialize)).Get("Mcp-Session-Id")
	s.post([]byte(initialized))
	s.post([]byte(listTools))
	return s
}

func (s *session) newRequest(method string, body []byte) *http.Request {
	req := must(http.NewRequest(method, s.url, bytes.NewReader(body)))
	req.Header = http.Header{"Accept": {"application/json, text/event-stream"}, "Content-Type": {"application/json"}}
	if s.id != "" {
		req.Header["Mcp-Session-Id"], req.Header["Mcp-Protocol-Version"] = []string{s.id}, []string{"2025-11-25"}
	}
	return req
}

func (s *session) request(method string, body []byte) *http.Response {
	resp := must(pooled.RoundTrip(s.newRequest(method, body)))
	if resp.StatusCode >= 300 {
		check(errors.New(resp.Status))
	}
	return resp
}

func (s *session) post(body []byte) http.Header {
	resp := s.request(http.MethodPost, body)
	defer resp.Body.Close()
	must(io.Copy(io.Discard, resp.Body))
	return resp.Header
}

func (b *bench) httpCalls() []row {
	const connections, each = 16, 1000
	server, text := b.listen(b.self, "http-server"), filler(100)
	defer server.stop()
	round := func(argv ...string) func() float64 {
		return func() float64 {
			proxy := b.listen(append(argv, server.url)...)
			defer proxy.stop()
			var all sync.WaitGroup
			began := time.Now()
			for range connections {
				all.Go(func() {
					s := openSession(proxy.url)
					for id := range each {
						s.post(appendCall(nil, id, text))
					}
				})
			}
			all.Wait()
			return connections * each / time.Since(began).Seconds()
		}
	}
	ours, theirs := alternate(15, round(b.mcpmitm, "--listen", "0", "--url"), round(b.self, "reverse-proxy"))
	return []row{{
		"HTTP calls a second, 16 connections", fmt.Sprintf("%.0f", ours), fmt.Sprintf("%.0f", theirs),
		fmt.Sprintf("%.2f×", ours/theirs), "at least 1×", ours/theirs >= 1,
	}}
}

func (b *bench) streams() []row {
	const sessions = 1000
	server, file := b.listen(b.self, "http-server"), filepath.Join(b.dir, "streams.jsonl")
	defer server.stop()
	proxy := b.listen(b.mcpmitm, "--record", file, "--listen", "0", "--url", server.url)
	var received atomic.Int64
	var readers sync.WaitGroup
	for range sessions {
		body := openSession(proxy.url).request(http.MethodGet, nil).Body
		defer body.Close()
		readers.Go(func() {
			lines := bufio.NewScanner(body)
			for n := 0; n < eventsPerStream && lines.Scan(); {
				if strings.HasPrefix(lines.Text(), "data: ") {
					n++
					received.Add(1)
				}
			}
		})
	}
	readers.Wait()
	memory := resident(proxy.cmd)
	proxy.stop()
	recorded := int64(bytes.Count(must(os.ReadFile(file)), []byte("notifications/message")))
	lost := sessions*eventsPerStream - min(received.Load(), recorded)
	return []row{{
		"1,000 sessions with open streams", fmt.Sprintf("%.0f MiB", memory), "", fmt.Sprintf("%d events lost", lost),
		"under 250 MiB, none lost", memory < 250 && lost == 0,
	}}
}
