package control

import (
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"
)

// Server serves the API for one proxy, on any number of listeners.
type Server struct {
	handler     func() http.Handler
	servers     []*http.Server
	socket      string
	running     sync.WaitGroup
	stopKeeping func() // lets the socket be removed; nil unless one was opened
}

// NewServer returns a server that does not listen yet. Metrics may be nil.
func NewServer(p Proxy, info Info, metrics *Metrics) *Server {
	return &Server{handler: sync.OnceValue(func() http.Handler { return handler(p, info, metrics) })}
}

// ServeGuarded serves the callers on a listener who present a bearer token.
func (s *Server) ServeGuarded(listener net.Listener, token string) {
	server := s.newHTTPServer(func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if token == "" || !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			reply(w, nil, refusal{http.StatusUnauthorized, errors.New("send the proxy's token in the header Authorization: Bearer TOKEN")})
			return
		}
		s.handler().ServeHTTP(w, r)
	})
	s.serve(server, listener)
}

func (s *Server) newHTTPServer(h http.HandlerFunc) *http.Server {
	server := &http.Server{Handler: h, ReadHeaderTimeout: 10 * time.Second, ErrorLog: log.New(io.Discard, "", 0)}
	s.servers = append(s.servers, server)
	return server
}

func (s *Server) serve(server *http.Server, listener net.Listener) {
	s.running.Go(func() { _ = server.Serve(listener) }) // it ends only when closed
}

// Close removes the socket and stops serving. A request under way, whose own effect may be what ended the proxy, has a
// moment to be answered.
func (s *Server) Close() {
	if s.stopKeeping != nil {
		s.stopKeeping()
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
