package mutate

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var pathOption = Option{
	Name: "path", Required: true, syntax: syntax{"PATH", notEmpty},
	Summary: `an sjson path from the top of the message; write \. for a dot in a key`,
}

var set = Fault{
	Name:     "set",
	Summary:  "the message with one value replaced or added, and all other bytes kept",
	Example:  "set tool=search path=result.content.0.text value=tampered",
	On:       anyKind,
	Effects:  Alters,
	Options:  []Option{pathOption, {Name: "value", Summary: "JSON if it parses, else a string", Required: true, syntax: jsonValue}},
	validate: checkPath,
	behaviour: behaviour{fire: editing(func(s *faultState, _ Packet, m wire.Message) string {
		value := s.text("value")
		if wire.Scan(value, nil) != nil {
			value = wire.Quote(value)
		}
		return setPath(m.Raw, s.text("path"), strings.TrimSpace(wire.OneLine(value)))
	})},
}

// maxIndex bounds the array indexes of a path, because sjson pads an array up to the index that it is given.
const maxIndex = 1_000_000

func checkPath(s *Spec) error {
	for step := range strings.SplitSeq(s.text("path"), ".") {
		if n, _ := strconv.ParseUint(step, 10, 64); n > maxIndex {
			return &KeyError{"path", fmt.Errorf("index %s is too large; if it is an object's key, write :%[1]s", step)}
		}
	}
	return nil
}
