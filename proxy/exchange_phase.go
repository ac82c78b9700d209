package proxy

// This file alone changes the phase of an exchange, and that of its server.

// phase is how far the response of an exchange has got.
//
//	open ⇄ held ─▶ streaming or opaque ─▶ ended or broken
//
// An exchange can also end or break while it is open or held. Its client then gets no response at all.
type phase uint8

const (
	phaseOpen      phase = iota // nothing is written yet
	phaseHeld                   // the same, and a stream's head must wait for its first message, which a fault may want
	phaseStreaming              // the head of an event stream is written, and messages can follow it
	phaseOpaque                 // the head is written, and the body is beyond the reach of faults
	phaseEnded                  // the response is complete, or its client has left
	phaseBroken                 // the connection is to be broken off
)

// serverPhase is how far the server has got with an exchange. It runs apart from the response's phase, because faults can
// keep a response open after the server has finished, and can end one before.
type serverPhase uint8

const (
	serverNotAsked  serverPhase = iota // the request has not been passed on
	serverNotNeeded                    // nor need it be, since the proxy answers in its place
	serverAsked
	serverFinished
	serverBrokeOff    // its response ended abruptly, and so will the client's
	serverUnreachable // the request never got to it
)

func (x *exchange) uncommitted() bool { return x.phase == phaseOpen || x.phase == phaseHeld }
func (x *exchange) committed() bool   { return x.phase == phaseStreaming || x.phase == phaseOpaque }
func (x *exchange) ended() bool       { return x.phase == phaseEnded || x.phase == phaseBroken }

// forwarded reports whether the request has been passed on. An exchange can carry only one to the server.
func (x *exchange) forwarded() bool { return x.server != serverNotAsked && x.server != serverNotNeeded }

// served reports whether nothing more is to come from the server.
func (x *exchange) served() bool { return x.server != serverNotAsked && x.server != serverAsked }

func (x *exchange) markForwarded() {
	switch x.server {
	case serverNotAsked:
		x.server = serverAsked
	case serverNotNeeded:
		x.server = serverFinished
	}
}

func (x *exchange) markServed() {
	switch x.server {
	case serverNotAsked:
		x.server = serverNotNeeded
	case serverAsked:
		x.server = serverFinished
	}
}

func (x *exchange) markServerBrokeOff() { x.server = serverBrokeOff }

func (x *exchange) markServerUnreachable() { x.server = serverUnreachable }

func (x *exchange) holdHead() {
	if x.phase == phaseOpen {
		x.phase = phaseHeld
	}
}

func (x *exchange) releaseHead() {
	if x.phase == phaseHeld {
		x.phase = phaseOpen
	}
}

// markCommitted is for commit alone.
func (x *exchange) markCommitted(form bodyForm) {
	x.phase = phaseOpaque
	if form == asEvents {
		x.phase = phaseStreaming
	}
}

// end lets the handler return once what is queued has been written.
func (x *exchange) end(abrupt bool) {
	if abrupt && x.committed() && x.w != nil {
		x.out.finish(func() error { return flushNow(x.w) }) // net/http drops what it has buffered when it aborts
	}
	x.phase = phaseEnded
	if abrupt {
		x.phase = phaseBroken
	}
	x.cancel()
}

// endAsServed ends the response in the way that the server's ended.
func (x *exchange) endAsServed() { x.end(x.server == serverBrokeOff) }
