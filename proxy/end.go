package proxy

import (
	"slices"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// end is a peer that has one ordered connection for a whole session. Its methods, except read, need the proxy's lock.
type end interface {
	port
	// read takes what the peer sends through the pipeline, until it will send no more.
	read()
	// closeInput tells the peer, after all that is queued for it, that nothing more will come.
	closeInput()
	// stoppedReading reports whether the peer is known to read no more.
	stoppedReading() bool
	// writes returns the queue to the peer.
	writes() *writeQueue
}

// serverEnd is an end that the proxy opened, and so must see to its finish.
type serverEnd interface {
	end
	// stop asks the server to end, or forces it to. It needs the proxy's lock.
	stop(force bool, reason wire.Reason, faults []string)
	// wait returns once nothing of the server is left. It is called once, without the lock.
	wait(*supervisor) Exit
}

type halfCloser interface{ CloseWrite() error }

// endBase is what the ends on byte streams and on a Conn share.
type endBase struct {
	p          *Proxy
	session    *session
	side       wire.Side
	out        *writeQueue
	closeWrite func() error
}

func (e *endBase) writes() *writeQueue { return e.out }

func (e *endBase) closeInput() { e.out.finish(e.closeWrite) }

func (e *endBase) cut(pk *mutate.Packet, _ bool) {
	if e.out.usable() {
		e.p.emit(e.session, &wire.Event{
			Type: wire.EventStreamClose, From: wire.Proxy, To: e.side, Reason: wire.ReasonCut, Faults: slices.Clone(pk.Faults),
		})
		e.closeInput()
	}
}

// waitPassedOn returns once the other side has taken what the peer sent.
func (e *endBase) waitPassedOn() { e.session.portTo(e.side.Other()).waitTaken() }

func (e *endBase) waitTaken() { e.p.waitWritten(e.out) }
