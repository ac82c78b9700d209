package ui

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/r3labs/sse/v2"
)

const (
	feedName     = "changes"
	pollInterval = 200 * time.Millisecond
	writeTimeout = 10 * time.Second
)

// feed tells open pages that something has changed. It carries no traffic: a page asks for the rows that it has in view,
// so a burst costs it nothing, and the next event makes up for one that was missed.
type feed struct {
	server *sse.Server
	pages  atomic.Int64
	open   sync.RWMutex // read-locked by each page, because the SSE server would block a page that outlived its Close
}

func newFeed() *feed {
	f := &feed{server: sse.New()}
	f.server.AutoReplay, f.server.BufferSize = false, 1
	f.server.CreateStream(feedName)
	return f
}

func (f *feed) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.open.RLock()
	defer f.open.RUnlock()
	f.pages.Add(1)
	defer f.pages.Add(-1)
	f.server.ServeHTTP(deadlineWriter{w}, r)
}

// announce watches the library, while any page is open, until ctx ends.
func (f *feed) announce(ctx context.Context, l *library) {
	var announced int64
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pollInterval):
		}
		if f.pages.Load() == 0 {
			continue
		}
		_, _ = l.scan(ctx) // a page meets the same error when it asks
		changes := l.changes.Load()
		if changes == announced {
			continue
		}
		published := f.server.TryPublish(feedName, &sse.Event{Data: []byte("changed")})
		if published {
			announced = changes
		}
	}
}

// close waits for the pages, whose requests must have been cancelled.
func (f *feed) close() {
	f.open.Lock()
	defer f.open.Unlock()
	f.server.Close()
}

// deadlineWriter gives up on a page that has stopped reading, which would otherwise stall the feed for all.
type deadlineWriter struct{ http.ResponseWriter }

func (w deadlineWriter) Flush() {
	controller := http.NewResponseController(w.ResponseWriter)
	_ = controller.SetWriteDeadline(time.Now().Add(writeTimeout))
	_ = controller.Flush() // a failure cancels the request
	_ = controller.SetWriteDeadline(time.Time{})
}
