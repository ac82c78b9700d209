package proxy

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"net/textproto"
	"slices"
	"strings"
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
	coding       http.Header      // a copy of Content-Encoding alone, or nil
	sample       *httpbody.Sample // for a body that turns out to carry no message
	declaresJSON bool
	sse          bool
	trailer      *http.Header // filled in when the body has been read

	head  *head       // for the client
	event *wire.Event // nil once it has been recorded
}

// roundTrip sends the request to the server. No other function sees the http.Response.
func (x *exchange) roundTrip(out *http.Request) (*serverResponse, error) {
	resp, err := x.signedIn(x.p.transportFor(x.caller, x.w != nil)).RoundTrip(out) //nolint:bodyclose // relay closes it
	if err != nil {
		return nil, err
	}
	h := &head{status: resp.StatusCode, header: endToEnd(resp.Header)}
	h.sse = x.session != nil && h.status == http.StatusOK && httpbody.MediaType(h.header) == sseType
	x.keepOnProxy(h.header)
	if x.conn != nil {
		keepConnectionHeaders(h.header, resp)
	}
	if len(resp.Trailer) > 0 { // net/http has taken the announcement out of the headers
		h.header.Set("Trailer", strings.Join(slices.Sorted(maps.Keys(resp.Trailer)), ", "))
	}
	var coding http.Header
	if stated := resp.Header["Content-Encoding"]; stated != nil {
		coding = http.Header{"Content-Encoding": slices.Clone(stated)}
	}
	return &serverResponse{
		body: resp.Body, length: resp.ContentLength, trailer: &resp.Trailer,
		coding:       coding,
		declaresJSON: h.status < 300 && httpbody.MediaType(resp.Header) == jsonType,
		sample:       httpbody.NewSample(resp.Header),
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
	x.gaveUp = isClosed(x.halfClosed) && x.isMeantForNobody(resp)
	if !x.gaveUp {
		x.p.emit(x.session, resp.event)
	}
	resp.event = nil
}

// isMeantForNobody reports whether a response is how servers and gateways end a request whose client they take to have left.
func (x *exchange) isMeantForNobody(resp *serverResponse) bool {
	const statusClientClosed = 499
	switch resp.head.status {
	case http.StatusOK:
		return resp.length == 0 && x.needsMoreThanOK()
	case statusClientClosed, http.StatusBadGateway:
		return true
	}
	return false
}

// needsMoreThanOK reports whether an empty 200 is no proper response, as for a message or a stream on Streamable HTTP.
func (x *exchange) needsMoreThanOK() bool {
	return x.session != nil && !x.session.oldSSE && (x.request != nil || x.r.Method == http.MethodGet)
}

// relay sends a request to the server, and feeds the exchange with what comes back.
func (x *exchange) relay(out *http.Request) {
	p := x.p
	if !x.stepMayGo() {
		return
	}
	resp, err := x.roundTrip(out)
	if err != nil {
		x.step(func() { x.unanswered(err) })
		return
	}
	defer resp.body.Close()
	switch {
	case resp.sse:
		err = x.relayEvents(resp)
	case x.aimed != nil:
		err = x.relayStep(resp)
	case x.request != nil || x.w == nil:
		err = x.relayReply(resp)
	default:
		err = x.relayOpaque(resp)
	}
	if x.conn != nil && errors.Is(err, syscall.ECONNRESET) {
		resetOnClose(x.conn.TCPConn)
	}
	if trailer := *resp.trailer; len(trailer) > 0 && x.w != nil {
		x.step(func() { x.out.add(writeOp{do: func() error { return setTrailers(x.w, trailer) }}) })
	}
	x.step(func() {
		x.markServed()
		if err != nil {
			x.cutBy = err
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
	p.events.waitForRoom(x.session)
	if !x.ended() && x.ctx.Err() == nil {
		change()
		x.touch()
	}
	p.waitWritten(x.out)
}

// unanswered ends an exchange whose request got no response. The client gets none either, so a notice has the cause.
func (x *exchange) unanswered(err error) {
	if x.failure != nil {
		x.failure <- err
	}
	x.cutBy = err
	closed := wasClosed(err)
	reset := errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	if !closed && x.conn != nil {
		resetOnClose(x.conn.TCPConn)
	}
	if !mcphttp.HungUp(err) {
		x.p.notice(x.session, "%v", &mcphttp.UnreachableError{Cause: err})
		x.endedBy = wire.Proxy
		x.markServerUnreachable()
		return
	}
	switch {
	case isClosed(x.halfClosed): // the server took the client to have left
	case reset:
		x.p.notice(x.session, "the server reset the connection without a response")
	default:
		x.p.notice(x.session, "the server closed the connection without a response")
	}
	x.endedBy = wire.Server
	x.markServed()
}

// wasClosed reports whether a request failed because the server closed the connection in good order.
func wasClosed(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

// relayInterim passes on a 1xx response.
func (x *exchange) relayInterim(status int, header textproto.MIMEHeader) error {
	continued := status == http.StatusContinue && x.r.Header.Get("Expect") != "" // net/http said so when the body was read
	if continued || !x.r.ProtoAtLeast(1, 1) {
		return nil
	}
	interim := endToEnd(http.Header(header))
	x.step(func() {
		if x.uncommitted() {
			x.out.add(writeOp{do: func() error { return writeInterim(x.w, status, interim) }})
		}
	})
	return nil
}

func writeInterim(w http.ResponseWriter, status int, interim http.Header) error {
	final := w.Header().Clone()
	maps.Copy(w.Header(), interim)
	w.WriteHeader(status)
	clear(w.Header())
	maps.Copy(w.Header(), final)
	return nil
}

// keepConnectionHeaders tells a client what the server said of their connection, so that it knows when not to use it again.
func keepConnectionHeaders(h http.Header, resp *http.Response) {
	if resp.Close {
		h.Set("Connection", "close")
	} else if hint, stated := resp.Header["Keep-Alive"]; stated {
		h["Keep-Alive"] = slices.Clone(hint)
	}
}

// relayOpaque passes on a response that is none of MCP's, or that answers no message.
func (x *exchange) relayOpaque(resp *serverResponse) error {
	var body io.Reader = resp.body
	x.step(func() {
		x.takeHead(resp)
		body = x.tap(wire.Server, resp.sample, "", body)
		if resp.length == 0 {
			x.commit(asBytesAtHand)
		} else {
			x.commit(asBytes)
		}
	})
	return x.copy(body)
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
		if !isMessage && err != nil {
			x.tap(wire.Server, resp.sample, body, http.NoBody) // never read, so it is recorded as cut short
		} else if !isMessage {
			rest = x.tap(wire.Server, resp.sample, body, rest)
		}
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
	x.answered = x.answered || o.Event.Message.Kind == wire.Response
	x.p.recordOnly(x.session, x.p.identify(x.session, o), x.w != nil)
}

func setTrailers(w http.ResponseWriter, trailers http.Header) error {
	for name, values := range trailers {
		w.Header()[http.TrailerPrefix+name] = values
	}
	return nil
}
