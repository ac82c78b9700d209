package proxy

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// exchange is one HTTP request of a client, and the response that it is given. What the server says and what faults do
// only change its fields; settle alone decides, from them, what the client sees.
type exchange struct {
	p      *Proxy
	stream string
	w      http.ResponseWriter // nil for an exchange that a fault opened
	caller
	out     *writeQueue
	ctx     context.Context // ends with the exchange
	cancel  context.CancelFunc
	forward chan *http.Request // the request for the server, once faults let it go

	body    string         // as it came
	rest    io.Reader      // the part of it that was not read
	request *mutate.Origin // the message in it, if any

	// Guarded by the proxy's lock.
	session   *session       // nil if this is not MCP
	call      *sessions.Call // the request whose answer this exchange should carry
	forwarded bool
	head      *head
	undecided bool           // a fault may want the response, so even a stream's head waits
	pending   []pendingWrite // for the client, but not yet written
	withheld  *mutate.Origin // the answer, which faults have not let through here
	committed bool           // the head is written
	opaque    bool           // the body goes out as it came in, beyond the reach of faults
	served    bool           // the server has finished
	ended     bool
	abrupt    bool
	ender     wire.Side
	faults    []string // that shaped the ending
	lane      *lane    // in a bridge
}

// caller is the request that an exchange began with.
type caller struct {
	r      *http.Request
	origin *url.URL // the server's scheme and host, if it is reached over the network
	own    bool     // the client is in this process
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

func (x *exchange) touch() {
	if !x.ended && !slices.Contains(x.p.touched[max(len(x.p.touched)-4, 0):], x) {
		x.p.touched = append(x.p.touched, x)
	}
}

// readable reports whether the client could be given any message at all on this exchange.
func (x *exchange) readable() bool {
	switch {
	case x.w == nil || x.ended || x.opaque:
		return false
	case x.head != nil && x.head.sse:
		return true
	}
	return x.call != nil && accepts(x.r, sseType) && (x.head == nil || x.head.status == http.StatusOK)
}

// takes reports whether the client can be given a packet here: on a stream, or as the one body of the response.
func (x *exchange) takes(pk *mutate.Packet) bool {
	return x.readable() || x.w != nil && !x.ended && !x.committed && x.head != nil && len(x.pending) == 0 && x.isReply(pk)
}

func (x *exchange) isReply(pk *mutate.Packet) bool {
	if pk.Origin == nil {
		return x.call != nil && pk.Message.Kind == wire.Response && pk.Message.ID == x.call.ID
	}
	return pk.Origin == x.withheld || x.head != nil && pk.Origin == x.head.reply
}

func (x *exchange) put(pk *mutate.Packet) {
	if x.withheld != nil && x.isReply(pk) {
		x.withheld = nil
	}
	kept := *pk
	x.pending = append(x.pending, pendingWrite{packet: &kept})
	x.undecided = false
	x.touch()
}

// receive takes a message that the server sent on this exchange through the pipeline.
func (x *exchange) receive(o *mutate.Origin) {
	p, s := x.p, x.session
	o.Event.Stream = x.stream
	pk := p.identify(s, o)
	if kind := pk.Message.Kind; x.call != nil && (kind == wire.Response || kind == wire.Batch && pk.Call != nil) {
		x.withheld = o
	}
	p.submit(s, pk)
	x.undecided = false
	x.touch()
}

// respond ends the exchange with an answer of the proxy's own.
func (x *exchange) respond(status int, h http.Header, body string, faults []string) {
	if x.ended {
		return
	}
	x.head, x.pending, x.withheld = &head{status: status, header: h, body: body}, nil, nil
	x.served, x.ender, x.faults = true, wire.Proxy, slices.Clone(faults)
	x.p.emit(x.session, &wire.Event{
		Type: wire.EventHTTPResponse, From: wire.Proxy, Stream: x.stream, Status: status, Header: h.Clone(), Faults: x.faults,
		Text: human.Clip(body, 1000),
	})
	x.commitBody(body, mutate.Style{})
	x.end()
}

// answer carries out a fault's answer in the server's place. Once the head has gone, all that is left is to hang up.
func (x *exchange) answer(a *mutate.Action) {
	switch h := (http.Header{}); {
	case x.ended:
	case x.committed:
		x.cutOff(true, a.Packet.Faults)
	default:
		editHeaders(h, a.Headers)
		if a.Body != "" && h.Get("Content-Type") == "" {
			h.Set("Content-Type", "text/plain; charset=utf-8")
			if wire.Scan(a.Body, nil) == nil {
				h.Set("Content-Type", jsonType)
			}
		}
		x.respond(a.Status, h, a.Body, a.Packet.Faults)
	}
}

// answerLocally begins the response to a request that a fault kept from the server, and answers with a message of its own.
func (x *exchange) answerLocally(faults []string) {
	x.head = &head{status: http.StatusOK, header: http.Header{"Content-Type": {jsonType}}}
	x.served, x.ender, x.faults = true, wire.Proxy, slices.Clone(faults)
	x.p.emit(x.session, &wire.Event{
		Type: wire.EventHTTPResponse, From: wire.Proxy, Stream: x.stream, Status: x.head.status, Header: x.head.header.Clone(), Faults: x.faults,
	})
}

// cutOff ends the exchange for a fault, after what was queued before it.
func (x *exchange) cutOff(abrupt bool, faults []string) {
	if x.ended {
		return
	}
	x.abrupt, x.ender, x.faults = abrupt, wire.Proxy, slices.Clone(faults)
	switch {
	case x.head == nil || x.committed:
	case !x.head.sse && len(x.pending) == 1 && x.pending[0].packet != nil && x.pending[0].packet.Style.Partial && abrupt:
		x.commitReply(x.pending[0].packet)
	case x.readable():
		x.commitStream()
	}
	// Without a stream there is no such thing as ending early in good order.
	x.abrupt = abrupt || !x.committed
	x.writePending()
	x.end()
}

func (x *exchange) end() {
	if x.abrupt && x.committed && x.w != nil {
		x.out.finish(func() error { return flushNow(x.w) })
	}
	x.ended = true
	delete(x.p.waiting, x)
	x.cancel()
}

// shutDown breaks the exchange off because the proxy is closing, and gives a stalled client a moment to take what is left.
func (x *exchange) shutDown() {
	x.stall(x.p.opts.Grace)
	if !x.ended {
		x.abrupt, x.ender = !x.committed || x.opaque, wire.Proxy
		x.end()
	}
}

// stall makes writes to the client fail after a while.
func (x *exchange) stall(after time.Duration) {
	if x.w != nil {
		_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(after)) // not every writer has deadlines
	}
}

// close records how the exchange ended.
func (x *exchange) close() {
	p, s := x.p, x.session
	e := &wire.Event{Type: wire.EventStreamClose, Stream: x.stream, From: x.ender, Reason: wire.ReasonEnd, Faults: x.faults}
	switch {
	case p.closed && (!x.ended || x.ender == wire.Proxy && !x.served):
		e.From, e.Reason = wire.Proxy, wire.ReasonShutdown
	case !x.ended:
		e.From, e.Reason = wire.Client, wire.ReasonCut
	case x.abrupt:
		e.Reason = wire.ReasonCut
	}
	x.ended = true
	delete(p.waiting, x)
	p.emit(s, e)
	if s == nil {
		return
	}
	s.Streams = slices.DeleteFunc(s.Streams, func(name string) bool { return name == x.stream })
	if s.bridge != nil {
		s.bridge.detach(x)
	}
	if e.From == wire.Client {
		p.apply(p.engine.StreamClosed(&s.Link, x.stream, time.Now()), nil)
	}
	// Only a legacy session can resume a request that lost its stream.
	if x.call != nil && (s.ID == "" || x.head != nil && x.head.status >= 300) {
		s.Abandon(x.call)
	}
}
