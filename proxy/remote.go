package proxy

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// remote is an HTTP server as the end of a session whose client has a single connection: the proxy is the HTTP client.
type remote struct {
	p       *Proxy
	session *session
	url     *url.URL
	header  http.Header
	out     *writeQueue // orders the POSTs
	ctx     context.Context
	cancel  context.CancelFunc
	posts   sync.WaitGroup
	ended   chan struct{}

	// Guarded by the proxy's lock.
	endpoint  *url.URL            // where to POST, on HTTP+SSE
	asked     map[wire.ID]*post   // requests that await their answers
	tools     map[string]string   // listed by the proxy itself, for their Mcp-Param headers
	failures  map[wire.ID]Failure // until a Client asks for them; nil for any other client
	listening bool
	killed    bool
	exit      Exit
}

// post is one message on its way to the server.
type post struct {
	packet    mutate.Packet
	stream    string
	ctx       context.Context
	cancel    context.CancelFunc
	next      func()    // lets the following message go
	open      []wire.ID // its requests that have no answer yet
	cancelled bool
	modern    bool
}

func (p *Proxy) newRemote(s *session, header http.Header) *remote {
	r := &remote{
		p: p, session: s, url: p.upstream.url, header: withHeaders(p.upstream.header, header),
		out: p.newWriteQueue(nil, nil), asked: map[wire.ID]*post{}, ended: make(chan struct{}),
	}
	if r.url == nil {
		r.url = &url.URL{Scheme: "http", Host: "localhost", Path: bridgePath}
	}
	r.ctx, r.cancel = context.WithCancel(p.ctx)
	return r
}

func (r *remote) waitTaken()           { r.p.waitWritten(r.out) }
func (r *remote) writes() *writeQueue  { return r.out }
func (r *remote) stoppedReading() bool { return r.ctx.Err() != nil }

func (r *remote) send(pk *mutate.Packet) (string, bool) {
	m := &pk.Message
	if !r.out.usable() || r.stoppedReading() {
		return "", false
	}
	if m.Kind == wire.Blank {
		return "", true
	}
	if cancelled := r.asked[m.Cancels().Key()]; cancelled != nil {
		cancelled.cancelled = true
		r.answered(m.Cancels(), nil)
		if cancelled.modern && r.endpoint == nil {
			r.out.add(writeOp{do: func() error { cancelled.cancel(); return nil }})
			return cancelled.stream, true
		}
	}
	po := &post{packet: *pk, stream: r.p.newStream(), modern: m.Revision() != "" || m.Kind != wire.Request && r.session.Revision >= wire.Jul26}
	po.ctx, po.cancel = context.WithCancel(r.ctx)
	for _, part := range m.Parts() {
		if part.ID != "" && part.Kind != wire.Response && (part.Method != "" || part.Kind == wire.Request) {
			po.open, r.asked[part.ID.Key()] = append(po.open, part.ID), po
			delete(r.failures, part.ID.Key())
		}
	}
	r.out.add(writeOp{do: func() error {
		r.dispatch(po)
		return nil
	}})
	return po.stream, true
}

// dispatch starts a POST, and returns when the next may follow without overtaking it.
func (r *remote) dispatch(po *post) {
	next := make(chan struct{})
	po.next = sync.OnceFunc(func() { close(next) })
	r.posts.Go(func() {
		defer po.cancel()
		defer po.next()
		r.post(po)
	})
	if po.packet.Message.Method == "initialize" {
		<-next // everything after it needs its outcome
	} else {
		sleep(r.p.opts.Grace, next)
	}
}

// answered closes a request, and reports whether it was open. Of two with one id, that of the POST on is meant.
func (r *remote) answered(id wire.ID, on *post) bool {
	for _, key := range [...]wire.ID{id.Key(), id.Retyped()} {
		po, same := r.asked[key], func(open wire.ID) bool { return open.Key() == key }
		if on != nil && slices.ContainsFunc(on.open, same) {
			po = on
		}
		if po != nil {
			po.open = slices.DeleteFunc(po.open, same)
			if r.asked[key] == po {
				delete(r.asked, key)
			}
			r.session.changed.Broadcast()
			return true
		}
	}
	return false
}

// receive takes messages that came on one of the server's streams through the pipeline.
func (r *remote) receive(stream string, o *mutate.Origin, po *post) {
	p, s := r.p, r.session
	if s.ended {
		return
	}
	o.Event.Stream, o.Frame = stream, ""
	if o.Event.Size > 0 || o.Event.Unterminated {
		p.recordOnly(s, p.identify(s, o), false)
		if o.Event.Size > p.opts.MaxMessage {
			r.failOn(po, Failure{}, "mcpmitm: a message of the server's is over --max-message")
		}
		return
	}
	for _, m := range o.Event.Message.Parts() {
		if m.Method != "" || m.Kind == wire.Other || r.answered(m.ID, po) {
			continue
		}
		// Whatever its id, an answer on a request's own stream is all the answer that the request will get.
		if m.Kind == wire.Response && po != nil && len(po.open) == 1 {
			r.answered(po.open[0], po)
		}
	}
	p.submit(s, p.identify(s, o))
	if po != nil && len(po.open) == 0 {
		po.next()
	}
}

// step runs under the lock, and then waits until the client has taken what it was given.
func (r *remote) step(change func()) {
	r.p.lock()
	defer r.p.unlock()
	r.p.events.waitForRoom()
	change()
	r.session.toClient.waitTaken()
}

// blame notes how HTTP failed the requests that a POST leaves unanswered.
func (r *remote) blame(po *post, f Failure) {
	if r.failures != nil {
		for _, id := range po.open {
			r.failures[id.Key()] = f
		}
	}
}

// fail answers what a POST leaves unanswered with an error, so that the client does not wait for ever.
func (r *remote) fail(po *post, code int, message, data string) {
	if r.ctx.Err() != nil {
		return
	}
	if len(po.open) == 0 && !po.cancelled {
		r.p.notice(r.session, "a message for the server was lost: %s", message)
	}
	for _, id := range slices.Clone(po.open) {
		r.answered(id, po)
		r.p.sendOwn(r.session, wire.Client, po.stream, wire.BuildError(id, code, message, data))
	}
	po.open = nil
}

// failOn fails the requests whose answers were due on a stream: that of a POST, or, if on is nil, the one stream of HTTP+SSE.
func (r *remote) failOn(on *post, f Failure, message string) {
	for _, po := range slices.Collect(maps.Values(r.asked)) {
		if len(po.open) > 0 && (po == on || on == nil && r.endpoint != nil) {
			r.blame(po, f)
			r.fail(po, failedCode, message, "")
		}
	}
}

func (r *remote) cut(pk *mutate.Packet, _ bool) {
	r.p.emit(r.session, &wire.Event{
		Type: wire.EventStreamClose, From: wire.Proxy, To: wire.Server, Reason: wire.ReasonCut, Faults: slices.Clone(pk.Faults),
	})
	r.out.finish(func() error { r.cancel(); return nil })
}

// closeInput ends the session once the server has answered what it was asked.
func (r *remote) closeInput() {
	r.out.finish(func() error {
		r.posts.Go(func() {
			p := r.p
			wake := context.AfterFunc(r.ctx, func() {
				p.lock()
				defer p.unlock()
				r.session.changed.Broadcast()
			})
			defer wake()
			p.lock()
			for r.awaited() && r.ctx.Err() == nil {
				r.session.changed.Wait()
			}
			p.unlock()
			r.cancel()
		})
		return nil
	})
}

func (r *remote) awaited() bool {
	for _, po := range r.asked {
		if po.packet.Message.Method != "subscriptions/listen" {
			return true
		}
	}
	return false
}

func (r *remote) stop(_ bool, reason wire.Reason, faults []string) {
	if reason == wire.ReasonFault && !r.killed {
		r.killed, r.exit = true, killed
		r.p.emit(r.session, &wire.Event{Type: wire.EventExit, Exit: &killed, Reason: reason, Faults: faults})
	}
	r.cancel()
}

// read has nothing to read itself: each POST and the GET stream feed the pipeline. It sees the session to its end.
func (r *remote) read() {
	defer close(r.ended)
	<-r.ctx.Done()
	p := r.p
	p.lock()
	r.out.shut = true
	r.out.waitEmpty()
	p.unlock()
	r.posts.Wait()

	p.lock()
	req := r.request(context.Background(), http.MethodDelete, r.url, "")
	p.unlock()
	if req.Header.Get(wire.SessionHeader) != "" && !r.killed {
		ctx, cancel := context.WithTimeout(context.Background(), max(p.opts.Grace, time.Second))
		defer cancel()
		stream := p.newStream()
		if resp, err := r.do(req.WithContext(ctx), stream); err == nil {
			r.finish(stream, resp, nil)
		}
	}
}

func (r *remote) wait(sup *supervisor) Exit {
	sup.await(r.ended)
	r.p.lock()
	defer r.p.unlock()
	return r.exit
}
