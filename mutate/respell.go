package mutate

import "github.com/mcpmitm/mcpmitm/sessions/wire"

const largeSize = 70_000 // past the 64 KiB at which line readers commonly stop

var respell = Fault{
	Name:    "respell",
	Summary: "the same meaning in another legal spelling",
	Example: "respell as=split",
	On:      anyKind,
	Effects: Legal | Alters,
	Options: []Option{{Name: "wait", Summary: "how long as=joined waits for the next message", Default: "100ms", syntax: duration}},
	Forms:   respellForms,
	AnyForm: true,
	trials:  trials{servers: true},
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

var respellForms = []Form{
	{
		Name: "key-order", Summary: "every object's keys in reverse",
		rejection: Rejection{Traffic: "keys in another order", Remedy: "parse JSON instead of matching its text"},
	},
	{
		Name: "escapes", Summary: `\u escapes in every string and key`,
		rejection: Rejection{Traffic: "escapes in JSON strings", Remedy: "parse JSON instead of matching its text"},
	},
	{
		Name: "meta", Summary: "an unknown key in _meta; errors are left alone",
		rejection: Rejection{Traffic: "unknown keys in _meta", Remedy: "ignore the keys of _meta that you do not know"},
	},
	{
		Name: "large", Summary: "padded with spaces past 64 KiB",
		rejection: Rejection{
			Traffic:   "a message over 64 KiB",
			Remedy:    "read until the message ends, whatever its size; many line readers stop at 64 KiB by default",
			Limitable: true,
		},
	},
	{
		Name: "split", Summary: "in several writes, cut inside a multi-byte character if there is one", needs: byteStream,
		rejection: Rejection{
			Traffic: "a message that arrives in several pieces",
			Remedy:  "buffer bytes until a whole message is there, and only then decode them",
		},
	},
	{
		Name: "joined", needs: framed, second: SameStream, adds: Delays | WaitsForTraffic | NeedsPair,
		Summary: "in one write with the next message, if one follows in time",
		rejection: Rejection{
			Traffic: "two messages that arrive in one piece",
			Remedy:  "after each message, look for another in what is already buffered",
		},
	},
	{
		Name: "crlf", Summary: "with CRLF line endings", needs: framed,
		rejection: Rejection{Traffic: "lines that end in CRLF", Remedy: "accept a CR before the LF that ends a line"},
	},
	{
		Name: "stream", Summary: "a JSON reply as SSE", needs: eventStream,
		rejection: Rejection{
			Traffic: "a reply sent as an event stream",
			Remedy:  "choose how to read each reply by its Content-Type",
		},
	},
	{
		Name: "comment", Summary: "after an SSE comment", needs: eventStream,
		rejection: Rejection{
			Traffic: "a comment in an event stream",
			Remedy:  "skip the lines of an event stream that begin with a colon",
		},
	},
	{
		Name: "primed", needs: eventStream,
		Summary: "after an empty event that has an id (not on HTTP+SSE); a failure is only advice, except in 2025-11-25",
		rejection: Rejection{
			Traffic:    "an event with no data",
			Remedy:     "note the id of an event whose data is empty, and do not parse the data",
			RequiredBy: wire.PrimingEvents,
		},
	},
	{
		Name: "unnamed", Summary: "as an event without a name", needs: eventStream,
		rejection: Rejection{Traffic: "an event with no name", Remedy: "treat an event without a name as a message"},
	},
	{
		Name: "multiline", Summary: "over several data lines", needs: eventStream,
		rejection: Rejection{
			Traffic: "an event with several data lines",
			Remedy:  "join an event's data lines with LF before parsing them",
		},
	},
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
		s.hold(p, s.duration("wait"))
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
	if s.held.Len() == 0 || p.From != s.from {
		return false
	}
	first := s.take(s.oldestHeld())
	first.Style.Joined = first.Stream == p.Stream
	if !first.Style.Joined {
		s.pass(first)
		return false
	}
	p = s.recordFollowUp(p)
	s.pass(first)
	s.pass(p)
	return true
}
