package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/internal/demo"
)

func demoServerCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:     "server",
		Short:   "Run the practice server",
		Example: "  mcpmitm -- mcpmitm demo server",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return new(demo.Server).ServeStdio(cmd.Context(), os.Stdin, os.Stdout)
		},
	}
}
