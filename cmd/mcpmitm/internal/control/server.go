package control

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

const socketCheckInterval = time.Second

// Server serves the API for one proxy, on any number of listeners.
type Server struct {
	handler      func() http.Handler
	servers      []*http.Server
	socket       string
	running      sync.WaitGroup
	stopWatching func() // nil unless a socket was opened
}

// NewServer returns a server that does not listen yet. Metrics may be nil.
func NewServer(p Proxy, info Info, metrics *Metrics) *Server {
	return &Server{handler: sync.OnceValue(func() http.Handler { return handler(p, info, metrics) })}
}

// OpenSocket serves on a new socket in the state directory, where Find looks. If the socket is removed, it is made again.
func (s *Server) OpenSocket(stateDir string) error {
	server := s.newHTTPServer(func(w http.ResponseWriter, r *http.Request) { s.handler().ServeHTTP(w, r) })
	listener, err := s.listen(stateDir)
	if err != nil {
		return err
	}
	s.serve(server, listener)
	s.running.Go(func() { _, _ = liveSockets(stateDir) }) // only to remove the sockets of dead proxies
	stop := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() { s.keepSocket(stateDir, server, listener, stop) })
	s.stopWatching = sync.OnceFunc(func() {
		close(stop)
		watching.Wait()
	})
	return nil
}

func (s *Server) keepSocket(stateDir string, server *http.Server, listener net.Listener, stop <-chan struct{}) {
	for {
		select {
		case <-stop:
			return
		case <-time.After(socketCheckInterval):
		}
		if _, err := os.Lstat(s.socket); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if fresh, err := s.listen(stateDir); err == nil {
			_ = listener.Close() // nobody can reach it
			listener = fresh
			s.serve(server, listener)
		}
	}
}

func (s *Server) listen(stateDir string) (net.Listener, error) {
	dir := socketDir(stateDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return nil, err
	}
	// The socket gets its real name once it accepts connections, or another proxy could remove it as a dead one.
	path := filepath.Join(dir, fmt.Sprintf("%d-%s", os.Getpid(), strings.ToLower(rand.Text()[:5])))
	listener, err := withShortPath(path+".new", func(short string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: short, Net: "unix"})
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	_ = os.Chmod(path+".new", 0o600) // not every system can; the folder is the guard
	if err := os.Rename(path+".new", path+socketSuffix); err != nil {
		return nil, errors.Join(err, listener.Close(), os.Remove(path+".new"))
	}
	s.socket = path + socketSuffix
	return listener, nil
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
	if s.stopWatching != nil {
		s.stopWatching()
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
