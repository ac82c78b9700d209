package main

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/diff"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/record"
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
		Long: `Compare the recordings of two versions of a server, and say which changes break a client of the old one.
With --gateway, compare the two sides of one gateway, in either order, and list what it lost, changed, repeated or
gave to the wrong caller. No server is started.

Each side may be several recordings. Files such as old.jsonl and old-2.jsonl count as one side. With other names, put --
between the two sides.

The exit status is 1 for a breaking change or a gateway's error, and 2 if the recordings have too little in common.`,
		Example: `  mcpmitm diff v1.jsonl v2.jsonl
  mcpmitm diff v1.jsonl v2.jsonl --ignore debug_dump --output changes.md
  mcpmitm diff v1/*.jsonl -- v2/*.jsonl
  mcpmitm diff --gateway client-side.jsonl server-side.jsonl`,
		RunE: func(cmd *cobra.Command, paths []string) error { return f.diff(a, paths, cmd.ArgsLenAtDash()) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.gateway, "gateway", false, "the recordings are the two sides of one gateway")
	flags.StringArrayVar(&f.ignore, "ignore", nil, ignoreUsage)
	f.judge.add(flags)
	return cmd
}

// sides shares the paths out among the things that are compared. With --gateway and no --, each file is one of those.
func (f *diffFlags) sides(paths []string, dash int) [][]string {
	if dash > 0 && dash < len(paths) {
		return [][]string{paths[:dash], paths[dash:]}
	}
	var sides [][]string
	for _, path := range paths {
		siblings := record.Siblings(filepath.Clean(path))
		i := slices.IndexFunc(sides, func(side []string) bool { return slices.Contains(siblings, filepath.Clean(side[0])) })
		if i >= 0 {
			sides[i] = append(sides[i], path)
		} else {
			sides = append(sides, []string{path})
		}
	}
	if len(sides) == 1 && (len(paths) == 2 || f.gateway) {
		return slices.Collect(slices.Chunk(paths, 1)) // one name was recorded to again and again
	}
	return sides
}

func (f *diffFlags) diff(a *app, paths []string, dash int) error {
	sides := f.sides(paths, dash)
	switch {
	case len(paths) < 2 || paths[0] == "-" && paths[1] == "-":
		return errors.New("diff takes two recordings: mcpmitm diff OLD NEW; mcpmitm ls lists them")
	case len(sides) != 2 && !f.gateway:
		return errors.New("it is not clear which recordings are old and which are new; put -- between them")
	}
	if err := f.judge.validate(); err != nil {
		return err
	}
	a.pointToSiblings(paths)
	var recordings []*diff.Recording
	for _, side := range sides {
		recording, err := loadRecordings(a, side, diff.Load)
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
