package proxy

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"syscall"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/httpbody"
	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// smallBody is the size up to which a reply of known length is taken to have come with its head.
const smallBody = 4 << 10

// serverResponse is what the relay reads of the server's response. It has no headers, because those belong to the observer
// from the moment that they are recorded, and it masks them in place.
type serverResponse struct {
	body         io.ReadCloser
	length       int64
	coding       http.Header // a copy of Content-Encoding alone
	declaresJSON bool
	sse          bool
	trailer      *http.Header // filled in when the body has been read

	head  *head       // for the client
	event *wire.Event // nil once it has been recorded
}

// roundTrip sends the request to the server. No other function sees the http.Response.
func (x *exchange) roundTrip(out *http.Request) (*serverResponse, error) {
	resp, err := x.p.upstream.transport.RoundTrip(out) //nolint:bodyclose // relay closes it
	if err != nil {
		return nil, err
	}
	h := &head{status: resp.StatusCode, header: endToEnd(resp.Header)}
	h.sse = x.session != nil && h.status == http.StatusOK && httpbody.MediaType(h.header) == sseType
	x.keepOnProxy(h.header)
	return &serverResponse{
		body: resp.Body, length: resp.ContentLength, trailer: &resp.Trailer,
		coding:       http.Header{"Content-Encoding": slices.Clone(resp.Header["Content-Encoding"])},
		declaresJSON: h.status < 300 && httpbody.MediaType(resp.Header) == jsonType,
		sse:          h.sse,
		head:         h,
		event: &wire.Event{
			Type: wire.EventHTTPResponse, From: wire.Server, Stream: x.stream, Status: h.status, Header: resp.Header,
		},
	}, nil
}

// takeHead makes the server's head the exchange's, and records it, unless that has been done. Each way of reading the body
// calls it in its first step, so that a small reply and its head cost one step and one write.
func (x *exchange) takeHead(resp *serverResponse) {
	if resp.event == nil {
		return
	}
	x.head, x.endedBy = resp.head, wire.Server
	x.p.noteSessionChange(x)
	x.p.emit(x.session, resp.event)
	resp.event = nil
}

// relay sends a request to the server, and feeds the exchange with what comes back.
func (x *exchange) relay(out *http.Request) {
	p := x.p
	resp, err := x.roundTrip(out)
	if err != nil {
		x.step(func() { x.unreachable(err) })
		return
	}
	defer resp.body.Close()
	switch {
	case resp.sse:
		err = x.relayEvents(resp)
	case x.request != nil || x.w == nil:
		err = x.relayReply(resp)
	default:
		err = x.relayOpaque(resp)
	}
	if trailer := *resp.trailer; len(trailer) > 0 && x.w != nil {
		x.step(func() { x.out.add(writeOp{do: func() error { return setTrailers(x.w, trailer) }}) })
	}
	x.step(func() {
		x.markServed()
		if err != nil {
			x.markServerBrokeOff()
		}
		if resp.sse && x.session.oldSSE {
			p.apply(p.engine.Drain(&x.session.Link, wire.Server, time.Now()), nil)
		}
	})
}

// step changes an exchange that is still open, and waits until its client has taken the outcome.
func (x *exchange) step(change func()) {
	p := x.p
	p.lock()
	defer p.unlock()
	p.events.waitForRoom()
	if !x.ended() && x.ctx.Err() == nil {
		change()
		x.touch()
	}
	p.waitWritten(x.out)
}

// unreachable ends an exchange whose request got no response. A server that hung up is passed on as just that.
func (x *exchange) unreachable(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
		x.endedBy = wire.Server
		x.markServed()
		return
	}
	unreachable := &mcphttp.UnreachableError{Cause: err}
	mcphttp.ReportUnreachable(x.ctx, unreachable)
	text := unreachable.Error()
	x.p.notice(x.session, "%s", text)
	x.respond(http.StatusBadGateway, http.Header{"Content-Type": {textType}}, "mcpmitm: "+text+"\n", nil)
}

// relayOpaque passes on a response that is none of MCP's, or that answers no message.
func (x *exchange) relayOpaque(resp *serverResponse) error {
	x.step(func() {
		x.takeHead(resp)
		if resp.length == 0 {
			x.commit(asBytesAtHand)
		} else {
			x.commit(asBytes)
		}
	})
	return x.copy(resp.body)
}

func (x *exchange) copy(body io.Reader) error {
	return httpbody.ReadChunks(body, func(chunk string) {
		x.step(func() { x.writeBytes(chunk) })
	})
}

// relayReply passes on the response to a message when that response is not a stream.
func (x *exchange) relayReply(resp *serverResponse) error {
	p, limit := x.p, x.p.opts.MaxMessage
	if resp.length < 0 || resp.length > smallBody {
		x.step(func() {
			x.takeHead(resp)
			if p.engine.Idle() && x.w != nil {
				x.commit(asBytes)
			}
		})
	}
	body, rest, err := httpbody.ReadUpTo(resp.body, resp.length, limit)
	o := decodeMessage(wire.Server, body, rest != nil, resp.length, resp.coding, limit)
	o.Event.Stream, o.Event.Unterminated = x.stream, err != nil
	isMessage := mcphttp.IsRPC(&o.Event.Message) || resp.declaresJSON && o.Event.Message.Kind != wire.Blank
	x.step(func() {
		x.takeHead(resp)
		x.head.body = body
		if rest != nil || err != nil || !x.uncommitted() { // faults cannot have it
			x.commit(asBytesAtHand)
			if isMessage {
				x.recordPassed(o)
			}
			x.writeBytes(body)
			return
		}
		if isMessage {
			x.head.reply = o
			x.receive(o)
		}
		x.markServed()
	})
	if rest != nil {
		return x.copy(rest)
	}
	return err
}

// recordPassed records a message of the server's that goes to the client as bytes, beyond the reach of faults.
func (x *exchange) recordPassed(o *mutate.Origin) {
	o.Event.Stream = x.stream
	x.p.recordOnly(x.session, x.p.identify(x.session, o), x.w != nil)
}

func setTrailers(w http.ResponseWriter, trailers http.Header) error {
	for name, values := range trailers {
		w.Header()[http.TrailerPrefix+name] = values
	}
	return nil
}
