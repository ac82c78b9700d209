package mutate

import "github.com/mcpmitm/mcpmitm/sessions/wire"

var wrongID = Fault{
	Name:    "wrong-id",
	Summary: "the message with only its id changed",
	Example: "wrong-id method=tools/call nth=2 as=type",
	On:      withID,
	Effects: Alters | Stray | WrongID,
	Forms: []Form{
		{Name: "unknown", Summary: "an id of the same type that nobody has used"},
		{Name: "next", Summary: "the id plus one; as for unknown, if the id cannot be counted up", adds: GuessesID},
		// An id of the other type still names its request, so that response is no stray.
		{
			Name: "type", Summary: `"7" for 7 and 7 for "7"; other ids are left alone`, lacks: Stray,
			fit: func(_ string, m wire.Message) (string, bool) { return "", m.ID.Retyped() != "" },
		},
		{Name: "null", Summary: "null"},
		{Name: "missing", Summary: "no id"},
	},
	behaviour: behaviour{fire: editing(func(s *faultState, p Packet, m wire.Message) string {
		var id wire.ID
		switch s.text("as") {
		case "unknown":
			id = s.unknownID(m.ID)
		case "next":
			id = s.nextID(m.ID)
		case "type":
			id = m.ID.Retyped()
			if id == "" {
				return m.Raw
			}
		case "null":
			id = "null"
		}
		return s.withMark(p.with(setID(m.Raw, id))).Message.Raw
	})},
}
