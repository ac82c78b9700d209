package main

import (
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// jobs lists the subcommands as help shows them. The README opens with the first three.
var jobs = []struct {
	title    string
	commands []func(*app) *cobra.Command
}{
	{"Find out why it does not work:", []func(*app) *cobra.Command{
		doctorCommand, wrapCommand, unwrapCommand, proxyCommand, uiCommand, lsCommand, showCommand, checkCommand, callCommand,
	}},
	{"Test an agent or a client:", []func(*app) *cobra.Command{
		runCommand, gauntletCommand, replayCommand, ctlCommand, relayCommand, browserCommand,
	}},
	{"Audit a server:", []func(*app) *cobra.Command{
		auditCommand, toolsCommand, tortureCommand, fuzzCommand, verifyCommand, diffCommand, auditClientCommand, confineCommand,
	}},
	{"Learn, share and sign in:", []func(*app) *cobra.Command{
		demoCommand, explainCommand, reportCommand, redactCommand, loginCommand, logoutCommand,
	}},
}

func rootCommand(a *app) *cobra.Command {
	build, _ := debug.ReadBuildInfo()
	root := &cobra.Command{
		Use:   "mcpmitm [flags] (-- COMMAND… | --url URL)",
		Short: "A man-in-the-middle proxy for the Model Context Protocol",
		Long: `mcpmitm stands between a real MCP client and a real MCP server. It records their traffic, says what either side did
wrong, and makes the connection misbehave on purpose.`,
		Example: `  mcpmitm doctor                     find out why a server in a client's configuration does not work
  mcpmitm run --host gemini          test an agent, with no API key
  mcpmitm audit -- node server.js    audit a server
  mcpmitm -- node server.js          record and check a server's traffic; mcpmitm proxy --help has the other forms
  mcpmitm demo                       take the tour`,
		Version:           withCommit(programVersion(), build),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.setUp,
	}
	makeProxyCommand(a, root)
	a.addFlags(root.PersistentFlags())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if cmd == root {
			return fmt.Errorf("%w; see mcpmitm proxy --help", err)
		}
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	shortenHelp(root)
	cobra.EnableCommandSorting = false
	for _, job := range jobs {
		root.AddGroup(&cobra.Group{ID: job.title, Title: job.title})
		for _, command := range job.commands {
			cmd := command(a)
			cmd.GroupID = job.title
			root.AddCommand(cmd)
		}
	}
	keepOrderOfFlags(root)
	return root
}

// keepOrderOfFlags has help list flags as they were added, so that a command's own come before the common ones.
func keepOrderOfFlags(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	for _, sub := range cmd.Commands() {
		keepOrderOfFlags(sub)
	}
}

// shortenHelp leaves the proxy's many flags out of the root's help, so that the commands stay on the screen. Whoever gives
// --help beside other flags is using the proxy, and still gets them all.
func shortenHelp(root *cobra.Command) {
	showHelp := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if cmd != root || len(args) > 1 {
			showHelp(cmd, args)
			return
		}
		root.Flags().VisitAll(func(f *pflag.Flag) { f.Hidden = true })
		showHelp(root, args)
		fmt.Fprintln(root.OutOrStdout(), `With no command, mcpmitm is the proxy: "mcpmitm proxy --help" lists its flags. --version prints the version.`)
	})
}
