package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/stage"
)

// relayCommand is what {server} runs.
func relayCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:    stage.RelayCommand + " TICKET",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		// The client's environment may hold settings that are meant for another command.
		PersistentPreRun: func(*cobra.Command, []string) {},
		RunE: func(_ *cobra.Command, args []string) error {
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a client that stops reading must not end the relay
			signals := make(chan os.Signal, 8)
			signal.Notify(signals, unlessNohup(passedSignals...)...)
			code, err := stage.Relay(args[0], os.Stdin, os.Stdout, os.Stderr, signals)
			if err == nil && code != 0 {
				return exitStatus(code)
			}
			return err
		},
	}
}

// browserCommand is what $BROWSER runs under --oauth.
func browserCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:              stage.BrowserCommand + " URL",
		Hidden:           true,
		Args:             cobra.ExactArgs(1),
		PersistentPreRun: func(*cobra.Command, []string) {}, // as for the relay
		RunE:             func(_ *cobra.Command, args []string) error { return stage.Browse(args[0]) },
	}
}
