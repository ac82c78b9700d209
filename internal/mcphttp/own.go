package mcphttp

import (
	"context"
	"net/http"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// ownReply is what came of a message that the Client sent on its own account.
type ownReply struct {
	status    int
	header    http.Header
	result    string // empty if there is none, for any reason
	forgotten bool   // see saysForgotten
}

// postOwn makes a request that carries m, which is no part of the MCP client's conversation. The Observer is told of the
// exchange only in notes.
func (c *Client) postOwn(req *http.Request, m *wire.Message) (ownReply, error) {
	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	stream, note := c.newStream(), c.config.Observer.Note
	note(requestEvent(wire.EventBridgeRequest, req, stream))
	note(&wire.Event{Type: wire.EventBridgeMessage, Stream: stream, From: wire.Proxy, To: wire.Server, Message: *m})
	resp, err := c.roundTrip(req.WithContext(ctx))
	if err != nil {
		return ownReply{}, &UnreachableError{Cause: err}
	}
	defer resp.Body.Close()
	note(responseEvent(wire.EventBridgeResponse, resp, stream))
	reply := ownReply{status: resp.StatusCode, header: resp.Header, forgotten: saysForgotten(resp)}
	if m.Kind != wire.Request {
		return reply, nil
	}
	_ = Read(resp, c.config.MaxMessage, func(items []Item) { // cancelling is what ends a stream that stays open
		for _, item := range items {
			if IsRPC(&item.Message) {
				note(&wire.Event{Type: wire.EventBridgeMessage, Stream: stream, From: wire.Server, To: wire.Proxy, Message: item.Message})
			}
			if item.Message.Kind == wire.Response {
				reply.result = item.Message.Result
				cancel()
			}
		}
	})
	return reply, nil
}
