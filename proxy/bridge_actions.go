package proxy

import (
	"crypto/rand"
	"net/http"
	"strconv"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/proxy/internal/routing"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file carries out what a bridge's router has decided.

func (b *bridge) carryOut(actions []routing.Action) {
	for i := range actions {
		b.do(&actions[i])
	}
}

// do carries out any action but Forward, which only send can.
func (b *bridge) do(a *routing.Action) {
	p, s := b.p, b.session
	x := s.exchanges[a.Exchange]
	switch a.Verb {
	case routing.BeginSSE, routing.BeginJSON:
		b.setHead(x, a)
	case routing.Deliver:
		x.receive(a.Origin)
	case routing.Prime:
		b.putEvent(x, wire.SSE{ID: a.Text})
	case routing.Replay:
		b.replay(x, &a.Origin.Event)
	case routing.Put:
		x.put(a.Packet)
	case routing.Fail:
		p.receive(s, ownMessage(wire.Client, x.stream, a.Text))
	case routing.Opened:
		p.streamOpened(x)
	case routing.Finish:
		x.markServed()
		x.touch()
	case routing.Supersede:
		x.stopWaiting()
	case routing.NoContent:
		x.respond(http.StatusNoContent, http.Header{}, "", nil)
	case routing.Refuse:
		x.refuse(badRequest(wire.CodeServerError, a.Text))
	case routing.DeliverLater:
		p.submit(s, p.identify(s, a.Origin))
	case routing.Unrouted:
		b.unrouted(a.Origin)
	case routing.Cancel:
		b.cancel(a)
	case routing.Overflow:
		p.noticeOnce(s, "messages for a stream that the client does not have open are being dropped: over %d were waiting", a.Count)
	}
}

func (b *bridge) setHead(x *exchange, a *routing.Action) {
	if x.ended() && x.head != nil {
		return // a fault has answered in the server's place
	}
	h := &head{status: a.Status, header: http.Header{"Content-Type": {jsonType}}}
	if a.Verb == routing.BeginSSE {
		h.status, h.sse = http.StatusOK, true
		setStreamHeaders(h.header)
	}
	if a.NewSession {
		s := b.session
		s.ID = rand.Text()
		b.p.bind(s, x.key("id", s.ID))
		h.header.Set(wire.SessionHeader, s.ID)
	}
	x.setOwnHead(h, nil)
	if a.Verb == routing.BeginJSON {
		h.body, h.reply = a.Origin.Event.Message.Raw, a.Origin
		h.header.Set("Content-Length", strconv.Itoa(len(h.body)))
	}
	x.touch()
}

func setStreamHeaders(h http.Header) {
	h.Set("Content-Type", sseType)
	h.Set("Cache-Control", "no-cache")
	h.Set("X-Accel-Buffering", "no") // or a gateway such as nginx holds events back
}

// putEvent writes an event of the bridge's own.
func (b *bridge) putEvent(x *exchange, e wire.SSE) {
	b.p.noteEvent(b.session, x.stream, wire.Proxy, e)
	x.putRaw(e.String())
}

// replay writes a message as the server sent it. If faults acted on it before, the recording must say that it now arrived.
func (b *bridge) replay(x *exchange, e *wire.Event) {
	x.putRaw(wire.SSE{Name: e.Name, ID: e.EventID, Data: wire.OneLine(e.Message.Raw)}.String())
	if len(e.Faults) > 0 {
		delivery := &wire.Event{Type: wire.EventDelivery, To: wire.Client, Stream: x.stream, Message: e.Message, EventID: e.EventID}
		b.p.emitAbout(b.session, delivery, e)
	}
}

// unrouted records a message that no client waits for. The answer to a request that a fault made up still goes to the faults.
func (b *bridge) unrouted(o *mutate.Origin) {
	pk := b.p.identify(b.session, o)
	if pk.Call != nil && pk.Call.Stream == "" && pk.Message.Kind == wire.Response {
		b.p.submit(b.session, pk)
	} else {
		b.p.recordOnly(b.session, pk, false)
	}
}

func (b *bridge) cancel(a *routing.Action) {
	b.sendOwn(ownMessage(wire.Server, a.Exchange, a.Text))
	b.session.owed.cancel(a.ID, a.Exchange, true)
}

// sendOwn gives the server a message of the bridge's, past the faults.
func (b *bridge) sendOwn(o *mutate.Origin) {
	s := b.session
	_, ok := b.sup.server.send(&mutate.Packet{Message: o.Event.Message, From: wire.Client, Link: &s.Link, Origin: o})
	o.Event.Undeliverable = !ok
	b.p.emit(s, &o.Event)
}
