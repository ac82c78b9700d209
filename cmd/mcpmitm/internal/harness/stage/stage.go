// Package stage runs a real client once, before a watched proxy. However often the client starts {server} or connects to {url},
// it meets one set of faults and leaves one recording. The stage judges nothing.
package stage

import (
	"cmp"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/host"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/model"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/proxy"
)

// The hidden commands of mcpmitm that call Relay and Browse.
const (
	RelayCommand   = "gauntlet-relay"
	BrowserCommand = "gauntlet-browser"
)

// Config says what stands around the proxy.
type Config struct {
	Self  string // the path of mcpmitm
	OAuth bool   // the client must sign in, with the practice authorization server
	Agent Agent
	// Patient leaves a server that outlives its input to the client for a while, so that it shows what the client does about one.
	Patient bool

	// KeepSession is set if the server is to be examined after the client. While it returns true, the client cannot end its
	// session.
	KeepSession func() bool
}

// Stage is the proxy of one run, with the executable and the URL by which a client reaches it.
type Stage struct {
	*rig.Rig
	Server, URL string

	config  Config
	secrets *secret.Set
	grace   time.Duration
	model   *model.Model // nil without a script
	home    *host.Launch // nil unless a host was started
	env     []string     // what the client is given beside Server and URL
	front   *front       // nil unless the client must sign in

	dir         string // only this user can read it
	token       string // what a relay must say first
	relays, tcp net.Listener
	web         *http.Server
	ctx         context.Context
	cancel      context.CancelFunc
	work        sync.WaitGroup
	relay       atomic.Pointer[relaySession] // the latest
	latestPost  atomic.Pointer[http.Request]

	launches     launches
	openSessions atomic.Int64 // of relays
	clientEnded  atomic.Pointer[time.Time]
	clearing     atomic.Bool // the stage is ending the client, so a relay's end says nothing of its server

	clientLeaving context.Context // ends when the client first tries to end a session that is kept
	noteLeaving   context.CancelFunc
}

// Open makes the proxy, and all that a client needs to reach it.
func Open(c Config, options proxy.Options) (_ *Stage, err error) {
	if options.Secrets == nil {
		options.Secrets = secret.NewSet()
	}
	s := &Stage{config: c, secrets: options.Secrets, grace: cmp.Or(options.Grace, proxy.DefaultGrace)}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.clientLeaving, s.noteLeaving = context.WithCancel(s.ctx)
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	options.SharedCounters = true // so that a client which reconnects gets past the fault
	s.prepareModel(&options)
	rig.AlsoOnEvent(&options, s.launches.observe)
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
	s.Rig, err = rig.Start(options)
	if err != nil {
		return nil, err
	}
	if s.model != nil {
		err = s.model.Start(s.Rig)
		if err != nil {
			return nil, err
		}
	}
	temp, err := filepath.Abs(os.TempDir()) // a client may start {server} in any folder
	if err != nil {
		return nil, err
	}
	s.dir, err = os.MkdirTemp(temp, "mcpmitm-run-")
	if err != nil {
		return nil, err
	}
	err = s.openRelays()
	if err != nil {
		return nil, err
	}
	s.URL = "http://" + s.tcp.Addr().String() + s.Path()
	if c.OAuth {
		err = s.prepareSignIn()
		if err != nil {
			return nil, err
		}
	}
	s.web = &http.Server{Handler: http.HandlerFunc(s.serveHTTP), ErrorLog: log.New(io.Discard, "", 0)}
	s.tcp = s.PairConnections(s.web, s.tcp)
	s.work.Go(func() { _ = s.web.Serve(s.tcp) }) // it ends when the stage does
	s.work.Go(s.acceptRelays)
	return s, nil
}

// prepareSignIn opens the second origin, and gives the client a browser that needs no person.
func (s *Stage) prepareSignIn() error {
	s.URL = "http://" + s.front.home + s.front.behind.Path()
	s.work.Go(func() { _ = s.front.elsewhere.Serve(s.front.listener) }) // it ends when the stage does
	if runtime.GOOS == "windows" {
		return nil
	}
	path := filepath.Join(s.dir, "browser")
	s.env = append(s.env, "BROWSER="+path)
	return writeBrowser(path, s.config.Self)
}

func (s *Stage) serveHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodDelete {
		s.holdSessionOpen()
	} else if r.Method == http.MethodPost && s.examining() {
		s.latestPost.Store(r.Clone(s.ctx))
	}
	s.ServeHTTP(w, r)
}

// Close ends the sessions and the proxy, and returns what the proxy saw.
func (s *Stage) Close() proxy.Summary {
	s.clearing.Store(true)
	s.cancel()
	if s.model != nil {
		s.model.Close()
	}
	for _, l := range []net.Listener{s.relays, s.tcp} {
		if l != nil {
			l.Close()
		}
	}
	if s.web != nil {
		s.web.Close()
	}
	var summary proxy.Summary
	if s.Rig != nil {
		summary = s.Rig.Close()
	}
	if s.front != nil {
		s.front.close()
	}
	s.work.Wait()
	if s.home != nil {
		s.home.Remove()
	}
	os.RemoveAll(s.dir)
	return summary
}
