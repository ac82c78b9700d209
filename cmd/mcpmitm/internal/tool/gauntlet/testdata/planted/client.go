package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	errTimeout = errors.New("timed out")
	errEnded   = errors.New("the connection ended")
)

type client struct {
	send     func(string)
	incoming chan string // an empty string means that no answer can come any more
	last     int
	orphans  []message
	hangUp   func()
	ended    bool
}

func connect(server string, patience time.Duration) (*client, error) {
	c := &client{incoming: make(chan string, 100)}
	dial := dialStdio
	if strings.HasPrefix(server, "http") {
		dial = dialHTTP
	}
	c.send, c.hangUp = dial(server, c.incoming)
	hello := `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"planted","version":"1"}}`
	_, err := c.call("initialize", hello, patience)
	if err == nil {
		c.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	}
	return c, err
}

func converse(server string) error {
	started := time.Now()
	c, err := connect(server, time.Minute)
	defer func() { c.hangUp() }()
	if err != nil {
		return err
	}
	if strings.HasPrefix(bug, "parallel") {
		return c.callBoth()
	}
	if strings.HasPrefix(bug, "reconnects") {
		c.call("tools/list", "{}", time.Minute) // which says that add_numbers is safe to repeat
	}

	// On a busy machine everything takes longer, and the handshake shows by how much.
	patience := min(1500*time.Millisecond+10*time.Since(started), 20*time.Second)
	switch bug {
	case "no-timeout":
		patience = time.Hour
	case "ignores-end": // it waits this out in each run of a reduction
		patience = min(patience, 8*time.Second)
	}
	var failed error
	for i, call := range []string{`"counter_inc"`, `"add_numbers","arguments":{"a":2,"b":3}`, `"add_numbers","arguments":{"a":10,"b":20}`} {
		started := time.Now()
		m, err := c.call("tools/call", `{"name":`+call+`}`, patience)
		if err == errTimeout && bug == "retries" {
			m, err = c.call("tools/call", `{"name":`+call+`}`, patience)
		}
		if err == errEnded && strings.HasPrefix(bug, "reconnects") {
			c, err = reconnect(server, patience)
			if err == nil {
				m, err = c.call("tools/call", `{"name":`+call+`}`, patience)
			}
		}
		if err == nil && (len(m.Result.Content) > 0 || bug == "panics") {
			fmt.Printf("call %c gave %s after %v\n", 'a'+i, m.Result.Content[0].Text, time.Since(started))
			continue
		}
		failed = fmt.Errorf("call %c failed: %v %s", 'a'+i, err, m.Error)
		if bug == "carries-on" {
			fmt.Fprintln(os.Stderr, failed)
			continue
		}
		outlivesTimeouts := slices.Contains([]string{"none", "keeps-orphans", "ignores-ids", "reads-one-line"}, bug)
		if err != errTimeout || !outlivesTimeouts {
			break
		}
	}
	return failed
}

// reconnect is where a bug can hide from any single fault.
func reconnect(server string, patience time.Duration) (*client, error) {
	switch bug {
	case "reconnects-ignoring-ids":
		bug = "ignores-ids"
	case "reconnects-without-crlf":
		bug = "ends-at-crlf"
	}
	return connect(server, patience)
}

// callBoth makes a quick call and a slow one at once, on stdio.
func (c *client) callBoth() error {
	calls := []string{`"add_numbers","arguments":{"a":2,"b":3}`, `"sleep_ms","arguments":{"ms":1300}`}
	var requests []string
	for i, call := range calls {
		requests = append(requests, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%s}}`, 10+i, call))
	}
	c.send(strings.Join(requests, "\n")) // in one write, or the first could be answered before the second is sent
	for position := range calls {
		m, _ := parse(<-c.incoming)
		if len(m.Result.Content) == 0 {
			return errEnded
		}
		id := string(m.ID)
		if bug == "parallel-by-position" {
			id = strconv.Itoa(10 + position)
		}
		fmt.Printf("call%s gave %s\n", id, m.Result.Content[0].Text)
	}
	return nil
}

func (c *client) call(method, params string, patience time.Duration) (message, error) {
	if c.ended {
		return message{}, errEnded
	}
	c.last++
	id := strconv.Itoa(c.last)
	c.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":%q,"params":%s}`, id, method, params))
	if len(c.orphans) > 0 {
		m := c.orphans[0]
		c.orphans = c.orphans[1:]
		return m, nil
	}
	for timeout := time.After(patience); ; {
		select {
		case <-timeout:
			if method != "initialize" {
				c.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `}}`)
			}
			return message{}, errTimeout
		case raw := <-c.incoming:
			m, ok := parse(raw)
			switch {
			case raw == "" && bug != "ignores-end":
				c.ended = true
				return m, errEnded
			case !ok || m.Method != "":
			case strings.Trim(string(m.ID), `"`) == id, bug == "ignores-ids":
				return m, nil
			case bug == "keeps-orphans":
				c.orphans = append(c.orphans, m)
			default:
				// Quoting a stray is not using it.
				fmt.Fprintln(os.Stderr, "no call is waiting for", m.raw)
			}
		}
	}
}
