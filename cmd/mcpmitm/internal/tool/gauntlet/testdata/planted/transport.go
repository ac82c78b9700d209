package main

import (
	"bufio"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"time"
)

func dialStdio(server string, incoming chan<- string) (send func(string), hangUp func()) {
	cmd := exec.Command(server)
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		panic(err)
	}
	go func() {
		lines(out, func(line string) {
			if line != "" && !strings.HasSuffix(line, "\r") {
				incoming <- line
			}
		})
		incoming <- ""
	}()
	return func(m string) { io.WriteString(in, m+"\n") }, func() { in.Close() }
}

func lines(r io.Reader, each func(string)) {
	if bug == "no-split" {
		for buf := make([]byte, 32<<10); ; {
			n, err := r.Read(buf)
			for line := range strings.Lines(string(buf[:n])) {
				each(strings.TrimRight(line, "\r\n"))
			}
			if err != nil {
				return
			}
		}
	}
	for in := bufio.NewReader(r); ; {
		if bug == "reads-one-line" {
			in.Reset(r)
		}
		line, err := in.ReadString('\n')
		if err != nil {
			return
		}
		line = strings.TrimSuffix(line, "\n")
		if bug == "ends-at-crlf" && strings.HasSuffix(line, "\r") {
			return
		}
		if bug != "no-crlf" {
			line = strings.TrimSuffix(line, "\r")
		}
		each(line)
	}
}

func dialHTTP(url string, incoming chan<- string) (send func(string), hangUp func()) {
	var session string
	prepare := func(method, body string) *http.Request {
		r, _ := http.NewRequest(method, url, strings.NewReader(body))
		r.Header.Set("Content-Type", "application/json")
		r.Header.Set("Accept", "application/json, text/event-stream")
		if session != "" {
			r.Header.Set("Mcp-Session-Id", session)
			r.Header.Set("MCP-Protocol-Version", "2025-11-25")
		}
		return r
	}
	send = func(body string) {
		r := prepare(http.MethodPost, body)
		m, _ := parse(body)
		if m.ID != nil && m.Method != "initialize" {
			go func() {
				response, err := http.DefaultClient.Do(r)
				readResponse(response, err, incoming)
			}()
			return
		}
		response, err := http.DefaultClient.Do(r)
		if m.ID != nil {
			if err == nil {
				session = response.Header.Get("Mcp-Session-Id")
			}
			go readResponse(response, err, incoming)
		}
	}
	return send, func() { (&http.Client{Timeout: 5 * time.Second}).Do(prepare(http.MethodDelete, "")) }
}

func readResponse(response *http.Response, err error, incoming chan<- string) {
	if err != nil {
		incoming <- ""
		return
	}
	defer response.Body.Close()
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		if bug == "no-split" {
			lines(response.Body, func(piece string) { incoming <- piece })
		} else {
			body, _ := io.ReadAll(response.Body)
			incoming <- string(body)
		}
		return
	}
	var data string
	answered := false
	lines(response.Body, func(line string) {
		if rest, ok := strings.CutPrefix(line, "data:"); ok {
			data += rest
		} else if line == "" && strings.TrimSpace(data) != "" {
			incoming <- data
			answered, data = answered || !strings.Contains(data, `"method"`), ""
		}
	})
	if !answered {
		incoming <- ""
	}
}
