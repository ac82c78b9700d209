package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/verify"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
)

type verifyFlags struct {
	toolFlags
	verify.Options
}

func verifyCommand(a *app) *cobra.Command {
	f := &verifyFlags{}
	cmd := &cobra.Command{
		Use:   "verify [flags] FILE… (-- COMMAND… | --url URL)",
		Short: "Be the client of a recording, and show how a server's answers differ",
		Long: `Be the client of a recording: repeat its handshake and its requests against a server, and show each place at which an
answer differs from the recorded one. Several recordings are taken as one.

The exit status is 1 if any answer differs. With --breaking, it is 1 only if the change breaks a client.

This runs the recorded tool calls again, for real: whatever they wrote, sent or deleted then, they do now.`,
		Example: `  mcpmitm verify run.jsonl -- node server.js
  mcpmitm verify run.jsonl --breaking -- node server.js
  mcpmitm verify run.jsonl --url http://localhost:3000/mcp --ignore result.serverInfo.version
  mcpmitm verify run.jsonl --shape --output verify.xml -- ./server`,
		Args: func(cmd *cobra.Command, _ []string) error {
			if len(beforeDash(cmd)) == 0 {
				return errors.New("verify takes a recording and then a server: mcpmitm verify FILE -- COMMAND, or FILE --url URL")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return f.verify(a, cmd, beforeDash(cmd)) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.Breaking, "breaking", false, "say what each change means, and fail only on one that breaks a client")
	flags.StringArrayVar(&f.Ignore, "ignore", nil, ignoreUsage)
	flags.BoolVar(&f.Shape, "shape", false, "compare types and keys, not values; a breaking change still counts")
	flags.StringVar(&f.Session, "session", "", "repeat only this `session` of the recording, such as s2 (default: each in turn)")
	flags.Var(durationFlag(&f.Timeout, 30*time.Second), "timeout", "wait for an answer this much longer than the slowest recorded one took")
	f.target.add(flags)
	f.judge.add(flags)
	f.run.add(flags)
	return cmd
}

func (f *verifyFlags) verify(a *app, cmd *cobra.Command, paths []string) error {
	target, err := f.server(a, cmd)
	if err != nil {
		return err
	}
	if f.Timeout <= 0 {
		return flagerr.Errorf("timeout", "--timeout must be above zero")
	}
	if err := f.judge.validateRun(f.run.noRecord); err != nil {
		return err
	}
	f.Secrets = a.secrets
	a.pointToSiblings(paths)
	verifier, err := loadRecordings(a, paths, func(r *transcript.Recordings) (*verify.Verifier, error) {
		return verify.Load(r, f.Options)
	})
	if err != nil {
		return err
	}
	var result *report.Verification
	err = f.runAndReport(a, cmd, target, tool{
		run: func(ctx context.Context, on *rig.Rig) (err error) {
			result, err = verifier.Run(ctx, func() (driver.Conn, error) { return on.Dial(nil) })
			return err
		},
		complete: func(r *report.Report) { verifier.Complete(r, result) },
	})
	// With --breaking, findings decide the status only if --fail-on asks for that.
	if errors.Is(err, exitFindings) && f.Breaking && !result.Breaks() && !cmd.Flags().Changed("fail-on") {
		err = nil
	}
	if err == nil && result.IsEmpty() {
		return errors.New("too little was compared to tell; record a client that lists and calls tools, or ignore less")
	}
	return err
}
