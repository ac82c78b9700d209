package proxy

import (
	"io"
	"net/http"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/framing"
	"github.com/mcpmitm/mcpmitm/internal/httpbody"
	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// maxHeldEvents is how many events without a message a stream's head waits through, in case a fault wants the response.
const maxHeldEvents = 100

// relayEvents passes on an event stream. One that is compressed stays so, unless faults may want its messages.
func (x *exchange) relayEvents(resp *serverResponse) error {
	p, coding := x.p, httpbody.Coding(resp.coding)
	known := httpbody.CanDecode(coding)
	verbatim := false
	x.step(func() {
		x.takeHead(resp)
		// The first event of a GET without a session may be an endpoint, which must be rewritten.
		verbatim = coding != "" && (!known || p.engine.Idle() && !x.mayBeOldSSE())
		if verbatim {
			x.commit(asBytes)
		} else if coding != "" {
			x.head.header.Del("Content-Encoding")
			x.head.header.Del("Content-Length")
		}
		if x.r.Method == http.MethodGet && !x.mayBeOldSSE() {
			p.streamOpened(x)
		}
	})
	if verbatim {
		return x.relayCompressed(resp.body, coding)
	}
	body, err := httpbody.Decode(resp.body, coding)
	if err != nil {
		return err
	}
	defer body.Close()
	awaitsEndpoint := x.mayBeOldSSE()
	mayBeForeign := !x.atEndpoint() && x.r.Header.Get(wire.VersionHeader) == ""
	return p.readEvents(body, func(f *framing.Framer, events []sseEvent) {
		x.step(func() {
			for _, e := range events {
				p.waitInBurst(x.session)
				if awaitsEndpoint && e.Name == "endpoint" && !e.Begun() && !e.Unterminated {
					e.Text, awaitsEndpoint = x.adoptEndpoint(e), false
				}
				if awaitsEndpoint && mayBeForeign && e.message != nil && !mcphttp.IsRPC(&e.message.Event.Message) {
					e.message = nil // nothing has shown this stream to be MCP
				}
				x.relayEvent(e)
			}
			unwanted := p.engine.Idle() && !x.session.resends.pending()
			eager := x.committed() && unwanted && (!awaitsEndpoint || strings.HasPrefix(f.Partial(), ":"))
			part := f.Ahead(eager)
			if part != "" {
				x.writePart(part, false)
			}
		})
	})
}

func (x *exchange) relayEvent(e sseEvent) {
	if e.message != nil && !e.Begun() && !e.Unterminated {
		taken := x.session.resends.take(&e.message.Event.Message)
		if !taken {
			x.receive(e.message)
		}
		return
	}
	x.recordEvent(e)
	if e.Begun() {
		x.writePart(e.Text[e.Sent:], true)
		return
	}
	x.putRaw(e.Text)
	if len(x.pending) > maxHeldEvents {
		x.releaseHead()
	}
}

// recordEvent records an event that goes to the client as bytes.
func (x *exchange) recordEvent(e sseEvent) {
	if e.message != nil {
		x.recordPassed(e.message)
	} else if !e.Unterminated {
		x.p.noteEvent(x.session, x.stream, wire.Server, e.SSE)
	}
}

// relayCompressed forwards a compressed stream as it is, while reading a copy. Bytes go on only once the decoder asks
// for more, by which time the events in them have been queued.
func (x *exchange) relayCompressed(raw io.Reader, coding string) error {
	p := x.p
	tee := &laggingTee{r: raw, pass: func(data string) { x.step(func() { x.writeBytes(data) }) }}
	body, err := httpbody.Decode(tee, coding)
	if err == nil {
		defer body.Close()
		err = p.readEvents(body, func(f *framing.Framer, events []sseEvent) {
			x.step(func() {
				for _, e := range events {
					x.recordEvent(e)
				}
				f.Ahead(false)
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
