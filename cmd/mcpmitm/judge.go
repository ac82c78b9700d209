package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/atomicfile"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/heap"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// judgeFlags are those of every command that ends in a report.
type judgeFlags struct {
	format  string
	outputs []string
	failOn  string
}

func (j *judgeFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&j.format, "format", "", "`format` of the report: "+report.Choices()+" (default text)")
	flags.StringArrayVarP(&j.outputs, "output", "o", nil, "write the report to `file`, in the format of its extension; .gz compresses (repeats)")
	flags.StringVar(&j.failOn, "fail-on", "error", "exit 1 on findings of this `severity` or worse: error, warning, advice or never")
}

// parseFailOn returns the least severity that fails a run, which is empty for never.
func parseFailOn(text string) (wire.Severity, error) {
	severities := map[string]wire.Severity{"error": wire.Error, "warning": wire.Warning, "advice": wire.Advice, "never": ""}
	least, known := severities[strings.ToLower(text)]
	if !known {
		return "", flagerr.Errorf("fail-on", "unknown --fail-on %q; use error, warning, advice or never", text)
	}
	return least, nil
}

// validate finds, before any work is done, what would keep emit from writing its report.
func (j *judgeFlags) validate() error {
	if _, err := parseFailOn(j.failOn); err != nil {
		return err
	}
	if j.format != "" && len(j.outputs) > 1 {
		return flagerr.Errorf("format", "--format cannot apply to several --output files; let their extensions name the formats")
	}
	if _, err := j.formatOf("-"); err != nil {
		return err
	}
	for _, path := range j.outputs {
		if _, err := j.formatOf(path); err != nil {
			return err
		}
		if err := checkOutput(path); err != nil {
			return err
		}
	}
	return nil
}

// validateRun is validate for a command that makes its own recording, unless noRecord is set.
func (j *judgeFlags) validateRun(noRecord bool) error {
	if err := j.validate(); err != nil || !noRecord {
		return err
	}
	for _, path := range append([]string{"-"}, j.outputs...) {
		if format, _ := j.formatOf(path); format.NeedsRecording() {
			return flagerr.Errorf("no-record", "the format %s is made from a recording; leave --no-record out, or choose another format", format.Name)
		}
	}
	return nil
}

func (j *judgeFlags) formatOf(path string) (report.Format, error) {
	if j.format != "" || path == "-" {
		return report.FormatNamed(cmp.Or(j.format, "text"))
	}
	return report.FormatOf(path)
}

// needsStdout reports whether the report goes to stdout in a format that other text would spoil.
func (j *judgeFlags) needsStdout() bool {
	toFile := slices.ContainsFunc(j.outputs, func(path string) bool { return path != "-" })
	return !toFile && j.format != "" && !strings.EqualFold(j.format, "text")
}

// checkOutput tries whether a report could be written at path, and changes nothing there.
func checkOutput(path string) error {
	if path == "-" {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil {
		file, err := atomicfile.Create(path)
		if err != nil {
			return cannotWrite(path, err)
		}
		file.Discard()
		return nil
	}
	if !info.Mode().IsRegular() && !info.IsDir() {
		return nil // opening a pipe or a device may block, or have effects
	}
	if r, err := record.Open(path); err == nil {
		r.Close()
		return flagerr.ValueErrorf("output", path,
			"--output %s is a recording, which the report would replace; name another file", path)
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return cannotWrite(path, err)
	}
	return file.Close()
}

func cannotWrite(path string, err error) error {
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot write %s: %w; give --output a file in a folder that you can write to", path, err)
}

// emit writes the report to each --output file and as text to stdout, or without such files in --format to stdout. It
// returns exitFindings if the report reaches --fail-on.
func (j *judgeFlags) emit(r *report.Report) error { return j.emitTo(os.Stdout, r) }

// emitTo is emit for a command that may have another use for stdout.
func (j *judgeFlags) emitTo(stdout io.Writer, r *report.Report) error {
	r.Version = cmp.Or(r.Version, programVersion())
	r.ListSkipped()
	least, err := parseFailOn(j.failOn)
	if err != nil {
		return err
	}
	heap.KeepTight() // an HTML report draws recordings
	onStdout := j.format
	var failed error
	for _, path := range j.outputs {
		if path == "-" {
			continue
		}
		format, err := j.formatOf(path)
		if err == nil {
			err = format.Save(path, r, report.Options{FailOn: least})
		}
		onStdout = ""
		if _, ofFile := errors.AsType[*os.PathError](err); ofFile {
			err = cannotWrite(path, err)
		}
		failed = cmp.Or(err, failed)
	}
	format, err := report.FormatNamed(cmp.Or(onStdout, "text"))
	if err == nil {
		err = format.Write(stdout, r, report.Options{Colour: colourful(os.Stdout), FailOn: least})
	}
	err = cmp.Or(failed, err)
	if err == nil && r.Fails(least) {
		return exitFindings
	}
	return err
}
