package mutate

import (
	"cmp"
	"fmt"
	"math"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var rpcError = Fault{
	Name:    "error",
	Summary: "a JSON-RPC error in place of the response",
	Detail:  "With on=request the proxy answers at once, and the request does not run.",
	Example: "error tool=search code=-32603 every=2",
	On:      withID,
	Effects: Alters | ReportsFailure,
	Options: []Option{
		{Name: "code", Summary: "the error's code", Default: "-32603", syntax: between(math.MinInt32, math.MaxInt32)},
		{Name: "message", Summary: "the error's text", Default: "Internal error", syntax: anyText},
	},
	behaviour: behaviour{fire: func(s *site, p Packet) bool {
		return s.answer(p, fmt.Sprintf(`"error":{"code":%d,"message":%s}`, s.number("code"), wire.Quote(s.text("message"))))
	}},
}

// answer gives the asker a response with this member, in place of the real one or of running its request.
func (s *site) answer(p Packet, member string) bool {
	raw := `{"jsonrpc":"2.0","id":` + string(cmp.Or(s.subject.ID, "null")) + "," + member + "}"
	switch p.Message.Kind {
	case wire.Request:
		if p.Call != nil {
			s.link.Abandon(p.Call)
		}
		p.From = p.From.Other()
		made := s.invent(p, raw)
		made.Call = p.Call
		if s.engine.answered(s.id, &made) {
			s.pass(made)
		}
	case wire.Response, wire.Batch:
		if s.on == wire.Request {
			return false
		}
		s.pass(p.withPart(s.subject, raw))
	default:
		return false
	}
	return true
}
