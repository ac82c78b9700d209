package routing

import "github.com/mcpmitm/mcpmitm/sessions/wire"

// stream is a sequence of messages for a client: those that come of one POST, or those of the GET stream. It outlives its
// exchange if the client can resume it in another.
type stream struct {
	name     string    // that of the POST which began it, or "get"
	exchange *Exchange // nil while the client is away
	requests []*request
	due      int // answers still to come
}

// openStream begins the stream of a POST. In a session its response begins at once, so that the client can resume it.
func (r *Router) openStream(x *Exchange) *stream {
	st := &stream{name: x.Name, exchange: x}
	r.byExchange[x.Name] = st
	if r.hasID && x.AcceptsSSE {
		r.unfinished[st.name] = st
	}
	if !r.WaitsForServer {
		r.beginResumable(st)
	}
	return st
}

// beginResumable begins the response of a stream that can be resumed, unless that has been done.
func (r *Router) beginResumable(st *stream) {
	if x := st.exchange; x != nil && !x.Begun && r.unfinished[st.name] != nil {
		r.beginSSE(x)
		r.prime(st)
	}
}

// Tick steps the router with the passing of some seconds. A response that has not begun since the Tick before becomes a stream,
// so that it can be kept alive. That of a probe does not, since it may yet need a status.
func (r *Router) Tick() []Action {
	for _, req := range r.awaited() {
		st := req.Note.stream
		if x := st.exchange; x != nil && x.AcceptsSSE && req.Note.number <= r.overdue && !r.isProbe(x.Request) {
			r.beginResumable(st)
			r.ensureBegun(x)
		}
	}
	r.overdue = r.sent
	return r.endStep()
}

func (r *Router) beginSSE(x *Exchange) {
	x.Begun = true
	r.do(Action{Verb: BeginSSE, Exchange: x.Name, NewSession: r.issueID()})
}

func (r *Router) ensureBegun(x *Exchange) {
	if !x.Begun {
		r.beginSSE(x)
	}
}

// issueID reports whether the head that is being chosen must issue the session's id. Until one has, no request can find
// the session, so that head is the one for initialize.
func (r *Router) issueID() bool {
	if r.mode != Session || r.hasID {
		return false
	}
	r.hasID = true
	return true
}

// prime gives the client an event id from which to resume a stream, even if no message has come by then.
func (r *Router) prime(st *stream) {
	revision := st.exchange.Revision
	if revision.Has(wire.Stateless) { // named in a handshake, though it has none
		revision = wire.LatestWith(wire.Sessions)
	}
	if revision.Has(wire.PrimingEvents) && !r.noResume {
		r.do(Action{Verb: Prime, Exchange: st.exchange.Name, Text: r.history.nextID(st)})
	}
}

// finishIfAnswered ends the stream of a POST once nothing more is due on it.
func (r *Router) finishIfAnswered(st *stream) {
	if st.due > 0 || st == &r.getStream {
		return
	}
	delete(r.unfinished, st.name)
	for _, req := range st.requests {
		if isAwaited(req) {
			r.markCancelled(req)
		}
	}
	if x := st.exchange; x != nil {
		r.ensureBegun(x)
		r.do(Action{Verb: Finish, Exchange: x.Name})
		st.exchange = nil
	}
}

// Listen steps the router with the GET that opens a session of HTTP+SSE.
func (r *Router) Listen(x *Exchange) []Action {
	r.moveTo(x, &r.getStream)
	r.do(Action{Verb: Opened, Exchange: x.Name})
	return r.endStep()
}

// moveTo carries a stream on in a new exchange, in place of any that it had.
func (r *Router) moveTo(x *Exchange, st *stream) {
	if old := st.exchange; old != nil {
		delete(r.byExchange, old.Name)
		r.do(Action{Verb: Supersede, Exchange: old.Name})
	}
	st.exchange = x
	r.byExchange[x.Name] = st
	r.beginSSE(x)
}

// Closed steps the router with the end of an exchange. For a caller without a session, that cancels its requests.
func (r *Router) Closed(exchange string) []Action {
	st := r.byExchange[exchange]
	delete(r.byExchange, exchange)
	if st == nil || st.exchange == nil || st.exchange.Name != exchange {
		return nil
	}
	st.exchange = nil
	if r.mode == Shared {
		for _, req := range st.requests {
			r.cancel(req, "the client closed the response")
		}
	}
	return r.endStep()
}
