package main

import (
	"cmp"
	"encoding/json"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/playback"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/show"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// A recording that does not end with its account has to be judged. These limits, in bytes, keep that quick.
const (
	judgedOfEach = 4 << 20
	judgedInAll  = 32 << 20
)

// listing is one recording, as ls prints it.
type listing struct {
	Path       string        `json:"path"`
	Size       int64         `json:"size"`
	Started    time.Time     `json:"started,omitzero"`
	Modified   time.Time     `json:"modified"`
	Live       bool          `json:"live"`
	Unfinished bool          `json:"unfinished,omitempty"` // its proxy was killed
	Name       string        `json:"name,omitempty"`
	Command    string        `json:"command,omitempty"`
	Target     string        `json:"target,omitempty"`
	Account    *wire.Account `json:"account,omitempty"` // the worst of its sessions
	Error      string        `json:"error,omitempty"`
}

func lsCommand(a *app) *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "ls",
		Short: "List recent recordings, and how each went",
		Long: `List the recordings that were made without --record, the most recently written first. They are kept for 14 days
and up to 1 GiB in all. ACCOUNT says how the worst session in each went; mcpmitm check FILE gives the details.`,
		Example: `  mcpmitm ls
  mcpmitm ls --format json | jq -r '.[0].path'`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if format != "text" && format != "json" {
				return flagerr.Errorf("format", "unknown --format %q; use text or json", format)
			}
			dir, files, err := defaultRecordings()
			if err != nil {
				return err
			}
			listings := listingsOf(files)
			if format == "json" {
				encoder := json.NewEncoder(os.Stdout)
				encoder.SetIndent("", "  ")
				return encoder.Encode(listings)
			}
			if len(files) == 0 {
				a.log.Info().Msgf("there is no recording in %s; make one with mcpmitm -- SERVER", dir)
			}
			listingTable(listings).Print(os.Stdout, "")
			return nil
		},
	}
	cmd.Flags().StringVar(&format, "format", "text", "`format` of the list: text or json")
	return cmd
}

func defaultRecordings() (dir string, files []record.File, err error) {
	states, err := searchedStateDirs()
	if err != nil {
		return "", nil, err
	}
	files, err = record.ListAll(states)
	return record.Dir(states[0]), files, err
}

func listingsOf(files []record.File) []listing {
	listings := make([]listing, len(files))
	var judgedSoFar int64
	for i, f := range files {
		listings[i] = listingOf(f)
		if listings[i].Error != "" {
			continue
		}
		limit := int64(judgedOfEach)
		if judgedSoFar >= judgedInAll {
			limit = 0
		}
		account, judged, err := playback.Glance(f.Path, limit)
		judgedSoFar += judged
		if err != nil {
			listings[i].Error = err.Error()
		} else {
			listings[i].Account = &account
		}
	}
	return listings
}

func listingOf(f record.File) listing {
	l := listing{Path: f.Path, Size: f.Size, Modified: f.Modified, Live: record.Live(f.Path)}
	in, err := record.Open(f.Path)
	if err != nil {
		l.Error = err.Error()
		return l
	}
	defer in.Close()
	l.Unfinished = !l.Live && in.Header.Version != "" && record.Unfinished(f.Path) // only mcpmitm is sure to write an end
	l.Started = in.Header.Time
	l.Name, l.Command = in.Header.Name, in.Header.Command
	l.Target = display.Target(in.Header.Target)
	return l
}

func listingTable(listings []listing) display.Table {
	table := display.Table{Columns: []string{"STARTED", "STATE", "SIZE", "COMMAND", "TARGET", "ACCOUNT", "FILE"}}
	for _, l := range listings {
		state := "ended"
		if l.Live {
			state = "live"
		} else if l.Error != "" {
			state = "unreadable"
		} else if l.Unfinished {
			state = "unfinished"
		}
		account := "-"
		if l.Account != nil {
			account = human.Clip(string(l.Account.Outcome)+": "+l.Account.Message, 70)
		}
		table.Rows = append(table.Rows, []string{
			cmp.Or(l.Started, l.Modified).Local().Format(time.DateTime), state, show.Bytes(l.Size), cmp.Or(l.Command, "-"),
			cmp.Or(human.Clip(l.Target, 50), "-"), account, l.Path,
		})
	}
	return table
}
