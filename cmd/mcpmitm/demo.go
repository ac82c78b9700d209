package main

import "github.com/spf13/cobra"

func demoCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Take the tour, or run the practice server and clients",
		Example: "  mcpmitm demo\n  mcpmitm demo server\n  mcpmitm demo client naive -- mcpmitm demo server",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return takeTour(cmd, a) },
	}
	cmd.AddCommand(demoServerCommand(a), demoClientCommand(a))
	return cmd
}
