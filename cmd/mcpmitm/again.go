package main

import (
	"slices"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/again"
	"github.com/mcpmitm/mcpmitm/internal/secret"
)

var (
	// notRepeated are the flags that only say where a run's output goes, and the seed, which a tool adds where it matters.
	notRepeated     = []string{"seed", "corpus", "record", "no-record", "output", "format", "log-level", "log-format"}
	credentialFlags = []string{"bearer", "basic", "api-key", "header", "other-header", "client-secret"}
)

// flagsMu lets the parts of an audit take turns with the commands and their flags, which sort and merge lazily when read.
var flagsMu sync.Mutex

// commandAgain returns the command that the user ran, given the words after its "--". What the configuration file gave is
// left to that file, and credentials to their variables.
func commandAgain(cmd *cobra.Command, args []string) again.Command {
	flagsMu.Lock()
	defer flagsMu.Unlock()
	c := again.Command{Name: cmd.Name(), Args: secret.MaskCommand(args)}
	settings := settingsOf(cmd)
	var url []again.Flag // goes last, where a server's command would be
	cmd.Flags().Visit(func(f *pflag.Flag) {
		switch {
		case slices.Contains(notRepeated, f.Name), settings.Gave(f.Name):
		case f.Name == "url":
			url = flagAgain(f)
		default:
			c.Flags = append(c.Flags, flagAgain(f)...)
		}
	})
	c.Flags = append(c.Flags, url...)
	if settings.Path != "" {
		c = c.With("config", settings.Path)
	}
	return c
}

// flagAgain returns each use of a flag, without its secrets.
func flagAgain(f *pflag.Flag) []again.Flag {
	values := valuesOf(f)
	switch {
	case slices.Contains(credentialFlags, f.Name):
		return []again.Flag{{Name: f.Name, Variable: variableOf(f.Name)}}
	case f.Name == "url":
		values[0] = secret.MaskURL(values[0])
	case f.Name == "server": // a shell line
		values[0] = secret.MaskCommand([]string{"sh", "-c", values[0]})[2]
	}
	var uses []again.Flag
	for _, value := range values {
		if f.Name == "fault" {
			value = secret.MaskFault(value)
		}
		uses = append(uses, again.Flag{Name: f.Name, Value: value, Implied: f.NoOptDefVal})
	}
	return uses
}
