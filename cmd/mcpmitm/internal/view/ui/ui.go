// Package ui is the web viewer: a page in the binary, and the API that gives it recordings and steers running proxies.
// Its rule: only the holder of the token, on this machine, sees traffic, and traffic reaches the page only as data.
package ui

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"
)

// Viewer shows the proxies and recordings of a state directory.
type Viewer struct {
	token   string
	library *library
	cache   cache
}

// New returns a viewer that also shows some other recordings, which it checks can be read.
func New(stateDirs []string, files []string) (*Viewer, error) {
	library, err := newLibrary(stateDirs, files)
	if err != nil {
		return nil, err
	}
	return &Viewer{token: rand.Text(), library: library}, nil
}

// Path returns the page's path, with its token.
func (v *Viewer) Path() string { return "/?token=" + v.token }

// Serve serves the page until ctx ends.
func (v *Viewer) Serve(ctx context.Context, listener net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	feed := newFeed()
	server := &http.Server{
		Handler:           v.handler(feed),
		ReadHeaderTimeout: 10 * time.Second,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	var running sync.WaitGroup
	running.Go(func() { feed.announce(ctx, v.library) })
	running.Go(func() {
		<-ctx.Done()
		_ = server.Close() // Serve reports what matters
	})
	err := server.Serve(listener)
	stop()
	running.Wait()
	feed.close()
	v.cache.close()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func (v *Viewer) handler(feed *feed) http.Handler {
	private := http.NewServeMux()
	private.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, assets, "assets/index.html") })
	private.Handle("GET /api/events", feed)
	v.addAPI(private)
	v.addCallAPI(private)

	// A module cannot pass the token on to its imports. They are the same in every copy of the program.
	mux := http.NewServeMux()
	mux.Handle("/", requireToken(v.token, private))
	mux.HandleFunc("GET /assets/{name}", serveAsset)
	return guard(mux)
}
