package mutate

import (
	"slices"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// noteCancellations marks the held packets whose calls a message cancels. The session cannot do it for a response, since it
// forgets a call once the answer is sent.
func (e *Engine) noteCancellations(p *Packet) {
	if len(e.held) == 0 {
		return
	}
	for _, part := range p.Message.Parts() {
		id := part.Cancels()
		if id == "" {
			continue
		}
		for _, s := range e.statesIn(p.Link) {
			for _, h := range s.heldList() {
				if call := h.Packet.Call; call != nil && call.From == p.From && call.ID.Key() == id.Key() {
					h.cancelled = true
				}
			}
		}
	}
}

// departure says how the caller has left the call that a held request or response belongs to, or is empty.
func (h *heldPacket) departure() string {
	call, link := h.Packet.Call, h.Packet.Link
	if call == nil || h.Packet.Message.Kind == wire.Notification {
		return ""
	}
	// On HTTP+SSE, and for the server's own requests, the answer does not come on the exchange that brought the request.
	waitsOnStream := call.From == wire.Client && link.Client == wire.HTTP && !link.HasEndpoint && call.Stream != ""
	switch {
	case call.Cancelled || h.cancelled:
		return "cancelled"
	case waitsOnStream && !slices.Contains(link.Streams, call.Stream):
		return "disconnected"
	}
	return ""
}
