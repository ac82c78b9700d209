package mutate

import "github.com/mcpmitm/mcpmitm/sessions/wire"

var toolError = Fault{
	Name:    "tool-error",
	Summary: "a result with isError in place of a tool's own",
	Detail:  "It matches only tools/call. With on=request the proxy answers at once, and the tool does not run.",
	Example: "tool-error tool=search text='rate limit exceeded'",
	On:      withID,
	Effects: Alters | ReportsFailure,
	Options: []Option{{Name: "text", Summary: "the result's text", Default: "The tool failed.", syntax: anyText}},
	method:  "tools/call",
	behaviour: behaviour{fire: func(s *faultState, p Packet) bool {
		result := `"content":[{"type":"text","text":` + wire.Quote(s.text("text")) + `}],"isError":true`
		if p.revision().Has(wire.ResultType) {
			result += `,"resultType":"complete"`
		}
		return s.answer(p, wire.BuildResult(s.answerID(), "{"+result+"}"))
	}},
}
