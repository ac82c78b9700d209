package main

import (
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// commands lists the subcommands in the order in which help shows them.
var commands = []func(*app) *cobra.Command{
	// Watching.
	proxyCommand,
	uiCommand,
	ctlCommand,

	// Reading recordings.
	lsCommand,
	showCommand,
	checkCommand,
	reportCommand,
	redactCommand,

	// Testing.
	callCommand,
	toolsCommand,
	auditCommand,
	auditClientCommand,
	runCommand,
	replayCommand,
	verifyCommand,
	diffCommand,
	tortureCommand,
	gauntletCommand,
	relayCommand,
	browserCommand,
	fuzzCommand,
	confineCommand,

	// Setting up and learning.
	explainCommand,
	loginCommand,
	logoutCommand,
	wrapCommand,
	unwrapCommand,
	demoCommand,
}

func rootCommand(a *app) *cobra.Command {
	build, _ := debug.ReadBuildInfo()
	root := &cobra.Command{
		Use:   "mcpmitm [flags] (-- COMMAND… | --url URL)",
		Short: "A man-in-the-middle proxy for the Model Context Protocol",
		Long: `mcpmitm stands between a real MCP client and a real MCP server. It records their traffic, says what either side did
wrong, and makes the connection misbehave on purpose. New here? Run: mcpmitm demo`,
		Example:           proxyExamples,
		Version:           withCommit(programVersion(), build),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.setUp,
	}
	makeProxyCommand(a, root)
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
