package mutate

import "strings"

var malformed = Fault{
	Name:    "malformed",
	Summary: "broken JSON, properly framed",
	Example: "malformed method=tools/call nth=1 as=truncated",
	On:      anyKind,
	Effects: Alters,
	Forms: []Form{
		{Name: "truncated", Summary: "only its first half"},
		{Name: "comma", Summary: "a comma before its last bracket"},
		{Name: "quotes", Summary: "single quotes, as when a Python value is printed"},
		{Name: "utf8", Summary: "a byte that is not UTF-8 in its last string"},
	},
	behaviour: behaviour{fire: func(s *faultState, p Packet) bool {
		raw := strings.Trim(p.Message.Raw, whitespace)
		switch s.text("as") {
		case "truncated":
			raw = strings.ToValidUTF8(raw[:(len(raw)+1)/2], "")
		case "comma":
			raw = raw[:len(raw)-1] + "," + raw[len(raw)-1:]
		case "quotes":
			raw = strings.ReplaceAll(raw, `"`, `'`)
		case "utf8":
			end := max(strings.LastIndexByte(raw, '"'), 0)
			raw = raw[:end] + "\xff" + raw[end:]
		}
		s.pass(p.with(raw))
		return true
	}},
}
