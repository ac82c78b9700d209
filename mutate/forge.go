package mutate

import "github.com/mcpmitm/mcpmitm/sessions/wire"

var forge = Fault{
	Name:    "forge",
	Summary: "an extra response, to an id that it has not used yet",
	Detail: "The proxy copies the chosen response, gives the copy the id that the receiver is likely to use next, and sends it first. " +
		"The only defence is ids that cannot be predicted.",
	Example: "forge tool=search nth=1 mark=FORGED",
	On:      onResponses,
	Effects: Adds | Stray | WrongID | GuessesID,
	behaviour: behaviour{
		watch: func(s *faultState, p Packet, _ bool) bool {
			s.watchIDs(p, s.from.Other())
			return false
		},
		fire: func(s *faultState, p Packet) bool {
			if p.Message.Kind == wire.Invalid {
				return false
			}
			if s.ids.highest == "" { // the fault was added after the requests
				for _, call := range s.link.Calls() {
					if call.From != s.from {
						s.ids.highest = higher(s.ids.highest, call.ID)
					}
				}
			}
			s.ids.highest = higher(s.ids.highest, s.match.ID)
			s.pass(s.withMark(s.makeUp(p, setID(s.match.Raw, s.nextID(s.ids.highest)))))
			s.pass(p)
			return true
		},
	},
}
