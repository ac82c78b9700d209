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
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/proxy"
)

// stage is the proxy of one run, with the executable and the URL by which a client reaches it.
type stage struct {
	rig         *rig.Rig
	trace       *trace // to be looked at only through read and await, until take
	server, url string
	env         []string // what the client is given beside those two
	front       *front   // nil unless the client must sign in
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

	clientLeaving context.Context // ends when the client first tries to end its session
	noteLeaving   context.CancelFunc
}

func openStage(c *Config, options proxy.Options, examining bool) (_ *stage, err error) {
	s := &stage{trace: newTrace(), examining: examining}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.clientLeaving, s.noteLeaving = context.WithCancel(s.ctx)
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	options.OnEvent = s.trace.observe
	options.Target.Stderr = serverLog{s}
	s.tcp, err = net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	if c.OAuth {
		s.front, err = openFront(&options, s.tcp.Addr().String())
		if err != nil {
			return nil, err
		}
	}
	s.rig, err = rig.Start(options)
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
	s.server, err = writeScript(s.dir, append(slices.Clip(c.Relay), socket))
	if err != nil {
		return nil, err
	}
	s.url = "http://" + s.tcp.Addr().String() + s.rig.Path()
	if c.OAuth {
		err = s.prepareSignIn(c.Browser)
		if err != nil {
			return nil, err
		}
	}
	s.web = &http.Server{Handler: s, ErrorLog: log.New(io.Discard, "", 0)}
	s.tcp = s.rig.PairConnections(s.web, s.tcp)
	s.work.Go(func() { _ = s.web.Serve(s.tcp) }) // it ends when the stage does
	s.work.Go(s.acceptRelays)
	return s, nil
}

// prepareSignIn opens the second origin, and gives the client a browser that needs no person.
func (s *stage) prepareSignIn(browser []string) error {
	s.url = "http://" + s.front.home + s.front.behind.Path()
	s.work.Go(func() { _ = s.front.elsewhere.Serve(s.front.listener) }) // it ends when the stage does
	if runtime.GOOS == "windows" {
		return nil
	}
	// It returns at once, as a real one does, because a client may listen for the redirect only afterwards.
	path := filepath.Join(s.dir, "browser")
	s.env = []string{"BROWSER=" + path}
	return writeExecutable(path, "#!/bin/sh\n"+human.ShellJoin(browser...)+` "$1" >/dev/null &`+"\n")
}

func (s *stage) acceptRelays() {
	for {
		conn, err := s.unix.Accept()
		if err != nil {
			return
		}
		s.work.Go(func() { s.serve(conn) })
	}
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
	path := filepath.Join(dir, "server")
	text := "#!/bin/sh\nexec " + human.ShellJoin(command...) + "\n"
	if runtime.GOOS == "windows" {
		path += ".cmd"
		text = `@"` + strings.ReplaceAll(strings.Join(command, `" "`), "%", "%%") + "\"\r\n"
	}
	return path, writeExecutable(path, text)
}

func writeExecutable(path, text string) error {
	// A child forked for another run would inherit the open file, and a file open for writing cannot be executed.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, []byte(text), 0o700)
}

// holdSessionOpen keeps a client from ending its session while the server's recovery from a fault is still to be tested.
func (s *stage) holdSessionOpen() {
	if s.examining && s.await(s.ctx, 0, (*trace).anyFired) {
		s.noteLeaving()
		<-s.ctx.Done()
	}
}

func (s *stage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodDelete {
		s.holdSessionOpen()
	} else if r.Method == http.MethodPost && s.examining {
		s.latestPost.Store(r.Clone(s.ctx))
	}
	s.rig.ServeHTTP(w, r)
}

func (s *stage) read(look func(*trace)) {
	s.rig.Read(func() { look(s.trace) })
}

// await reports whether the trace comes to satisfy a condition within some time.
func (s *stage) await(ctx context.Context, limit time.Duration, condition func(*trace) bool) bool {
	return s.rig.Await(ctx, limit, func() bool { return condition(s.trace) })
}

// take returns the trace so far and ends it: what happens while a run is cleared away is no evidence.
func (s *stage) take() *trace {
	s.rig.Detach()
	return s.trace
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
	if s.rig != nil {
		s.rig.Close()
	}
	if s.front != nil {
		s.front.close()
	}
	s.work.Wait()
	os.RemoveAll(s.dir)
}
