package faulttest

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// client sends raw messages, and reports each message that it gets and each way in which a stream fails it.
type client struct {
	rig      *rig
	got      chan string
	stdin    io.WriteCloser
	url      string
	endpoint chan string
	session  atomic.Value
	header   atomic.Value // of the latest response
	token    atomic.Value
	modern   bool
}

func (r *rig) dial() *client {
	c := &client{rig: r, got: make(chan string, 100), url: r.url + "/mcp", endpoint: make(chan string, 1)}
	switch {
	case r.Client == wire.Stdio:
		in, stdin := io.Pipe()
		stdout, out := io.Pipe()
		c.stdin = stdin
		r.t.Cleanup(func() { stdin.Close() })
		r.running.Go(func() {
			if _, err := r.ServeStdio(context.Background(), in, notingPipe{out, r}); err != nil {
				r.t.Error(err)
			}
			out.Close()
		})
		r.running.Go(func() { c.readLines(stdout) })
	case r.old:
		r.running.Go(func() { c.exchange(r.t.Context(), http.MethodGet, r.url+"/sse", "") })
		c.url = r.url + r.next(c.endpoint)
	}
	return c
}

func (r *rig) connect() *client {
	r.t.Helper()
	c := r.dial()
	c.send(initialize)
	c.gets(welcome)
	c.send(initialized)
	r.serverGets(initialized)
	return c
}

// send returns at once. On HTTP, what it returns hangs up on the exchange.
func (c *client) send(raw string) (hangUp func()) {
	ctx, cancel := context.WithCancel(c.rig.t.Context())
	if c.stdin != nil {
		fmt.Fprintln(c.stdin, raw)
	} else {
		c.rig.running.Go(func() { c.exchange(ctx, http.MethodPost, c.url, raw) })
	}
	return cancel
}

// run sends a message, and waits until the server has it unchanged.
func (c *client) run(raw string) {
	c.rig.t.Helper()
	c.send(raw)
	c.rig.serverGets(raw)
}

func (c *client) gets(want ...string) { c.rig.t.Helper(); c.rig.expect("client", c.got, want) }

// works shows that the session still serves, and that neither side had anything else coming first.
func (c *client) works() {
	c.rig.t.Helper()
	c.run(call(99, "last"))
	c.gets(result(99, "last"))
}

func (c *client) readLines(r io.Reader) {
	for lines := bufio.NewReader(r); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			c.got <- line + ended
			return
		}
		c.got <- strings.TrimRight(line, "\r\n")
	}
}

func (c *client) exchange(ctx context.Context, method, url, body string) {
	m := wire.Parse(body)
	request, _ := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	request.Header = http.Header{"Accept": {"application/json, text/event-stream"}, "Content-Type": {"application/json"}}
	if token, ok := c.token.Load().(string); ok {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if id, ok := c.session.Load().(string); ok {
		request.Header.Set("Mcp-Session-Id", id)
		request.Header.Set("Mcp-Protocol-Version", "2025-11-25")
	} else if c.modern {
		request.Header.Set("Mcp-Protocol-Version", string(wire.Jul26))
		wire.Mirror(request.Header, &m, "")
	}
	if outcome := c.receive(request, m.Kind == wire.Request && !c.rig.old); outcome != "" && ctx.Err() == nil {
		c.got <- outcome
	}
}

// receive reports the messages of a response, and returns what went wrong with it, if anything.
func (c *client) receive(request *http.Request, answerDue bool) string {
	response, err := c.rig.http.Do(request)
	if err != nil {
		return broken
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusAccepted {
		c.header.Store(response.Header)
	}
	if id := response.Header.Get("Mcp-Session-Id"); id != "" {
		c.session.Store(id)
	}
	if response.Header.Get("Content-Type") == "text/event-stream" {
		return c.readEvents(response.Body)
	}
	body, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return broken
	case response.StatusCode == http.StatusOK:
		return strings.TrimRight(string(body), "\r\n")
	case response.StatusCode == http.StatusAccepted && !answerDue:
		return ""
	}
	return response.Status
}

func (c *client) readEvents(body io.Reader) string {
	var name string
	var data []string
	outcome := ended
	for lines := bufio.NewReader(body); ; {
		line, err := lines.ReadString('\n')
		if err == io.EOF {
			return outcome
		} else if err != nil {
			return broken
		}
		line = strings.TrimRight(line, "\r\n")
		switch field, value, _ := strings.Cut(line, ": "); {
		case field == "event":
			name = value
		case field == "data" && value != "":
			data = append(data, value)
		case line == "" && name == "endpoint":
			c.endpoint <- data[0]
			name, data = "", nil
		case line == "" && data != nil:
			raw := strings.Join(data, "")
			if kind := wire.Parse(raw).Kind; !c.rig.old && (kind == wire.Response || kind == wire.Invalid) {
				outcome = ""
			}
			c.got <- raw
			name, data = "", nil
		}
	}
}
