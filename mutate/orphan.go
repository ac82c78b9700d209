package mutate

import "github.com/mcpmitm/mcpmitm/sessions/wire"

var orphan = Fault{
	Name:    "orphan",
	Summary: "the response after it has given up or moved on",
	Detail: "The proxy holds the response until its request is cancelled, the next response comes, or the time in by= has passed. " +
		"On HTTP it then goes on the next response's stream, or on any stream that the client is reading. " +
		"If there is none, it waits for one.",
	Example: "orphan tool=search nth=1 mark=STALE",
	On:      onResponses,
	Effects: Delays | WaitsForTraffic | Stray,
	Options: []Option{{Name: "by", Summary: "the longest time to hold the response", syntax: duration}},
	behaviour: behaviour{
		keepsTimers: true, usesOtherStreams: true,
		fire: holdOrphan, watch: watchOrphans, due: offerOrphan, streams: orphanStreams,
	},
}

func holdOrphan(s *faultState, p Packet) bool {
	wait := forever
	if s.has("by") {
		wait = s.duration("by")
	}
	h := s.hold(s.withMark(p), wait)
	if h != nil && p.Call != nil && p.Call.Cancelled {
		offerOrphan(s, h)
	}
	return true
}

func watchOrphans(s *faultState, p Packet, _ bool) bool {
	for _, part := range p.Message.Parts() {
		switch cancelled := part.Cancels(); {
		case p.From == s.from && part.Kind == wire.Response:
			for s.held.Len() > 0 {
				late := s.take(s.oldestHeld())
				late.Stream = p.Stream
				s.pass(late)
			}
		case p.From != s.from && cancelled != "":
			for _, h := range s.heldList() {
				if h.Packet.Call != nil && cancelled.Key() == h.Packet.Call.ID.Key() {
					offerOrphan(s, h)
				}
			}
		}
	}
	return false
}

func orphanStreams(s *faultState, closed string) {
	for _, h := range s.heldList() {
		call := h.Packet.Call
		ownStream := closed != "" && closed == h.Packet.Stream
		cancelled := ownStream && call != nil && call.Revision.Has(wire.CancelByClosing)
		if h.ready || cancelled {
			offerOrphan(s, h)
		}
	}
}

// offerOrphan lets an orphan go, as soon as there is a stream to carry it.
func offerOrphan(s *faultState, h *heldPacket) {
	s.markReady(h)
	last := s.session.ended || s.session.drained[s.from]
	if last || s.from == wire.Client || s.link.Readable == nil || len(s.link.Readable()) > 0 {
		s.release(h)
	}
}
