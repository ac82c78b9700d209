package mcphttp

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file closes each request exactly once: by its answer, by its cancellation, or by a failure.

// receive hands items to the Observer. They came on a stream of the POST p, or on one of the session's if p is nil.
func (c *Client) receive(p *Post, stream string, items []Item) {
	for len(items) > 0 {
		tooLarge := slices.IndexFunc(items, func(item Item) bool { return item.Size > c.config.MaxMessage })
		if tooLarge < 0 {
			c.handOver(p, stream, items)
			return
		}
		c.handOver(p, stream, items[:tooLarge+1])
		c.failTooLarge(p, &items[tooLarge].Outline)
		items = items[tooLarge+1:]
	}
}

// failTooLarge fails the requests that a message which is too large may have answered.
func (c *Client) failTooLarge(p *Post, outline *wire.Message) {
	switch {
	case outline.Kind == wire.Request || outline.Kind == wire.Notification:
	case p != nil:
		c.failIfOpen(p, ErrTooLarge)
	case outline.Kind == wire.Response:
		c.mu.Lock()
		entry, _ := c.requests.Match(outline.ID.Key(), "", "")
		c.mu.Unlock()
		if entry != nil {
			c.failIfOpen(entry.Note, ErrTooLarge)
		}
	case c.oldSSEEndpoint() != nil:
		c.failAll(ErrTooLarge)
	}
}

func (c *Client) handOver(p *Post, stream string, items []Item) {
	usable := false
	c.mu.Lock()
	for i := range items {
		if items[i].Usable() {
			usable = true
			c.noteAnswers(p, &items[i].Message)
		}
		c.noteAsked(p, &items[i])
	}
	noted := func() {}
	if usable && p != nil && len(p.open) == 0 {
		noted = p.release
	}
	c.mu.Unlock()
	c.config.Observer.Received(stream, items, noted)
	c.endIfAnswered()
}

// noteAnswers closes the requests that a message answers. It needs the lock.
func (c *Client) noteAnswers(p *Post, m *wire.Message) {
	stream := ""
	if p != nil {
		stream = p.Stream
	}
	for _, part := range m.Parts() {
		if part.Method != "" || part.Kind == wire.Other {
			continue
		}
		entry, _ := c.requests.Match(part.ID.Key(), "", stream)
		if entry != nil && entry.Note.message.Method == "initialize" && part.Result != "" {
			c.session.Revision = agreedRevision(part.Result)
			c.handshake = handshake{initialize: entry.Note.message.Raw, revision: c.session.Revision, managed: entry.Note.Managed}
		}
		// Whatever its id, a response on a request's own stream is all the answer that the request will get.
		if entry == nil && part.Kind == wire.Response && p != nil && len(p.open) == 1 {
			entry = p.open[0].entry
		}
		if entry != nil {
			c.closeRequest(entry)
		}
	}
}

// agreedRevision reads the result of an initialize.
func agreedRevision(result string) wire.Revision {
	return wire.Revision(human.Clip(gjson.Get(result, "protocolVersion").Str, 100))
}

// closeRequest needs the lock.
func (c *Client) closeRequest(entry *request) {
	c.requests.Remove(entry)
	p := entry.Note
	p.open = slices.DeleteFunc(p.open, func(r openRequest) bool { return r.entry == entry })
	c.vacate(p)
}

func (c *Client) awaitsAnswers(p *Post) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(p.open) > 0
}

func (c *Client) awaitsOnly(p *Post, id wire.ID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(p.open) == 1 && p.open[0].entry.ID == id.Key()
}

// fail reports that a POST's message did not get through, even if it holds no request. One that was cancelled is no loss.
func (c *Client) fail(p *Post, err error) {
	ids, cancelled := c.giveUp(p)
	if len(ids) > 0 || !cancelled {
		c.reportFailure(p, ids, err)
	}
}

// failIfOpen reports the requests of a POST that still await their answers, if there are any.
func (c *Client) failIfOpen(p *Post, err error) {
	ids, _ := c.giveUp(p)
	if len(ids) > 0 {
		c.reportFailure(p, ids, err)
	}
}

// failAll reports every request that awaits its answer, oldest first.
func (c *Client) failAll(err error) {
	c.mu.Lock()
	unanswered := c.closeAll()
	c.mu.Unlock()
	c.reportAll(unanswered, err)
}

// loss is the requests of one POST that will get no answer.
type loss struct {
	post *Post
	ids  []wire.ID
}

// closeAll closes every open request. It needs the lock.
func (c *Client) closeAll() (losses []loss) {
	for _, entry := range slices.Collect(c.requests.Open()) {
		ids := c.closePost(entry.Note)
		if len(ids) > 0 {
			losses = append(losses, loss{entry.Note, ids})
		}
	}
	return losses
}

func (c *Client) reportAll(losses []loss, err error) {
	for _, l := range losses {
		c.reportFailure(l.post, l.ids, err)
	}
}

// giveUp closes the open requests of a POST, and returns their ids. Once the session is over, they all count as cancelled.
func (c *Client) giveUp(p *Post) (ids []wire.ID, cancelled bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.closePost(p), p.cancelled || c.ctx.Err() != nil
}

// closePost closes the open requests of a POST and returns their ids, unless the session is over. It needs the lock.
func (c *Client) closePost(p *Post) (ids []wire.ID) {
	if c.ctx.Err() != nil {
		return nil
	}
	for _, r := range p.open {
		c.requests.Remove(r.entry)
		ids = append(ids, r.id)
	}
	p.open = nil
	c.vacate(p)
	return ids
}

func (c *Client) reportFailure(p *Post, ids []wire.ID, err error) {
	c.config.Observer.Failed(p.Stream, ids, err)
	c.endIfAnswered()
}
