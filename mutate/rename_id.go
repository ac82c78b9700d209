package mutate

import (
	"strconv"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var renameID = Fault{
	Name:    "rename-id",
	Summary: "the request under another legal id",
	Detail: "The proxy translates the id in the response and in a cancellation, so the sender notices nothing. " +
		"A response with a wrong id passes unchanged, and is a finding against the receiver. subscriptions/listen is left alone.",
	Example: "rename-id method=tools/call as=string",
	On:      onRequests,
	Effects: Legal | Alters,
	Forms: []Form{
		{Name: "string", Summary: `"7" for 7, or another string for a string`},
		{Name: "zero", Summary: "0, if the proxy knows that the session has not used that id"},
		{
			Name: "large", Summary: "an integer above 2^53, which a float cannot hold; failing on it is only advice",
			rejection: Rejection{
				Traffic: "a request id above 2^53",
				Remedy:  "keep an id as the text that it came as; few peers send one that a float cannot hold",
				Unusual: true,
			},
		},
	},
	trials: trials{servers: true},
	rejection: Rejection{
		Traffic: "every legal request id",
		Remedy:  "keep an id as the JSON value that it came as, and send it back unchanged",
	},
	behaviour: behaviour{watch: followRenamed, answered: restoreIDs, fire: editing(func(s *faultState, p Packet, m wire.Message) string {
		var id wire.ID
		switch s.text("as") {
		case "string":
			// Clients without a session can have the same id in flight.
			id = m.ID.Retyped()
			if _, taken := s.tracked[id.Key()]; taken || !id.IsString() {
				id = s.unknownID(`""`)
			}
		case "zero":
			if s.ids.zeroFree {
				id, s.ids.zeroFree = "0", false
			}
		case "large":
			s.ids.issued++
			// It is odd, so that no float holds it, and each fault in the chain has a range of its own.
			id = wire.ID(strconv.FormatInt(1<<53+int64(s.id)<<32+2*s.ids.issued+1, 10))
		}
		if id == "" || m.Method == "subscriptions/listen" || !s.canTrack(1) {
			return m.Raw
		}
		n := trackedRequest{id: m.ID}
		if p.Message.Kind == wire.Request {
			n.call = p.Call
		}
		s.track(id, n)
		return setID(m.Raw, id)
	})},
}

func followRenamed(s *faultState, p Packet, _ bool) bool {
	s.watchIDs(p, s.from)
	if cancelled := p.Message.Cancels(); cancelled != "" && p.From == s.from {
		// If several open requests were sent with that id, take the highest new id, so that map order does not decide.
		var renamed wire.ID
		for id := range s.renamed[cancelled.Key()] {
			renamed = max(renamed, id)
		}
		if renamed != "" {
			s.pass(s.recordFollowUp(p).with(setPath(p.Message.Raw, "params.requestId", string(renamed))))
			return true
		}
	}
	return false
}

func restoreIDs(s *faultState, p *Packet) bool {
	if p.From == s.from {
		return true
	}
	restored := p.withParts(func(m wire.Message) string {
		if m.Kind != wire.Response {
			return m.Raw
		}
		n, tracked := s.untrack(m.ID)
		if !tracked {
			return m.Raw
		}
		if n.call != nil {
			// The session could not pair this response with its request.
			p.Call = n.call
			s.link.Abandon(n.call)
		}
		return setID(m.Raw, n.id)
	})
	if restored.Message.Raw != p.Message.Raw {
		*p = s.recordFollowUp(*p)
		p.Message = restored.Message
	}
	return true
}
