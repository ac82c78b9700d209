package main

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/again"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/arguments"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/host"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/sandbox"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/portability"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// auditFlags holds the flags of the commands that an audit is made of. One that both have is read into fuzz.
type auditFlags struct {
	toolFlags
	torture tortureFlags
	fuzz    fuzzFlags
	only    []string
	serial  bool
	scope   portability.Scope

	hostNames []string
	hosts     []auditHost
}

func auditCommand(a *app) *cobra.Command {
	f := &auditFlags{}
	cmd := &cobra.Command{
		Use:   "audit [flags] (-- COMMAND… | --url URL)",
		Short: "Run every safe test of a server, and give one verdict",
		Long: `Run every safe test of a server, and say whether it is fit for release, what to mend first, and what was not tested.

  basics    a handshake in each revision, the definitions, and a call of each safe tool
  auth      if the server needs credentials: no token, a junk token, and its OAuth metadata
  host      with --host: whether the calls of the basics also work in that agent
  torture   races, lost updates and leaks between sessions
  fuzz      input that crashes, hangs or confuses it
  gauntlet  requests that are repeated, respelled, cut off or cancelled

It calls only tools that are marked read-only or that a flag allows, and the default tools of --inc, --read, --set and --get.
The exit status is 0 if the server passed, 1 if it failed, and 2 if it could not be tested or the audit was cut short.`,
		Example: `  mcpmitm audit -- node server.js
  mcpmitm audit --from session.jsonl --for 5m -o audit.html -- node server.js
  mcpmitm audit --host codex --host gemini --only host -- node server.js
  mcpmitm audit --all-tools --sandbox -- ./server
  mcpmitm audit --url http://localhost:3000/mcp --bearer "$ALICE" --other-header "Authorization: Bearer $BOB"`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.audit(a, cmd, args) },
	}
	f.add(cmd.Flags())
	return cmd
}

func (f *auditFlags) add(flags *pflag.FlagSet) {
	t, z := &f.torture, &f.fuzz
	flags.Var(durationFlag(&z.For, 0), "for", "fuzz for this long, and run torture and the gauntlet in full (default: a quick audit)")
	flags.StringVar(&z.from, "from", "", "take real arguments from this `recording`")
	flags.StringSliceVar(&f.only, "only", nil, "after the basics, run only these `parts`: "+strings.Join(auditPartNames(), ", "))
	flags.StringSliceVar(&f.hostNames, "host", nil,
		"also try the server in this installed `host`: "+strings.Join(host.Names(), ", ")+", or the path of a host's file (repeats)")
	flags.StringSliceVar(&z.Only, "tool", nil, "call only the tools that match this `glob`, even if not read-only (repeats)")
	flags.StringVar(&t.Args, "args", "", "the arguments for one --tool, as `JSON`; {marker} becomes text unique to each call")
	z.addLimits(flags)
	t.addProbeInputs(flags)
	addScopeFlags(flags, &f.scope)
	flags.StringVar((*string)(&z.Revision), "revision", "", "speak only this `revision` (default: each in turn, then the newest)")
	flags.Var(durationFlag(&z.Timeout, 10*time.Second), "timeout", "limit for each handshake and call")
	flags.IntVar(&t.Concurrency, "concurrency", defaultBurst, "the `number` of calls or sessions at once")
	flags.BoolVar(&f.serial, "serial", false, "run the parts one after another, even if the server can run twice at once")
	flags.StringVar(&z.Corpus, "corpus", "", "save each finding in this `folder` (default: corpus in the state directory)")
	f.target.add(flags)
	f.run.add(flags)
	f.judge.add(flags)
}

// prepare has each part check its flags, before the server is touched.
func (f *auditFlags) prepare(a *app, cmd *cobra.Command, args []string) (proxy.Target, error) {
	for _, name := range f.only {
		if !slices.Contains(auditPartNames(), name) {
			return proxy.Target{}, flagerr.ValueErrorf("only", name, "unknown part %q; use %s", name, strings.Join(auditPartNames(), ", "))
		}
	}
	f.scope.Server = cmp.Or(f.scope.Server, f.target.entry.name)
	t, z := &f.torture, &f.fuzz
	z.toolFlags, t.toolFlags = f.toolFlags, f.toolFlags
	z.mode, z.phase = "all", "both"
	z.Runs = defaultRuns
	z.Quick = z.For == 0
	z.Concurrency = min(t.Concurrency, defaultInFlight)
	t.Scratch = z.Scratch // only one that the user named, as for torture alone
	target, err := z.prepare(a, cmd, args)
	if err != nil {
		return target, err
	}
	z.Arguments = cmp.Or(z.Arguments, &arguments.Source{})
	t.Quick = z.Quick
	t.Timeout, t.Revision = z.Timeout, z.Revision
	t.Tools, t.Skip, t.Arguments = z.Only, z.Skip, z.Arguments
	t.Corpus, t.allowHosts = z.Corpus, z.allowHosts
	return t.prepare(a, cmd, args)
}

func (f *auditFlags) audit(a *app, cmd *cobra.Command, args []string) error {
	target, err := f.prepare(a, cmd, args)
	if err != nil {
		return err
	}
	if err := f.findHosts(cmd.Context()); err != nil {
		return err
	}
	run := &auditRun{auditFlags: f, a: a, cmd: cmd, given: target, launched: target}
	if target.URL == "" {
		f.fuzz.StandIns, err = sandbox.NewStandIns()
		if err != nil {
			return err
		}
		defer f.fuzz.StandIns.Close()
		if err := f.fuzz.isolate(&run.launched); err != nil {
			return err
		}
	}
	if err := f.run.signIn.attach(a, cmd, &run.launched, ""); err != nil {
		return err
	}
	run.launched.SignIn = a.loggingFailures(run.launched.SignIn)
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	cmd.SetContext(ctx)
	outcomes, err := run.runParts(ctx)
	if err != nil {
		return err
	}
	least, _ := parseFailOn(f.judge.failOn) // prepare has checked it
	out := secret.Masked(a.secrets, run.basics.Join(outcomes, cmp.Or(least, wire.Error)))
	if out.Audit.Verdict != report.AuditIncomplete {
		return f.judge.emit(out)
	}
	a.log.Error().Msg("the audit is incomplete: " + out.Audit.Cause)
	return worstOf(f.judge.emit(out), exitFailed)
}

// commandFor returns the user's command as one of another name, with those of its flags that mean the same there.
func commandFor(name string, cmd *cobra.Command) again.Command {
	c := commandAgain(cmd, afterDash(cmd))
	c.Name = name
	flagsMu.Lock()
	defer flagsMu.Unlock()
	// The other command does not read the audit's section of the configuration file.
	for _, flag := range []string{"from", "tool", "args", "skip-tool", "all-tools", "sandbox", "fs-root", "allow-port", "allow-host",
		"inc", "read", "set", "get", "ttl", "revision", "timeout", "concurrency", "isolated"} {
		if settingsOf(cmd).Gave(flag) {
			c.Flags = append(flagAgain(cmd.Flags().Lookup(flag)), c.Flags...)
		}
	}
	other, _, _ := cmd.Root().Find([]string{name}) // it is one of ours
	c.Flags = slices.DeleteFunc(c.Flags, func(f again.Flag) bool { return other.Flag(f.Name) == nil })
	return c.Without("only", "host")
}
