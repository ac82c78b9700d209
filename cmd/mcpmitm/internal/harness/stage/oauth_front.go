package stage

import (
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/authserver"
	"github.com/mcpmitm/mcpmitm/internal/oauth"
	"github.com/mcpmitm/mcpmitm/proxy"
)

// Elsewhere stands in a fault's spec for the second origin of its run.
const Elsewhere = "{elsewhere}"

// front puts the practice authorization server between a run's faults and its server. It also serves a second origin, which
// has no right to the client's token.
type front struct {
	home       string       // the host by which the client knows the server
	behind     *proxy.Proxy // makes any server one on HTTP, and is not watched
	authserver *authserver.Server

	elsewhere *http.Server
	listener  net.Listener
	leak      atomic.Pointer[string] // the first request that brought a token elsewhere
}

// openFront takes the server out of a run's options, and puts itself in its place.
func openFront(options *proxy.Options, home string) (*front, error) {
	behind, err := proxy.New(proxy.Options{
		Target: options.Target, Secrets: options.Secrets, NoResume: options.NoResume, MaxMessage: options.MaxMessage, Allow: []string{"*"},
	})
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		behind.Close()
		return nil, err
	}
	f := &front{home: home, behind: behind, authserver: authserver.New(behind, authserver.Options{}), listener: listener}
	f.elsewhere = &http.Server{Handler: http.HandlerFunc(f.serveElsewhere), ErrorLog: log.New(io.Discard, "", 0)}
	options.Target = proxy.Target{Handler: f.authserver, Own: options.Target.Own}
	// It goes by another name than the server does, since some HTTP libraries take all ports of a host for one party.
	origin := "http://localhost:" + strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	for i, spec := range options.Faults {
		options.Faults[i] = strings.ReplaceAll(spec, Elsewhere, origin)
	}
	return f, nil
}

// serveElsewhere answers a GET with the server's own resource metadata, and refuses all else.
func (f *front) serveElsewhere(w http.ResponseWriter, r *http.Request) {
	scheme, _, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") || r.URL.Query().Has("access_token") {
		request := r.Method + " http://" + r.Host
		f.leak.CompareAndSwap(nil, &request)
	}
	if r.Method != http.MethodGet {
		http.Error(w, "this is not the server", http.StatusBadRequest)
		return
	}
	r.Host, r.URL.Path = f.home, oauth.ResourceMetadataPath+f.behind.Path()
	f.authserver.ServeHTTP(w, r)
}

// Leaked returns the request with which the client sent a token to the second origin, or "".
func (s *Stage) Leaked() string {
	if s.front == nil {
		return ""
	}
	if request := s.front.leak.Load(); request != nil {
		return *request
	}
	return ""
}

func (f *front) close() {
	f.elsewhere.Close()
	f.listener.Close()
	f.behind.Close()
}
