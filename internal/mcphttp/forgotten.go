package mcphttp

import (
	"context"
	"net/http"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/lostsession"
	"github.com/mcpmitm/mcpmitm/internal/pause"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file finds out that the server has forgotten a session.

// renewalSpacing is the least time from one renewal to the next that no message asked for. Without it, a server that ends
// every session at once would get handshakes in a loop.
const renewalSpacing = 5 * time.Second

// saysForgotten reports whether a response says that the request's session is unknown. A status of 500 or more never does,
// since the request may have run. It leaves the body to be read again.
func saysForgotten(resp *http.Response) bool {
	switch status := resp.StatusCode; {
	case status == http.StatusNotFound:
		return true
	case status < http.StatusBadRequest, status >= http.StatusInternalServerError, Busy(status):
		return false
	}
	return lostsession.IsSaid(peekRefusal(resp))
}

// isForgotten reports whether a POST was refused because the server no longer knows its session. Only a 404 is taken at its
// word. Another status may be about a tool's own sessions, and a fault may be the cause of either, so a ping decides.
func (c *Client) isForgotten(p *Post, resp *http.Response) bool {
	c.mu.Lock()
	session := Session{ID: p.sessionID, Revision: c.handshake.revision}
	c.mu.Unlock()
	if session.ID == "" || !saysForgotten(resp) {
		return false
	}
	if resp.StatusCode == http.StatusNotFound && !p.Faulted {
		return true
	}
	return c.probe(p.ctx, session, p.Stream).forgotten
}

// probe sends a ping in a session, after the refusal of the exchange that has the given name.
func (c *Client) probe(ctx context.Context, session Session, stream string) ownReply {
	ctx, cancel := context.WithTimeout(ctx, renewalWait)
	defer cancel()
	id := wire.ID(wire.Quote("mcpmitm-ping-" + stream))
	reply, _ := c.postIn(ctx, session, wire.BuildRequest(id, "ping", "{}")) // without a response, nothing is known
	return reply
}

// mendListening is for a GET stream that the server no longer opens. If that is because it has forgotten the session, the
// client need not send anything to learn of it: it may only be waiting for notifications. It reports whether that was the cause.
func (c *Client) mendListening(ctx context.Context, stream string) bool {
	c.mu.Lock()
	session, managed := c.session, c.handshake.managed
	wait := renewalSpacing - time.Since(c.renewedAt)
	c.mu.Unlock()
	if !managed || session.ID == "" {
		return false
	}
	if wait > 0 && !pause.For(wait, ctx.Done()) {
		return true
	}
	reply := c.probe(ctx, session, stream)
	switch {
	case ctx.Err() != nil: // a POST has renewed the session, or the client has left
	case !reply.forgotten:
		return false
	case c.config.RenewsSession:
		c.renew(session.ID, reply.status)
		c.endIfAnswered()
	default:
		c.config.Observer.Failed(stream, nil, &RefusedError{Status: reply.status, StatusText: http.StatusText(reply.status), forgotten: true})
	}
	return true
}
