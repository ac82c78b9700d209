package main

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/replay"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/proxy"
)

func replayCommand(a *app) *cobra.Command {
	var (
		options replay.Options
		serve   serveFlags
	)
	cmd := &cobra.Command{
		Use:   "replay [flags] FILE…",
		Short: "Be the server of a recording, to test a client without the real one",
		Long: `Be the server of a recording, on stdio or with --listen, whichever transport it was recorded on. A request is matched by
its method and parameters. One that was never recorded gets an error that shows the nearest, and replay then exits 1.
Several recordings are taken as one.`,
		Example: `  mcpmitm --record run.jsonl -- node server.js     record once
  mcpmitm replay run.jsonl                         then give the client this command in place of the server's
  mcpmitm replay run.jsonl run-2.jsonl             a client that starts its server twice leaves two
  mcpmitm replay --listen 8080 run.jsonl.gz
  mcpmitm replay --ignore params.arguments.time --fault 'timeout tool=search' run.jsonl
  mcpmitm replay --as-delivered --speed 1 bug.jsonl`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("replay takes a recording; mcpmitm ls lists them")
			}
			if slices.Contains(args, "-") && serve.listen == "" {
				return errors.New("standard input cannot carry both the recording and the client; name a file, or add --listen")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			server, err := loadReplay(a, args, options)
			if err != nil {
				return err
			}
			target := proxy.Target{Open: func() (proxy.Conn, error) { return server.Open(), nil }, Own: true}
			serve.name = cmp.Or(serve.name, "replay")
			err = serve.serve(a, cmd, target)
			if misses := server.Misses(); err == nil && misses > 0 {
				a.log.Error().Int("misses", misses).Msgf("the recording had no answer for %s", human.Count(misses, "request"))
				return exitFindings
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&options.Ignore, "ignore", nil, "a `path` in a request that need not match, such as params.arguments.time (repeats)")
	flags.Float64Var(&options.Speed, "speed", 0, "keep the recorded timing, sped up by this `factor` (default: no waiting)")
	flags.StringVar(&options.Session, "session", "", "use only this `session` of the recording, such as s2 (default: all, earliest first)")
	flags.BoolVar(&options.AsDelivered, "as-delivered", false,
		"replay what the client got, with the effects of faults, instead of what the server sent")
	serve.add(flags)
	return cmd
}
