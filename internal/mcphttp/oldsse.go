package mcphttp

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"
)

// endpointWait is how long a server has to show that it speaks HTTP+SSE.
const endpointWait = 10 * time.Second

// connectOldSSE tries the server as one of HTTP+SSE, and reports whether it named an endpoint.
func (c *Client) connectOldSSE() bool {
	ctx, hangUp := context.WithCancel(c.ctx)
	timer := time.AfterFunc(endpointWait, hangUp)
	defer timer.Stop()
	stream := c.newStream()
	resp, err := c.get(ctx, stream, "")
	if err != nil {
		hangUp()
		return false // whatever went wrong, the POST's refusal is what is reported
	}
	connected := make(chan struct{})
	c.workers.Go(func() {
		defer hangUp()
		c.readOldSSE(stream, resp, connected, hangUp)
	})
	select {
	case <-connected:
	case <-ctx.Done():
	}
	return c.oldSSEEndpoint() != nil
}

// readOldSSE reads the stream that would carry all of the server's messages, and closes connected once it has named its endpoint.
func (c *Client) readOldSSE(stream string, resp *http.Response, connected chan<- struct{}, hangUp func()) {
	named := false
	err := readEvents(resp, c.config.MaxMessage, func(items []Item) {
		c.receive(nil, stream, items)
		i := slices.IndexFunc(items, func(item Item) bool { return item.Event.Name == "endpoint" && !item.Unterminated })
		if named || i < 0 {
			return
		}
		// Credentials must not follow an endpoint to another origin.
		endpoint, err := resp.Request.URL.Parse(strings.TrimSpace(items[i].Event.Data))
		if err != nil || !SameOrigin(endpoint, c.config.URL) {
			c.notice("the server's endpoint is not on its own origin, so it is not used")
			hangUp()
			return
		}
		c.mu.Lock()
		c.endpoint = endpoint
		c.mu.Unlock()
		named = true
		close(connected)
	})
	c.finish(stream, resp, err)
	if named && c.ctx.Err() == nil {
		c.loseSession()
	}
}

// loseSession ends the session before it reports the open requests, because a retry of one could never be answered.
func (c *Client) loseSession() {
	c.mu.Lock()
	c.lost = true
	unanswered := c.closeAll()
	c.cancel()
	c.mu.Unlock()
	c.reportAll(unanswered, &DroppedError{OldSSE: true})
	c.notice(ErrSessionLost.Error())
}
