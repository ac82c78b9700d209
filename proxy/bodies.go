package proxy

import (
	"errors"
	"io"
	"net/http"

	"github.com/mcpmitm/mcpmitm/internal/httpbody"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file records the HTTP bodies that carry no message, such as error pages and sign-ins. It only watches: each byte goes
// on as soon as it has been read.

// bodyTap samples one body of an exchange. Its sample is guarded by the proxy's lock, and is nil once it has been recorded.
type bodyTap struct {
	x      *exchange
	from   wire.Side
	source io.Reader
	sample *httpbody.Sample
}

// tap records a body of which start has been read. If there is a rest, it returns the reader through which to pass that on,
// and the record follows at its end. It needs the lock.
func (x *exchange) tap(from wire.Side, sample *httpbody.Sample, start string, rest io.Reader) io.Reader {
	t := &bodyTap{x: x, from: from, source: rest, sample: sample}
	_, _ = sample.WriteString(start) // it never fails
	if rest == nil {
		t.record(true)
		return nil
	}
	x.taps = append(x.taps, t)
	return t
}

// Read records the body before it hands over the end, so that the record precedes whatever the receiver does next.
func (t *bodyTap) Read(b []byte) (int, error) {
	n, err := t.source.Read(b)
	t.x.p.lock()
	defer t.x.p.unlock()
	if t.sample != nil {
		_, _ = t.sample.Write(b[:n]) // it never fails
	}
	if err != nil {
		t.record(errors.Is(err, io.EOF))
	}
	return n, err
}

func (t *bodyTap) record(whole bool) {
	if t.sample == nil {
		return
	}
	headless := t.x.gaveUp && t.from == wire.Server // the response that it belongs to is not recorded
	if e := t.sample.Event(t.from, t.x.stream, whole); e != nil && !headless {
		t.x.p.emit(t.x.session, e)
		t.x.noteUnopenedHosts(e)
	}
	t.sample = nil
}

// tapRequest records the request's body, unless that is a message of a session, which has an event of its own.
func (x *exchange) tapRequest() {
	if (x.request == nil || x.session == nil) && (x.body != "" || x.rest != nil) {
		x.rest = x.tap(wire.Client, httpbody.NewSample(x.r.Header), x.body, x.rest)
	}
}

// closeTaps records what has passed of the bodies that the end of the exchange cut short.
func (x *exchange) closeTaps() {
	for _, t := range x.taps {
		t.record(false)
	}
}

// turnAway refuses a request before it becomes an exchange, and records both heads. Its body is not read.
func (p *Proxy) turnAway(w http.ResponseWriter, r *http.Request, status int, why string) {
	x := exchange{stream: p.newStream(), caller: caller{r: r}}
	text := "mcpmitm: " + why
	p.lock()
	p.events.waitForRoom(nil)
	p.emit(nil, x.requestEvent(wire.Client, r.Header))
	p.emit(nil, &wire.Event{Type: wire.EventHTTPResponse, From: wire.Proxy, Stream: x.stream, Status: status, Text: text})
	p.emit(nil, &wire.Event{Type: wire.EventStreamClose, From: wire.Proxy, Stream: x.stream, Reason: wire.ReasonEnd})
	p.unlock()
	http.Error(w, text, status)
}
