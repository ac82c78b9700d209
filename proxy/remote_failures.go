package proxy

import (
	"net/http"

	"github.com/mcpmitm/mcpmitm/internal/httpbody"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// farPosts has the open POSTs of a remote whose exchanges are not recorded, each as the http.failure event that it may become.
// It is guarded by the proxy's lock.
type farPosts map[string]*wire.Event

// follow is given the events of every exchange. At the end of a POST that failed, it returns the event that says how.
func (posts farPosts) follow(e *wire.Event) *wire.Event {
	failure := posts[e.Stream]
	switch {
	case e.Type == wire.EventHTTPRequest && e.Method == http.MethodPost:
		posts[e.Stream] = &wire.Event{Type: wire.EventHTTPFailure, From: wire.Server, Method: e.Method}
	case failure == nil:
	case e.Type == wire.EventHTTPResponse:
		failure.Status, failure.Header = e.Status, e.Header
	case e.Type == wire.EventHTTPBody:
		failure.Text = e.Text
	case e.Type == wire.EventStreamClose:
		delete(posts, e.Stream)
		if failure.Status >= http.StatusMultipleChoices || httpbody.MediaType(failure.Header) == httpbody.HTML {
			return failure
		}
		if e.Reason == wire.ReasonCut && e.From != wire.Client {
			failure.From, failure.Reason = e.From, e.Reason
			failure.Text = e.Text
			return failure
		}
	}
	return nil
}
