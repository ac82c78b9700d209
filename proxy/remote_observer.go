package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/mcpmitm/mcpmitm/internal/httpbody"
	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// remoteObserver is the mcphttp.Observer of a remote. Its methods take the proxy's lock.
type remoteObserver struct{ *remote }

func (r remoteObserver) Note(e *wire.Event) {
	p := r.p
	p.lock()
	defer p.unlock()
	p.events.waitForRoom(r.session)
	if r.farHalf {
		r.noteFarHalf(*e)
	}
	if !r.farHalf || e.Type == wire.EventNotice {
		p.emit(r.session, e)
	} else if failure := r.farPosts.follow(e); failure != nil {
		p.emit(r.session, failure)
	}
	if e.Status == http.StatusUnauthorized && p.opts.Target.SignIn == nil {
		p.noteChallenge(r.session, e.Header, "give a good token with --bearer, or leave that out and add --sign-in browser")
	}
}

// noteFarHalf records the heads of an exchange as the bridge's own, under a name that none of the client's exchanges has.
func (r *remote) noteFarHalf(e wire.Event) {
	switch e.Type {
	case wire.EventHTTPRequest, wire.EventBridgeRequest:
		e.Type = wire.EventBridgeRequest
	case wire.EventHTTPResponse, wire.EventBridgeResponse:
		e.Type = wire.EventBridgeResponse
	case wire.EventBridgeMessage:
	default:
		return
	}
	e.Stream, e.Header = "b"+e.Stream, e.Header.Clone()
	r.p.emit(r.session, &e)
}

func (r remoteObserver) Opened(sessionID string) {
	if r.farHalf {
		return // the session's id is the one that the bridge gave its client
	}
	r.p.lock()
	defer r.p.unlock()
	r.session.ID = sessionID
}

func (r remoteObserver) Tool(name string) string {
	r.p.lock()
	defer r.p.unlock()
	return r.session.Tool(name)
}

func (r remoteObserver) Received(stream string, items []mcphttp.Item, noted func()) {
	r.step(func() {
		for i := range items {
			r.take(stream, &items[i])
		}
		noted()
	})
}

// Failed answers each request with an error, so that the client does not wait for ever.
func (r remoteObserver) Failed(stream string, ids []wire.ID, err error) {
	text := "mcpmitm: " + err.Error()
	if r.farHalf {
		stream = ""
	}
	r.step(func() {
		if r.passOnSessionEnd(err) {
			return
		}
		code, data := codeAndData(err)
		code = cmp.Or(code, generalCode(r.session.Revision, r.failures != nil))
		// A client that tests the server with bad messages expects to lose them.
		if len(ids) == 0 && !r.p.opts.SkipUnanswered {
			r.p.notice(r.session, "a message for the server was lost: %s", text)
		}
		for _, id := range ids {
			r.keepFailure(id, err)
			raw := wire.BuildError(id, code, text, data)
			if r.standsForRefusal(err) {
				r.session.receive(newOrigin(wire.Server, raw, ""))
			} else {
				r.session.receive(ownMessage(wire.Client, stream, raw))
			}
		}
	})
}

// passOnSessionEnd ends the session of an HTTP client if err says that the server has ended its own, and reports whether it did.
func (r *remote) passOnSessionEnd(err error) bool {
	refusal, refused := errors.AsType[*mcphttp.RefusedError](err)
	b, bridged := r.session.backend.(*bridge)
	if !refused || !bridged || !refusal.SessionEnded() {
		return false
	}
	b.expire(refusal.Status)
	return true
}

// standsForRefusal reports whether the error for a failure counts as the server's. The stateless revisions have rules for the
// code of a refusal, and under Target.Bridge that error is the only record of it.
func (r *remote) standsForRefusal(err error) bool {
	refusal, ok := errors.AsType[*mcphttp.RefusedError](err)
	return ok && r.farHalf && r.session.Revision.Has(wire.Stateless) && refusal.RPCError().Get("code").Int() != 0
}

// step runs change under the lock, and then waits until the client has taken what it was given.
func (r *remote) step(change func()) {
	r.p.lock()
	defer r.p.unlock()
	r.p.events.waitForRoom(r.session)
	if !r.session.ended {
		change()
		r.waitPassedOn()
	}
}

// take puts one item of a response through the pipeline.
func (r *remote) take(stream string, item *mcphttp.Item) {
	p, s := r.p, r.session
	if failure := r.farPosts[stream]; failure != nil && item.Refusal != nil {
		failure.Text = p.opts.Secrets.Clip(item.Message.Raw, httpbody.MaxSample)
	}
	switch {
	case item.Refusal != nil && r.passOnSessionEnd(item.Refusal):
	case item.Usable():
		if item.Refusal != nil {
			r.keepFailure(item.Message.ID, item.Refusal)
		}
		s.receive(r.origin(stream, item))
	case r.farHalf && item.Size == 0: // it makes sense only beside its exchange, which is not recorded
	case item.Outline.Kind == wire.Request: // the HTTP client sees to the client's own requests, but not to the server's
		p.recordOnly(s, p.identify(s, r.origin(stream, item)), false)
		p.answerUnread(s, wire.Server, &item.Outline)
	case item.Message.Kind != wire.Blank:
		p.recordOnly(s, p.identify(s, r.origin(stream, item)), false)
	case !item.Unterminated:
		p.noteEvent(s, stream, wire.Server, item.Event)
	}
}

func (r *remote) origin(stream string, item *mcphttp.Item) *mutate.Origin {
	o := &mutate.Origin{Event: wire.Event{
		Type: wire.EventMessage, From: wire.Server, Message: item.Message, Size: item.Size, Unterminated: item.Unterminated,
	}}
	if !r.farHalf {
		e := &o.Event
		e.Stream, e.Name = stream, item.Event.Name
		e.EventID, e.Retry = item.Event.ID, item.Event.Retry
	}
	return o
}

func (r *remote) keepFailure(id wire.ID, err error) {
	if r.failures != nil {
		r.failures[id.Key()] = err
	}
}

// codeAndData returns those members of the JSON-RPC error for a failure. They are the server's own, if it gave any;
// otherwise the code is zero.
func codeAndData(err error) (code int, data string) {
	refusal, ok := errors.AsType[*mcphttp.RefusedError](err)
	if !ok {
		return 0, ""
	}
	data = fmt.Sprintf(`{"status":%d}`, refusal.Status)
	if after := refusal.RetryAfter(); after != "" {
		data = fmt.Sprintf(`{"status":%d,"retryAfter":%s}`, refusal.Status, wire.Quote(after))
	}
	own := refusal.RPCError()
	return int(own.Get("code").Int()), cmp.Or(own.Get("data").Raw, data)
}
