package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/atomicfile"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/record"
)

func redactCommand(a *app) *cobra.Command {
	var output string
	var rules []string
	cmd := &cobra.Command{
		Use:   "redact FILE --output NEW",
		Short: "Copy a recording without its secrets, for sharing",
		Long: `Copy a recording, and replace the secrets in messages, headers, stderr and the command line: known tokens, the
values of keys such as password, session ids, and whatever --redact names. Equal secrets get equal placeholders, so the
copy still replays.

No program knows every secret. Read the copy before you share it.`,
		Example: `  mcpmitm redact run.jsonl --output shared.jsonl
  mcpmitm redact run.jsonl --output shared.jsonl.gz --redact params.arguments.email --redact 'ACME-[0-9]+'`,
		RunE: func(_ *cobra.Command, args []string) error {
			switch {
			case len(args) != 1:
				return errors.New("name one recording: mcpmitm redact FILE --output NEW")
			case output == "":
				return errors.New("name the copy with --output NEW, or --output - for standard output")
			case sameFile(args[0], output):
				return flagerr.Errorf("output", "--output %s is the recording itself; name another file", output)
			}
			open, err := reopener(args[0])
			if err != nil {
				return err
			}
			var done record.Redaction
			err = writeWhole(output, func(w io.Writer) (err error) {
				done, err = record.Redact(w, open, rules)
				return err
			})
			if err != nil {
				return err
			}
			if done.CutShort != "" {
				a.log.Warn().Msg(done.CutShort)
			}
			for _, rule := range done.Unused {
				a.log.Warn().Msgf("--redact %s matched nothing", rule)
			}
			a.log.Info().Msgf("replaced secrets in %s; read the copy before you share it", human.Count(done.Replaced, "place"))
			return nil
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "`file` for the copy; .gz compresses")
	cmd.Flags().StringArrayVar(&rules, "redact", nil, "also replace the values at a `path`, or the matches of a regular expression (repeats)")
	return cmd
}

// reopener lets a recording be read twice. One from a pipe is held in memory, so that its secrets reach no further file.
func reopener(path string) (func() (*record.Reader, error), error) {
	var held []byte
	info, err := os.Stat(path)
	switch {
	case path == "-":
		path = "standard input"
		held, err = io.ReadAll(os.Stdin)
	case err == nil && info.Mode()&os.ModeNamedPipe != 0:
		held, err = os.ReadFile(path)
	default:
		return func() (*record.Reader, error) { return record.Open(path) }, nil
	}
	return func() (*record.Reader, error) { return record.NewReader(bytes.NewReader(held), path) }, err
}

// writeWhole leaves at path either all that write wrote, or what was there before.
func writeWhole(path string, write func(io.Writer) error) error {
	if path == "-" {
		return write(os.Stdout)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		device, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return cannotWrite(path, err)
		}
		return errors.Join(write(device), device.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := atomicfile.Create(path)
	if err != nil {
		return cannotWrite(path, err)
	}
	defer file.Discard()
	if err := report.Compress(file, path, write); err != nil {
		return err
	}
	return file.Commit()
}
