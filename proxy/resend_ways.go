package proxy

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// resendWay carries the messages of one call of the user's to the server. Its methods need the proxy's lock.
type resendWay interface {
	// send queues a message, and reports whether there was a way.
	send(m wire.Message) bool
	// waitClosed ends the way, after what is queued.
	waitClosed()
}

func (c *resend) openWay() (resendWay, error) {
	server := c.session.toServer
	if b, bridged := server.(*bridge); bridged && b.sup != nil {
		server = b.sup.server
	}
	switch server := server.(type) {
	case *remote:
		return c.newHTTPWay(server.client.Beside()), nil
	case upstreamPort:
		if c.session.lastPost.r == nil {
			return nil, errors.New("the client has sent nothing of late from which to take its credentials")
		}
		return c.newHTTPWay(server.beside()), nil
	}
	return sharedWay{c.session, server}, nil
}

// sharedWay is the one connection of a server, which also carries the client's messages.
type sharedWay struct {
	session *session
	server  port
}

func (w sharedWay) send(m wire.Message) bool {
	_, ok := w.server.send(&mutate.Packet{Message: m, From: wire.Client, Link: &w.session.Link})
	return ok
}

func (sharedWay) waitClosed() {}

func (c *resend) sharesConnection() bool {
	_, shared := c.way.(sharedWay)
	return shared
}

// notRepeated are the headers that describe one POST of a client's, and not the client.
var notRepeated = []string{
	"Content-Length", "Content-Encoding", "Accept-Encoding", "Expect", "Idempotency-Key", mcphttp.ResumeHeader,
	wire.MethodHeader, wire.NameHeader,
}

// beside describes an HTTP client that makes its requests as the session's client made its latest.
func (u upstreamPort) beside() mcphttp.Config {
	p, s := u.p, u.session
	latest := &exchange{p: p, caller: s.lastPost, ctx: p.ctx}
	out := latest.outgoing()
	for _, name := range notRepeated {
		out.Header.Del(name)
	}
	maps.DeleteFunc(out.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, wire.ParamHeaderPrefix) })
	out.Header.Set("Host", out.Host)
	config := mcphttp.Config{
		URL: out.URL, Header: out.Header, Transport: p.transportFor(s.lastPost, false),
		MaxMessage: p.opts.MaxMessage, Patience: p.opts.Grace, Secrets: p.opts.Secrets,
		Joins: mcphttp.Session{ID: s.ID, Revision: s.Revision},
	}
	if latest.atEndpointOrUnknown() || s.oldSSE {
		config.Transport = p.signedIn(config.Transport)
	}
	if s.oldSSE {
		config.Endpoint = out.URL
	}
	return config
}

// httpWay is an HTTP client of the call's own, and that client's observer.
type httpWay struct {
	call   *resend
	client *mcphttp.Client
	out    *writeQueue
}

func (c *resend) newHTTPWay(config mcphttp.Config) *httpWay {
	w := &httpWay{call: c, out: c.p.newWriteQueue(nil, nil)}
	config.Observer, config.NameStream = w, c.p.newStream
	w.client = mcphttp.New(context.Background(), config) // a cancellation is still sent while the proxy closes
	return w
}

func (w *httpWay) send(m wire.Message) bool {
	w.out.add(writeOp{do: func() error {
		post := w.client.Prepare(m)
		post.Managed = true
		w.client.Send(post)
		return nil
	}})
	return w.out.usable()
}

func (w *httpWay) waitClosed() {
	w.out.finish(func() error {
		w.client.Flush()
		return w.client.Close()
	})
	w.call.p.waitWritten(w.out)
	w.call.session.LastActive = time.Now()
}

// step is how the observer's methods, which are called without the lock, change the call.
func (w *httpWay) step(change func()) {
	p := w.call.p
	p.lock()
	defer p.unlock()
	p.events.waitForRoom(w.call.session)
	change()
}

// Note records the heads as those of a bridge, which are no part of the client's conversation either.
func (w *httpWay) Note(e *wire.Event) {
	switch e.Type {
	case wire.EventHTTPRequest:
		e.Type = wire.EventBridgeRequest
	case wire.EventHTTPResponse:
		e.Type = wire.EventBridgeResponse
	case wire.EventBridgeRequest, wire.EventBridgeResponse, wire.EventBridgeMessage:
	default:
		return
	}
	w.step(func() { w.call.record(e) })
}

func (*httpWay) Opened(string) {}

func (w *httpWay) Received(_ string, items []mcphttp.Item, noted func()) {
	w.step(func() {
		for i := range items {
			if items[i].Usable() {
				w.call.receive(&items[i].Message)
			}
		}
		noted()
	})
}

func (w *httpWay) Failed(_ string, ids []wire.ID, err error) {
	if len(ids) > 0 {
		w.step(func() {
			delete(w.call.unanswered, w.call.id)
			w.call.fail(err)
		})
	}
}

func (w *httpWay) Tool(name string) (listed string) {
	w.step(func() { listed = w.call.session.Tool(name) })
	return listed
}
