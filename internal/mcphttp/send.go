package mcphttp

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/pause"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// maxPending bounds the connections that Managed POSTs hold, since on HTTP/1.1 each takes one until it is answered.
const maxPending = 1000

// request is a request that awaits its answer, with the POST that carries it.
type request = sessions.Entry[*Post]

// Post is one message on its way to the server.
type Post struct {
	Stream string              // names the exchange that the message takes
	Alter  func(*http.Request) // if set before Send, it may change the request just before that is made
	// Managed, if set before Send, lets the client do what an MCP client on HTTP would: wait while too many requests are
	// pending, and repeat a request after a refusal whose cause it can mend.
	Managed bool
	// Faulted, if set before Send, says that a fault changed the request, and so may be why it is refused.
	Faulted bool

	message   wire.Message
	stateless bool  // the message belongs to a revision without a handshake
	hangsUp   *Post // if set, the message is a cancellation that is carried out by closing that POST
	cancels   *Post // if set, the message is a cancellation of that POST's request
	ctx       context.Context
	cancel    context.CancelFunc

	// Used only by the goroutine that makes the POST.
	keepsSession bool // a 404 does not mean that its session has ended
	lostSession  bool // it was refused because its session has ended, and there is no new one

	// POSTs run side by side, so each holds the next back until it can no longer be overtaken.
	sentAt   time.Time
	release  func()
	released chan struct{}

	// Guarded by the client's lock.
	open      []openRequest
	cancelled bool
	hasPlace  bool
	sessionID string // with which it was last sent
}

type openRequest struct {
	id    wire.ID // as the message spells it
	entry *request
}

// Prepare takes note of a message, which the caller must then Send. Messages are sent in the order of their preparing.
func (c *Client) Prepare(m wire.Message) *Post {
	named := m.Revision()
	c.mu.Lock()
	defer c.mu.Unlock()
	cancelled := c.noteCancellation(m.Cancels())
	if cancelled != nil && cancelled.stateless && c.endpoint == nil {
		return &Post{Stream: cancelled.Stream, hangsUp: cancelled}
	}
	switch {
	case m.Kind != wire.Request:
	case named != "":
		c.session.Revision = named
	case m.Method == "initialize":
		c.session.Revision = "" // it is only an offer until the server has answered
	}
	p := &Post{Stream: c.newStream(), message: m, cancels: cancelled, released: make(chan struct{})}
	p.stateless = named != "" || m.Kind != wire.Request && c.session.Revision.Has(wire.Stateless)
	p.ctx, p.cancel = context.WithCancel(c.ctx)
	p.release = sync.OnceFunc(func() { close(p.released) })
	for _, part := range m.Parts() {
		if mayBeAnswered(&part) {
			entry := &request{ID: part.ID.Key(), Stream: p.Stream, Note: p}
			c.requests.Enter(entry)
			p.open = append(p.open, openRequest{part.ID, entry})
		}
	}
	return p
}

// mayBeAnswered also counts a malformed request that has an id and a method, since lenient servers answer those.
func mayBeAnswered(m *wire.Message) bool {
	return m.Kind == wire.Request || m.ID != "" && m.Method != ""
}

// noteCancellation stops waiting for a request, and returns its POST, or nil if there is none. It needs the lock.
func (c *Client) noteCancellation(id wire.ID) *Post {
	entry := c.requests.Find(id.Key(), "", "")
	if entry == nil {
		return nil
	}
	c.closeRequest(entry)
	entry.Note.cancelled = true
	return entry.Note
}

// Send waits as Flush does, and then starts a POST without waiting for it.
func (c *Client) Send(p *Post) {
	if p.message.Kind == wire.Response && c.handshaking() {
		c.start(p) // the server may hold back its result until it has this answer
		return
	}
	c.Flush()
	if p.hangsUp != nil {
		p.hangsUp.cancel()
		return
	}
	p.sentAt = time.Now()
	c.last = p
	c.start(p)
}

func (c *Client) handshaking() bool {
	if c.last == nil || c.last.message.Method != "initialize" {
		return false
	}
	select {
	case <-c.last.released:
		return false
	default:
		return true
	}
}

func (c *Client) start(p *Post) {
	c.workers.Go(func() {
		defer p.cancel()
		defer p.release()
		if c.waitForPlace(p) {
			c.post(p)
		}
	})
}

// Flush waits until no later message can overtake those that were sent: a request has been written, and any other message has
// been accepted. It gives up after the Patience, except on an initialize, whose outcome all later messages need.
func (c *Client) Flush() {
	p := c.last
	c.last = nil
	switch {
	case p == nil:
	case p.message.Method == "initialize":
		<-p.released
	default:
		pause.For(c.config.Patience-time.Since(p.sentAt), p.released)
	}
}

// waitForPlace waits until a Managed request may be made, and reports whether it is still wanted. Other messages never wait,
// since they may be what lets a pending request end.
func (c *Client) waitForPlace(p *Post) bool {
	if !p.Managed || p.message.Kind != wire.Request {
		return true
	}
	select {
	case c.places <- struct{}{}:
		c.occupy(p)
		return true
	default:
	}
	p.release()
	select {
	case c.places <- struct{}{}:
		c.occupy(p)
		return c.awaitsAnswers(p)
	case <-p.ctx.Done():
		return false
	}
}

func (c *Client) occupy(p *Post) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p.hasPlace = true
	c.vacate(p)
}

// vacate gives up the place of a POST that awaits no more answers. It needs the lock.
func (c *Client) vacate(p *Post) {
	if p.hasPlace && len(p.open) == 0 {
		p.hasPlace = false
		<-c.places
	}
}
