package proxy

import (
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// smallBody is the size up to which a reply of known length is taken to have come with its head.
const smallBody = 4 << 10

// relay sends a request to the server, and feeds the exchange with what comes back.
func (x *exchange) relay(out *http.Request) {
	p := x.p
	resp, err := p.upstream.transport.RoundTrip(out)
	if err != nil {
		x.step(func() { x.unreachable(err) })
		return
	}
	defer resp.Body.Close()
	h := &head{status: resp.StatusCode, header: endToEnd(resp.Header)}
	h.sse = x.session != nil && h.status == http.StatusOK && mediaType(h.header) == sseType
	x.keepOnProxy(h.header)
	seen := &wire.Event{Type: wire.EventHTTPResponse, From: wire.Server, Stream: x.stream, Status: h.status, Header: resp.Header}
	// begin is the first step of each way to read the body. It shares a step with a small reply, which then costs one write.
	// It hands resp.Header to the observer, which edits it, so nothing may read that afterwards.
	begin := func() {
		x.head, x.ender = h, wire.Server
		p.learn(x)
		p.emit(x.session, seen)
	}
	switch {
	case h.sse:
		err = x.relayEvents(resp, begin)
	case x.request != nil || x.w == nil:
		err = x.relayReply(resp, begin)
	default:
		x.step(func() { begin(); x.beginOpaque(resp.ContentLength) })
		err = x.copy(resp.Body)
	}
	if len(resp.Trailer) > 0 && x.w != nil {
		x.step(func() { x.out.add(writeOp{do: func() error { return setTrailers(x.w, resp.Trailer) }}) })
	}
	x.step(func() {
		x.served, x.abrupt = true, err != nil
		if x.session != nil && x.session.oldSSE && h.sse {
			p.apply(p.engine.Drain(&x.session.Link, wire.Server, time.Now()), nil)
		}
	})
}

// step changes an exchange that is still open, and waits until its client has taken the outcome.
func (x *exchange) step(change func()) {
	x.p.lock()
	x.p.events.waitForRoom()
	if !x.ended && x.ctx.Err() == nil {
		change()
		x.touch()
	}
	x.p.unlockAfter(x.out)
}

// unreachable ends an exchange whose request got no response. A server that hung up is passed on as just that.
func (x *exchange) unreachable(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
		x.served, x.ender = true, wire.Server
		return
	}
	text := "cannot reach the server: " + causeOf(err)
	x.p.notice(x.session, "%s", text)
	x.respond(http.StatusBadGateway, http.Header{"Content-Type": {"text/plain; charset=utf-8"}}, "mcpmitm: "+text+"\n", nil)
}

// causeOf words a failed request without its URL, which may hold credentials.
func causeOf(err error) string {
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return err.Error() + "; trust its certificate with --ca FILE, or skip the check with --insecure"
	}
	return err.Error()
}

func (x *exchange) beginOpaque(length int64) {
	x.pending = nil
	x.commitHead(length != 0)
	x.opaque = true
}

func (x *exchange) copy(body io.Reader) error {
	buf := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buf)
	for {
		n, err := body.Read(buf[:])
		if n > 0 {
			x.step(func() { x.out.add(writeOp{data: string(buf[:n])}) })
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// relayReply passes on the response to a message when that response is not a stream.
func (x *exchange) relayReply(resp *http.Response, begin func()) error {
	p, limit := x.p, x.p.opts.MaxMessage
	coding := http.Header{"Content-Encoding": slices.Clone(resp.Header["Content-Encoding"])}
	declared := resp.StatusCode < 300 && mediaType(resp.Header) == jsonType
	if resp.ContentLength < 0 || resp.ContentLength > smallBody {
		x.step(func() {
			begin()
			if p.engine.Idle() && x.w != nil {
				x.beginOpaque(resp.ContentLength)
			}
		})
		begin = func() {}
	}
	body, rest, err := readUpTo(resp.Body, resp.ContentLength, limit)
	o := decodeMessage(wire.Server, body, rest != nil, resp.ContentLength, coding, limit)
	o.Event.Stream, o.Event.Unterminated = x.stream, err != nil
	if m := &o.Event.Message; !isRPC(m) && (!declared || m.Kind == wire.Blank) {
		o = nil
	}
	x.step(func() {
		begin()
		x.head.body = body
		switch {
		case rest != nil || err != nil || x.committed:
			if !x.committed {
				x.beginOpaque(0)
			}
			if o != nil {
				p.recordOnly(x.session, p.identify(x.session, o), x.w != nil)
			}
			x.out.add(writeOp{data: body})
		case o != nil:
			x.head.reply = o
			x.receive(o)
			fallthrough
		default:
			x.served = true
		}
	})
	if rest != nil {
		return x.copy(rest)
	}
	return err
}

// relayEvents passes on an event stream. One that is compressed stays so, unless faults may want its messages.
func (x *exchange) relayEvents(resp *http.Response, begin func()) error {
	p, coding := x.p, codingOf(resp.Header)
	_, known := decoders[coding]
	verbatim := false
	x.step(func() {
		begin()
		// The first event of a GET without a session may be an endpoint, which must be rewritten.
		verbatim = coding != "" && (!known || p.engine.Idle() && !x.mayBeOldSSE())
		if verbatim {
			x.beginOpaque(-1)
		} else if coding != "" {
			x.head.header.Del("Content-Encoding")
			x.head.header.Del("Content-Length")
		}
		if x.r.Method == http.MethodGet && !x.mayBeOldSSE() {
			p.apply(p.engine.StreamOpened(&x.session.Link, x.stream, time.Now()), nil)
		}
	})
	if verbatim {
		return x.relayCompressed(resp.Body, coding)
	}
	body, err := decoded(resp.Body, coding)
	if err != nil {
		return err
	}
	defer body.Close()
	awaitsEndpoint := x.mayBeOldSSE()
	mayBeForeign := !x.atEndpoint() && x.r.Header.Get(wire.VersionHeader) == ""
	return p.readEvents(body, func(f *framer, events []sseEvent) {
		x.step(func() {
			for _, e := range events {
				if awaitsEndpoint && e.Name == "endpoint" && !e.begun() && !e.unterminated {
					e.text, awaitsEndpoint = x.adoptEndpoint(e), false
				}
				if awaitsEndpoint && mayBeForeign && e.message != nil && !isRPC(&e.message.Event.Message) {
					e.message = nil // nothing has shown this stream to be MCP
				}
				x.relayEvent(e)
			}
			eager := x.committed && p.engine.Idle() && (!awaitsEndpoint || strings.HasPrefix(f.partial.String(), ":"))
			if part := f.ahead(eager); part != "" {
				x.flushPending()
				x.out.addPart(part, false)
			}
		})
	})
}

func (x *exchange) relayEvent(e sseEvent) {
	switch p, s := x.p, x.session; {
	case e.message != nil && (e.begun() || e.unterminated):
		e.message.Event.Stream = x.stream
		p.recordOnly(s, p.identify(s, e.message), x.w != nil)
	case e.message != nil:
		x.receive(e.message)
		return
	case !e.unterminated:
		p.noteEvent(s, x.stream, wire.Server, e.SSE)
	}
	if e.begun() {
		x.flushPending()
		x.out.addPart(e.text[e.sent:], true)
	} else if x.pending = append(x.pending, pendingWrite{raw: e.text}); len(x.pending) > 100 {
		x.undecided = false
	}
}

// flushPending writes what is waiting, so that bytes may follow it directly.
func (x *exchange) flushPending() {
	if !x.committed {
		x.commitStream()
	}
	x.writePending()
}

// relayCompressed forwards a compressed stream as it is, while reading a copy. Bytes go on only once the decoder asks
// for more, by which time the events in them have been queued.
func (x *exchange) relayCompressed(raw io.Reader, coding string) error {
	p := x.p
	tee := &laggingTee{r: raw, pass: func(data string) { x.step(func() { x.out.add(writeOp{data: data}) }) }}
	body, err := decoded(tee, coding)
	if err == nil {
		defer body.Close()
		err = p.readEvents(body, func(f *framer, events []sseEvent) {
			x.step(func() {
				for _, e := range events {
					if e.message != nil {
						e.message.Event.Stream = x.stream
						p.recordOnly(x.session, p.identify(x.session, e.message), x.w != nil)
					} else if !e.unterminated {
						p.noteEvent(x.session, x.stream, wire.Server, e.SSE)
					}
				}
				f.ahead(false)
			})
		})
	}
	if err != nil && tee.err == nil {
		rest := unread(wire.Server, int64(len(tee.pending)))
		rest.Event.Stream = x.stream
		x.step(func() { p.recordOnly(x.session, p.identify(x.session, rest), true) })
	}
	_, err = io.Copy(io.Discard, tee)
	return err
}

// laggingTee passes on what each Read returned when the next one begins.
type laggingTee struct {
	r       io.Reader
	pass    func(string)
	pending string
	err     error
}

func (t *laggingTee) Read(b []byte) (n int, _ error) {
	if t.pending != "" {
		t.pass(t.pending)
		t.pending = ""
	}
	if t.err == nil {
		n, t.err = t.r.Read(b)
		if n > 0 {
			t.pending = string(b[:n])
			return n, nil
		}
	}
	return 0, t.err
}

func setTrailers(w http.ResponseWriter, trailers http.Header) error {
	for name, values := range trailers {
		w.Header()[http.TrailerPrefix+name] = values
	}
	return nil
}
