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

// bodyForm is the kind of body to which a response is committed.
type bodyForm uint8

const (
	notYet        bodyForm = iota
	asEvents               // an event stream, if need be in place of the server's JSON
	asMessage              // the one pending packet
	asWhole                // the body that came with the head
	asBytes                // whatever writeBytes is given from now on; the head leaves at once
	asBytesAtHand          // the same, but the head leaves with the first bytes
)

// settle gives the client whatever has been decided.
func (x *exchange) settle() {
	if x.ended() {
		return
	}
	holding := x.session != nil && x.w != nil && x.p.engine.Holding(&x.session.Link, "", x.stream)
	if x.head == nil {
		if !holding {
			x.settleWithoutHead()
		}
		return
	}
	// If a fault dropped the answer, the client must be left waiting for it.
	keepOpen := holding || x.withheld != nil && x.w != nil && x.server != serverBrokeOff
	if x.uncommitted() {
		form := x.chooseForm(keepOpen)
		if form == notYet {
			return
		}
		if reply := x.head.reply; x.w != nil && len(x.pending) == 0 && reply != nil && len(reply.Event.Faults) > 0 {
			x.cutOff(true, reply.Event.Faults) // the body is an answer that a fault has kept from the client
			return
		}
		x.commit(form)
		keepOpen = keepOpen && form != asMessage
	}
	x.writePending()
	if x.served() && !keepOpen {
		x.endAsServed()
	}
}

func (x *exchange) settleWithoutHead() {
	switch {
	case x.served(): // the server hung up without a response
		x.end(true)
	case !x.forwarded() && x.call == nil && x.request != nil: // a fault dropped a message that needs no answer
		x.respond(http.StatusAccepted, http.Header{}, "", x.request.Event.Faults)
	}
}

func (x *exchange) chooseForm(keepOpen bool) bodyForm {
	switch {
	case x.head.sse && x.phase == phaseHeld && !x.served():
		return notYet
	case x.head.sse:
		return asEvents
	case !x.served(), len(x.pending) == 0 && keepOpen:
		return notYet
	case len(x.pending) == 0:
		return asWhole
	}
	first := x.pending[0].packet
	onlyReply := len(x.pending) == 1 && x.isReply(first)
	switch {
	case x.readable() && (!onlyReply || keepOpen || wantsSSE(first.Style)):
		return asEvents
	case onlyReply:
		return asMessage
	}
	return asWhole
}

// commit is the one place where a response begins. It does nothing if the response has begun or ended.
func (x *exchange) commit(form bodyForm) {
	if !x.uncommitted() {
		return
	}
	var body string
	var style mutate.Style
	switch form {
	case asEvents:
		x.fitHeadToEvents()
		x.applyHeaderEdits()
	case asMessage:
		pk := x.pending[0].packet
		body, style = x.fitHeadToMessage(pk), pk.Style
		x.applyHeaderEdits()
	case asWhole:
		body = x.head.body
	}
	if form != asEvents {
		x.pending = nil
	}
	x.markCommitted(form)
	w := x.w
	if w == nil {
		return
	}
	h, relayed := x.head, x.serverURL != nil
	flush := form == asBytes || form == asEvents && len(x.pending) == 0
	x.out.add(writeOp{do: func() error { return h.write(w, relayed, flush) }})
	if style.Rate > 0 || style.Split || style.Padded {
		x.out.addStyled(body, style)
	} else if body != "" {
		x.out.add(writeOp{do: func() error { // unflushed, so that the body and its end leave in one write
			_, err := io.WriteString(w, body)
			return err
		}})
	}
}

func (h *head) write(w http.ResponseWriter, relayed, flush bool) error {
	for name, values := range h.header {
		w.Header()[name] = values
	}
	if relayed {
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
}

// fitHeadToMessage returns the body for a packet. If faults left the message alone, that is the server's, compressed or not.
func (x *exchange) fitHeadToMessage(pk *mutate.Packet) string {
	h, body := x.head, x.head.body
	if h.reply == nil || pk.Message.Raw != h.reply.Event.Message.Raw || pk.Style.CRLF {
		body = pk.Message.Raw
		if pk.Style.CRLF {
			body += "\r\n"
		}
		h.header.Del("Content-Encoding")
		h.header.Set("Content-Length", strconv.Itoa(len(body)+pk.Style.Spaces))
	}
	if pk.Style.Partial {
		h.header.Set("Content-Length", strconv.Itoa(len(body)))
		body = body[:len(body)/2]
	}
	return body
}

func (x *exchange) fitHeadToEvents() {
	h := x.head
	if !h.sse {
		h.sse = true
		h.header.Set("Content-Type", sseType)
		h.header.Del("Content-Encoding")
	}
	if !x.p.engine.Idle() || len(x.pending) > 0 {
		h.header.Del("Content-Length")
	}
}

// applyHeaderEdits makes the changes to the head that faults attached to pending packets, and records them.
func (x *exchange) applyHeaderEdits() {
	for _, write := range x.pending {
		if pk := write.packet; pk != nil && len(pk.Style.Headers) > 0 {
			editHeaders(x.head.header, pk.Style.Headers)
			x.p.emit(x.session, &wire.Event{
				Type: wire.EventHTTPResponse, From: wire.Proxy, Stream: x.stream, Status: x.head.status,
				Header: x.head.header.Clone(), Faults: slices.Clone(pk.Faults),
			})
		}
	}
}

func (x *exchange) writePending() {
	for _, write := range x.pending {
		if write.packet == nil {
			x.cursor.note(write.raw)
			x.writeBytes(write.raw)
		} else if x.committed() {
			frame := sseFrame(write.packet, x.stream, x.primingID(write.packet))
			x.cursor.note(frame)
			x.out.addStyled(frame, write.packet.Style)
		}
	}
	x.pending = nil
}

// writeBytes adds to the body of a response that has begun and not ended.
func (x *exchange) writeBytes(data string) {
	if x.committed() {
		x.out.add(writeOp{data: data})
	}
}

// writePart adds bytes of an event that is forwarded as it arrives, after all that was pending.
func (x *exchange) writePart(data string, last bool) {
	x.commit(asEvents)
	x.writePending()
	if x.committed() {
		x.out.addPart(data, last)
	}
}
