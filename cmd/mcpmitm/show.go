package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/playback"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/show"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/record"
)

type showFlags struct {
	filter        show.Filter
	follow, stats bool
	seq           int64
}

func showCommand(a *app) *cobra.Command {
	var f showFlags
	cmd := &cobra.Command{
		Use:   "show [FILE]",
		Short: "Read a recording as a timeline",
		Long: `Print a recording with one line for each event: direction, method, tool, latency, faults and findings.
Without FILE, show the latest that mcpmitm ls lists. FILE may be compressed, cut short or - for standard input.`,
		Example: `  mcpmitm show
  mcpmitm show --follow
  mcpmitm show run.jsonl --tool 'search*' --session s2
  mcpmitm show run.jsonl --findings --faults
  mcpmitm show run.jsonl --seq 14
  mcpmitm show run.jsonl --stats`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.validate(args, cmd.Flags().Changed("seq")); err != nil {
				return err
			}
			path, err := namedOrLatest(args)
			if err != nil {
				return err
			}
			return f.run(cmd.Context(), a, path)
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&f.follow, "follow", "f", false, "keep printing as the recording grows, until it ends or Ctrl-C")
	flags.StringVar(&f.filter.Session, "session", "", "only the sessions that match `glob`, such as s2")
	flags.StringVar(&f.filter.Method, "method", "", "only the methods that match `glob`; a response has its request's")
	flags.StringVar(&f.filter.Tool, "tool", "", "only calls of the tools that match `glob`")
	flags.StringVar(&f.filter.Search, "search", "", "only events that contain `text`, in any letter case")
	flags.BoolVar(&f.filter.Faults, "faults", false, "only events that a fault touched")
	flags.BoolVar(&f.filter.Findings, "findings", false, "only events with a finding")
	flags.Int64Var(&f.seq, "seq", 0, "print event `N` in full, with its headers, its findings, and its request or response")
	flags.BoolVar(&f.stats, "stats", false, "print calls, errors, latency percentiles and bytes by tool")
	return cmd
}

func (f *showFlags) validate(args []string, hasSeq bool) error {
	switch {
	case len(args) > 1:
		return fmt.Errorf("show reads one recording, and was given %d; check takes several", len(args))
	case hasSeq && f.seq < 1:
		return flagerr.Errorf("seq", "--seq counts from 1; show without it lists the numbers")
	case hasSeq && (f.stats || f.filter != show.Filter{}):
		return flagerr.Errorf("seq", "--seq prints one event; leave out --stats and the filters")
	case f.stats && (f.filter.Faults || f.filter.Findings || f.filter.Search != ""):
		return flagerr.Errorf("stats", "--stats counts whole calls; narrow it with --session, --method or --tool")
	}
	return nil
}

func namedOrLatest(args []string) (string, error) {
	if len(args) > 0 {
		return args[0], nil
	}
	dir, files, err := defaultRecordings()
	for _, f := range files {
		if f.Size > 0 {
			return f.Path, nil
		}
	}
	return "", cmp.Or(err, fmt.Errorf("there is no recording in %s; name a file, or make one with mcpmitm -- SERVER", dir))
}

func (f *showFlags) run(ctx context.Context, a *app, path string) error {
	in, err := record.Open(path)
	if err != nil {
		return err
	}
	defer in.Close()
	out := bufio.NewWriterSize(os.Stdout, 32<<10)
	page := show.Page{Writer: out, Colour: colourful(os.Stdout)}
	page.Width, _, _ = term.GetSize(int(os.Stdout.Fd()))
	var view show.View
	switch {
	case f.seq > 0:
		view = show.One(page, f.seq)
	case f.stats:
		view = show.Stats(page, f.filter)
	default:
		view = show.Lines(page, path, in.Header, f.filter)
	}
	// A pipe is followed by reading it, and a signal must be free to end that read.
	info, err := os.Stat(path)
	polls := f.follow && err == nil && info.Mode().IsRegular()
	if polls && strings.HasSuffix(path, ".gz") {
		polls = false
		if record.Live(path) {
			a.log.Warn().Msgf("%s is compressed and cannot be followed; this is what it holds so far", path)
		}
	}
	if polls {
		var stop context.CancelFunc
		ctx, stop = interruptible(ctx)
		defer stop()
	}
	var damaged error
	recording := playback.New(in)
	recording.OnDamage = func(err error) {
		_ = out.Flush() // so that the error stands in its place; a failure comes again at the next flush
		a.log.Error().Msg(err.Error())
		damaged = exitFailed
	}
	player := show.Player{Follow: polls, Idle: out.Flush}
	if err := cmp.Or(player.Play(ctx, recording, view), out.Flush()); err != nil {
		return err
	}
	if note := in.CutShort(); note != "" && ctx.Err() == nil {
		a.log.Warn().Msg(note)
	}
	return damaged
}
