package mutate

import "github.com/mcpmitm/mcpmitm/sessions/wire"

var crossSession = Fault{
	Name:    "cross-session",
	Summary: "another session's latest matching response in place of its own",
	Detail: "The id is changed to fit. The fault does nothing until another session has had a matching response. " +
		"It really does hand one caller's data to another.",
	Example: "cross-session tool=whoami",
	On:      onResponses,
	Effects: Alters | NeedsSessions,
	needs:   httpClient,
	behaviour: behaviour{watch: rememberResponse, fire: editing(func(s *faultState, _ Packet, m wire.Message) string {
		if other := s.recent[1]; other.link != nil {
			return setID(other.raw, m.ID)
		}
		return m.Raw
	})},
}

// seenResponse is a response, and the session that it was meant for.
type seenResponse struct {
	link *Link
	raw  string
}

func rememberResponse(s *faultState, _ Packet, matched bool) bool {
	if matched {
		if s.recent[0].link != s.link {
			s.recent[1] = s.recent[0]
		}
		s.recent[0] = seenResponse{s.link, s.match.Raw}
	}
	return false
}
