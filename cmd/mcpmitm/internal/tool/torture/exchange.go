package torture

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxBody   = 16 << 20
	maxEvents = 10_000
)

// exchange is one HTTP request, for the probes that are about HTTP itself. A JSON reply reads like a stream of one event.
type exchange struct {
	t       *probeRun
	request string
	start   time.Time
	drop    context.CancelFunc // disconnects

	status int // 0 if err says why there is none
	err    error
	header http.Header
	isSSE  bool
	events chan wire.SSE
	seen   []wire.SSE
	ended  bool
}

// send returns once the head of the response is in. The rest is read until ctx ends or the exchange is dropped.
func (t *probeRun) send(ctx context.Context, method string, header http.Header, body string) *exchange {
	x := &exchange{t: t, request: body, start: time.Now(), events: make(chan wire.SSE, 64)}
	ctx, x.drop = context.WithCancel(ctx)
	timer := time.AfterFunc(t.Timeout, x.drop)
	resp, err := mcphttp.Do(ctx, t.proxy, method, t.URL, header, body)
	inTime := timer.Stop()
	if !inTime {
		if err == nil {
			resp.Body.Close() // the exchange has been dropped, so its body would only seem to end
		}
		err = driver.ErrTimeout
	}
	if err != nil {
		x.err = err
		x.drop()
		close(x.events)
		return x
	}
	x.status, x.header = resp.StatusCode, resp.Header
	x.isSSE = mcphttp.IsStream(resp)
	t.readers.Go(func() { x.read(ctx, resp) })
	return x
}

// read passes on the whole events of a response. To a probe, a response that breaks off has ended like any other.
func (x *exchange) read(ctx context.Context, resp *http.Response) {
	defer close(x.events)
	defer resp.Body.Close()
	resp.Body = http.MaxBytesReader(nil, resp.Body, maxBody)
	_ = mcphttp.Read(resp, maxBody, func(items []mcphttp.Item) {
		for _, item := range items {
			if item.Unterminated || item.Event == (wire.SSE{}) {
				continue
			}
			select {
			case x.events <- item.Event:
			case <-ctx.Done():
				return
			}
		}
	})
}

func (x *exchange) ok() bool { return x.status/100 == 2 }

func (x *exchange) busy() bool { return mcphttp.Busy(x.status) }

// until reads events until one satisfies done, the stream ends, or the time is up. It reports whether one did.
func (x *exchange) until(limit time.Duration, done func(wire.SSE) bool) bool {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for !x.ended && len(x.seen) < maxEvents {
		select {
		case e, open := <-x.events:
			if !open {
				x.ended = true
				return false
			}
			x.seen = append(x.seen, e)
			if done(e) {
				return true
			}
		case <-timer.C:
			return false
		}
	}
	return false
}

func never(wire.SSE) bool { return false }

func messageOf(e wire.SSE) wire.Message {
	if !e.IsMessage() {
		return wire.Message{}
	}
	return wire.Parse(e.Data)
}

// answers returns a test for the response to a request.
func answers(request string) func(wire.SSE) bool {
	id := wire.Parse(request).ID.Key()
	return func(e wire.SSE) bool {
		m := messageOf(e)
		return m.Kind == wire.Response && m.ID.Key() == id
	}
}

// finish reads the exchange as far as its response, if it is to have one, and returns that response.
func (x *exchange) finish() wire.Message {
	defer x.drop()
	answered := x.until(x.t.Timeout, answers(x.request))
	if x.status != 0 {
		x.t.countCall(time.Since(x.start))
	}
	if !answered {
		return wire.Message{}
	}
	response := messageOf(x.seen[len(x.seen)-1])
	x.until(x.t.Grace/20, never) // a stream that ends by itself keeps its connection
	return response
}

func (x *exchange) ref() callRef { return callRef{request: x.request} }

// failure judges an exchange that should have succeeded and did not.
func (x *exchange) failure(when string) error {
	t := x.t
	t.endRunIfUnauthorized(x.status)
	switch {
	case t.ctx.Err() != nil:
		return t.ctx.Err()
	case errors.Is(x.err, driver.ErrTimeout):
		return t.reportHang(x.ref(), when, 1, 1)
	case x.err != nil:
		return t.judgeLostConnection(x.ref(), when, x.err)
	case x.busy():
		return errBusy
	}
	return skipped(fmt.Sprintf("%s, %s got status %d", when, t.describe(x.request), x.status))
}
