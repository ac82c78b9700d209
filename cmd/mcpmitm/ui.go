package main

import (
	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/address"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/heap"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/ui"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
)

func uiCommand(a *app) *cobra.Command {
	var addr string
	cmd := &cobra.Command{
		Use:   "ui [FILE…]",
		Short: "Watch and steer proxies, and read recordings, in a browser",
		Long: `Serve a page that shows the running proxies and the past recordings, with any that you name. It draws their
traffic as it passes, marks faults and findings, and lets you add faults and edit held messages.

It listens only on loopback. Open the whole address that it prints: the token in it is new each time.`,
		Example: `  mcpmitm ui
  mcpmitm ui run.jsonl failed/*.jsonl.gz
  mcpmitm ui --listen 7070`,
		RunE: func(cmd *cobra.Command, files []string) error {
			dirs, err := searchedStateDirs()
			if err != nil {
				return err
			}
			viewer, err := ui.New(dirs, files)
			if err != nil {
				return err
			}
			listener, err := address.ListenLoopback(addr)
			if err != nil {
				return flagerr.Errorf("listen", "cannot use --listen %s: %w", addr, err)
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			heap.KeepTight()
			a.announce(listener, viewer.Path())
			return viewer.Serve(ctx, listener)
		},
	}
	cmd.Flags().StringVar(&addr, "listen", "0", "loopback `address` or port; 0 picks a free port")
	return cmd
}
