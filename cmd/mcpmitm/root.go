package main

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set when a release is built.
var version string

// commands lists the subcommands in the order in which help shows them.
var commands = []func(*app) *cobra.Command{
	// Watching.
	ctlCommand,

	// Reading recordings.
	lsCommand,
	showCommand,
	checkCommand,
	reportCommand,
	redactCommand,

	// Testing.

	// Setting up and learning.
	demoCommand,
}

func rootCommand() *cobra.Command {
	a := &app{}
	root := &cobra.Command{
		Use:               "mcpmitm",
		Version:           programVersion(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.setUp,
	}
	a.addFlags(root.PersistentFlags())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	cobra.EnableCommandSorting = false
	for _, command := range commands {
		root.AddCommand(command(a))
	}
	return root
}

func programVersion() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok && info.Main.Version != "(devel)" && info.Main.Version != "" {
		return info.Main.Version
	}
	return cmp.Or(version, "devel")
}
