package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/diff"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
)

const ignoreUsage = "what may differ: a `path` such as result.content.*.text, a TOOL, or TOOL:PATH (repeats)"

type diffFlags struct {
	judge   judgeFlags
	ignore  []string
	gateway bool
}

func diffCommand(a *app) *cobra.Command {
	f := &diffFlags{}
	cmd := &cobra.Command{
		Use:   "diff [flags] OLD NEW",
		Short: "Compare two recordings, and say what the change breaks",
		Long: `Diff compares the recordings of two versions of a server, and says which changes break a client of the old one.
With --gateway it takes them for the two sides of one gateway, in either order, and lists what that lost, changed,
repeated or gave to the wrong caller. The server's side may be several recordings. Diff starts no server.

The exit status is 1 for a breaking change or a gateway's error, and 2 if the recordings have too little in common.`,
		Example: `  mcpmitm diff v1.jsonl v2.jsonl
  mcpmitm diff v1.jsonl v2.jsonl --ignore debug_dump --output changes.md
  mcpmitm diff --gateway client-side.jsonl server-side.jsonl`,
		RunE: func(_ *cobra.Command, paths []string) error { return f.diff(a, paths) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&f.gateway, "gateway", false, "the recordings are the two sides of one gateway")
	flags.StringArrayVar(&f.ignore, "ignore", nil, ignoreUsage)
	f.judge.add(flags)
	return cmd
}

func (f *diffFlags) diff(a *app, paths []string) error {
	if len(paths) < 2 || len(paths) > 2 && !f.gateway || paths[0] == "-" && paths[1] == "-" {
		return errors.New("diff takes two recordings: mcpmitm diff OLD NEW; mcpmitm ls lists them")
	}
	if err := f.judge.validate(); err != nil {
		return err
	}
	var recordings []*diff.Recording
	for _, path := range paths {
		recording, err := loadRecording(a, path, diff.Load, path)
		if err != nil {
			return err
		}
		recordings = append(recordings, recording)
	}
	var r *report.Report
	var err error
	if f.gateway {
		r, err = diff.Gateway(recordings, f.ignore)
	} else {
		r, err = diff.Versions(recordings[0], recordings[1], f.ignore)
	}
	if err != nil {
		return err
	}
	if err := f.judge.emit(r); err != nil {
		return err
	}
	if r.IsEmpty() {
		return errors.New("too little was compared to tell; record the same calls in both, or ignore less")
	}
	return nil
}
