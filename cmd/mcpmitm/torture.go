package main

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/corpus"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/torture"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

type tortureFlags struct {
	target targetFlags
	run    runFlags
	judge  judgeFlags
	torture.Options
	otherHeaders, allowHosts []string
	corpus                   string
}

func tortureCommand(a *app) *cobra.Command {
	f := &tortureFlags{}
	long := "Drives a server to provoke the bugs that only show under concurrency or between sessions. It calls only tools that\n" +
		"are marked read-only, that a flag names, or that have a probe's default name.\n\nProbes:\n"
	for _, p := range torture.Probes {
		long += fmt.Sprintf("  %-10s %s\n", p.Name, p.Does)
	}
	cmd := &cobra.Command{
		Use:   "torture [flags] (-- COMMAND… | --url URL)",
		Short: "Provoke a server's races, lost updates and leaks between sessions",
		Long:  strings.TrimSpace(long),
		Example: `  mcpmitm torture -- node server.js
  mcpmitm torture -- mcpmitm demo server --bug lost-update
  mcpmitm torture --probe parallel --tool search --args '{"query":"{marker}"}' -- ./server
  mcpmitm torture --url http://localhost:3000/mcp --bearer "$ALICE" --other-header "Authorization: Bearer $BOB"`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.torture(a, cmd, args) },
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&f.Probes, "probe", nil, "run only the probes with these `names` (default: all that apply)")
	flags.IntVar(&f.Concurrency, "concurrency", 32, "the `number` of calls or sessions at once")
	flags.Var(durationFlag(&f.Timeout, 10*time.Second), "timeout", "limit for each call; a probe has four times as long")
	flags.StringVar((*string)(&f.Revision), "revision", "", "speak only this `revision` (default: whichever suits each probe)")
	flags.StringSliceVar(&f.Tools, "tool", nil, "call the tools with these `names`, even if not read-only (default: all read-only ones)")
	flags.StringVar(&f.Args, "args", "", "the arguments for --tool, as `JSON`; {marker} becomes text unique to each call")
	flags.StringVar(&f.Inc, "inc", "", "the `'tool [JSON]'` that adds one to a counter (default counter_inc)")
	flags.StringVar(&f.Read, "read", "", "the `'tool [JSON]'` that reads that counter (default counter_get)")
	flags.StringVar(&f.Set, "set", "", "the `'tool [JSON]'` that stores {marker} under {key} in a session (default session_set)")
	flags.StringVar(&f.Get, "get", "", "the `'tool [JSON]'` that reads {key} back (default session_get)")
	flags.StringArrayVar(&f.otherHeaders, "other-header", nil, "a `'Name: value'` header that makes a request another user's (repeats)")
	flags.Var(durationFlag(&f.TTL, 0), "ttl", "how long the server keeps an idle session; checks that it then expires")
	flags.StringVar(&f.corpus, "corpus", "", "save each finding in this `folder` (default: corpus in the state directory)")
	flags.StringSliceVar(&f.allowHosts, "allow-host", nil, "a `host`, not this machine, that is yours to test")
	f.target.add(flags)
	f.run.add(flags)
	f.judge.add(flags)
	return cmd
}

// prepare checks all that can be checked before the server is touched.
func (f *tortureFlags) prepare(cmd *cobra.Command, args []string) (target proxy.Target, err error) {
	if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
		return target, fmt.Errorf("unexpected %q; put -- before the server's command, or --url before its address", secret.MaskURL(args[0]))
	}
	target, err = f.target.target(cmd, args)
	if err != nil {
		return target, err
	}
	f.OtherHeader, err = parseHeaders("--other-header", f.otherHeaders)
	if err != nil {
		return target, err
	}
	f.URL, f.Grace, f.Allow = target.URL, max(f.run.grace, time.Millisecond), f.run.allow
	if err := cmp.Or(requireLoopback(target.URL, f.allowHosts), f.judge.validate(), f.Validate(target.Header)); err != nil {
		return target, err
	}
	if f.corpus != "" {
		return target, corpus.Prepare(f.corpus)
	}
	dir, err := stateDir()
	f.corpus = filepath.Join(dir, "corpus")
	return target, err
}

func (f *tortureFlags) torture(a *app, cmd *cobra.Command, args []string) error {
	target, err := f.prepare(cmd, args)
	if err != nil {
		return err
	}
	runner := torture.New(f.Options)
	r, err := f.run.start(a, cmd, target, func(o *proxy.Options) {
		o.OnEvent, o.SecretHeaders = runner.Observe, slices.Collect(maps.Keys(f.OtherHeader))
		o.MaxSessions = max(proxy.DefaultMaxSessions, 8*f.Concurrency)
	})
	if err != nil {
		return err
	}
	masked := wire.Target{Command: secret.MaskCommand(target.Command), URL: secret.MaskURL(target.URL)}
	commands := map[string]string{} // by the message of the finding that each shows again
	runner.Seed = r.Seed
	runner.OnProbe = func(p report.Probe) { a.log.Info().Str("probe", p.Name).Msg(p.String()) }
	runner.OnFinding = func(c corpus.Case) {
		c.Command, c.Time, c.Target, c.Transport, c.Seed = "torture", time.Now().UTC(), masked, transportOf(target), r.Seed
		c.Finding.Command, c.Finding.Recording = commandAgain(cmd, args).With("seed", fmt.Sprint(c.Seed)).With("probe", c.Probe).String(), r.Recording
		commands[c.Finding.Message] = c.Finding.Command
		if len(f.run.redact) > 0 {
			c.Calls, c.Finding.Excerpt = nil, "" // the recording has them, redacted
		}
		if path, err := corpus.Save(f.corpus, c); err != nil {
			a.log.Warn().Msg(err.Error())
		} else {
			a.log.Info().Str("path", path).Msg("  saved as " + path)
		}
		a.log.Info().Str("command", c.Finding.Command).Msg("  again: " + c.Finding.Command)
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	probes, err := runner.Run(ctx, r.Proxy)
	summary := r.finish()
	if err != nil {
		return err
	}
	out := &report.Report{
		Command: "torture", Target: display.Target(masked), Messages: summary.Messages, Silenced: summary.Silenced,
		Notes: summary.Unseen, Findings: summary.Findings, Faults: summary.Faults, Probes: probes,
	}
	if r.Recording != "" {
		out.Recordings = []string{r.Recording}
	}
	for i := range out.Findings {
		out.Findings[i].Command = commands[out.Findings[i].Message]
	}
	if ctx.Err() != nil {
		out.Notes = append(out.Notes, "the run was interrupted, so not every probe ran")
	}
	if err := f.judge.emit(out); err != nil || ctx.Err() == nil {
		return err
	}
	return exitFailed
}
