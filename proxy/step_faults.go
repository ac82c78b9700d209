package proxy

import (
	"net/http"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/httpbody"
	"github.com/mcpmitm/mcpmitm/internal/oauth"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file takes the steps of a client's sign-in through the faults that are aimed at them. While there is no such fault, a
// step is an exchange like any other that is not MCP.

// aimedStep is the step of a sign-in that an exchange is.
type aimedStep struct {
	name    oauth.Step
	request *wire.Event   // what its firings are recorded about
	passed  chan struct{} // is sent on when the faults let its request, or its response, go on
}

// findStep names the exchange's step if a fault is aimed at any. It reads the start of the body for that.
func (x *exchange) findStep() error {
	if x.request != nil || x.p.bridged {
		return nil
	}
	x.p.lock()
	aimed := x.p.engine.AimsAtSteps()
	x.p.unlock()
	if !aimed {
		return nil
	}
	var err error
	if x.r.Method == http.MethodPost && x.body == "" && x.rest != nil {
		x.body, x.rest, err = httpbody.ReadUpTo(x.rest, x.r.ContentLength, httpbody.MaxSample)
	}
	if name := oauth.StepOf(x.r.Method, x.r.URL.RequestURI(), x.body); name != "" {
		x.aimed = &aimedStep{name: name, passed: make(chan struct{}, 1)}
	}
	return err
}

func (x *exchange) submitStep(from wire.Side) {
	x.p.apply(x.p.engine.Step(string(x.aimed.name), x.stream, from, time.Now()), nil)
}

// awaitStep reports whether the faults let go of what was submitted while the client was still there.
func (x *exchange) awaitStep() bool {
	if len(x.aimed.passed) == 0 {
		select {
		case <-x.aimed.passed:
			return true
		case <-x.halfClosed:
			x.cancel()
		case <-x.ctx.Done():
		}
		return false
	}
	<-x.aimed.passed
	return true
}

// stepMayGo reports whether the exchange's request is to reach the server.
func (x *exchange) stepMayGo() bool {
	if x.aimed == nil {
		return true
	}
	x.step(func() { x.submitStep(wire.Client) })
	return x.awaitStep()
}

// relayStep records the server's response, and passes it on if the faults allow. Their firings are recorded first, so that
// whoever reads the response knows that the client may not have got it.
func (x *exchange) relayStep(resp *serverResponse) error {
	body, rest, err := httpbody.ReadUpTo(resp.body, resp.length, httpbody.MaxSample)
	if err != nil {
		rest = http.NoBody
	}
	x.step(func() {
		p := x.p
		actions := p.engine.Step(string(x.aimed.name), x.stream, wire.Server, time.Now())
		for len(actions) > 0 && actions[0].Verb == mutate.Fired {
			p.actOnStep(&actions[0])
			actions = actions[1:]
		}
		x.takeHead(resp)
		rest = x.tap(wire.Server, resp.sample, body, rest)
		p.apply(actions, nil)
	})
	if !x.awaitStep() {
		return nil
	}
	x.step(func() {
		x.commit(asBytesAtHand)
		x.writeBytes(body)
	})
	if rest != nil && err == nil {
		return x.copy(rest)
	}
	return err
}

func (p *Proxy) actOnStep(a *mutate.Action) {
	for x := range p.exchanges {
		if x.stream == a.Packet.Stream && !x.ended() {
			x.actOnStep(a)
		}
	}
}

func (x *exchange) actOnStep(a *mutate.Action) {
	switch a.Verb {
	case mutate.Deliver:
		x.aimed.passed <- struct{}{}
	case mutate.Fired:
		fired := lastFault(&a.Packet)
		x.faults = append(x.faults, fired...)
		x.p.emitAbout(x.session, &wire.Event{Type: wire.EventFault, Stream: x.stream, Faults: fired}, x.aimed.request)
	case mutate.Answer:
		x.answer(a)
	case mutate.Close:
		x.cutOff(true, a.Packet.Faults)
	}
}
