package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/stage"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/run"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/procgroup"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// hostTimeLimit ends a host that hangs, since nobody wrote it to be run in a test.
const hostTimeLimit = 5 * time.Minute

type runCommandFlags struct {
	stageFlags
	run   runFlags
	judge judgeFlags
	oauth bool
	limit time.Duration
}

func runCommand(a *app) *cobra.Command {
	var f runCommandFlags
	cmd := &cobra.Command{
		Use:   "run (--server 'CMD' | --url URL | --replay FILE…) (-- CLIENT… | --host NAME)",
		Short: "Run a client, an agent or a test suite once, for one recording and one report",
		Long: `Run a client once, record its traffic, and report what went wrong. In the client's command, {server} becomes an executable
to start as its stdio server, and {url} becomes the server's HTTP address. They are also in GAUNTLET_SERVER and GAUNTLET_URL.

With --call, an agent needs no API key: a scripted model asks it for those calls. The model's address is in {model},
OPENAI_BASE_URL, ANTHROPIC_BASE_URL and GOOGLE_GEMINI_BASE_URL. With --host, an installed agent is the client, and runs in a
temporary home. In both cases the practice server is used if you name no other.

The exit status is 1 if the client failed, a finding reached --fail-on or a replay had no answer. It is 2 if the run was
interrupted or tested next to nothing.`,
		Example: `  mcpmitm run --server 'node server.js' -- python client.py {server}
  mcpmitm run --server './server' --record suite.jsonl -- pytest
  mcpmitm run --replay suite.jsonl --fault 'timeout tool=search' -- pytest
  mcpmitm run --server './server' --call 'search {"query":"x"}' -- node agent.js {server}
  mcpmitm run --host gemini`,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.runClient(a, cmd) },
	}
	flags := cmd.Flags()
	f.add(flags)
	flags.BoolVar(&f.oauth, "oauth", false, "make the client sign in at {url}, with the practice authorization server")
	flags.Var(durationFlag(&f.limit, 0), "time-limit", "stop the client after this long (default: never, or 5m for a host)")
	f.run.add(flags)
	f.judge.add(flags)
	return cmd
}

func (f *runCommandFlags) runClient(a *app, cmd *cobra.Command) error {
	if err := cmp.Or(f.readClient(cmd), f.judge.validateRun(f.run.noRecord)); err != nil {
		return err
	}
	a.secrets.AddEnvironment(os.Environ())
	a.warnIfMasked("the client's command", f.client...)
	target, err := f.chooseTarget(a)
	if _, notStarted := errors.AsType[*procgroup.StartError](err); notStarted {
		return f.reportFailedStart(a, cmd, target, err)
	}
	if err != nil {
		return err
	}
	config, err := f.config(a, cmd, target)
	if err != nil {
		return err
	}
	if f.replayed != nil {
		f.run.name = "replay"
	}
	f.expectTransport(config.Stage.Agent)
	f.run.behindHTTP = f.oauth
	target.Stderr = a.stderr // for clients on HTTP; {server} has a stderr of its own
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, unlessNohup(passedSignals...)...)
	config.Signals = signals
	var played *run.Run
	r, err := f.run.start(a, cmd, target, func(o proxy.Options) (_ *proxy.Proxy, err error) {
		played, err = run.Open(config, o)
		if err != nil {
			return nil, err
		}
		return played.Proxy, nil
	})
	if err != nil {
		return err
	}
	result, err := played.Play(cmd.Context())
	if err != nil {
		r.discard()
		return err
	}
	return f.conclude(a, f.report(cmd, r, target, result), result)
}

// reportFailedStart does not start the client, which could only fail in words of its own.
func (f *runCommandFlags) reportFailedStart(a *app, cmd *cobra.Command, target proxy.Target, cause error) error {
	r := f.run.recordFailedStart(a, cmd, target)
	if r == nil {
		return cause
	}
	summary := r.Close()
	out := r.report(cmd, target, summary)
	out.Accounts = summary.Accounts
	out.AddNotTested(wire.NotTested{What: "the client", Why: "it was not started, since its server cannot be"})
	a.stderr.Flush()
	if err := f.judge.emit(secret.Masked(a.secrets, out)); err != nil && !errors.Is(err, exitFindings) {
		return err
	}
	return cause
}

func (f *runCommandFlags) config(a *app, cmd *cobra.Command, target proxy.Target) (run.Config, error) {
	c := run.Config{
		Name: human.ShellJoin(secret.MaskCommand(f.client)...), Limit: f.limit,
		Client: stage.Client{Command: f.client, Env: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr},
	}
	c.Client.AtTerminal = f.host == "" && isTerminal(os.Stdin)
	if f.judge.needsStdout() {
		c.Client.Stdout = os.Stderr
	}
	agent, err := f.chooseAgent(cmd.Context(), a, f.oauth || target.URL != "")
	if err != nil {
		return c, err
	}
	if agent.Host != nil {
		c.Name = f.hostVersion.String()
		c.Limit = cmp.Or(c.Limit, hostTimeLimit)
	}
	self, err := os.Executable()
	c.Stage = stage.Config{Self: self, OAuth: f.oauth, Agent: agent}
	return c, err
}

// expectTransport says what the client will speak, as far as can be told before it starts.
func (f *runCommandFlags) expectTransport(agent stage.Agent) {
	switch {
	case agent.OverHTTP, f.oauth, f.clientHas("{url}"):
		f.run.client = wire.HTTP
	case f.host != "", f.clientHas("{server}"):
		f.run.client = wire.Stdio
	default:
		f.run.client = wire.Stdio
		f.run.mayBeHTTP = true
	}
}

func (f *runCommandFlags) report(cmd *cobra.Command, r *proxyRun, target proxy.Target, result *run.Result) *report.Report {
	out := r.report(cmd, target, r.finish())
	out.Accounts = result.Summary.Accounts
	out.Host = f.hostVersion
	out.Clients = report.Clients{result.Client}
	if f.replayed != nil {
		out.Target = "replay of " + strings.Join(f.replays, ", ")
	}
	again := commandAgain(cmd, f.client)
	if len(out.Faults) > 0 {
		again = again.With("seed", fmt.Sprint(r.Seed))
	}
	for i := range out.Findings {
		out.Findings[i].Command = again.String()
	}
	for _, sentence := range result.Summary.Unfired {
		out.AddNotTested(wire.NotTested{What: "a fault", Why: sentence})
	}
	if result.Untested != "" {
		out.AddNotTested(wire.NotTested{What: "the client's calls", Why: result.Untested})
	}
	if result.Hint != "" {
		out.Notes = append(out.Notes, result.Hint)
	}
	if misses := f.misses(); misses > 0 {
		out.Notes = append(out.Notes, "the recording had no answer for "+human.Count(misses, "request"))
	}
	return out
}

func (f *runCommandFlags) misses() int {
	if f.replayed == nil {
		return 0
	}
	return f.replayed.Misses()
}

// conclude emits the report, and returns the status to exit with. --fail-on speaks only of findings.
func (f *runCommandFlags) conclude(a *app, out *report.Report, result *run.Result) error {
	if len(out.Recordings) > 0 {
		a.log.Info().Str("recording", out.Recordings[0]).Msg("to read the recording: mcpmitm show " + human.ShellPaste(out.Recordings[0]))
	}
	a.stderr.Flush()
	err := f.judge.emit(secret.Masked(a.secrets, out))
	switch {
	case err != nil && !errors.Is(err, exitFindings):
		return err
	case result.Interrupted, result.NoServer:
		return exitFailed
	case err != nil, result.Client.Failed(), f.misses() > 0:
		return exitFindings
	case result.Untested != "":
		return exitFailed
	}
	return nil
}
