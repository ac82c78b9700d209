package proxy

import (
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file turns the state of an exchange into the response that its client reads.

// settle gives the client whatever has been decided.
func (x *exchange) settle() {
	if x.ended {
		return
	}
	holding := x.session != nil && x.w != nil && x.p.engine.Holding(&x.session.Link, "", x.stream)
	if holding {
		x.p.waiting[x] = struct{}{}
	} else {
		delete(x.p.waiting, x)
	}
	pinned := holding || x.withheld != nil && x.w != nil && !x.abrupt
	switch h := x.head; {
	case h == nil:
		if x.served && !holding {
			x.abrupt = true
			x.end()
		} else if !x.forwarded && !holding && x.call == nil && x.request != nil {
			x.respond(http.StatusAccepted, http.Header{}, "", x.request.Event.Faults)
		}
		return
	case x.committed:
	case h.sse && x.undecided && !x.served:
		return
	case h.sse:
		x.commitStream()
	case !x.served:
		return
	case len(x.pending) == 0 && pinned:
		return
	case len(x.pending) == 1 && x.isReply(x.pending[0].packet) && (!x.readable() || !pinned && !wantsSSE(x.pending[0].packet.Style)):
		x.commitReply(x.pending[0].packet)
		pinned = false
	case len(x.pending) > 0 && x.readable():
		x.commitStream()
	default:
		x.commitBody(h.body, mutate.Style{})
	}
	x.writePending()
	if x.served && !pinned {
		x.end()
	}
}

func (x *exchange) commitHead(flush bool) {
	x.committed = true
	w, h := x.w, x.head
	if w == nil {
		return
	}
	x.out.add(writeOp{do: func() error {
		for name, values := range h.header {
			w.Header()[name] = values
		}
		if x.origin != nil {
			// A nil value stops net/http from adding what the server did not say.
			for _, name := range [...]string{"Date", "Content-Type"} {
				w.Header()[name] = h.header[name]
			}
		}
		w.WriteHeader(h.status)
		if flush {
			return flushNow(w)
		}
		return nil
	}})
}

func (x *exchange) commitBody(body string, style mutate.Style) {
	x.pending = nil
	x.commitHead(false)
	x.opaque = true
	if style.Rate > 0 || style.Split || x.abrupt {
		x.out.addStyled(body, style)
	} else if w := x.w; w != nil && body != "" {
		x.out.add(writeOp{do: func() error { // unflushed, so that the body and its end leave in one write
			_, err := io.WriteString(w, body)
			return err
		}})
	}
}

// commitReply answers with one message as the body.
func (x *exchange) commitReply(pk *mutate.Packet) {
	h, body := x.head, x.head.body
	if h.reply == nil || pk.Message.Raw != h.reply.Event.Message.Raw || pk.Style.CRLF {
		body = pk.Message.Raw
		if pk.Style.CRLF {
			body += "\r\n"
		}
		h.header.Del("Content-Encoding")
		h.header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	if pk.Style.Partial {
		h.header.Set("Content-Length", strconv.Itoa(len(body)))
		body = body[:len(body)/2]
	}
	x.editHead()
	x.commitBody(body, pk.Style)
}

// commitStream begins an SSE response, if need be in place of the server's JSON.
func (x *exchange) commitStream() {
	h := x.head
	if !h.sse {
		h.sse = true
		h.header.Set("Content-Type", sseType)
		h.header.Del("Content-Encoding")
	}
	if !x.p.engine.Idle() || len(x.pending) > 0 {
		h.header.Del("Content-Length")
	}
	x.editHead()
	x.commitHead(len(x.pending) == 0)
}

func (x *exchange) editHead() {
	for _, pc := range x.pending {
		if pk := pc.packet; pk != nil && len(pk.Style.Headers) > 0 {
			editHeaders(x.head.header, pk.Style.Headers)
			x.p.emit(x.session, &wire.Event{
				Type: wire.EventHTTPResponse, From: wire.Proxy, Stream: x.stream, Status: x.head.status,
				Header: x.head.header.Clone(), Faults: slices.Clone(pk.Faults),
			})
		}
	}
}

func (x *exchange) writePending() {
	for _, pc := range x.pending {
		switch {
		case !x.committed:
		case pc.packet == nil:
			x.out.add(writeOp{data: pc.raw})
		default:
			x.out.addStyled(sseFrame(pc.packet, x.stream), pc.packet.Style)
		}
	}
	x.pending = nil
}
