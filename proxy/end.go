package proxy

import (
	"slices"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// end is a peer that has one ordered connection for a whole session. All methods but read need the proxy's lock.
type end interface {
	port
	// read takes what the peer sends through the pipeline, until it will send no more.
	read()
	// closeInput tells the peer, after all that is queued for it, that nothing more will come.
	closeInput()
	// deaf reports whether the peer is known to read no more.
	deaf() bool
	outlet() *outlet
}

// server is an end that the proxy opened, and so must see to its finish.
type server interface {
	end
	// stop asks the server to end, or forces it to. It needs the proxy's lock.
	stop(force bool, reason wire.Reason, faults []string)
	// wait returns once nothing of the server is left. It is called once.
	wait(*conversation) Exit
}

type halfCloser interface{ CloseWrite() error }

// halfDuplex is what the ends on byte streams and on a Conn share.
type halfDuplex struct {
	p          *Proxy
	link       *link
	side       wire.Side
	out        *outlet
	closeWrite func() error
}

func (h *halfDuplex) outlet() *outlet { return h.out }

func (h *halfDuplex) closeInput() { h.out.finish(h.closeWrite) }

func (h *halfDuplex) cut(pk *mutate.Packet, _ bool) {
	if h.out.usable() {
		h.p.emit(h.link, &wire.Event{
			Type: wire.EventStreamClose, From: wire.Proxy, To: h.side, Reason: wire.ReasonCut, Faults: slices.Clone(pk.Faults),
		})
		h.closeInput()
	}
}

// receive takes one whole message from the peer through the pipeline.
func (h *halfDuplex) receive(o *mutate.Origin) {
	switch p, l := h.p, h.link; {
	case l.bridge != nil:
		l.bridge.receive(o)
	case o.Event.Size > 0:
		p.witness(l, p.route(l, o), false)
	default:
		p.submit(l, p.route(l, o))
	}
}

// pass ends a step in which the peer's messages were received, once their receiver has taken them.
func (h *halfDuplex) pass() {
	if b := h.link.bridge; b != nil {
		h.p.commit(nil)
		b.waitForReaders()
		h.p.unlock(nil)
		return
	}
	h.p.unlock(h.link.portTo(h.side.Other()).(end).outlet())
}
