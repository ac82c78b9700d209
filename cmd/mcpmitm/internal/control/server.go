package control

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// Server serves the API for one proxy, on any number of listeners.
type Server struct {
	handler func() http.Handler
	servers []*http.Server
	socket  string
	running sync.WaitGroup
}

// NewServer returns a server that does not listen yet. Metrics may be nil.
func NewServer(p Proxy, info Info, metrics *Metrics) *Server {
	return &Server{handler: sync.OnceValue(func() http.Handler { return handler(p, info, metrics) })}
}

// OpenSocket serves on a new socket in the state directory, where Find looks.
func (s *Server) OpenSocket(stateDir string) error {
	dir := socketDir(stateDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return err
	}
	// The socket gets its real name once it accepts connections, or another proxy could remove it as a dead one.
	path := filepath.Join(dir, fmt.Sprintf("%d-%s", os.Getpid(), strings.ToLower(rand.Text()[:5])))
	listener, err := withShortPath(path+".new", func(short string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: short, Net: "unix"})
	})
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false)
	_ = os.Chmod(path+".new", 0o600) // not every system can; the folder is the guard
	if err := os.Rename(path+".new", path+socketSuffix); err != nil {
		return errors.Join(err, listener.Close(), os.Remove(path+".new"))
	}
	s.socket = path + socketSuffix
	s.serve(listener, func(w http.ResponseWriter, r *http.Request) { s.handler().ServeHTTP(w, r) })
	s.running.Go(func() { _, _ = liveSockets(stateDir) }) // only to remove the sockets of dead proxies
	return nil
}

// ServeGuarded serves the callers on a listener who present a bearer token.
func (s *Server) ServeGuarded(listener net.Listener, token string) {
	s.serve(listener, func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if token == "" || !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			reply(w, nil, refusal{http.StatusUnauthorized, errors.New("send the proxy's token in the header Authorization: Bearer TOKEN")})
			return
		}
		s.handler().ServeHTTP(w, r)
	})
}

func (s *Server) serve(listener net.Listener, h http.HandlerFunc) {
	server := &http.Server{Handler: h, ReadHeaderTimeout: 10 * time.Second, ErrorLog: log.New(io.Discard, "", 0)}
	s.servers = append(s.servers, server)
	s.running.Go(func() { _ = server.Serve(listener) }) // it ends only when closed
}

// Close removes the socket and stops serving. A request under way, whose own effect may be what ended the proxy, has a
// moment to be answered.
func (s *Server) Close() {
	if s.socket != "" {
		_ = os.Remove(s.socket) // if this fails, the next proxy to start removes it
	}
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	for _, server := range s.servers {
		if err := server.Shutdown(ctx); err != nil {
			_ = server.Close()
		}
	}
	s.running.Wait()
}
