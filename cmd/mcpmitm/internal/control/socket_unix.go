//go:build unix

package control

import (
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

const socketCheckInterval = time.Second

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
	s.stopKeeping = sync.OnceFunc(func() {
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
	path, err := newSocketName(stateDir)
	if err != nil {
		return nil, err
	}
	// The socket gets its real name once it accepts connections, or another proxy could remove it as a dead one.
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
