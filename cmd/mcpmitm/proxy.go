package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/address"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/authority"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/wrap"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const proxyExamples = `  mcpmitm -- node server.js                                    record and check a stdio server
  mcpmitm --fault 'timeout tool=search nth=3' -- node server.js
  mcpmitm --listen 8080 --url http://localhost:3000/mcp        reverse proxy
  mcpmitm --url https://example.com/mcp --bearer "$TOKEN"      a stdio client to an HTTP server
  mcpmitm --listen 8080 -- node server.js                      HTTP clients to a stdio server
  mcpmitm proxy --listen 8080 --intercept mcp.example.com      forward proxy`

// serveFlags belong to the commands that real clients connect to: on stdio, or at an address.
type serveFlags struct {
	runFlags
	listen, name   string
	idle           time.Duration
	maxSessions    int
	hosts, origins []string
	failOn         string
	control        controlFlags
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
	flags.StringVar(&f.failOn, "fail-on", "", "exit 1 on findings of this `severity` or worse: error, warning or never (default: exit as the server did)")
}

func proxyCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "proxy [flags] (-- COMMAND… | --url URL | --intercept HOST)",
		Short: "Stand between a client and a server (the default command)",
		Long: `Stand between a client and a server: forward their traffic byte for byte, record it, judge both sides, and inject
the faults that you ask for. The client speaks stdio, or HTTP with --listen.`,
		Example: proxyExamples,
	}
	beProxy(a, cmd)
	return cmd
}

// beProxy gives a command the proxy's flags and work.
func beProxy(a *app, cmd *cobra.Command) {
	var (
		serve     serveFlags
		targets   targetFlags
		intercept []string
		bridge    bool
	)
	flags := cmd.Flags()
	flags.SortFlags = false
	targets.add(flags)
	flags.StringSliceVar(&intercept, "intercept", nil, "be a forward proxy that opens this `host` (repeats; needs --listen)")
	flags.BoolVar(&bridge, "bridge", false, "with --listen and --url: serve both kinds of HTTP client, whichever kind the server is")
	serve.add(flags)
	flags.String(wrap.WasFlag, "", "a note from wrap to unwrap")
	flags.Lookup(wrap.WasFlag).Hidden = true
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || cmd.ArgsLenAtDash() == 0 {
			return nil
		}
		var names []string
		for _, sub := range cmd.Commands() {
			names = append(names, sub.Name())
		}
		if hint := human.DidYouMean(args[0], names); hint != "" && cmd.ArgsLenAtDash() < 0 {
			return fmt.Errorf("unknown command %q%s To wrap a server, put -- before its command", args[0], hint)
		}
		return fmt.Errorf("unexpected %q; to wrap a server, put -- before its command", args[0])
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !cmd.HasParent() && len(os.Args) == 1 && targets.url == "" {
			return cmd.Help()
		}
		var target proxy.Target
		var err error
		if len(intercept) == 0 {
			target, err = targets.target(cmd, args)
		} else if target, err = targets.remote(); err == nil {
			target.Intercept, err = interceptedHosts(intercept, serve.listen, len(args) > 0 || targets.url != "")
		}
		if err != nil {
			return err
		}
		target.Bridge = bridge && target.URL != "" && serve.listen != ""
		return serve.serve(a, cmd, target)
	}
}

func interceptedHosts(given []string, listen string, otherTarget bool) ([]string, error) {
	if listen == "" || otherTarget {
		return nil, errors.New("--intercept makes a forward proxy: give it --listen ADDR, and no --url or command")
	}
	hosts := slices.Clone(given)
	for i, host := range hosts {
		if u, err := url.Parse(host); err == nil && u.Host != "" {
			hosts[i] = u.Host
		}
	}
	return hosts, nil
}

// serve runs a proxy until its client or a signal ends it, and returns the status to exit with.
func (f *serveFlags) serve(a *app, cmd *cobra.Command, target proxy.Target, adjust ...func(*proxy.Options)) error {
	least, err := parseFailOn(cmp.Or(f.failOn, "never"))
	if err != nil {
		return err
	}
	if f.maxSessions < 1 || f.idle <= 0 {
		return errors.New("--max-sessions and --idle-timeout must be above zero")
	}
	var listener net.Listener
	f.client = wire.Stdio
	if f.listen != "" {
		listener, err = address.Listen(f.listen)
		if err != nil {
			return err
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
	r, err := f.start(a, cmd, target, append(adjust, f.options, f.control.options)...)
	if err != nil {
		return err
	}
	defer f.control.open(r).Close()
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
		err = serveOn(ctx, listener, r, func() { r.Close() })
	}
	if err != nil && r.Close().Messages == 0 {
		r.discard()
		return err
	}
	summary := r.finish()
	r.summarise(summary)
	if (&report.Report{Findings: summary.Findings}).Fails(least) {
		code = int(exitFindings)
	}
	if err == nil && code != 0 {
		err = exitStatus(code)
	}
	return err
}

func (f *serveFlags) options(o *proxy.Options) {
	o.IdleTimeout, o.MaxSessions, o.Hosts, o.Origins = f.idle, f.maxSessions, f.hosts, f.origins
	if host, _, err := net.SplitHostPort(f.listen); err == nil && host != "" {
		o.Hosts = append(o.Hosts, host)
	}
	if f.name != "" {
		o.Name = f.name
	}
}

// serveStdio serves the client on this process's stdin and stdout. Signals are the server's to deal with; if it has no
// process, or on a second Ctrl-C, they end the session.
func (r *run) serveStdio(parent context.Context) (int, error) {
	// Reading stdin and waiting for the server each block a thread, and the runtime can take 10 ms to reclaim its processor.
	if runtime.GOMAXPROCS(0) < 4 {
		runtime.GOMAXPROCS(4)
	}
	headroom.Store(stdioHeadroom)
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, passedSignals...)
	go func() {
		for interrupts := 0; ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case sig := <-signals:
				if sig == os.Interrupt {
					interrupts++
				}
				ending := sig == os.Interrupt || sig == syscall.SIGTERM || sig == syscall.SIGHUP
				if passed := r.Signal(sig); ending && !passed || interrupts > 1 {
					cancel()
				}
			}
		}
	}()
	return r.ServeStdio(ctx, os.Stdin, stdout{os.Stdout})
}

func (r *run) serveForward(parent context.Context, listener net.Listener) error {
	dir, err := stateDir()
	if err != nil {
		return err
	}
	ca, err := authority.Load(dir)
	if err != nil {
		return err
	}
	ctx, stop := interruptible(parent)
	defer stop()
	address := "http://" + listener.Addr().String()
	for _, line := range [][]string{
		{"every client:", "HTTP_PROXY=" + address, "HTTPS_PROXY=" + address},
		{"and for Node:", "NODE_USE_ENV_PROXY=1", "NODE_EXTRA_CA_CERTS=" + ca.CertFile},
		{"for Python:  ", "SSL_CERT_FILE=" + ca.BundleFile, "REQUESTS_CA_BUNDLE=" + ca.BundleFile},
		{"for Go:      ", "SSL_CERT_FILE=" + ca.BundleFile},
	} {
		for i, setting := range line[1:] {
			name, value, _ := strings.Cut(setting, "=")
			line[i+1] = name + "=" + human.ShellJoin(value)
		}
		r.a.log.Info().Msg(strings.Join(line, " "))
	}
	r.a.announce(listener, "")
	// The sessions end before their connections do, or the recording would say that the clients hung up.
	serving, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	defer disconnect()
	defer context.AfterFunc(ctx, func() {
		r.Close()
		disconnect()
	})()
	return r.ServeForward(serving, listener, ca.Certificate)
}
