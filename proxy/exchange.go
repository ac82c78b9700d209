package proxy

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// exchange is one HTTP request of a client, and the response that it is given. What the server says and what faults let
// through gathers in its fields, and at the end of each step settle writes what has been decided.
type exchange struct {
	p      *Proxy
	stream string
	w      http.ResponseWriter // nil for an exchange that a fault opened
	caller
	out     *writeQueue
	ctx     context.Context // ends with the exchange
	cancel  context.CancelFunc
	forward chan *http.Request // the request for the server, once faults let it go

	conn       *clientConn     // the client's, if it is paired with the server's and speaks HTTP/1
	halfClosed <-chan struct{} // closed if the client closes its sending side, and may still be reading

	body    string         // as it came
	rest    io.Reader      // the part of it that was not read
	request *mutate.Origin // the message in it, if any
	outline *wire.Message  // of a message that is too large for a bridge
	aimed   *aimedStep     // nil unless it is a step of a sign-in, and a fault is aimed at one

	// Guarded by the proxy's lock.
	phase    phase
	server   serverPhase
	session  *session       // nil if this is not MCP
	call     *sessions.Call // the request whose answer this exchange should carry
	head     *head
	pending  []pendingWrite // for the client, but not yet written
	cursor   cursor
	withheld *mutate.Origin // the answer, which faults have not let through here
	answered bool           // the server has sent the answer
	gaveUp   bool           // its response was only its reaction to a half-close, and is not recorded
	endedBy  wire.Side
	faults   []string // that shaped the ending
	taps     []*bodyTap
	cutBy    error // what broke the connection to the server, or kept it from being made
	altered  bool  // a fault changed the request that the server got, or made it up
}

// caller is the request that an exchange began with.
type caller struct {
	r         *http.Request
	serverURL *url.URL     // has the server's scheme and host; nil unless it is reached over the network
	own       bool         // the client is in this process
	failure   chan<- error // tells such a client why the server gave no response
}

// head is a response's status and headers.
type head struct {
	status int
	header http.Header
	sse    bool
	body   string         // as it came, if it is not a stream
	reply  *mutate.Origin // the message in body, if any
}

// pendingWrite is a packet, or else bytes of a stream that are not a message.
type pendingWrite struct {
	packet *mutate.Packet
	raw    string
}

func (p *Proxy) newExchange(ctx context.Context, w http.ResponseWriter, from caller) *exchange {
	x := &exchange{p: p, stream: p.newStream(), w: w, caller: from, forward: make(chan *http.Request, 1)}
	x.ctx, x.cancel = context.WithCancel(ctx)
	if w == nil {
		x.out = p.newWriteQueue(io.Discard, x.ctx.Done())
	} else {
		x.out = p.newWriteQueue(flushWriter{w}, ctx.Done())
	}
	return x
}

// touch has the exchange settled at the end of the step. Settling twice does no harm, so the search for a repeat is short.
func (x *exchange) touch() {
	latest := x.p.touched[max(len(x.p.touched)-4, 0):]
	if !x.ended() && !slices.Contains(latest, x) {
		x.p.touched = append(x.p.touched, x)
	}
}

// readable reports whether the client could be given any message at all on this exchange.
func (x *exchange) readable() bool {
	switch {
	case x.w == nil || x.ended() || x.phase == phaseOpaque:
		return false
	case x.head != nil && x.head.sse:
		return true
	}
	return x.call != nil && accepts(x.r, sseType) && (x.head == nil || x.head.status == http.StatusOK)
}

// takes reports whether the client can be given a packet here: on a stream, or as the one body of the response.
func (x *exchange) takes(pk *mutate.Packet) bool {
	if x.readable() {
		return true
	}
	return x.w != nil && x.uncommitted() && x.head != nil && len(x.pending) == 0 && x.isReply(pk)
}

func (x *exchange) isReply(pk *mutate.Packet) bool {
	if pk.Origin == nil {
		return x.call != nil && pk.Message.Kind == wire.Response && pk.Message.ID == x.call.ID
	}
	return pk.Origin == x.withheld || x.head != nil && pk.Origin == x.head.reply
}

// carriesRequest reports whether a packet can go to the server as this exchange's own request.
func (x *exchange) carriesRequest() bool { return x.request != nil && !x.forwarded() && !x.ended() }

// put gives the client a packet.
func (x *exchange) put(pk *mutate.Packet) {
	if x.withheld != nil && x.isReply(pk) {
		x.withheld = nil
	}
	kept := *pk
	x.pending = append(x.pending, pendingWrite{packet: &kept})
	x.releaseHead()
	x.touch()
}

// putRaw gives the client bytes of an event stream.
func (x *exchange) putRaw(text string) {
	x.pending = append(x.pending, pendingWrite{raw: text})
	x.touch()
}

// submit takes the client's message through the pipeline.
func (x *exchange) submit() {
	p, s := x.p, x.session
	pk := p.identify(s, x.request)
	pk.Bearer = x.bearer()
	for _, m := range pk.Message.Parts() {
		if m.Kind == wire.Request && !s.oldSSE {
			x.call = pk.Call
		}
	}
	if x.call != nil && p.engine.MayMatch(&s.Link, x.call) {
		x.holdHead()
	}
	p.submit(s, pk)
	x.touch()
}

// receive takes a message that the server sent on this exchange through the pipeline.
func (x *exchange) receive(o *mutate.Origin) {
	p, s := x.p, x.session
	o.Event.Stream = x.stream
	pk := p.identify(s, o)
	if kind := pk.Message.Kind; x.call != nil && (kind == wire.Response || kind == wire.Batch && pk.Call != nil) {
		x.withheld, x.answered = o, true
	}
	p.submit(s, pk)
	x.releaseHead()
	x.touch()
}

// run waits, in the handler's goroutine, for the exchange to end, and talks to the server when its turn comes.
func (x *exchange) run() {
	p := x.p
	// Only the server's reaction can show that a half-closed client is still there. While faults keep it waiting, it has left.
	select {
	case out := <-x.forward:
		x.relay(out)
	case <-x.halfClosed:
		if len(x.forward) > 0 {
			x.relay(<-x.forward)
		}
	case <-x.ctx.Done():
	}
	select {
	case <-x.halfClosed:
	case <-x.ctx.Done():
	}

	p.lock()
	// If the handler just returned, net/http would make up a 200, or a good ending, for a client that only seems to have left.
	unfinished := !x.ended() && x.r.Context().Value(http.ServerContextKey) != nil
	x.close()
	p.waitWritten(x.out)
	abort := (x.phase == phaseBroken || unfinished) && x.w != nil
	p.leave(x)
	p.unlock()
	if abort {
		panic(http.ErrAbortHandler)
	}
}

// close records how the exchange ended, and tells those who were using it.
func (x *exchange) close() {
	p, s := x.p, x.session
	e := x.closeEvent()
	if !x.ended() {
		x.endAsServed()
	}
	x.closeTaps()
	p.emit(s, e)
	if s == nil {
		return
	}
	if i := slices.Index(s.Streams, x.stream); i >= 0 {
		s.Streams = slices.Delete(s.Streams, i, i+1)
	}
	s.backend.detach(x)
	if e.From == wire.Client {
		p.apply(p.engine.StreamClosed(&s.Link, x.stream, time.Now()), nil)
	}
	// A request that lost its stream can still be answered only in a session with an id, where the stream can be resumed.
	refused := x.head != nil && x.head.status >= 300 || x.server == serverUnreachable
	if x.call != nil && (s.ID == "" || refused) {
		s.Abandon(x.call)
	}
}

func (x *exchange) closeEvent() *wire.Event {
	e := &wire.Event{Type: wire.EventStreamClose, Stream: x.stream, From: x.endedBy, Reason: wire.ReasonEnd, Faults: x.faults}
	switch {
	case x.p.closed && (!x.ended() || x.endedBy == wire.Proxy && !x.served()):
		e.From, e.Reason = wire.Proxy, wire.ReasonShutdown
	case !x.ended(), x.endedByHalfClose():
		e.From, e.Reason = wire.Client, wire.ReasonCut
	case x.phase == phaseBroken:
		e.Reason = wire.ReasonCut
		if x.cutBy != nil {
			e.Text = x.cutBy.Error()
		}
	}
	return e
}

// endedByHalfClose reports whether the server gave up because it took the client's half-close for its leaving.
func (x *exchange) endedByHalfClose() bool {
	if !isClosed(x.halfClosed) || x.endedBy != wire.Server {
		return false
	}
	if x.call != nil && x.head != nil && x.head.status == http.StatusOK {
		return !x.answered
	}
	return x.gaveUp || x.phase == phaseBroken || x.head != nil && x.head.sse
}
