package main

import (
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/playback"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func checkCommand(a *app) *cobra.Command {
	flags := checkFlags{app: a}
	cmd := &cobra.Command{
		Use:   "check FILE…",
		Short: "Say what went wrong in a recording, and which side caused it",
		Long: `Run the proxy's checks on recordings, with the options that each was made with. A FILE may be compressed, cut short,
or - for standard input.

The exit status is 1 for findings at or above --fail-on. It is 2 if a file cannot be read, or if none holds a message. It is
also 2 after a damaged line, though the rest is still judged.`,
		Example: `  mcpmitm check run.jsonl
  mcpmitm check run.jsonl --fail-on warning --allow 'schema.*'
  mcpmitm check recordings/*.jsonl --output junit.xml
  mcpmitm check run.jsonl --format json | jq '.findings[].id'`,
		RunE: func(_ *cobra.Command, paths []string) error {
			empty := true
			err := flags.run(paths, func(path string) (*report.Report, error) {
				in, err := record.Open(path)
				if err != nil {
					return nil, err
				}
				defer in.Close()
				r, err := flags.check(in, path)
				if err == nil && (r.Messages > 0 || len(r.Findings) > 0 || r.Silenced > 0) {
					empty = false
				}
				return r, err
			})
			if err == nil && empty {
				return exitFailed // nothing was tested
			}
			return err
		},
	}
	flags.add(cmd.Flags())
	return cmd
}

// checkFlags are those of the commands that judge recordings.
type checkFlags struct {
	judgeFlags
	app      *app
	allow    []string
	isolated bool
	grace    time.Duration
	watch    func(*wire.Event) // if set, it sees each event
	damaged  bool              // some line of a recording could not be read
}

func (c *checkFlags) add(flags *pflag.FlagSet) {
	c.judgeFlags.add(flags)
	flags.StringSliceVar(&c.allow, "allow", nil, "also silence the checks whose ids match `glob` (repeats)")
	flags.BoolVar(&c.isolated, "isolated", false, "expect sessions to share nothing, and report data that crosses between them as an error")
	flags.Var(durationFlag(&c.grace, 0), "grace", "how long a peer may take to react (default: the recording's --grace)")
}

// run emits the merged reports that read makes of the files.
func (c *checkFlags) run(paths []string, read func(path string) (*report.Report, error)) error {
	if len(paths) == 0 {
		return errors.New("name a file, or - for standard input; mcpmitm ls lists the recordings")
	}
	if err := c.validate(); err != nil {
		return err
	}
	if err := invariant.ValidateAllow(c.allow); err != nil {
		return err
	}
	var reports []*report.Report
	for _, path := range paths {
		for _, output := range c.outputs {
			if sameFile(path, output) {
				return flagerr.ValueErrorf("output", output, "--output %s is also an input; name another file", output)
			}
		}
		r, err := read(path)
		if err != nil {
			return err
		}
		reports = append(reports, r)
	}
	merged, err := report.Merge(reports...)
	if err != nil {
		return err
	}
	err = c.emit(merged)
	if c.damaged && (err == nil || errors.Is(err, exitFindings)) {
		return exitFailed
	}
	return err
}

func (c *checkFlags) check(in *record.Reader, path string) (*report.Report, error) {
	h := &in.Header
	h.Allow = append(h.Allow, c.allow...)
	h.Isolated = h.Isolated || c.isolated
	if c.grace > 0 {
		h.GraceMS = max(c.grace.Milliseconds(), 1)
	}
	recording := playback.New(in)
	recording.OnEvent = c.watch
	recording.OnDamage = func(err error) {
		c.app.log.Error().Msg(err.Error())
		c.damaged = true
	}
	return report.Check(recording, path)
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
