package wire_test

import (
	"fmt"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func ExampleParse() {
	m := wire.Parse(`{"jsonrpc":"2.0","id":"7","method":"tools/call","params":{"name":"search","arguments":{"city":"Oslo"}}}`)
	fmt.Println(m.Kind, m.ID, m.Tool(), m.Param("arguments.city"))
	fmt.Println(wire.BuildError(m.ID, wire.CodeInvalidParams, "no such city", ""))
	// Output:
	// request "7" search Oslo
	// {"jsonrpc":"2.0","id":"7","error":{"code":-32602,"message":"no such city"}}
}

func ExampleRevision_Has() {
	fmt.Println(wire.Nov25.Has(wire.Handshake), wire.Jul26.Has(wire.Handshake))
	// Output: true false
}

func ExampleMessageEvent() {
	e := wire.MessageEvent("s1", wire.Client, wire.BuildRequest("1", "tools/list", ""))
	fmt.Println(e.Type, e.Message.Method, "reaches the", e.Delivered())
	// Output: message tools/list reaches the server
}

func ExampleID_Key() {
	fmt.Println(wire.ID(`7.0`).Key() == wire.ID(`7`).Key(), wire.ID(`"7"`).Key() == wire.ID(`7`).Key())
	// Output: true false
}
