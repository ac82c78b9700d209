package mutate

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/schema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var corrupt = Fault{
	Name:    "corrupt",
	Summary: "valid JSON with one value that breaks its schema",
	Detail: "If the proxy has seen the tool listed, the value breaks the tool's inputSchema or outputSchema. Otherwise it " +
		"breaks the protocol's schema for that method, or failing that, the JSON-RPC envelope.",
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
		for _, found := range violationsOf(p, m) {
			if s.has("as") {
				found = slices.DeleteFunc(found, func(v violation) bool { return v.form != s.text("as") })
			}
			if len(found) > 0 {
				v := found[s.rand().IntN(len(found))]
				return setPath(m.Raw, v.path, v.value)
			}
		}
		return m.Raw
	})},
}

// spared are the members of params and results that say nothing of the method itself, or that a tool's own schema describes.
var spared = []string{"_meta", "task", "requestState", "inputResponses", "structuredContent"}

// violationsOf lists the ways to break each schema that a message should fit, the most particular schema first.
func violationsOf(p Packet, m wire.Message) [][]violation {
	method, tool := p.names(&m)
	listed := gjson.Parse(p.Link.Tool(tool))
	shapes := schema.Assumed(p.revision(), method)
	envelope := protocolViolations(schema.Envelope().JSONSchema(), m.Raw, "")
	resultType := gjson.Get(m.Result, "resultType")
	switch {
	case m.Error != "":
		return [][]violation{protocolViolations(schema.Error().JSONSchema(), m.Raw, "error"), envelope}
	case m.Kind == wire.Response && resultType.Exists() && resultType.Str != "complete":
		return [][]violation{envelope}
	case m.Kind == wire.Response:
		return [][]violation{
			toolViolations(listed.Get("outputSchema").Raw, m.Raw, "result.structuredContent"),
			protocolViolations(shapes.Result.Without(spared...).JSONSchema(), m.Raw, "result"),
			envelope,
		}
	}
	return [][]violation{
		toolViolations(listed.Get("inputSchema").Raw, m.Raw, "params.arguments"),
		protocolViolations(shapes.Params.Without(spared...).JSONSchema(), m.Raw, "params"),
		envelope,
	}
}
