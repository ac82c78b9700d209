package mcphttp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// renewalWait is how long a server has for a repeated handshake.
const renewalWait = 30 * time.Second

var errOtherRevision = errors.New("the server now speaks another revision, which only a new start of the client can agree on")

// handshake is how the MCP client opened its session.
type handshake struct {
	initialize  string
	revision    wire.Revision // that the server answered with
	initialized string        // empty until the server has accepted it
	managed     bool          // its POST was Managed
}

// renew replaces a session that the server has refused with a status, and reports whether there is a new one. Of the requests
// that are refused together, the first does the work.
func (c *Client) renew(forgotten string, status int) bool {
	c.renewal <- struct{}{}
	defer func() { <-c.renewal }()
	c.mu.Lock()
	current, h := c.session.ID, c.handshake
	c.mu.Unlock()
	if current != forgotten {
		return true
	}
	if h.initialize == "" {
		return false
	}
	id, err := c.repeat(h)
	if errors.Is(err, errOtherRevision) {
		c.mu.Lock()
		c.lost, c.ending = true, true
		c.mu.Unlock()
	}
	cause := fmt.Sprintf("the server no longer knows the session (HTTP %d)", status)
	if err != nil {
		c.notice(cause + ", and a new one could not be opened: " + err.Error())
		return false
	}
	c.stopListening()
	c.notice(cause + ", so the bridge has opened a new one with the client's " +
		"handshake, and sends again what was refused; the old session's state, such as subscriptions, is lost")
	c.mu.Lock()
	c.session.ID, c.asked = id, &sessions.Ledger[struct{}]{}
	c.renewedAt = time.Now()
	c.mu.Unlock()
	c.config.Observer.Opened(id)
	if h.initialized != "" {
		c.listen()
	}
	return true
}

// repeat makes a handshake again, and returns the new session's id.
func (c *Client) repeat(h handshake) (string, error) {
	ctx, cancel := context.WithTimeout(c.ctx, renewalWait)
	defer cancel()
	initialize := wire.Parse(h.initialize)
	reply, err := c.postOwn(c.newPost(ctx, &initialize, false), &initialize)
	if err != nil {
		return "", err
	}
	if reply.result == "" {
		return "", errors.New("initialize got no result")
	}
	if agreedRevision(reply.result) != h.revision {
		return "", errOtherRevision
	}
	session := Session{ID: reply.header.Get(wire.SessionHeader), Revision: h.revision}
	if h.initialized == "" {
		return session.ID, nil
	}
	reply, err = c.postIn(ctx, session, h.initialized)
	if err != nil {
		return "", err
	}
	if reply.status >= http.StatusMultipleChoices {
		return "", fmt.Errorf("notifications/initialized got HTTP %d", reply.status)
	}
	return session.ID, nil
}

// postIn sends a message of the Client's own in a session that need not be its current one.
func (c *Client) postIn(ctx context.Context, session Session, raw string) (ownReply, error) {
	req := c.newRequest(ctx, http.MethodPost, c.config.URL, raw)
	req.Header.Del(wire.SessionHeader)
	session.SetHeaders(req.Header, http.MethodPost)
	m := wire.Parse(raw)
	return c.postOwn(req, &m)
}

// inCurrentSession reports whether a POST was made in the session that the client still has. It needs the lock.
func (c *Client) inCurrentSession(p *Post) bool {
	return p.sessionID == "" || p.sessionID == c.session.ID
}

// noteAsked notes the requests that the server makes in a renewed session. It needs the lock.
func (c *Client) noteAsked(p *Post, item *Item) {
	if c.asked == nil || p != nil && !c.inCurrentSession(p) {
		return
	}
	for _, part := range append([]wire.Message{item.Outline}, item.Message.Parts()...) {
		if mayBeAnswered(&part) {
			c.asked.Enter(&sessions.Entry[struct{}]{ID: part.ID.Key()})
		}
	}
}

// isLeftOver reports whether a message answers or cancels a request of an earlier session. In the new one its id would mean
// nothing, or another request. An answer is taken off the server's open requests, so ask about it only once.
func (c *Client) isLeftOver(p *Post) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch m := &p.message; {
	case c.asked == nil:
		return false
	case m.Kind == wire.Response:
		return c.asked.Take(m.ID.Key(), "", "") == nil
	case m.Cancels() != "":
		return p.cancels == nil || !c.inCurrentSession(p.cancels)
	}
	return false
}
