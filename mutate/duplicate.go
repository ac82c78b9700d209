package mutate

import "github.com/mcpmitm/mcpmitm/sessions/wire"

var duplicate = Fault{
	Name:    "duplicate",
	Summary: "the message again",
	Detail: "A copied request runs a second time: it has a new id and no progress token, and the proxy swallows its response. " +
		"On HTTP, a copied response goes on the same stream as the original, so a JSON reply becomes SSE.",
	Example: "duplicate on=request tool=charge",
	On:      anyKind,
	Effects: Adds | Stray,
	Options: []Option{{Name: "copies", Summary: "how many more times", Default: "1", syntax: between(1, 1000)}},
	trials:  trials{servers: true},
	behaviour: behaviour{answered: swallowAnswers, fire: func(s *faultState, p Packet) bool {
		copies := int(s.number("copies"))
		tooLarge := copies > 1 && s.engine.outBytes+copies*len(p.Message.Raw) > maxHeldBytes
		if tooLarge || !s.canTrack(copies*len(p.Message.Parts())) {
			return false
		}
		s.pass(p)
		for range copies {
			s.pass(s.withMark(p.withParts(s.withFreshID)))
		}
		return true
	}},
}

func (s *faultState) withFreshID(m wire.Message) string {
	if m.Kind != wire.Request {
		return m.Raw
	}
	id := s.unknownID(m.ID)
	s.track(id, trackedRequest{})
	return setID(setPath(m.Raw, "params._meta.progressToken", ""), id)
}
