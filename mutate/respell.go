package mutate

import (
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	largeSize = 70_000                 // past the 64 KiB at which line readers commonly stop
	joinWait  = 100 * time.Millisecond // for a message to join
)

var respell = Fault{
	Name:    "respell",
	Summary: "the same meaning in another legal spelling",
	Example: "respell as=split",
	On:      anyKind,
	Effects: Legal | Alters,
	Forms: []Form{
		{Name: "key-order", Summary: "every object's keys in reverse"},
		{Name: "escapes", Summary: `\u escapes in every string and key`},
		{Name: "meta", Summary: "an unknown key in _meta; errors are left alone"},
		{Name: "large", Summary: "padded with spaces past 64 KiB"},
		{Name: "split", Summary: "in several writes, cut inside a character if it can be", needs: byteStream},
		{Name: "joined", Summary: "in one write with the next message, if one follows within 100 ms", needs: framed, adds: Delays | WaitsForTraffic | NeedsPair},
		{Name: "crlf", Summary: "with CRLF line endings", needs: framed},
		{Name: "stream", Summary: "a JSON reply as SSE", needs: eventStream},
		{Name: "comment", Summary: "after an SSE comment", needs: eventStream},
		{Name: "primed", Summary: "after an empty event with an id, except on HTTP+SSE; before 2025-11-25, failing on it is only advice", needs: eventStream},
		{Name: "unnamed", Summary: "as an event without a name", needs: eventStream},
		{Name: "multiline", Summary: "over several data lines", needs: eventStream},
	},
	AnyForm: true,
	behaviour: behaviour{watch: joinHeld, fire: func(s *faultState, p Packet) bool {
		if s.has("as") {
			return respellAs(s, p, s.text("as"))
		}
		for _, i := range s.rand().Perm(len(s.fault.Forms)) {
			form := s.fault.Forms[i]
			if form.needs.unmet(p.From, s.link.Client, s.link.Server) != "" {
				continue
			}
			fired := respellAs(s, p, form.Name)
			if fired {
				return true
			}
		}
		return false
	}},
}

func respellAs(s *faultState, p Packet, form string) bool {
	rewrite := func(change func(wire.Message) string) bool {
		return editing(func(_ *faultState, _ Packet, m wire.Message) string { return change(m) })(s, p)
	}
	switch form {
	case "key-order":
		return rewrite(func(m wire.Message) string { return reverseKeys(m.Raw) })
	case "escapes":
		return rewrite(func(m wire.Message) string { return escapeStrings(m.Raw) })
	case "large":
		return rewrite(func(m wire.Message) string { return padded(m.Raw, largeSize) })
	case "meta":
		return rewrite(addMeta)
	case "joined":
		s.hold(p, joinWait)
		return true
	case "split":
		p.Style.Split = true
	case "crlf":
		p.Style.CRLF, p.Style.Stream = true, true
	case "stream":
		p.Style.Stream = true
	case "comment":
		p.Style.Comment = true
	case "primed":
		// HTTP+SSE has no such event. In a revision that does not describe it, it must be asked for by name.
		described := p.revision().Known() && p.revision().Has(wire.PrimingEvents)
		if s.link.HasEndpoint || !s.has("as") && !described {
			return false
		}
		p.Style.Primed = true
	case "unnamed":
		p.Style.Unnamed = true
	case "multiline":
		p.Style.Multiline = true
	}
	s.pass(p)
	return true
}

// joinHeld sends a held message together with the next one from the same side. That second message is never held itself.
func joinHeld(s *faultState, p Packet, _ bool) bool {
	if len(s.held) == 0 || p.From != s.from {
		return false
	}
	first := s.take(s.held[0])
	first.Style.Joined = first.Stream == p.Stream
	s.pass(first)
	if first.Style.Joined {
		s.pass(p)
	}
	return first.Style.Joined
}
