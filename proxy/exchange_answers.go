package proxy

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file has the ways in which the proxy answers or ends an exchange in the server's place.

// setOwnHead gives the response a head of the proxy's own, and records that.
func (x *exchange) setOwnHead(h *head, faults []string) {
	x.head, x.endedBy = h, wire.Proxy
	x.p.emit(x.session, &wire.Event{
		Type: wire.EventHTTPResponse, From: wire.Proxy, Stream: x.stream, Status: h.status, Header: h.header.Clone(),
		Faults: faults, Text: x.p.opts.Secrets.Clip(h.body, 1000),
	})
}

// respond ends the exchange with a whole response.
func (x *exchange) respond(status int, h http.Header, body string, faults []string) {
	if x.ended() {
		return
	}
	x.withheld, x.faults = nil, slices.Clone(faults)
	x.setOwnHead(&head{status: status, header: h, body: body}, x.faults)
	x.markServed()
	x.commit(asWhole)
	x.end(false)
}

// refusal is the proxy's reason not to serve a request.
type refusal struct {
	status int
	code   int // of JSON-RPC; zero for the general one
	text   string
}

// refuse records the client's message as undeliverable, and answers it with an error.
func (x *exchange) refuse(r *refusal) {
	if o := x.request; o != nil && x.session != nil {
		pk := mutate.Packet{Message: o.Event.Message, From: wire.Client, Link: &x.session.Link, Origin: o}
		x.p.recordOnly(x.session, pk, false)
		if x.outline != nil && x.outline.Kind == wire.Response { // the refusal tells the client, but not the server that waits
			x.p.answerUnread(x.session, wire.Client, x.outline)
		}
	}
	x.respondWithError(r)
}

func (x *exchange) respondWithError(r *refusal) {
	h := http.Header{"Content-Type": {jsonType}}
	switch r.status {
	case http.StatusServiceUnavailable:
		h.Set("Retry-After", "1")
	case http.StatusMethodNotAllowed:
		h.Set("Allow", http.MethodPost)
	}
	id := wire.ID("null")
	if x.request != nil && x.request.Event.Message.Kind == wire.Request {
		id = x.request.Event.Message.ID
	} else if x.outline != nil && x.outline.Kind == wire.Request {
		id = x.outline.ID
	}
	code := cmp.Or(r.code, generalCode(wire.Revision(x.r.Header.Get(wire.VersionHeader)), x.own))
	x.respond(r.status, h, wire.BuildError(id, code, "mcpmitm: "+r.text, ""), nil)
}

// answer carries out a fault's Answer. Once the head has gone, all that is left is to hang up.
func (x *exchange) answer(a *mutate.Action) {
	if x.committed() {
		x.cutOff(true, a.Packet.Faults)
		return
	}
	h := http.Header{}
	editHeaders(h, a.Headers)
	if a.Body != "" && h.Get("Content-Type") == "" {
		h.Set("Content-Type", textType)
		if wire.Scan(a.Body, nil) == nil {
			h.Set("Content-Type", jsonType)
		}
	}
	x.respond(a.Status, h, a.Body, a.Packet.Faults)
}

// answerLocally begins the response to a request that a fault kept from the server, and answers with a message of its own.
func (x *exchange) answerLocally(faults []string) {
	if x.head == nil {
		x.faults = slices.Clone(faults)
		x.setOwnHead(&head{status: http.StatusOK, header: http.Header{"Content-Type": {jsonType}}}, x.faults)
	}
	x.markServed()
}

// stopWaiting lets the response end, though its answer has not been written.
func (x *exchange) stopWaiting() {
	if x.wouldRevealAnswer() {
		x.cutOff(true, x.withheld.Event.Faults)
	}
	x.withheld = nil
	x.markServed()
	x.touch()
}

// wouldRevealAnswer reports whether the response, if it ended as it is, would have as its body the answer that a fault took away.
func (x *exchange) wouldRevealAnswer() bool {
	isBody := x.withheld != nil && x.uncommitted() && x.head != nil && x.head.reply == x.withheld
	return isBody && !x.p.engine.Holding(&x.session.Link, "", x.stream)
}

// cutOff ends the exchange for a fault, after what was queued before it.
func (x *exchange) cutOff(abrupt bool, faults []string) {
	if x.ended() {
		return
	}
	x.endedBy, x.faults = wire.Proxy, slices.Clone(faults)
	halfAMessage := len(x.pending) == 1 && x.pending[0].packet != nil && x.pending[0].packet.Style.Partial
	switch {
	case x.head == nil:
	case !x.head.sse && halfAMessage && abrupt:
		x.commit(asMessage)
	case x.readable():
		x.commit(asEvents)
	}
	x.writePending()
	x.end(abrupt || !x.committed()) // a response that has not begun cannot end in good order
}

// shutDown ends the exchange because the proxy is closing, and gives a stalled client a moment to take what is left.
func (x *exchange) shutDown() {
	x.failWritesAfter(x.p.opts.Grace)
	if !x.ended() {
		x.endedBy = wire.Proxy
		x.end(x.phase != phaseStreaming) // only an event stream can stop anywhere and still be whole
	}
}

func (x *exchange) failWritesAfter(d time.Duration) {
	if x.w != nil {
		_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(d)) // not every writer has deadlines
	}
}
