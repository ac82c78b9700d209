package mutate

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var corrupt = Fault{
	Name:    "corrupt",
	Summary: "valid JSON with one value that breaks its schema",
	Detail: "The value is drawn from what the tool's inputSchema or outputSchema describes, if a tools/list has passed; " +
		"else from what the protocol asks of that method; else from the JSON-RPC envelope.",
	Example: "corrupt on=request tool=search as=boundary",
	On:      anyKind,
	Effects: Alters,
	Forms: []Form{
		{Name: "missing", Summary: "a required field is gone"},
		{Name: "type", Summary: "a value has the wrong type"},
		{Name: "boundary", Summary: "a value is just outside its range, length or set of choices"},
	},
	AnyForm: true,
	behaviour: behaviour{fire: editing(func(s *faultState, p Packet, m wire.Message) string {
		for _, guide := range guides(p, m) {
			found := violations(guide.schema, m.Raw, guide.path)
			if s.has("as") {
				found = slices.DeleteFunc(found, func(b violation) bool { return b.form != s.text("as") })
			}
			if len(found) > 0 {
				b := found[s.rand().IntN(len(found))]
				return setPath(m.Raw, b.path, b.value)
			}
		}
		return m.Raw
	})},
}

// A guide is a schema for the part of a message at a path.
type guide struct{ schema, path string }

// guides lists the schemas that a message should fit, the most particular first.
func guides(p Packet, m wire.Message) []guide {
	method, tool := p.names(&m)
	listed := gjson.Parse(p.Link.Tool(tool))
	switch {
	case m.Error != "":
		return []guide{{errorShape, "error"}, {envelopeShape, ""}}
	case m.Kind == wire.Response && gjson.Get(m.Result, "resultType").Exists() && gjson.Get(m.Result, "resultType").Str != "complete":
		return []guide{{envelopeShape, ""}}
	case m.Kind == wire.Response:
		return []guide{{listed.Get("outputSchema").Raw, "result.structuredContent"}, {shapes[method].result, "result"}, {envelopeShape, ""}}
	}
	return []guide{{listed.Get("inputSchema").Raw, "params.arguments"}, {shapes[method].params, "params"}, {envelopeShape, ""}}
}
