package main

import "github.com/spf13/cobra"

func demoCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Take the tour, or run the practice server and clients",
		Long: `Take the tour: a naive client and a hardened one ask the practice server for three sums, under four faults in turn.
It takes a few seconds, and leaves a recording of each run for mcpmitm ui.`,
		Example: "  mcpmitm demo\n  mcpmitm demo server\n  mcpmitm demo client naive -- mcpmitm demo server",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return takeTour(cmd, a) },
	}
	cmd.AddCommand(demoServerCommand(a), demoClientCommand(a))
	return cmd
}
