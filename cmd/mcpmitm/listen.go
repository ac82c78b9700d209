package main

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/address"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/loopback"
)

// announce prints the line that scripts wait for, whatever the log level.
func (a *app) announce(listener net.Listener, path string) string {
	addr := *listener.Addr().(*net.TCPAddr)
	if !loopback.IsHost(addr.IP.String()) {
		a.log.Warn().Msgf("%s is open to other machines, with no authentication of its own", &addr)
	}
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	url := "http://" + addr.String() + path
	always := a.logger(a.stderr)
	always.Info().Str("url", url).Msg("listening on " + url)
	return url
}

// serveHTTP serves a handler until ctx ends, and then drops its connections.
func serveHTTP(ctx context.Context, a *app, addr, path string, handler http.Handler) error {
	listener, err := address.Listen(addr)
	if err != nil {
		return flagerr.Wrap("listen", addr, err)
	}
	a.announce(listener, path)
	return serveOn(ctx, listener, newHTTPServer(handler), func() {})
}

func newHTTPServer(handler http.Handler) *http.Server {
	return &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
}

// serveOn serves until ctx ends. It then calls finish, which may still answer what is in flight, and closes all connections.
func serveOn(ctx context.Context, listener net.Listener, server *http.Server, finish func()) error {
	stop := context.AfterFunc(ctx, func() { listener.Close() })
	defer stop()
	err := server.Serve(listener)
	finish()
	brief, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
	defer cancel()
	_ = server.Shutdown(brief) // lets the last responses end in good order; Close deals with the rest
	server.Close()
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}
