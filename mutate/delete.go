package mutate

import "github.com/mcpmitm/mcpmitm/sessions/wire"

var deletePath = Fault{
	Name:    "delete",
	Summary: "the message with one value removed, and all other bytes kept",
	Detail:  "A message without that value is left alone.",
	Example: "delete method=tools/list path=result.tools.0.inputSchema",
	On:      anyKind,
	Effects: Alters,
	Options: []Option{pathOption},
	behaviour: behaviour{fire: editing(func(s *faultState, _ Packet, m wire.Message) string {
		return setPath(m.Raw, s.text("path"), "")
	})},
}
