package mutate

import (
	"slices"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var orphan = Fault{
	Name:    "orphan",
	Summary: "the response only once it has given up",
	Detail: "The response is let go when its request is cancelled, just before the next response, or after by, whichever is first. " +
		"On HTTP it uses the next response's stream, or any that the client is reading, and waits if there is none.",
	Example: "orphan tool=search nth=1 mark=STALE",
	On:      onResponses,
	Effects: Delays | WaitsForTraffic | Stray,
	Options: []Option{{Name: "by", Summary: "let it go after this long at the latest", syntax: duration}},
	behaviour: behaviour{
		punctual: true, borrows: true,
		fire: holdOrphan, see: watchOrphans, due: offerOrphan, streams: orphanStreams,
	},
}

func holdOrphan(s *site, p Packet) bool {
	wait := forever
	if s.has("by") {
		wait = s.duration("by")
	}
	if h := s.hold(s.stray(p), wait); h != nil && p.Call != nil && p.Call.Cancelled {
		offerOrphan(s, h)
	}
	return true
}

func watchOrphans(s *site, p Packet, _ bool) bool {
	for _, part := range p.Message.Parts() {
		for _, h := range slices.Clone(s.held) {
			switch {
			case p.From == s.from && part.Kind == wire.Response:
				h.Packet.Stream = p.Stream
				s.release(h)
			case p.From != s.from && h.Packet.Call != nil && part.Cancels().Key() == h.Packet.Call.ID.Key():
				offerOrphan(s, h)
			}
		}
	}
	return false
}

func orphanStreams(s *site, closed string) {
	for _, h := range slices.Clone(s.held) {
		call := h.Packet.Call
		if h.ready || closed != "" && closed == h.Packet.Stream && call != nil && call.Revision >= wire.Jul26 {
			offerOrphan(s, h)
		}
	}
}

// offerOrphan lets an orphan go, as soon as there is a stream to carry it.
func offerOrphan(s *site, h *held) {
	h.ready = true
	last := s.state.ended || s.state.drained[s.from]
	if last || s.from == wire.Client || s.link.Readable == nil || len(s.link.Readable()) > 0 {
		s.release(h)
	}
}
