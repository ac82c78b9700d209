// Planted is a client or a server with one chosen bug, or none. It shares no code with mcpmitm.
//
//	planted client BUG SERVER
//	planted server BUG
package main

import (
	"encoding/json"
	"fmt"
	"os"
)

var bug string

type message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Error  json.RawMessage `json:"error"`
	Result struct {
		Content []struct{ Text string }
	} `json:"result"`
	raw string
}

func parse(raw string) (m message, ok bool) {
	m.raw = raw
	return m, json.Unmarshal([]byte(raw), &m) == nil
}

func main() {
	bug = os.Args[2]
	if os.Args[1] == "server" {
		serve()
	} else if err := converse(os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
