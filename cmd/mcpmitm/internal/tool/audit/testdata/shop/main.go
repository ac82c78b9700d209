// Shop is a small stdio server of the older era, with the quirks that its arguments name. It notes each tool that is called in
// the file "called".
package main

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	order    = "ord-7f3a91"
	readOnly = `"annotations":{"readOnlyHint":true}`
	tools    = `{"name":"get_order","inputSchema":{"type":"object","properties":{"order_id":{"type":"string"}},"required":["order_id"]},` +
		readOnly + `},{"name":"list_orders","inputSchema":{"type":"object"},` + readOnly + `},` +
		`{"name":"open_safe","inputSchema":{"type":"object","properties":{"word":{"type":"string"}},"required":["word"]},` +
		readOnly + `},{"name":"wipe","inputSchema":{"type":"object"}}`
	refusal = `"result":{"content":[{"type":"text","text":"no"}],"isError":true}`
	success = `"result":{"content":[{"type":"text","text":"yes"}]}`
)

func has(quirk string) bool { return slices.Contains(os.Args[1:], quirk) }

func main() {
	if has("alone") {
		listener, err := net.Listen("unix", "lock")
		if err != nil {
			panic(err)
		}
		defer listener.Close()
	}
	if has("starts-once") {
		if _, err := os.Stat("called"); err == nil {
			panic("the database is locked")
		}
	}
	if has("banner") {
		fmt.Println("Shop is open")
	}
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 1<<28)
	for lines.Scan() {
		m := wire.Parse(lines.Text())
		if has("numeric-ids") && m.Method == "tools/call" && m.ID.IsString() {
			panic("the id is no number")
		}
		ignored := m.Method == "server/discover" && has("ignores-discover")
		if m.Kind == wire.Request && (m.ID.IsInteger() || m.ID.IsString()) && !ignored {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,%s}`+"\n", m.ID, answer(&m))
		}
	}
}

func answer(m *wire.Message) string {
	switch m.Method {
	case "initialize":
		if has("picky") && m.Param("protocolVersion").Str != "2025-06-18" {
			return `"error":{"code":-32602,"message":"Unsupported protocol version"}`
		}
		return `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"shop","version":"1"}}`
	case "ping":
		return `"result":{}`
	case "tools/list":
		if has("dotted") {
			return `"result":{"tools":[` + tools + `,{"name":"orders.export","inputSchema":{"type":"object"}}]}`
		}
		return `"result":{"tools":[` + tools + `]}`
	case "tools/call":
		return call(m)
	}
	return `"error":{"code":-32601,"message":"no such method"}`
}

func call(m *wire.Message) string {
	log, _ := os.OpenFile("called", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	defer log.Close()
	fmt.Fprintln(log, m.Tool())
	switch {
	case has("refuses"):
	case has("short-ids") && len(m.ID) > 6:
		panic("index out of range")
	case m.Tool() == "list_orders":
		return `"result":{"content":[],"structuredContent":{"orders":[{"order_id":"` + order + `"}]}}`
	case m.Tool() == "get_order" && m.Param("arguments.order_id").Str == order:
		return success
	case m.Tool() == "open_safe" && m.Param("arguments.word").Str == "sesame":
		return success
	case m.Tool() == "wipe":
		return success
	}
	return refusal
}
