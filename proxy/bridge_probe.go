package proxy

import (
	"crypto/rand"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file deals with a server/discover that gets no answer. A legacy server on stdio may ignore it, and an HTTP client falls
// back to initialize only when it is refused. But the server may just be slow to start. A ping that is sent after the probe
// tells the two apart: a legacy server answers it as soon as it runs, and by then has passed the probe over.

const (
	probePause = 500 * time.Millisecond // between looks; the probe has at least one more after the ping's answer
	pingAfter  = time.Second
	probeLimit = 50 * time.Second // for a server that answers neither; clients commonly give up after a minute
)

// eraTest is the ping that a bridge sends its server at most once.
type eraTest struct {
	id     wire.ID // empty until it is sent
	legacy bool    // the server has answered it as only a legacy one does
}

// isProbe reports whether an exchange waits for the first sign of the server's era.
func (b *bridge) isProbe(x *exchange) bool {
	return b.uselessAfter(x) && x.head == nil && x.forwarded() && !x.ended() && !b.p.opts.Target.Bridge
}

// watchProbe looks at a probe after each pause, for as long as it has no answer.
func (b *bridge) watchProbe(x *exchange, waited time.Duration) {
	if !b.isProbe(x) {
		return
	}
	knewLegacy := b.eraTest.legacy
	time.AfterFunc(probePause, func() {
		b.p.lock()
		defer b.p.unlock()
		waited += probePause
		switch {
		case !b.isProbe(x):
		case knewLegacy || waited >= probeLimit:
			x.respondWithError(badRequest(wire.CodeMethodNotFound, "the server does not answer server/discover; try initialize"))
		default:
			if waited >= pingAfter {
				b.sendEraTest(&x.request.Event.Message)
			}
			b.watchProbe(x, waited)
		}
	})
}

// sendEraTest gives the ping the probe's _meta, so that a server of both eras does not take its client for a legacy one.
func (b *bridge) sendEraTest(probe *wire.Message) {
	if b.eraTest.id != "" {
		return
	}
	b.eraTest.id = wire.ID(wire.Quote("mcpmitm-" + rand.Text()))
	o := ownMessage(wire.Server, "", wire.BuildRequest(b.eraTest.id, "ping", probe.Params))
	o.Event.Type = wire.EventBridgeMessage
	b.sendOwn(o)
}

// takeEraTest takes the answer to the ping.
func (b *bridge) takeEraTest(o *mutate.Origin) {
	result := o.Event.Message.Result
	b.eraTest.legacy = result != "" && !gjson.Get(result, "resultType").Exists()
	o.Event.Type, o.Event.To = wire.EventBridgeMessage, wire.Proxy
	b.p.emit(b.session, &o.Event)
}
