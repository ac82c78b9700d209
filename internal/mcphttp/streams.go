package mcphttp

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/mcpmitm/mcpmitm/internal/pause"
)

const (
	defaultRetry = 250 * time.Millisecond
	leastRetry   = 10 * time.Millisecond
	maxAttempts  = 4 // to resume a POST's stream, in a row, without a new event
	maxDoublings = 7 // of the wait before the GET stream is tried again
	// listenWait is how long later messages wait for the GET stream, so that what they provoke is not missed.
	listenWait = 250 * time.Millisecond
)

// The ways in which a server answers a GET without a stream.
var (
	errNotNow     = errors.New("the server cannot open a stream now")
	errNoStream   = errors.New("the server has no such stream")
	errNotResumed = errors.New("the server would not resume it")
)

// cursor is where, and after how long, a stream would be resumed.
type cursor struct {
	id    string
	retry time.Duration
}

func (at *cursor) advance(item *Item) {
	id := item.Event.ID
	if (id != "" || item.Event.ClearsID) && !item.Unterminated && httpguts.ValidHeaderFieldValue(id) {
		at.id = id
	}
	if item.Event.Retry == "" {
		return
	}
	if ms, err := strconv.ParseUint(item.Event.Retry, 10, 31); err == nil {
		at.retry = max(time.Duration(ms)*time.Millisecond, leastRetry)
	}
}

// readStream reads and finishes a response that is an event stream: of the POST p, or of the session if p is nil.
func (c *Client) readStream(p *Post, stream string, resp *http.Response, at *cursor) error {
	err := readEvents(resp, c.config.MaxMessage, func(items []Item) {
		for i := range items {
			at.advance(&items[i])
		}
		c.receive(p, stream, items)
	})
	c.finish(stream, resp, err)
	return err
}

// get opens a GET stream, which resumes after an event if one is named.
func (c *Client) get(ctx context.Context, stream, lastEventID string) (*http.Response, error) {
	req := c.newRequest(ctx, http.MethodGet, c.config.URL, "")
	if lastEventID != "" {
		req.Header.Set(ResumeHeader, lastEventID)
	}
	resp, err := c.do(req, stream)
	if err != nil || resp.StatusCode == http.StatusOK && IsStream(resp) {
		return resp, err
	}
	c.finishUnread(stream, resp)
	// 409 comes from a server that has not yet noticed the end of the stream before.
	if status := resp.StatusCode; status == http.StatusConflict || Busy(status) || status >= http.StatusInternalServerError {
		return nil, errNotNow
	}
	return nil, errNoStream
}

// follow reads a POST's stream, and resumes it for as long as answers are due and the server allows.
func (c *Client) follow(p *Post, resp *http.Response) error {
	at := cursor{retry: defaultRetry}
	err := c.readStream(p, p.Stream, resp, &at)
	attempts := 0
	for attempts < maxAttempts && at.id != "" && !p.stateless && c.awaitsAnswers(p) {
		if !pause.For(at.retry<<attempts, p.ctx.Done()) {
			break
		}
		c.mu.Lock()
		renewed := !c.inCurrentSession(p)
		c.mu.Unlock()
		if renewed {
			return errNotResumed // in a new session the event's id could name another stream
		}
		attempts++
		before, stream := at.id, c.newStream()
		resp, err = c.get(p.ctx, stream, at.id)
		if errors.Is(err, errNoStream) {
			return errNotResumed
		}
		if err != nil {
			continue
		}
		err = c.readStream(p, stream, resp, &at)
		// A server that sets retry and hangs up in good order wants to be polled.
		polled := err == nil && at.retry != defaultRetry
		if at.id != before || polled {
			attempts = 0
		}
	}
	return err
}

// listener is the goroutine that keeps the GET stream open.
type listener struct{ stop context.CancelFunc }

// listen opens the session's GET stream, unless it is open or the transport has none.
func (c *Client) listen() {
	c.mu.Lock()
	if c.listener != nil || c.endpoint != nil {
		c.mu.Unlock()
		return
	}
	ctx, stop := context.WithCancel(c.ctx)
	l := &listener{stop}
	c.listener = l
	c.mu.Unlock()
	answered := make(chan struct{})
	c.workers.Go(func() {
		defer stop()
		c.keepListening(ctx, sync.OnceFunc(func() { close(answered) }))
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.listener == l {
			c.listener = nil
		}
	})
	pause.For(listenWait, answered)
}

func (c *Client) stopListening() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listener != nil {
		c.listener.stop()
		c.listener = nil
	}
}

// keepListening opens the GET stream again whenever it ends, for as long as the server offers one. It calls answered after each GET.
func (c *Client) keepListening(ctx context.Context, answered func()) {
	at := cursor{retry: defaultRetry}
	everOpened := false
	for failures := 0; ; failures++ {
		stream, began := c.newStream(), time.Now()
		resp, err := c.get(ctx, stream, at.id)
		answered()
		refused := errors.Is(err, errNoStream)
		switch {
		case err == nil:
			everOpened = true
			before := at.id
			_ = c.readStream(nil, stream, resp, &at) // however it ended, it is opened again
			if at.id != before || time.Since(began) > time.Second {
				failures = 0
			}
		case !everOpened && (refused || errors.Is(err, errNotNow)):
			return
		case refused && at.id != "":
			at.id = "" // it cannot be resumed, but may begin anew
			failures = 0
		case refused:
			mended := c.mendListening(ctx, stream)
			if !mended {
				c.notice("the server no longer opens its GET stream, so what it would send there is missed")
			}
			return
		}
		if !pause.For(at.retry<<min(failures, maxDoublings), ctx.Done()) {
			return
		}
	}
}
