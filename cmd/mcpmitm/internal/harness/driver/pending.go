package driver

import (
	"context"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Pending is a request whose answer is awaited.
type Pending struct {
	ID     wire.ID
	client *Client
	entry  sessions.Entry[*Pending]
	start  time.Time
	reply  chan Reply
}

// Expect starts to wait for a response with the given id. Call it before sending the request.
func (c *Client) Expect(id wire.ID) *Pending {
	p := &Pending{ID: id, client: c, start: time.Now(), reply: make(chan Reply, 1)}
	p.entry = sessions.Entry[*Pending]{ID: id.Key(), Note: p}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending.Enter(&p.entry)
	return p
}

// deliver accepts an id of the wrong type: that is a finding of its own, and must not look like a hang as well.
func (c *Client) deliver(m wire.Message) {
	c.mu.Lock()
	entry := c.pending.Take(m.ID.Key(), "", "")
	c.mu.Unlock()
	if entry == nil {
		return
	}
	reply := Reply{Message: m, Latency: time.Since(entry.Note.start), secrets: c.options.Secrets}
	if conn, ok := c.Conn.(httpConn); ok && m.Error != "" {
		reply.httpErr = conn.HTTPError(string(m.ID))
		reply.Err = replyError(reply.httpErr)
	}
	entry.Note.reply <- reply
}

// forget stops waiting, and reports whether the answer was still awaited.
func (p *Pending) forget() bool {
	c := p.client
	c.mu.Lock()
	defer c.mu.Unlock()
	awaited := p.entry.IsOpen()
	c.pending.Remove(&p.entry)
	return awaited
}

// Wait returns the answer, or why there is none. The timeout runs from Expect. Call it at most once.
func (p *Pending) Wait(ctx context.Context) Reply {
	return p.WaitUntil(ctx, p.start.Add(p.client.options.Timeout))
}

// WaitUntil is Wait with a deadline in place of the timeout.
func (p *Pending) WaitUntil(ctx context.Context, deadline time.Time) Reply {
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	var err error
	select {
	case reply := <-p.reply:
		return reply
	case <-timer.C:
		err = ErrTimeout
	case <-p.client.done:
		err = ErrClosed
	case <-ctx.Done():
		err = ctx.Err()
	}
	awaited := p.forget()
	if !awaited { // the answer came at the same moment, and is on its way here
		select {
		case reply := <-p.reply:
			return reply
		case <-p.client.done:
			if len(p.reply) > 0 {
				return <-p.reply
			}
		}
	}
	return Reply{Err: err, Latency: time.Since(p.start)}
}

// Cancel tells the server that the answer is not wanted. It takes the place of Wait, or follows one that failed.
func (p *Pending) Cancel() {
	p.forget()
	p.client.Send(Cancellation(p.ID))
}
