package gauntlet

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// stage is the proxy of one run, with the executable and the URL by which a client reaches it.
type stage struct {
	proxy       *proxy.Proxy
	server, url string
	// examining is set if the server is judged. Once a fault has fired, the client then cannot end its session.
	examining bool

	dir        string
	unix, tcp  net.Listener
	web        *http.Server
	ctx        context.Context
	cancel     context.CancelFunc
	work       sync.WaitGroup
	relay      atomic.Pointer[relaySession] // the latest
	latestPost atomic.Pointer[http.Request]

	mu      sync.Mutex
	trace   *trace // nil once taken
	changed chan struct{}
}

func openStage(c *Config, options proxy.Options, examining bool) (_ *stage, err error) {
	s := &stage{trace: newTrace(), changed: make(chan struct{}, 1), examining: examining}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	options.OnEvent, options.Target.Stderr = s.observe, serverLog{s}
	s.proxy, err = proxy.New(options)
	if err != nil {
		return nil, err
	}
	s.dir, err = socketDir()
	if err != nil {
		return nil, err
	}
	socket := filepath.Join(s.dir, "socket")
	s.unix, err = net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	s.tcp, err = net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s.server, err = writeScript(s.dir, append(c.Relay[:len(c.Relay):len(c.Relay)], socket))
	if err != nil {
		return nil, err
	}
	s.url, s.web = "http://"+s.tcp.Addr().String()+s.proxy.Path(), &http.Server{Handler: s, ErrorLog: log.New(io.Discard, "", 0)}
	s.work.Go(func() { _ = s.web.Serve(s.tcp) }) // it ends when the stage does
	s.work.Go(func() {
		for conn, err := s.unix.Accept(); err == nil; conn, err = s.unix.Accept() {
			s.work.Go(func() { s.serve(conn) })
		}
	})
	return s, nil
}

// socketDir makes a private folder whose name leaves room for a socket's, which is limited to about 100 bytes.
func socketDir() (string, error) {
	parent := os.TempDir()
	if len(parent) > 70 && runtime.GOOS != "windows" {
		parent = "/tmp"
	}
	return os.MkdirTemp(parent, "gauntlet-")
}

func writeScript(dir string, command []string) (string, error) {
	path, text := filepath.Join(dir, "server"), "#!/bin/sh\nexec "+human.ShellJoin(command...)+"\n"
	if runtime.GOOS == "windows" {
		path, text = path+".cmd", `@"`+strings.ReplaceAll(strings.Join(command, `" "`), "%", "%%")+"\"\r\n"
	}
	// A child forked for another run would inherit the open file, and a file open for writing cannot be executed.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return path, os.WriteFile(path, []byte(text), 0o700)
}

// holdSessionOpen keeps a client from ending its session while the server's recovery from a fault is still to be tested.
func (s *stage) holdSessionOpen() {
	if s.examining && s.await(s.ctx, 0, hasFired) {
		<-s.ctx.Done()
	}
}

func (s *stage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodDelete {
		s.holdSessionOpen()
	} else if r.Method == http.MethodPost && s.examining {
		s.latestPost.Store(r.Clone(s.ctx))
	}
	s.proxy.ServeHTTP(w, r)
}

func (s *stage) observe(e *wire.Event) {
	s.read(func(t *trace) { t.observe(e) })
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *stage) read(look func(*trace)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.trace != nil {
		look(s.trace)
	}
}

func hasFired(t *trace) bool { return t.hit != nil }

// await reports whether the trace comes to satisfy a condition within some time. Only one goroutine may really wait.
func (s *stage) await(ctx context.Context, limit time.Duration, condition func(*trace) bool) bool {
	holds := func() (yes bool) {
		s.read(func(t *trace) { yes = condition(t) })
		return yes
	}
	for timeout := time.After(limit); limit > 0; {
		if holds() {
			return true
		}
		select {
		case <-s.changed:
		case <-timeout:
			limit = 0
		case <-ctx.Done():
			limit = 0
		}
	}
	s.proxy.Sync()
	return holds()
}

// take returns the trace so far and ends it: what happens while a run is cleared away is no evidence.
func (s *stage) take() *trace {
	s.proxy.Sync()
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.trace
	s.trace = nil
	return t
}

func (s *stage) close() {
	s.cancel()
	for _, l := range []net.Listener{s.unix, s.tcp} {
		if l != nil {
			l.Close()
		}
	}
	if s.web != nil {
		s.web.Close()
	}
	if s.proxy != nil {
		s.proxy.Close()
	}
	s.work.Wait()
	os.RemoveAll(s.dir)
}
