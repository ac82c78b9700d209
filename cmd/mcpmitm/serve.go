package main

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/address"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/authority"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/heap"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/procgroup"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// serveFlags belong to the commands that real clients connect to: on stdio, or at an address.
type serveFlags struct {
	runFlags
	listen         string
	idle           time.Duration
	maxSessions    int
	hosts, origins []string
	failOn         string
	control        controlServerFlags
}

func (f *serveFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.listen, "listen", "", "serve HTTP clients at this `address`: PORT, :PORT or HOST:PORT (default: one client on stdio)")
	flags.StringVar(&f.name, "name", "", "a `name` for this proxy, in ctl, ls and the viewer")
	f.runFlags.add(flags)
	f.control.add(flags)
	flags.Var(durationFlag(&f.idle, proxy.DefaultIdleTimeout), "idle-timeout", "end an HTTP session that has been silent, with no stream open, for this long")
	flags.IntVar(&f.maxSessions, "max-sessions", proxy.DefaultMaxSessions, "the most HTTP sessions at once")
	flags.StringSliceVar(&f.hosts, "serve-host", nil, "also answer requests for this host `name` (repeats)")
	flags.StringSliceVar(&f.origins, "allow-origin", nil, "let pages of this `origin` use a bridge (repeats)")
	flags.StringVar(&f.failOn, "fail-on", "", "exit 1 on findings of this `severity` or worse: error, warning, advice or never (default: exit as the server did)")
}

// serve runs a proxy until its client or a signal ends it, and returns the status to exit with.
func (f *serveFlags) serve(a *app, cmd *cobra.Command, target proxy.Target) error {
	least, err := parseFailOn(cmp.Or(f.failOn, "never"))
	if err != nil {
		return err
	}
	if f.maxSessions < 1 {
		return flagerr.Errorf("max-sessions", "--max-sessions must be above zero")
	}
	if f.idle <= 0 {
		return flagerr.Errorf("idle-timeout", "--idle-timeout must be above zero")
	}
	var listener net.Listener
	f.client = wire.Stdio
	if f.listen != "" {
		listener, err = address.Listen(f.listen)
		if err != nil {
			return flagerr.Wrap("listen", f.listen, err)
		}
		defer listener.Close()
		f.client = wire.HTTP
	}
	release, err := f.control.listen()
	if err != nil {
		return err
	}
	defer release()
	target.Stderr = a.stderr
	r, err := f.start(a, cmd, target, f.newProxy)
	if err != nil {
		return err
	}
	controlServer := f.control.open(r)
	defer controlServer.Close()
	code := 0
	switch {
	case listener == nil:
		code, err = r.serveStdio(cmd.Context())
	case len(target.Intercept) > 0:
		err = r.serveForward(cmd.Context(), listener)
	default:
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		a.announce(listener, r.Path())
		server := newHTTPServer(r)
		err = serveOn(ctx, r.PairConnections(server, listener), server, func() { r.Close() })
	}
	summary := r.Close()
	if _, notStarted := errors.AsType[*procgroup.StartError](err); notStarted {
		r.finish()
		return err
	}
	if err != nil && summary.Messages == 0 {
		r.discard()
		return err
	}
	r.finish()
	r.summarise(summary)
	if (&report.Report{Findings: summary.Findings, Advice: summary.Advice}).Fails(least) {
		code = int(exitFindings)
	}
	if err == nil && code != 0 {
		err = exitStatus(code)
	}
	return err
}

func (f *serveFlags) newProxy(o proxy.Options) (*proxy.Proxy, error) {
	o.IdleTimeout, o.MaxSessions = f.idle, f.maxSessions
	o.Hosts, o.Origins = f.hosts, f.origins
	if host, _, err := net.SplitHostPort(f.listen); err == nil && host != "" {
		o.Hosts = append(o.Hosts, host)
	}
	f.control.configure(&o)
	return proxy.New(o)
}

// serveStdio serves the client on this process's stdin and stdout. Signals are the server's to deal with; if it has no
// process, or on a second Ctrl-C, they end the session.
func (r *proxyRun) serveStdio(parent context.Context) (int, error) {
	// Reading stdin and waiting for the server each block a thread, and the runtime can take 10 ms to reclaim its processor.
	if runtime.GOMAXPROCS(0) < 4 {
		runtime.GOMAXPROCS(4)
	}
	heap.KeepSmall()
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	serving, served := context.WithCancel(parent) // outlasts ctx, since signals still matter while the session ends
	var passing sync.WaitGroup
	defer passing.Wait()
	defer served()
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, unlessNohup(passedSignals...)...)
	passing.Go(func() { r.passSignals(serving, signals, cancel) })
	return r.ServeStdio(ctx, stdin{os.Stdin}, stdout{os.Stdout})
}

func (r *proxyRun) serveForward(parent context.Context, listener net.Listener) error {
	dir, err := r.a.stateDirOfRun()
	if err != nil {
		return err
	}
	ca, err := authority.Load(dir)
	if err != nil {
		return err
	}
	ctx, stop := interruptible(parent)
	defer stop()
	r.printProxySettings("http://"+listener.Addr().String(), ca)
	r.a.announce(listener, "")
	// The sessions end before their connections do, or the recording would say that the clients hung up.
	serving, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	defer disconnect()
	stopWaiting := context.AfterFunc(ctx, func() {
		r.Close()
		disconnect()
	})
	defer stopWaiting()
	return r.ServeForward(serving, listener, ca.Certificate)
}

// printProxySettings says how clients are made to use a forward proxy, and to trust it.
func (r *proxyRun) printProxySettings(proxyURL string, ca *authority.Authority) {
	r.a.log.Info().Msg("every client: " + human.ShellAssign(proxyURL, "HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"))
	r.a.log.Info().Msg("and for Node 22.21, 24 or later (others ignore the proxy): " +
		human.ShellAssign("1", "NODE_USE_ENV_PROXY") + " " + human.ShellAssign(ca.CertFile, "NODE_EXTRA_CA_CERTS"))
	r.a.log.Info().Msg("for Python:   " + human.ShellAssign(ca.BundleFile, "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"))
	r.a.log.Info().Msg("for Go:       " + human.ShellAssign(ca.BundleFile, "SSL_CERT_FILE"))
	r.a.log.Info().Msg("for curl:     " + human.ShellAssign(ca.BundleFile, "CURL_CA_BUNDLE"))
}
