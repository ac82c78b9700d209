package mutate

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

var header = Fault{
	Name:    "header",
	Summary: "the message with an HTTP header set or removed",
	Detail:  "On an event stream, only the first message has headers to change.",
	Example: "header on=request name=Mcp-Session-Id value=stolen",
	On:      anyKind,
	Effects: Alters,
	Options: []Option{
		{Name: "name", Summary: "the header", Required: true, syntax: syntax{"NAME", headerName}},
		{Name: "value", Summary: "its value; without one it is removed", syntax: syntax{"TEXT", headerValue}},
	},
	needs: httpReceiver,
	behaviour: behaviour{fire: func(s *faultState, p Packet) bool {
		p.Style.Headers = append(slices.Clip(p.Style.Headers), HeaderEdit{s.text("name"), s.text("value")})
		s.pass(p)
		return true
	}},
}

func headerName(text string) (value, error) {
	illegal := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }
	if strings.ContainsFunc(text, illegal) {
		return value{}, fmt.Errorf("%q is not a header's name; write it like Content-Type", text)
	}
	return notEmpty(text)
}

func headerValue(text string) (value, error) {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return value{}, fmt.Errorf("%q has a control character, which no header can carry", text)
	}
	return value{text: text}, nil
}

// filledHeader reads a text that goes into a header, and may not be empty.
func filledHeader(text string) (value, error) {
	if strings.TrimSpace(text) == "" {
		return notEmpty("")
	}
	return headerValue(text)
}
