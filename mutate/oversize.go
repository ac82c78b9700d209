package mutate

import "strings"

var oversize = Fault{
	Name:    "oversize",
	Summary: "the message padded with spaces to a great size",
	Example: "oversize tool=search size=32MiB",
	On:      anyKind,
	Effects: Alters,
	Options: []Option{{Name: "size", Summary: "the size to reach", Default: "16MiB", syntax: size}},
	trials:  trials{variants: []variant{{options: "size=4MiB"}}},
	behaviour: behaviour{fire: func(s *faultState, p Packet) bool {
		raw := padded(p.Message.Raw, int(s.number("size")))
		if raw == p.Message.Raw {
			return false
		}
		s.pass(p.with(raw))
		return true
	}},
}

// padded lengthens a JSON text to size bytes. The spaces go inside it, where trimming cannot remove them.
func padded(raw string, size int) string {
	inside := strings.IndexAny(raw, "{[") + 1
	return raw[:inside] + strings.Repeat(" ", max(size-len(raw), 0)) + raw[inside:]
}
