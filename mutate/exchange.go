package mutate

import (
	"time"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Exchange is an HTTP request that carries no message, such as a GET for a stream, a DELETE, or a step of a sign-in.
type Exchange struct {
	Link    *Link       // nil if it belongs to no session
	Request *wire.Event // its EventHTTPRequest, which faults must not change or keep
	Bearer  Bearer
}

// Exchange steps the faults with an HTTP request that carries no message. The last action is Deliver if the request is to go
// on to the server, or Answer. Its packet has no message, and has the exchange's own Link, which may be nil.
func (e *Engine) Exchange(x Exchange, now time.Time) []Action {
	e.begin(now)
	p := Packet{From: wire.Client, Link: x.Link, Stream: x.Request.Stream, Bearer: x.Bearer}
	for _, f := range e.active {
		if f.fault.exchange == nil || f.idle() {
			continue
		}
		handled := f.fault.exchange(e.stateOf(f, e.linkOf(x)), x, p)
		if handled {
			return e.out
		}
	}
	e.out = append(e.out, Action{Verb: Deliver, Packet: p})
	return e.out
}

// linkOf returns the link under which faults keep their state for an exchange. All that have no session share one.
func (e *Engine) linkOf(x Exchange) *Link {
	if x.Link != nil {
		return x.Link
	}
	if e.sessionless == nil {
		e.sessionless = &Link{Session: sessions.New("", e.now), Client: wire.HTTP, Server: wire.HTTP}
	}
	return e.sessionless
}
