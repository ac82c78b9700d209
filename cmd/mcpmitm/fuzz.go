package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/again"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/corpus"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/sandbox"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/fuzz"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

type fuzzFlags struct {
	target targetFlags
	run    runFlags
	judge  judgeFlags
	fuzz.Options
	mode, phase, from, saved string
	dryRun, sandbox          bool
	allowHosts, ports        []string
}

func fuzzCommand(a *app) *cobra.Command {
	f := &fuzzFlags{}
	cmd := &cobra.Command{
		Use:   "fuzz [flags] (-- COMMAND… | --url URL)",
		Short: "Find the input that crashes, hangs or confuses a server",
		Long: `Sends a server input made from its own schemas, finds what crashes, hangs or confuses it, and hands back the smallest
such input. It calls only tools that are marked read-only, unless --tool or --all-tools says otherwise.`,
		Example: `  mcpmitm fuzz -- node server.js
  mcpmitm fuzz --dry-run --runs 5 -- node server.js
  mcpmitm fuzz --all-tools --sandbox --for 5m -- ./server
  mcpmitm fuzz --mode tools --tool search --from session.jsonl --url http://localhost:3000/mcp`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.fuzz(a, cmd, args) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.mode, "mode", "all", "`what` to fuzz: tools, protocol or all")
	flags.StringVar(&f.phase, "phase", "both", "the `kind` of input: realistic, aggressive or both")
	flags.IntVar(&f.Runs, "runs", 200, "the `number` of inputs for each tool and each type of message")
	flags.Var(durationFlag(&f.For, 0), "for", "go on for this long; with --runs, until either is reached")
	flags.IntVar(&f.Concurrency, "concurrency", 5, "the `number` of calls in flight")
	flags.Var(durationFlag(&f.Timeout, 10*time.Second), "timeout", "a call that takes longer hangs")
	flags.StringVar((*string)(&f.Revision), "revision", "", "speak this `revision` (default: the newest that the server does)")
	flags.StringVar(&f.from, "from", "", "also mutate the calls in this `recording`")
	flags.StringVar(&f.saved, "case", "", "only run the finding that is saved in this `file` again")
	flags.StringVar(&f.Corpus, "corpus", "", "save each finding in this `folder` (default: corpus in the state directory)")
	flags.StringSliceVar(&f.Only, "tool", nil, "call only the tools that match this `glob`, even if not read-only (repeats)")
	flags.StringSliceVar(&f.Skip, "skip-tool", nil, "never call the tools that match this `glob` (repeats)")
	flags.BoolVar(&f.AllTools, "all-tools", false, "also call tools that are not marked read-only")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print what would be sent; the server gets only the handshake and list requests")
	flags.BoolVar(&f.sandbox, "sandbox", false, "let the server write only in the scratch folder, and use no TCP (Linux 6.7)")
	flags.StringVar(&f.Scratch, "fs-root", "", "the scratch `folder`, in which generated paths lie (default: a temporary one)")
	flags.StringSliceVar(&f.ports, "allow-port", nil, "let a sandboxed server use this TCP `port` (repeats)")
	flags.StringSliceVar(&f.allowHosts, "allow-host", nil, "a `host`, not this machine, that is yours to test")
	f.target.add(flags)
	f.run.add(flags)
	f.judge.add(flags)
	return cmd
}

// check finds flags that make no sense, alone or together.
func (f *fuzzFlags) check(cmd *cobra.Command, target proxy.Target) error {
	f.Tools, f.Protocol = f.mode == "tools" || f.mode == "all", f.mode == "protocol" || f.mode == "all"
	f.Realistic, f.Aggressive = f.phase == "realistic" || f.phase == "both", f.phase == "aggressive" || f.phase == "both"
	_, badPort := parsePorts(f.ports)
	switch {
	case !f.Tools && !f.Protocol:
		return fmt.Errorf("unknown --mode %q; use tools, protocol or all", f.mode)
	case !f.Realistic && !f.Aggressive:
		return fmt.Errorf("unknown --phase %q; use realistic, aggressive or both", f.phase)
	case f.Runs < 1:
		return errors.New("--runs must be 1 or more")
	case f.Concurrency < 1:
		return errors.New("--concurrency must be 1 or more")
	case f.Timeout <= 0:
		return errors.New("--timeout must be above zero")
	case f.For <= 0 && cmd.Flags().Changed("for"):
		return errors.New("--for must be above zero")
	case f.Revision != "" && !f.Revision.Known():
		return fmt.Errorf("unknown --revision %q; use one of %v", f.Revision, wire.Revisions())
	case f.saved != "" && f.dryRun:
		return errors.New("--case and --dry-run do not go together; the file itself shows what would be sent")
	case len(f.ports) > 0 && !f.sandbox:
		return errors.New("--allow-port restricts nothing by itself; add --sandbox")
	case f.sandbox && target.URL != "":
		return errors.New("--sandbox can only confine a server that is started here; give its command instead of --url")
	case f.sandbox:
		return cmp.Or(badPort, sandbox.Available())
	}
	return nil
}

// prepare does all that can fail before the server is touched.
func (f *fuzzFlags) prepare(cmd *cobra.Command, args []string) (target proxy.Target, err error) {
	if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
		return target, fmt.Errorf("unexpected %q; put -- before the server's command, or --url before its address", secret.MaskURL(args[0]))
	}
	target, err = f.target.target(cmd, args)
	if err != nil {
		return target, err
	}
	if err = cmp.Or(f.check(cmd, target), requireLoopback(target.URL, f.allowHosts), f.judge.validate()); err != nil {
		return target, err
	}
	if f.For > 0 && !f.dryRun && !cmd.Flags().Changed("runs") {
		f.Runs = 0
	}
	f.Target, f.Allow = wire.Target{Command: secret.MaskCommand(target.Command), URL: secret.MaskURL(target.URL)}, f.run.allow
	if target.URL != "" {
		f.Credentials = settingsOf(cmd).Credentials
	}
	if f.from != "" && f.saved == "" {
		f.Recorded, err = fuzz.ReadRecording(f.from)
		if err != nil {
			return target, err
		}
	}
	if f.Corpus == "" {
		f.Corpus, err = stateDir()
		f.Corpus = filepath.Join(f.Corpus, "corpus")
	} else {
		err = corpus.Prepare(f.Corpus)
	}
	if err == nil {
		f.Scratch, err = sandbox.Scratch(f.Scratch)
	}
	return target, err
}

// surround gives a server that is started here its stand-ins and its sandbox.
func (f *fuzzFlags) surround(t *proxy.Target) (err error) {
	f.StandIns, err = sandbox.NewStandIns()
	if err != nil {
		return err
	}
	if t.Env == nil {
		t.Env = os.Environ()
	}
	t.Env = f.StandIns.Env(t.Env)
	if f.sandbox {
		return confine(t, f.Scratch, f.StandIns.Log(), f.ports)
	}
	return nil
}

func (f *fuzzFlags) fuzz(a *app, cmd *cobra.Command, args []string) error {
	target, err := f.prepare(cmd, args)
	var saved corpus.Case
	if err == nil && f.saved != "" {
		saved, err = corpus.Load(f.saved)
		if err == nil && saved.Command != "fuzz" {
			err = fmt.Errorf("%s was saved by %s; run the command that is in it", f.saved, saved.Command)
		}
	}
	if err != nil {
		return err
	}
	name := nameOf(target)
	if target.URL == "" {
		if err := f.surround(&target); err != nil {
			return err
		}
		defer f.StandIns.Close()
	}
	f.run.noRecord = f.run.noRecord || f.dryRun && f.run.record == ""
	f.Log = a.log
	fuzzer := fuzz.New(f.Options)
	r, err := f.run.start(a, cmd, target, func(o *proxy.Options) {
		o.OnEvent, o.Name = fuzzer.Observe, name
		for _, c := range f.Credentials {
			o.SecretHeaders = slices.AppendSeq(o.SecretHeaders, maps.Keys(c.Header))
		}
	})
	if err != nil {
		return err
	}
	fuzzer.Seed, fuzzer.Again = r.Seed, func(savedAt string) string { return f.again(commandAgain(cmd, args), r.Seed, savedAt) }
	pipeline := fuzz.Pipeline{Sync: r.Sync, Report: r.Report, Dial: func(h http.Header) (driver.Conn, error) { return r.Dial(h) }}
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	if f.saved == "" {
		a.log.Info().Uint64("seed", r.Seed).Msgf("fuzzing with --seed %d", r.Seed)
	}
	meter := a.startProgress()
	fuzzer.Progress = meter.Update
	switch {
	case f.dryRun:
		err = fuzzer.DryRun(ctx, pipeline, os.Stdout)
	case f.saved != "":
		err = fuzzer.Replay(ctx, pipeline, saved, f.saved)
	default:
		err = fuzzer.Run(ctx, pipeline)
	}
	meter.Stop()
	summary := r.finish()
	out := &report.Report{
		Command: "fuzz", Target: display.Target(f.Target), Messages: summary.Messages, Silenced: summary.Silenced,
		Notes: summary.Unseen, Findings: summary.Findings, Faults: summary.Faults,
	}
	if r.Recording != "" {
		out.Recordings = []string{r.Recording}
	}
	fuzzer.Complete(out)
	out.Safety.Sandbox, out.Safety.Ports = f.sandbox, f.ports
	return f.conclude(a, out, err, ctx.Err() != nil)
}

// conclude reports what was found, even by a run that could not finish.
func (f *fuzzFlags) conclude(a *app, out *report.Report, stopped error, interrupted bool) error {
	calls := 0
	for _, t := range out.Tools {
		calls += t.Calls
	}
	if f.dryRun && stopped == nil {
		for _, line := range out.Safety.Lines() {
			a.log.Info().Msg(line)
		}
	}
	if f.dryRun || stopped != nil && calls == 0 {
		return stopped
	}
	if stopped != nil {
		out.Notes = append(out.Notes, "the run ended early: "+stopped.Error())
	}
	if err := f.judge.emit(out); err != nil || stopped == nil && !interrupted {
		return err
	}
	return exitFailed
}

// again returns the command that runs a saved finding again, or with no file the whole run.
func (f *fuzzFlags) again(c again.Command, seed uint64, savedAt string) string {
	if savedAt == "" {
		return c.With("seed", fmt.Sprint(seed)).String()
	}
	if whole, err := filepath.Abs(savedAt); err == nil {
		savedAt = whole
	}
	return c.Without("mode", "phase", "runs", "for", "from", "revision").With("case", savedAt).String()
}
