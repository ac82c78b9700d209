package proxy

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// maxQueuedPosts is how many of a bridge's messages may wait for their turn before their senders are held up.
const maxQueuedPosts = 16

// remote is an HTTP server as the end of a session: the proxy is its client. An mcphttp.Client does all the HTTP, without the
// proxy's lock. This file gives it the client's messages, and remote_observer.go takes what comes back.
type remote struct {
	endBase
	client *mcphttp.Client
	ended  chan struct{}
	// farHalf is set for Target.Bridge. The session's HTTP events are then those of the MCP client's own exchanges, and whoever
	// reads them would be misled by a second set, so the server is recorded as if it were on a Conn, with bridge events beside it.
	farHalf bool

	// Guarded by the proxy's lock.
	failures map[wire.ID]error // until a Client asks for them; nil for any other client
	farPosts farPosts
	killed   bool
	exit     Exit
}

func (p *Proxy) newRemote(s *session, header http.Header) *remote {
	r := &remote{ended: make(chan struct{}), farHalf: p.opts.Target.Bridge, farPosts: farPosts{}}
	config := mcphttp.Config{
		URL: p.upstream.clientURL, Header: withHeaders(p.upstream.header, header), Transport: p.signedIn(p.upstream.transport),
		MaxMessage: p.opts.MaxMessage, Patience: p.opts.Grace, Observer: remoteObserver{r}, Secrets: p.opts.Secrets,
		RenewsSession: !r.farHalf, // an HTTP client is given the 404, and opens the new session itself
	}
	if config.Header.Get("User-Agent") == "" {
		config.Header.Set("User-Agent", "mcpmitm/"+cmp.Or(p.opts.Version, "devel"))
	}
	if r.farHalf {
		// A bridge that is closing still has cancellations to send, so its supervisor ends this client.
		r.client = mcphttp.New(context.Background(), config)
	} else {
		config.NameStream = p.newStream
		r.client = mcphttp.New(p.ctx, config)
	}
	r.endBase = endBase{p: p, session: s, side: wire.Server, out: p.newWriteQueue(nil, nil)}
	r.closeWrite = func() error {
		r.client.EndWhenAnswered()
		return nil
	}
	return r
}

func (r *remote) stoppedReading() bool { return isClosed(r.client.Done()) }

func (r *remote) send(pk *mutate.Packet) (string, bool) {
	if !r.out.usable() || r.stoppedReading() {
		return "", false
	}
	if pk.Message.Kind == wire.Blank {
		return "", true
	}
	// A failure that nobody asked about must not be taken for that of a new request with the same id.
	for _, m := range pk.Message.Parts() {
		if m.Method != "" {
			delete(r.failures, m.ID.Key())
		}
	}
	message, style := pk.Message, pk.Style
	body := withoutPadding(message.Raw, style)
	faulted := slices.ContainsFunc(pk.Faults, changesRequest)
	if r.farHalf {
		r.sendFromBridge(body, faulted)
		return "", true
	}
	if !isPaced(style) {
		message.Raw = body.data
	}
	post := r.client.Prepare(message)
	post.Managed = r.failures == nil // a client in this process is testing the server, and must see each refusal
	post.Faulted = faulted || len(style.Headers) > 0
	if isPaced(style) || len(style.Headers) > 0 || style.Padded {
		post.Alter = func(req *http.Request) {
			body.setAsBody(req)
			r.applyStyle(req, message.Raw, style)
		}
	}
	// The client's next message is not read before this one is on its way. But during a handshake the server may be waiting
	// for the answer to a ping.
	waits := pk.Message.Method != "initialize" && pk.Message.Kind != wire.Response
	r.out.add(writeOp{do: func() error {
		r.client.Send(post)
		if waits {
			r.client.Flush()
		}
		return nil
	}})
	return post.Stream, true
}

// sendFromBridge takes a message's text, in which the bridge may have replaced an id. It does not wait for the POST, because the
// queue may be run by an HTTP handler, which has to notice if its client leaves.
func (r *remote) sendFromBridge(body writeOp, faulted bool) {
	r.out.add(writeOp{do: func() error {
		post := r.client.Prepare(wire.Parse(body.data))
		if body.padding.size > 0 {
			post.Alter = body.setAsBody
		}
		post.Managed, post.Faulted = true, faulted
		r.client.Send(post)
		return nil
	}})
}

// waitTaken lets a few of a bridge's messages queue, so that a client's 202 does not wait for the POST of an earlier message.
func (r *remote) waitTaken() {
	if r.farHalf && len(r.out.ops) <= maxQueuedPosts {
		r.p.startWrites()
	} else {
		r.endBase.waitTaken()
	}
}

// applyStyle makes a request the way that a fault asked for.
func (r *remote) applyStyle(req *http.Request, body string, style mutate.Style) {
	editHeaders(req.Header, style.Headers)
	if isPaced(style) {
		r.p.lock()
		defer r.p.unlock()
		req.Body, req.GetBody = r.p.paced(req.Context(), body, style), nil
	}
}

func (r *remote) cut(pk *mutate.Packet, abrupt bool) {
	if r.farHalf {
		r.endBase.cut(pk, abrupt)
		return
	}
	r.p.emit(r.session, &wire.Event{
		Type: wire.EventStreamClose, From: wire.Proxy, To: wire.Server, Reason: wire.ReasonCut, Faults: slices.Clone(pk.Faults),
	})
	r.out.finish(func() error {
		r.client.Abort()
		return nil
	})
}

func (r *remote) stop(_ bool, reason wire.Reason, faults []string) {
	if reason == wire.ReasonFault && !r.killed {
		r.killed, r.exit = true, killed
		r.p.emit(r.session, &wire.Event{Type: wire.EventExit, Exit: &killed, Reason: reason, Faults: faults})
	}
	r.client.Abort()
}

// read only sees the session to its end: the HTTP client's own goroutines feed the pipeline.
func (r *remote) read() {
	defer close(r.ended)
	p := r.p
	<-r.client.Done()
	p.lock()
	r.out.shut = true
	r.out.waitEmpty()
	p.unlock()

	err := r.client.Close()
	p.lock()
	if errors.Is(err, mcphttp.ErrSessionLost) && !r.killed {
		r.exit = Exit{Code: 1}
	}
	// After a kill the recording shows a dead server, and so must not show it answering a DELETE.
	deletes := !r.killed || r.farHalf
	p.unlock()
	if deletes {
		ctx, cancel := context.WithTimeout(context.Background(), max(p.opts.Grace, time.Second))
		defer cancel()
		r.client.Delete(ctx)
	}
}

func (r *remote) wait(sup *supervisor) Exit {
	sup.await(r.ended)
	r.p.lock()
	defer r.p.unlock()
	return r.exit
}
