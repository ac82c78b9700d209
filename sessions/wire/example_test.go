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
