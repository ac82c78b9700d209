package main

import (
	"bytes"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/textfile"
	"github.com/mcpmitm/mcpmitm/record"
)

func reportCommand(a *app) *cobra.Command {
	flags := checkFlags{app: a}
	cmd := &cobra.Command{
		Use:   "report FILE…",
		Short: "Export recordings as a report, or merge JSON reports",
		Long: `Make one report, in any format, from recordings and from the JSON reports of any command, such as those
of a gauntlet's shards. Recordings are judged as by check; --allow, --isolated and --grace apply only to them.

The exit status is that of the whole: 1 if anything is at or above --fail-on, and 2 if a recording has a damaged line.`,
		Example: `  mcpmitm report run.jsonl --output run.html
  mcpmitm report run.jsonl --output run.har --output run.otlp.json
  mcpmitm report shard-*.json --output all.json --output junit.xml
  mcpmitm report torture.json --format markdown --fail-on never`,
		RunE: func(_ *cobra.Command, paths []string) error { return flags.run(paths, flags.read) },
	}
	flags.add(cmd.Flags())
	return cmd
}

// read tells a JSON report from a recording by its start, since a file's name or a pipe says nothing.
func (c *checkFlags) read(path string) (*report.Report, error) {
	file, name := os.Stdin, "standard input"
	if path != "-" {
		var err error
		file, err = os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("%w; mcpmitm ls lists the recordings", err)
		}
		defer file.Close()
		name = path
	}
	text, err := textfile.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	start, _ := text.Peek(text.Size()) // a short file is no error, and a real one comes again at the next read
	start = bytes.TrimSpace(start)
	if bytes.HasPrefix(start, []byte("{")) && !gjson.GetBytes(start, "format").Exists() {
		return report.Read(text, name)
	}
	in, err := record.NewReader(text, name)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && in.Header.Part > 1 && path != "-" {
		in, err = record.Open(path) // which finds the earlier parts
		if err != nil {
			return nil, err
		}
		defer in.Close()
	}
	return c.check(in, path)
}
