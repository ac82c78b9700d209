package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

var errTimeout = errors.New("timed out")

type client struct {
	send     func(string)
	incoming chan string // an empty string means that no answer can come any more
	last     int
	orphans  []message
}

func converse(server string) error {
	c := &client{incoming: make(chan string, 100)}
	dial := dialStdio
	if strings.HasPrefix(server, "http") {
		dial = dialHTTP
	}
	var hangUp func()
	c.send, hangUp = dial(server, c.incoming)
	defer hangUp()
	hello := `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"planted","version":"1"}}`
	started := time.Now()
	if _, err := c.call("initialize", hello, time.Minute); err != nil {
		return err
	}
	c.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)

	// On a busy machine everything takes longer, and the handshake shows by how much.
	patience := min(1500*time.Millisecond+10*time.Since(started), 20*time.Second)
	if bug == "no-timeout" {
		patience = time.Hour
	}
	var failed error
	for i, call := range []string{`"counter_inc"`, `"add_numbers","arguments":{"a":2,"b":3}`, `"add_numbers","arguments":{"a":10,"b":20}`} {
		started := time.Now()
		m, err := c.call("tools/call", `{"name":`+call+`}`, patience)
		if err == errTimeout && bug == "retries" {
			m, err = c.call("tools/call", `{"name":`+call+`}`, patience)
		}
		if err == nil && (len(m.Result.Content) > 0 || bug == "panics") {
			fmt.Printf("call %c gave %s after %v\n", 'a'+i, m.Result.Content[0].Text, time.Since(started))
			continue
		}
		failed = fmt.Errorf("call %c failed: %v %s", 'a'+i, err, m.Error)
		if err != errTimeout || bug != "keeps-orphans" && bug != "none" {
			break
		}
	}
	return failed
}

func (c *client) call(method, params string, patience time.Duration) (message, error) {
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
			c.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `}}`)
			return message{}, errTimeout
		case raw := <-c.incoming:
			m, ok := parse(raw)
			switch {
			case raw == "" && bug != "ignores-end":
				return m, errors.New("the connection ended")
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
