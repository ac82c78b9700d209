package main

import (
	"fmt"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/wrap"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/proxy"
)

const proxyExamples = `  mcpmitm -- node server.js                                    record and check a stdio server
  mcpmitm --fault 'timeout tool=search nth=3' -- node server.js
  mcpmitm --listen 8080 --url http://localhost:3000/mcp        reverse proxy
  mcpmitm --url https://example.com/mcp --bearer "$TOKEN"      a stdio client to an HTTP server
  mcpmitm --listen 8080 -- node server.js                      HTTP clients to a stdio server
  mcpmitm proxy --listen 8080 --intercept mcp.example.com      forward proxy`

func proxyCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "proxy [flags] (-- COMMAND… | --url URL | --intercept HOST)",
		Short: "Stand between a client and a server (the default command)",
		Long: `Stand between a client and a server: forward their traffic byte for byte, record it, judge both sides, and inject
the faults that you ask for. The client speaks stdio, or HTTP with --listen.`,
		Example: proxyExamples,
	}
	makeProxyCommand(a, cmd)
	return cmd
}

// makeProxyCommand gives a command the proxy's flags and work. The root command has them too.
func makeProxyCommand(a *app, cmd *cobra.Command) {
	var (
		serve     serveFlags
		targets   targetFlags
		intercept []string
		bridge    bool
	)
	flags := cmd.Flags()
	targets.add(flags)
	flags.StringSliceVar(&intercept, "intercept", nil, "be a forward proxy, and decrypt and record the traffic to this `host` (repeats; needs --listen)")
	flags.BoolVar(&bridge, "bridge", false, "with --listen and --url: serve both kinds of HTTP client, whichever kind the server is")
	serve.add(flags)
	flags.String(wrap.WasFlag, "", "a note from wrap to unwrap")
	flags.Lookup(wrap.WasFlag).Hidden = true
	flags.StringVar(&a.pinnedDir, wrap.StateFlag, "", "keep recordings and sockets in this `folder`, unless MCPMITM_DIR is set")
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
			target, err = targets.target(cmd)
		} else {
			target, err = interceptTarget(&targets, intercept, serve.listen, args)
		}
		if err != nil {
			serve.recordFailedStart(a, cmd, target)
			return err
		}
		target.Bridge = bridge && target.URL != "" && serve.listen != ""
		if bridge && !target.Bridge {
			a.log.Warn().Msg("--bridge is ignored: it applies only with both --listen and --url")
		}
		return serve.serve(a, cmd, target)
	}
}

// interceptTarget returns the target of a forward proxy. A host may be given as a URL.
func interceptTarget(flags *targetFlags, hosts []string, listen string, args []string) (proxy.Target, error) {
	target, err := flags.remote()
	if err != nil {
		return target, err
	}
	if listen == "" || len(args) > 0 || flags.url != "" {
		return target, flagerr.Errorf("intercept",
			"--intercept makes a forward proxy: give it --listen ADDR, and no --url or command")
	}
	for _, host := range hosts {
		if u, err := url.Parse(host); err == nil && u.Host != "" {
			host = u.Host
		}
		target.Intercept = append(target.Intercept, host)
	}
	return target, nil
}
