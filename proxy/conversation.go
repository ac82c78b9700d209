package proxy

import (
	"context"
	"net/http"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// conversation is the life of one server, from its start until nothing of it is left.
type conversation struct {
	p      *Proxy
	link   *link
	client end // nil for HTTP clients, which come and go
	server server

	// Guarded by the proxy's lock.
	inputClosed bool // the server has been told that no more will come
	abandoned   bool // nobody waits for the server's answers
	hurried     bool // nor for what faults still hold
	news        chan struct{}
	givenUp     chan struct{} // a client that reads nothing is no longer waited for
}

// begin opens a session for a client with one connection. The caller must run the result.
func (p *Proxy) begin(transport wire.Transport, own bool, header http.Header, client func(*link) end) (*conversation, error) {
	if err := p.enter(); err != nil {
		return nil, err
	}
	p.lock()
	if err := p.vetFaults(transport); err != nil {
		p.unlock(nil)
		p.workers.Done()
		return nil, err
	}
	l := p.openLink(transport, own)
	p.unlock(nil)

	c, err := p.converse(l, header)
	p.lock()
	defer p.unlock(nil)
	if err != nil {
		p.endLink(l, wire.ReasonShutdown)
		p.workers.Done()
		return nil, err
	}
	c.client = client(l)
	l.toClient, l.toServer, l.kill = c.client, c.server, c.kill
	return c, nil
}

func (p *Proxy) converse(l *link, header http.Header) (*conversation, error) {
	s, err := p.openServer(l, header)
	if err != nil {
		return nil, err
	}
	return &conversation{p: p, link: l, server: s, news: make(chan struct{}, 1), givenUp: make(chan struct{})}, nil
}

func (c *conversation) kill(faults []string) { c.server.stop(true, wire.ReasonFault, faults) }

// run forwards between the two ends until the server is gone and its last message has been delivered.
func (c *conversation) run(ctx context.Context) Exit {
	p, l := c.p, c.link
	defer p.workers.Done()
	defer context.AfterFunc(ctx, c.hurry)()
	defer context.AfterFunc(p.ctx, c.hurry)()

	go c.readClient() // not waited for: a read from a terminal or an inherited pipe cannot be interrupted
	exit := c.runServer(func() {
		p.apply(p.engine.End(&l.Link, time.Now()), nil)
		c.client.closeInput()
		p.commit(c.client.outlet())
	})

	p.lock()
	defer p.unlock(nil)
	reason := wire.ReasonEnd
	if c.hurried {
		reason = wire.ReasonShutdown
	}
	p.endLink(l, reason)
	return exit
}

// hurry ends the session without waiting for the server's work or for faults. The client gets what it takes in the time
// that the server has to stop.
func (c *conversation) hurry() {
	c.p.lock()
	defer c.p.unlock(nil)
	if !c.hurried && c.client != nil {
		c.hurried = true
		c.abandon()
		time.AfterFunc(3*c.p.opts.Grace, func() { close(c.givenUp) })
	}
}

// await waits for something that a client can hold up by not reading.
func (c *conversation) await(done <-chan struct{}) {
	select {
	case <-done:
	case <-c.givenUp:
	}
}

func (c *conversation) readClient() {
	c.client.read()
	p, l := c.p, c.link
	p.lock()
	defer p.unlock(nil)
	if !l.ended {
		p.emit(l, &wire.Event{Type: wire.EventStreamClose, From: wire.Client, Reason: wire.ReasonEnd})
		p.drain(l, wire.Client, func() bool { return c.hurried || l.ended })
		c.closeInput()
	}
}

// runServer reads and supervises the server. It calls silent, under the lock, once all that the server sent is queued.
func (c *conversation) runServer(silent func()) (exit Exit) {
	p, l := c.p, c.link
	gone, read := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(read)
		c.server.read()
		p.lock()
		defer p.unlock(nil)
		p.emit(l, &wire.Event{Type: wire.EventStreamClose, From: wire.Server, Reason: wire.ReasonEnd})
		p.drain(l, wire.Server, func() bool { return c.hurried || c.abandoned })
		silent()
	}()
	go func() {
		defer close(gone)
		exit = c.server.wait(c)
	}()
	c.supervise(gone, read)
	return exit
}

func (c *conversation) closeInput() {
	c.server.closeInput()
	c.inputClosed = true
	nudge(c.news)
}

func (c *conversation) abandon() {
	c.abandoned = true
	c.closeInput()
	c.p.released.Broadcast()
}

// supervise ends a server that lingers: one that has seen the end of its input a grace period ago, and has nothing left
// to answer or nobody left to read it. It returns when the server is gone and has been read.
func (c *conversation) supervise(gone, read <-chan struct{}) {
	p, grace := c.p, c.p.opts.Grace
	var idleSince, termed time.Time
	givenUp := c.givenUp
	ticker := time.NewTicker(min(max(grace/8, time.Millisecond), 250*time.Millisecond))
	defer ticker.Stop()
	for gone != nil || read != nil {
		select {
		case <-gone:
			gone = nil
		case <-read:
			read = nil
		case <-givenUp:
			read, givenUp = nil, nil
		case <-c.news:
		case <-ticker.C:
		}
		p.lock()
		if !c.abandoned && read != nil && c.client != nil && c.client.deaf() {
			c.abandon()
		}
		switch now := time.Now(); {
		case gone == nil:
		case !termed.IsZero():
			if now.Sub(termed) >= grace {
				c.server.stop(true, "", nil)
			}
		case !c.inputClosed || !c.abandoned && c.working():
			idleSince = time.Time{}
		case idleSince.IsZero():
			idleSince = now
		case now.Sub(idleSince) >= grace:
			termed = now
			c.server.stop(false, c.blame(), nil)
		}
		p.unlock(nil)
	}
}

func (c *conversation) working() bool {
	if c.client != nil && !c.client.outlet().usable() {
		return false
	}
	return c.link.owed > 0 || c.server.outlet().busy || c.client != nil && c.client.outlet().busy
}

// blame says whether a server that must be stopped is at fault. One that was still at work is not.
func (c *conversation) blame() wire.Reason {
	if c.link.owed > 0 || c.server.outlet().busy {
		return wire.ReasonShutdown
	}
	return wire.ReasonLingered
}
