package mutate

import (
	"cmp"
	"math"
	"strconv"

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
		{
			Name: "code", Summary: "the error's code", Default: strconv.Itoa(wire.CodeInternalError),
			syntax: between(math.MinInt32, math.MaxInt32),
		},
		{Name: "message", Summary: "the error's text", Default: "Internal error", syntax: anyText},
	},
	trials: trials{fit: func(_ string, m wire.Message) (string, bool) {
		return "", m.Kind == wire.Response // a request to the peer would be answered without reaching it
	}},
	behaviour: behaviour{fire: func(s *faultState, p Packet) bool {
		return s.answer(p, wire.BuildError(s.answerID(), int(s.number("code")), s.text("message"), ""))
	}},
}

// answerID is the id of the response that stands in for the matched message.
func (s *faultState) answerID() wire.ID { return cmp.Or(s.match.ID, "null") }

// answer gives the asker this response, in place of the real one or of running its request.
func (s *faultState) answer(p Packet, raw string) bool {
	switch p.Message.Kind {
	case wire.Request:
		if p.Call != nil {
			s.link.Abandon(p.Call)
		}
		p.From = p.From.Other()
		made := s.makeUp(p, raw)
		made.Call = p.Call
		passes := s.engine.answered(s.id, &made)
		if passes {
			s.pass(made)
		}
	case wire.Response, wire.Batch:
		if s.on == wire.Request {
			return false
		}
		s.pass(p.withPart(s.match, raw))
	default:
		return false
	}
	return true
}
