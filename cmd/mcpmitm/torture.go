package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/arguments"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/sandbox"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/torture"
	"github.com/mcpmitm/mcpmitm/proxy"
)

// defaultBurst is the default of --concurrency.
const defaultBurst = 32

type tortureFlags struct {
	toolFlags
	torture.Options
	from                     string
	otherHeaders, allowHosts []string
}

func tortureCommand(a *app) *cobra.Command {
	f := &tortureFlags{}
	long := "Provoke the bugs that show only under concurrency or between sessions. A tool is called only if it is marked\n" +
		"read-only, if a flag names it, or if it is a default of --inc, --read, --set or --get.\n\nProbes:\n"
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
  mcpmitm torture --quick --from session.jsonl -- ./server
  mcpmitm torture --url http://localhost:3000/mcp --bearer "$ALICE" --other-header "Authorization: Bearer $BOB"`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.torture(a, cmd, args) },
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&f.Probes, "probe", nil, "run only the probes with these `names` (default: all that apply)")
	flags.BoolVar(&f.Quick, "quick", false, "make fewer rounds, and leave out long waits")
	flags.IntVar(&f.Concurrency, "concurrency", defaultBurst, "the `number` of calls or sessions at once")
	flags.Var(durationFlag(&f.Timeout, 10*time.Second), "timeout", "limit for each call; a probe has four times as long")
	flags.StringVar((*string)(&f.Revision), "revision", "", "speak only this `revision` (default: whichever suits each probe)")
	flags.StringSliceVar(&f.Tools, "tool", nil, "call the tools with these `names`, even if not read-only (default: all read-only ones)")
	flags.StringSliceVar(&f.Skip, "skip-tool", nil, "never call the tools that match this `glob` (repeats)")
	flags.StringVar(&f.Args, "args", "", "the arguments for --tool, as `JSON`; {marker} becomes text unique to each call")
	flags.StringVar(&f.from, "from", "", "take real arguments from the calls in this `recording`")
	flags.StringVar(&f.Scratch, "fs-root", "", "a scratch `folder`, in which the paths in arguments may lie")
	f.addProbeInputs(flags)
	flags.StringVar(&f.Corpus, "corpus", "", "save each finding in this `folder` (default: corpus in the state directory)")
	flags.StringSliceVar(&f.allowHosts, "allow-host", nil, "allow a --url on this `host`, which is not loopback (repeats)")
	f.target.add(flags)
	f.run.add(flags)
	f.judge.add(flags)
	return cmd
}

// addProbeInputs adds the flags without which some probes cannot run.
func (f *tortureFlags) addProbeInputs(flags *pflag.FlagSet) {
	flags.StringVar(&f.Inc, "inc", "", "the `'tool [JSON]'` that adds one to a counter (default counter_inc)")
	flags.StringVar(&f.Read, "read", "", "the `'tool [JSON]'` that reads that counter (default counter_get)")
	flags.StringVar(&f.Set, "set", "", "the `'tool [JSON]'` that stores {marker} under {key}, for writes and leak (default session_set)")
	flags.StringVar(&f.Get, "get", "", "the `'tool [JSON]'` that reads {key} back (default session_get)")
	flags.StringArrayVar(&f.otherHeaders, "other-header", nil, "a `'Name: value'` header that makes a request another user's (repeats)")
	flags.Var(durationFlag(&f.TTL, 0), "ttl", "check that an idle session expires after this long")
}

// prepare checks all that can be checked before the server is touched.
func (f *tortureFlags) prepare(a *app, cmd *cobra.Command, args []string) (target proxy.Target, err error) {
	target, err = f.serverOnly(a, cmd, args)
	if err != nil {
		return target, err
	}
	f.OtherHeader, err = parseHeaders("--other-header", f.otherHeaders)
	if err != nil {
		return target, err
	}
	f.URL = target.URL
	f.Grace = max(f.run.grace, time.Millisecond)
	f.Redacted = len(f.run.redact) > 0
	if err := cmp.Or(requireLoopback(target.URL, f.allowHosts), f.judge.validateRun(f.run.noRecord), f.Validate(target.Header)); err != nil {
		return target, err
	}
	if f.from != "" {
		f.Arguments, err = arguments.Read(f.from)
		if err != nil {
			return target, err
		}
	}
	if f.Scratch != "" {
		f.Scratch, err = sandbox.Scratch(f.Scratch)
		if err != nil {
			return target, err
		}
	}
	f.Corpus, err = corpusDir(f.Corpus)
	return target, err
}

func (f *tortureFlags) torture(a *app, cmd *cobra.Command, args []string) error {
	target, err := f.prepare(a, cmd, args)
	if err != nil {
		return err
	}
	f.Log = a.log
	runner := torture.New(f.Options)
	return f.runAndReport(a, cmd, target, tool{configure: runner.Configure, run: runner.Run, complete: runner.Complete})
}
