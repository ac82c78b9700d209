package main

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/arguments"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/sandbox"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/fuzz"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The defaults of --runs and --concurrency.
const (
	defaultRuns     = 200
	defaultInFlight = 5
)

type fuzzFlags struct {
	toolFlags
	fuzz.Options
	mode, phase, from, saved string
	dryRun                   bool
	allowHosts               []string
}

func fuzzCommand(a *app) *cobra.Command {
	f := &fuzzFlags{}
	cmd := &cobra.Command{
		Use:   "fuzz [flags] (-- COMMAND… | --url URL)",
		Short: "Find the input that crashes, hangs or confuses a server",
		Long: `Generate input from a server's own schemas, and find the smallest input that crashes, hangs or confuses it.
Only tools that are marked read-only are called, unless --tool or --all-tools says otherwise.`,
		Example: `  mcpmitm fuzz -- node server.js
  mcpmitm fuzz --dry-run --runs 5 -- node server.js
  mcpmitm fuzz --all-tools --sandbox --for 5m -- ./server
  mcpmitm fuzz --mode tools --tool search --from session.jsonl --url http://localhost:3000/mcp`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.fuzz(a, cmd, args) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.mode, "mode", "all", "`what` to fuzz: tools, protocol or all")
	flags.StringVar(&f.phase, "phase", "both", "the `kind` of input: realistic, aggressive or both")
	flags.IntVar(&f.Runs, "runs", defaultRuns, "the `number` of inputs for each tool and each type of message")
	flags.Var(durationFlag(&f.For, 0), "for", "go on for this long; with --runs, until either is reached")
	flags.BoolVar(&f.Quick, "quick", false, "stop after about 8 seconds, and leave out the inputs that take long")
	flags.IntVar(&f.Concurrency, "concurrency", defaultInFlight, "the `number` of calls in flight")
	flags.Var(durationFlag(&f.Timeout, 10*time.Second), "timeout", "count a call that takes longer than this as a hang")
	flags.StringVar((*string)(&f.Revision), "revision", "", "speak this `revision` (default: the newest that the server speaks)")
	flags.StringVar(&f.from, "from", "", "start most inputs from the calls in this `recording`")
	flags.StringVar(&f.saved, "case", "", "send only the input of the finding that is saved in this `file`")
	flags.StringVar(&f.Corpus, "corpus", "", "save each finding in this `folder` (default: corpus in the state directory)")
	flags.StringSliceVar(&f.Only, "tool", nil, "call only the tools that match this `glob`, even if not read-only (repeats)")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print what would be sent; the server gets only the handshake and list requests")
	f.addLimits(flags)
	f.target.add(flags)
	f.run.add(flags)
	f.judge.add(flags)
	return cmd
}

// addLimits adds the flags that say what may be called, and what the server may reach.
func (f *fuzzFlags) addLimits(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.Skip, "skip-tool", nil, "never call the tools that match this `glob` (repeats)")
	flags.BoolVar(&f.AllTools, "all-tools", false, "also call tools that are not marked read-only")
	flags.BoolVar(&f.Sandbox, "sandbox", false, "let the server write only in the scratch folder, and use no TCP (Linux 6.7)")
	flags.StringVar(&f.Scratch, "fs-root", "", "the scratch `folder`, in which generated paths lie (default: one in the temporary folder)")
	flags.StringSliceVar(&f.Ports, "allow-port", nil, "let a sandboxed server use this TCP `port` (repeats)")
	flags.StringSliceVar(&f.allowHosts, "allow-host", nil, "allow a --url on this `host`, which is not loopback (repeats)")
}

// check finds flags that make no sense, alone or together.
func (f *fuzzFlags) check(cmd *cobra.Command, target proxy.Target) error {
	_, badPort := parsePorts(f.Ports)
	switch {
	case !f.Tools && !f.Protocol:
		return flagerr.Errorf("mode", "unknown --mode %q; use tools, protocol or all", f.mode)
	case !f.Realistic && !f.Aggressive:
		return flagerr.Errorf("phase", "unknown --phase %q; use realistic, aggressive or both", f.phase)
	case f.Runs < 1:
		return flagerr.Errorf("runs", "--runs must be 1 or more")
	case f.Concurrency < 1:
		return flagerr.Errorf("concurrency", "--concurrency must be 1 or more")
	case f.Timeout <= 0:
		return flagerr.Errorf("timeout", "--timeout must be above zero")
	case f.For <= 0 && cmd.Flags().Changed("for"):
		return flagerr.Errorf("for", "--for must be above zero")
	case f.Revision != "" && !f.Revision.Known():
		return flagerr.Errorf("revision", "unknown --revision %q; use one of %v", f.Revision, wire.Revisions())
	case f.saved != "" && f.dryRun:
		return flagerr.Errorf("case", "--case and --dry-run do not go together; the file itself shows what would be sent")
	case len(f.Ports) > 0 && !f.Sandbox:
		return flagerr.Errorf("allow-port", "--allow-port restricts nothing by itself; add --sandbox")
	case f.Sandbox && target.URL != "":
		return flagerr.Errorf("sandbox",
			"--sandbox can only confine a server that is started here; give its command instead of --url")
	case f.Sandbox:
		return cmp.Or(badPort, sandbox.Available())
	}
	return nil
}

// prepare does all that can fail before the server is touched.
func (f *fuzzFlags) prepare(a *app, cmd *cobra.Command, args []string) (target proxy.Target, err error) {
	target, err = f.serverOnly(a, cmd, args)
	if err != nil {
		return target, err
	}
	f.Tools = f.mode == "tools" || f.mode == "all"
	f.Protocol = f.mode == "protocol" || f.mode == "all"
	f.Realistic = f.phase == "realistic" || f.phase == "both"
	f.Aggressive = f.phase == "aggressive" || f.phase == "both"
	if err := cmp.Or(f.check(cmd, target), requireLoopback(target.URL, f.allowHosts), f.judge.validateRun(f.run.noRecord)); err != nil {
		return target, err
	}
	if f.For > 0 && !f.dryRun && !cmd.Flags().Changed("runs") {
		f.Runs = 0
	}
	f.Allow = f.run.allow
	if target.URL != "" {
		for _, c := range settingsOf(cmd).Credentials {
			f.Credentials = append(f.Credentials, fuzz.Credential(c))
		}
	}
	switch {
	case f.saved != "":
		f.Saved, err = fuzz.LoadSaved(f.saved)
	case f.from != "":
		f.Arguments, err = arguments.Read(f.from)
	}
	if err != nil {
		return target, err
	}
	f.Corpus, err = corpusDir(f.Corpus)
	if err != nil {
		return target, err
	}
	f.Scratch, err = sandbox.Scratch(f.Scratch)
	return target, err
}

// isolate gives a server that is started here its stand-ins and its sandbox.
func (f *fuzzFlags) isolate(t *proxy.Target) error {
	if t.Env == nil {
		t.Env = os.Environ()
	}
	t.Env = f.StandIns.Env(t.Env)
	if f.Sandbox {
		return confine(t, f.Scratch, f.StandIns.Log(), f.Ports)
	}
	return nil
}

func (f *fuzzFlags) fuzz(a *app, cmd *cobra.Command, args []string) error {
	target, err := f.prepare(a, cmd, args)
	if err != nil {
		return err
	}
	launched := target // reports and saved findings name the target as the user gave it
	if target.URL == "" {
		f.StandIns, err = sandbox.NewStandIns()
		if err != nil {
			return err
		}
		defer f.StandIns.Close()
		if err := f.isolate(&launched); err != nil {
			return err
		}
	}
	f.Log = a.log
	fuzzer := fuzz.New(f.Options)
	t := tool{
		configure: func(o *proxy.Options) {
			launched.SignIn = o.Target.SignIn
			o.Target = launched
			fuzzer.Configure(o)
		},
		run: func(ctx context.Context, on *rig.Rig) error {
			meter := a.startProgress()
			defer meter.Stop()
			fuzzer.Progress = meter.Update
			return fuzzer.Run(ctx, on)
		},
		complete: fuzzer.Complete,
	}
	if !f.dryRun {
		return f.runAndReport(a, cmd, target, t)
	}
	fuzzer.DryRun = a.secrets.Writer(os.Stdout)
	if f.run.record == "" {
		f.run.noRecord = true
	}
	_, err = f.runTool(a, cmd, target, t)
	return err
}
