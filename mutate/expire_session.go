package mutate

import "github.com/mcpmitm/mcpmitm/sessions/wire"

// A session is marked as expired by tracking this id, which no request has. That keeps the fault pending until the session ends.
const expired wire.ID = ""

var expireSession = Fault{
	Name:    "expire-session",
	Summary: "404 for this request, and for every later one in the same session",
	Detail: "The request does not run. The fault needs a session, so it does not fire on a stateless server or in 2026-07-28. " +
		"A client should initialize again. Add times=1 to let its new session work.",
	Example: "expire-session nth=3 times=1",
	On:      []wire.Kind{wire.Request, wire.Notification},
	Effects: Loses | EndsConnection | Refuses | EndsSession,
	needs:   fromHTTPClient,
	trials:  trials{variants: []variant{{onRequest: true, inSession: true}}},
	behaviour: behaviour{
		fire: func(s *faultState, p Packet) bool {
			if s.link.ID == "" && !s.link.HasEndpoint {
				return false
			}
			s.track(expired, trackedRequest{})
			notFound(s, p)
			return true
		},
		watch: func(s *faultState, p Packet, _ bool) bool {
			if !s.isExpired() || p.From != wire.Client {
				return false
			}
			notFound(s, s.recordFollowUp(p))
			return true
		},
		exchange: func(s *faultState, _ Exchange, p Packet) bool {
			if !s.isExpired() {
				return false
			}
			p.Faults = []string{s.fault.Name}
			s.act(Action{Verb: Answer, Packet: p, Status: 404})
			return true
		},
	},
}

func (s *faultState) isExpired() bool {
	_, tracked := s.tracked[expired]
	return tracked && !s.removed
}

func notFound(s *faultState, p Packet) {
	s.act(Action{Verb: Answer, Packet: p, Status: 404, Body: "session not found\n"})
}
