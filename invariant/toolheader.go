package invariant

import "github.com/mcpmitm/mcpmitm/sessions/wire"

var badHeader = &Check{
	ID: "tool.bad-header", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
	spec: headings{wire.Jul26: "server/tools#x-mcp-header"}, needs: wire.MirroredHeaders,
	Rule: "An `x-mcp-header` is an HTTP token, and unique regardless of case. It annotates a string, integer or boolean that is " +
		"nested only under `properties`.",
	Except: "Nested `properties`; a nullable type; that key inside a default or an example.",
	Hint:   "correct or remove the annotation: HTTP clients drop the whole tool",
}

const maxParamHeaders = 64 // of one tool
