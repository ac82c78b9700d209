package proxy

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	defaultRetry = 250 * time.Millisecond
	leastRetry   = 10 * time.Millisecond
	maxAttempts  = 4 // to resume a stream, in a row, without a new event
	// listenWait is how long later messages wait for the GET stream, so that what they provoke is not missed.
	listenWait   = 250 * time.Millisecond
	endpointWait = 10 * time.Second
)

var errBusy = errors.New("the server cannot open a stream now")

// cursor is where a stream would be resumed.
type cursor struct {
	id    string
	retry time.Duration
}

// readStream reads one response as an event stream. Events that are not messages also go to other, if it is set.
func (r *remote) readStream(po *post, stream string, resp *http.Response, at *cursor, other func(wire.SSE)) error {
	body, err := decoded(resp.Body, codingOf(resp.Header))
	if err == nil {
		defer body.Close()
		err = r.p.readEvents(body, func(f *framer, events []sseEvent) {
			f.ahead(false)
			r.step(func() {
				for _, e := range events {
					if e.ID != "" && !e.unterminated && httpguts.ValidHeaderFieldValue(e.ID) {
						at.id = e.ID
					}
					if ms, err := strconv.ParseUint(e.Retry, 10, 31); err == nil {
						at.retry = max(time.Duration(ms)*time.Millisecond, leastRetry)
					}
					if e.message != nil {
						r.receive(stream, e.message, po)
					} else if !e.unterminated {
						r.p.noteEvent(r.session, stream, wire.Server, e.SSE)
						if other != nil {
							other(e.SSE)
						}
					}
				}
			})
		})
	}
	r.finish(stream, resp, err)
	return err
}

// get opens a GET stream. It returns no response, and no error, if the server has no such stream to offer.
func (r *remote) get(ctx context.Context, stream, lastID string) (*http.Response, error) {
	r.p.lock()
	req := r.request(ctx, http.MethodGet, r.url, "")
	r.p.unlock()
	if lastID != "" {
		req.Header.Set(resumeHeader, lastID)
	}
	resp, err := r.do(req, stream)
	if err != nil || resp.StatusCode == http.StatusOK && mediaType(resp.Header) == sseType {
		return resp, err
	}
	r.finish(stream, resp, nil)
	// 409 comes from a server that has not yet noticed the end of the stream before.
	if status := resp.StatusCode; status == http.StatusConflict || status == http.StatusTooManyRequests || status >= 500 {
		return nil, errBusy
	}
	return nil, nil
}

// follow reads a POST's stream, and resumes it for as long as answers are due and the server allows.
func (r *remote) follow(po *post, stream string, resp *http.Response) error {
	at := cursor{retry: defaultRetry}
	err := r.readStream(po, stream, resp, &at, nil)
	for attempts := 0; attempts < maxAttempts && at.id != "" && !po.modern; attempts++ {
		r.p.lock()
		due := len(po.open) > 0
		r.p.unlock()
		if !due || !sleep(at.retry<<attempts, po.ctx.Done()) {
			break
		}
		before, stream := at.id, r.p.newStream()
		resp, err = r.get(po.ctx, stream, at.id)
		if err != nil {
			continue
		} else if resp == nil {
			return errors.New("the server would not resume it")
		}
		if err = r.readStream(po, stream, resp, &at, nil); at.id != before || err == nil && at.retry != defaultRetry {
			attempts = -1 // a server that sets retry and hangs up in good order wants to be polled
		}
	}
	return err
}

// listen keeps the session's GET stream open, if the server has one.
func (r *remote) listen() {
	r.p.lock()
	needless := r.listening || r.endpoint != nil
	r.listening = true
	r.p.unlock()
	if needless {
		return
	}
	opened := make(chan struct{})
	open := sync.OnceFunc(func() { close(opened) })
	r.posts.Go(func() {
		defer r.step(func() { r.listening = false })
		at, offered := cursor{retry: defaultRetry}, false
		for failures := 0; ; failures++ {
			stream, began := r.p.newStream(), time.Now()
			resp, err := r.get(r.ctx, stream, at.id)
			open()
			switch before := at.id; {
			case resp != nil:
				offered = true
				_ = r.readStream(nil, stream, resp, &at, nil) // however it ended, it is opened again
				if at.id != before || time.Since(began) > time.Second {
					failures = 0
				}
			case !offered && (err == nil || errors.Is(err, errBusy)):
				return
			case err == nil && at.id != "":
				at.id = "" // it cannot be resumed, but may begin anew
			case err == nil:
				r.step(func() {
					r.p.notice(r.session, "the server no longer opens its GET stream, so what it would send there is missed")
				})
				return
			}
			if !sleep(at.retry<<min(failures, 7), r.ctx.Done()) {
				return
			}
		}
	})
	sleep(listenWait, opened)
}

// connectOldSSE tries the server as one of HTTP+SSE, and reports whether it named an endpoint.
func (r *remote) connectOldSSE() bool {
	ctx, cancel := context.WithCancel(r.ctx)
	patience := time.AfterFunc(endpointWait, cancel)
	defer patience.Stop()
	stream := r.p.newStream()
	resp, _ := r.get(ctx, stream, "") // whatever went wrong, the POST's refusal is what the client is told
	if resp == nil {
		cancel()
		return false
	}
	named := make(chan struct{})
	r.posts.Go(func() {
		defer cancel()
		_ = r.readStream(nil, stream, resp, &cursor{}, func(e wire.SSE) { // any ending is the session's
			if e.Name != "endpoint" || isClosed(named) {
				return
			}
			// Credentials must not follow an endpoint to another origin.
			if u, err := resp.Request.URL.Parse(strings.TrimSpace(e.Data)); err == nil && sameOrigin(u, r.url) {
				r.endpoint = u
				close(named)
			} else {
				r.p.notice(r.session, "the server's endpoint is not on its own origin, so it is not used")
				cancel()
			}
		})
		if isClosed(named) {
			r.step(r.lostOldSSE)
		}
	})
	select {
	case <-named:
	case <-ctx.Done():
	}
	return isClosed(named)
}

// lostOldSSE ends the session, which on HTTP+SSE lives only as long as its stream.
func (r *remote) lostOldSSE() {
	if r.ctx.Err() != nil {
		return
	}
	r.failOn(nil, Failure{Dropped: true}, "mcpmitm: the server closed its event stream without an answer")
	r.p.notice(r.session, "the server closed its event stream, which ends the session")
	r.exit = Exit{Code: 1}
	r.cancel()
}
