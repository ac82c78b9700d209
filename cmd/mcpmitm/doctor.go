package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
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

Name servers or files to try only those. The current folder's files, such as .mcp.json, count too, so read them first in
someone else's project. The exit status is 1 if a server fails, and 2 if none could be tried.`,
		Example: `  mcpmitm doctor
  mcpmitm doctor github
  mcpmitm doctor copy.json --as-client claude-desktop`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(a, cmd, args) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.Var(durationFlag(&f.timeout, 20*time.Second), "timeout", "how long a server may take to answer")
	addClientFlag(flags, &f.client)
	flags.BoolVar(&f.noRecord, "no-record", false, "do not record")
	f.judge.add(flags)
	return cmd
}

// candidate is an entry to try, or a file that cannot be read. One that has a status already is not started.
type candidate struct {
	report.Server
	file  *clientFile
	entry *clientconfig.Entry
}

func (f *doctorFlags) run(a *app, cmd *cobra.Command, args []string) error {
	if f.timeout <= 0 {
		return flagerr.Errorf("timeout", "--timeout must be above zero")
	}
	client, err := clientNamed(f.client)
	if err = cmp.Or(err, f.judge.validate()); err != nil {
		return err
	}
	candidates, err := findCandidates(args)
	if err != nil {
		return err
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	log := a.log
	if log.GetLevel() > zerolog.DebugLevel {
		a.log = zerolog.Nop() // the report tells of each server once
	}
	out := &report.Report{Command: cmd.Name()}
	for _, c := range candidates { // one after another, since two clients may start the same server on one port
		if c.Status == "" && ctx.Err() == nil {
			log.Info().Msgf("trying %s (%s)", c.Name, cmp.Or(c.Client, c.File))
			f.examine(a, cmd, c, client)
		}
		if ctx.Err() != nil {
			c.Server = report.Server{Client: c.Client, File: c.File, Name: c.Name, Status: report.Skipped, Message: "the run was interrupted"}
		}
		out.Servers = append(out.Servers, c.Server)
	}
	err = f.judge.emit(secret.Masked(a.secrets, out))
	tried := slices.ContainsFunc(out.Servers, func(s report.Server) bool { return s.Status != report.Skipped })
	if ctx.Err() != nil || !tried {
		return worstOf(err, exitFailed)
	}
	return err
}

// findCandidates returns the entries that the arguments choose, in the files that they name or else in all that can be found.
func findCandidates(args []string) ([]*candidate, error) {
	folders := clientFolders()
	choice := doctor.Choice{Folder: folders.Project}
	var locations []clientconfig.Location
	for _, word := range args {
		if !namesAFile(word) {
			choice.Names = append(choice.Names, word)
			continue
		}
		if _, err := readClientFile(word); err != nil {
			return nil, err
		}
		locations = append(locations, clientconfig.Location{Path: word})
	}
	if locations == nil {
		locations = clientconfig.Find(folders)
	}
	return chooseCandidates(locations, choice)
}

func chooseCandidates(locations []clientconfig.Location, choice doctor.Choice) ([]*candidate, error) {
	var candidates []*candidate
	var names []string
	var unreadable *candidate
	for _, l := range locations {
		file, err := readUnwrapped(l.Path)
		if err != nil {
			unreadable = &candidate{Server: report.Server{Client: l.Client, File: l.Path, Status: report.Failed, Message: err.Error()}}
			candidates = append(candidates, unreadable)
			continue
		}
		for _, e := range file.Entries {
			names = append(names, e.Name)
			if choice.Has(e) {
				candidates = append(candidates, newCandidate(l, file, e, choice))
			}
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	switch unknown := choice.Unknown(names); {
	case unknown != "" && unreadable != nil:
		unreadable.Notes = []string{fmt.Sprintf("no other file has a server named %q%s", unknown, human.DidYouMean(unknown, names))}
	case unknown != "" && len(names) > 0:
		return nil, fmt.Errorf("no server is named %q, only: %s%s", unknown, human.ShellJoin(names...), human.DidYouMean(unknown, names))
	case len(candidates) > 0:
	case len(names) > 0:
		return nil, fmt.Errorf("these servers belong to other projects; name one, or run this in its folder: %s", human.ShellJoin(names...))
	case len(locations) == 1:
		return nil, clientconfig.NoServers(locations[0].Path)
	default:
		return nil, errors.New("no server was found in a client's configuration, in your home folder or in this one; " +
			"run this in your project's folder, or name the file: mcpmitm doctor FILE")
	}
	return candidates, nil
}

func namesAFile(word string) bool {
	if slices.Contains([]string{".json", ".jsonc", ".toml", ".yaml", ".yml"}, filepath.Ext(word)) {
		return true
	}
	_, err := os.Stat(word)
	return err == nil && filepath.Base(word) != word // a server's name may have a slash too
}

// newCandidate gives a status to an entry that need not be started.
func newCandidate(l clientconfig.Location, file *clientFile, e *clientconfig.Entry, choice doctor.Choice) *candidate {
	c := &candidate{Server: report.Server{Client: l.Client, File: l.Path, Name: file.wrapping(e).Title()}, file: file, entry: e}
	switch {
	case l.HiddenBy != "":
		c.Status, c.Message = report.Warned, "the client does not read this file, but "+l.HiddenBy
		c.Hint = "move the entry there"
	case e.IsOff() && len(choice.Names) == 0:
		c.Status, c.Message, c.Hint = report.Skipped, "it is turned off", "name it, to start it even so"
	}
	return c
}

func (f *doctorFlags) examine(a *app, cmd *cobra.Command, c *candidate, client *clientconfig.Client) {
	launch, err := c.file.launch(a, c.entry, client)
	if err == nil {
		c.Client = launch.Client.Name
		err = c.file.checkAsWritten(a, c.entry, launch.Client)
	}
	if err != nil {
		c.Status, c.Message = report.Failed, err.Error()
		return
	}
	if faults := c.file.wrapping(c.entry).Faults; len(faults) > 0 {
		launch.Warnings = append(launch.Warnings, "the client meets it with faults, which were left out here: "+human.ShellJoin(faults...))
	}
	// Most clients begin with initialize. A probe before it would also stop a launcher in the middle of its first download.
	attempt := f.list(a, cmd, launch, wire.LatestWith(wire.Handshake))
	if attempt.MayBeTooNew() {
		if second := f.list(a, cmd, launch, ""); second.Err == nil {
			attempt = second
			launch.Warnings = append(launch.Warnings, "it refuses initialize, so only a client of the newest revision can use it")
		}
	}
	attempt.Judge(&c.Server)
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
		configure: lister.Configure,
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
