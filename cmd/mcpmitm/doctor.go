package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/signin"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/doctor"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/toollist"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

type doctorFlags struct {
	judge    judgeFlags
	timeout  time.Duration
	client   string
	noRecord bool
}

func doctorCommand(a *app) *cobra.Command {
	f := &doctorFlags{}
	cmd := &cobra.Command{
		Use:   "doctor [flags] [NAME | FILE]…",
		Short: "Start the servers in your clients' configurations, and say why one fails",
		Long: `Find your clients' configuration files, start each server in them as its client would, and ask for its tools. For a
server that fails, give the cause and what to try. No tool is called, and no file is changed.

Name servers or files to try only those. A project's file, such as .mcp.json, can run any command. Its servers are started
only if you name the file, or agree when asked. The exit status is 1 if a server fails, and 2 if none could be tried.`,
		Example: `  mcpmitm doctor
  mcpmitm doctor github
  mcpmitm doctor .mcp.json
  mcpmitm doctor copy.json --as-client claude-desktop`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(a, cmd, args) },
	}
	flags := cmd.Flags()
	flags.Var(durationFlag(&f.timeout, 20*time.Second), "timeout", "how long a server may take to answer")
	addClientFlag(flags, &f.client)
	flags.BoolVar(&f.noRecord, "no-record", false, "do not record")
	f.judge.add(flags)
	return cmd
}

func (f *doctorFlags) run(a *app, cmd *cobra.Command, args []string) error {
	if f.timeout <= 0 {
		return flagerr.Errorf("timeout", "--timeout must be above zero")
	}
	client, err := clientNamed(f.client)
	if err = cmp.Or(err, f.judge.validateRun(f.noRecord)); err != nil {
		return err
	}
	if cmd.ArgsLenAtDash() >= 0 || slices.ContainsFunc(args, func(word string) bool { return strings.Contains(word, "://") }) {
		return errors.New("doctor takes only the servers in clients' files; for another, run mcpmitm tools -- COMMAND, or mcpmitm tools --url URL")
	}
	found, err := surveyFiles(args, client)
	if err != nil {
		return err
	}
	found.holdBackProject(a)
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	log := a.log
	if log.GetLevel() > zerolog.DebugLevel {
		a.log = zerolog.Nop() // the report tells of each server once
	}
	var trials []*doctor.Trial
	for _, c := range found.candidates {
		if c.Status != "" {
			continue
		}
		launch, err := c.prepare(a, client)
		if err != nil {
			doctor.JudgeUnusable(&c.Server, err)
			continue
		}
		c.Status, c.Message = report.Skipped, "the run was interrupted" // until it has been tried
		examine := func() *doctor.Attempt { return f.examine(a, cmd, c, *launch) }
		trials = append(trials, &doctor.Trial{
			Target: cmp.Or(launch.URL, human.ShellJoin(launch.Command...)),
			Try:    func() bool { return c.try(ctx, log, examine) },
		})
	}
	doctor.TryAll(trials, f.timeout)
	out := &report.Report{Command: cmd.Name()}
	tested := false
	for _, c := range found.candidates {
		tested = tested || c.Status == report.Failed || c.tried && c.Status != report.Skipped
		out.Servers = append(out.Servers, c.Server)
	}
	for _, file := range found.unsearched {
		out.AddNotTested(wire.NotTested{What: "the servers in " + file.File, Why: file.Message})
	}
	for _, path := range found.empty {
		out.Notes = append(out.Notes, "no server was found in "+path)
	}
	err = f.judge.emit(secret.Masked(a.secrets, out))
	if ctx.Err() != nil || !tested {
		return worstOf(err, exitFailed)
	}
	return err
}

// prepare works out how the entry's client would start it.
func (c *candidate) prepare(a *app, client *clientconfig.Client) (*clientconfig.Launch, error) {
	machine := a.machine()
	machine.OnlyAsRead = true
	launch, err := c.file.launch(c.entry, client, machine)
	if err != nil {
		return nil, err
	}
	if launch.Client.IsKnown() {
		c.Client = launch.Client.Name
	}
	if faults := c.file.wrapping(c.entry).Faults; len(faults) > 0 {
		launch.Warnings = append(launch.Warnings, "the client meets it with faults, which were left out here: "+human.ShellJoin(faults...))
	}
	return launch, c.file.checkAsWritten(c.entry, launch.Client, machine)
}

// try reports whether the server failed. A second try replaces the first, and one that is interrupted changes nothing.
func (c *candidate) try(ctx context.Context, log zerolog.Logger, examine func() *doctor.Attempt) (failed bool) {
	if ctx.Err() != nil {
		return false
	}
	doing := fmt.Sprintf("trying %s (%s)", c.Name, cmp.Or(c.Client, c.File))
	if c.tried {
		doing += " again, alone"
	}
	log.Info().Msg(doing)
	attempt := examine()
	if ctx.Err() != nil {
		return false
	}
	_ = os.Remove(c.Recording) // that of a first try, if there was one
	c.tried = true
	c.Server = report.Server{Client: c.Client, File: c.File, Name: c.Name}
	attempt.Judge(&c.Server)
	return c.Status == report.Failed
}

// examine takes a copy of the launch, since it adds warnings.
func (f *doctorFlags) examine(a *app, cmd *cobra.Command, c *candidate, launch clientconfig.Launch) *doctor.Attempt {
	// Most clients begin with initialize. A probe before it would also stop a launcher in the middle of its first download.
	attempt := f.list(a, cmd, &launch, wire.LatestWith(wire.Handshake))
	if attempt.MayBeTooNew() {
		if second := f.list(a, cmd, &launch, ""); second.Err == nil {
			attempt = second
			launch.Warnings = append(launch.Warnings, "it refuses initialize, so only a client of the newest revision can use it")
		}
	}
	attempt.Wrapped = c.file.wrapping(c.entry).Wrapped
	if attempt.Err == nil && !attempt.Wrapped { // a bridge finds the transport by itself
		launch.DoubtTransport(attempt.OnSSE)
	}
	return attempt
}

// list asks a server for its tools, in a revision or else in the newest that it has.
func (f *doctorFlags) list(a *app, cmd *cobra.Command, launch *clientconfig.Launch, revision wire.Revision) *doctor.Attempt {
	attempt := &doctor.Attempt{Launch: launch}
	var t toolFlags
	t.target.entry = entryFlags{launch: launch}
	t.run = runFlags{name: launch.Name, noRecord: f.noRecord, grace: proxy.DefaultGrace, maxMessage: proxy.DefaultMaxMessage}
	t.run.signIn.options.Mode = signin.Never
	target, err := t.target.entryTarget()
	if err != nil {
		attempt.Err = err
		return attempt
	}
	lister := toollist.New(toollist.Options{Revision: revision, Timeout: f.timeout, Secrets: a.secrets})
	out, err := t.runTool(a, cmd, target, tool{
		configure: func(o *proxy.Options) {
			lister.Configure(o)
			rig.AlsoOnEvent(o, attempt.Observe)
		},
		run: func(ctx context.Context, on *rig.Rig) error {
			attempt.Err = lister.Run(ctx, on)
			return attempt.Err
		},
		closed:   func(summary proxy.Summary) { attempt.Accounts, attempt.Findings = summary.Accounts, summary.Findings },
		complete: func(r *report.Report) { _ = lister.Complete(r) }, // a server may have no tools
	})
	if out == nil {
		attempt.Err = err
		return attempt
	}
	if out.Listing != nil {
		attempt.Tools = len(out.Listing.Tools)
	}
	if len(out.Recordings) > 0 {
		attempt.Recording = out.Recordings[0]
	}
	return attempt
}
