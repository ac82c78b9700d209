package main

import (
	"bufio"
	"fmt"
	"os"
	"strconv"
	"strings"
)

func serve() {
	in, deaf := bufio.NewReader(os.Stdin), false
	for {
		line, err := in.ReadString('\n')
		if err != nil {
			return
		}
		m, ok := parse(line)
		switch {
		case !ok, deaf, bug == "no-crlf" && strings.HasSuffix(line, "\r\n"):
		case m.Method == "notifications/cancelled" && bug == "dies-on-cancel":
			os.Exit(1)
		case m.Method == "notifications/cancelled":
			deaf = bug == "deaf-after-cancel"
		case m.ID != nil:
			answer(m)
		}
	}
}

func answer(m message) {
	id, result := string(m.ID), "{}"
	if number := strings.Trim(id, `"`); bug == "retypes-ids" && strings.Trim(number, "0123456789") == "" {
		id = number
	}
	if number, err := strconv.ParseFloat(id, 64); bug == "float-ids" && err == nil {
		id = strconv.FormatFloat(number, 'f', -1, 64)
	}
	if bug == "refuses-calls" && m.Method == "tools/call" {
		fmt.Println("refusing")
		fmt.Printf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32603,"message":"no database"}}`+"\n", id)
		return
	}
	switch m.Method {
	case "initialize":
		result = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"planted","version":"1"}}`
	case "tools/call":
		result = `{"content":[{"type":"text","text":"done"}]}`
	}
	fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", id, result)
}
