package mutate

import "github.com/mcpmitm/mcpmitm/sessions/wire"

// Expired reports whether a fault answers a session's requests that carry no message.
//
// Deprecated: use Engine.Exchange.
func (e *Engine) Expired(l *Link) bool {
	// The actions of the caller's previous step must stay valid.
	previous := e.out
	e.out = nil
	actions := e.Exchange(Exchange{Link: l, Request: &wire.Event{Type: wire.EventHTTPRequest}}, e.now)
	e.out = previous
	return actions[len(actions)-1].Verb == Answer
}
