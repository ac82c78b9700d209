package main

import (
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/address"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/control"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// controlServerFlags make a proxy steerable: always on its socket, and at an address if one is given.
type controlServerFlags struct {
	addr, token string

	listener net.Listener
	metrics  *control.Metrics
	info     control.Info
}

func (f *controlServerFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.addr, "control", "", "also serve the control API and /metrics at this loopback `address`")
	flags.StringVar(&f.token, "control-token", "", "the bearer `token` for --control (default: random, and printed on stderr)")
}

// listen takes the address before anything is started, so that a bad one leaves nothing behind.
func (f *controlServerFlags) listen() (release func(), err error) {
	if f.addr == "" {
		return func() {}, nil
	}
	f.listener, err = address.ListenLoopback(f.addr)
	if err != nil {
		return nil, flagerr.Errorf("control", "--control %s: %w", f.addr, err)
	}
	f.metrics = control.NewMetrics()
	return func() { f.listener.Close() }, nil
}

// configure takes what the API tells of a proxy from its final options, and has its events counted.
func (f *controlServerFlags) configure(o *proxy.Options) {
	target := display.Target(wire.Target{Command: o.Target.Command, URL: o.Target.URL, Intercept: o.Target.Intercept})
	target = o.Secrets.Mask(target)
	f.info = control.Info{Name: o.Name, PID: os.Getpid(), Command: o.Command, Target: target, Seed: o.Seed, Started: time.Now()}
	if f.metrics != nil {
		o.OnEvent = f.metrics.Observe
	}
}

// open serves the API for a run. The caller must close the result.
func (f *controlServerFlags) open(r *proxyRun) *control.Server {
	if r.Recording != "" {
		f.info.Recording, _ = filepath.Abs(r.Recording) // without a working directory it is left out
	}
	server := control.NewServer(maskedProxy{r.Proxy, r.a.secrets}, f.info, f.metrics)
	dir, err := r.a.stateDirOfRun()
	if err == nil {
		err = server.OpenSocket(dir)
	}
	if err != nil {
		r.a.log.Warn().Msgf("ctl cannot reach this proxy: %v; set MCPMITM_DIR to a writable folder", err)
	}
	if f.listener != nil {
		token, url := f.token, "http://"+f.listener.Addr().String()
		if token == "" {
			token = rand.Text()
			r.a.log.Info().Str("url", url).Str("token", token).Msgf("control API at %s, token %s", url, token)
		} else {
			r.a.log.Info().Str("url", url).Msgf("control API at %s", url)
		}
		server.ServeGuarded(f.listener, token)
	}
	return server
}
