package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/demo"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func demoServerCommand(a *app) *cobra.Command {
	var addr string
	var bugs []string
	var ttl time.Duration
	long := "Runs a sound MCP server for every revision, with the tools add_numbers, sleep_ms, echo, counter_inc, counter_get,\n" +
		"session_set and session_get, a resource and a prompt.\n\nBugs, each with the probe of torture that catches it:\n"
	for _, bug := range demo.Bugs {
		long += fmt.Sprintf("  %-15s %-10s %-6s %s\n", bug.Name, bug.Probe, bug.Only, bug.Effect)
	}
	cmd := &cobra.Command{
		Use:   "server",
		Short: "Run the practice server",
		Long:  strings.TrimSpace(long),
		Example: `  mcpmitm -- mcpmitm demo server
  mcpmitm demo server --listen 3000
  mcpmitm torture -- mcpmitm demo server --bug lost-update`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			transport := wire.Stdio
			if addr != "" {
				transport = wire.HTTP
			}
			server, err := demoServer(bugs, transport)
			switch {
			case err != nil:
				return err
			case ttl <= 0:
				return flagerr.Errorf("ttl", "--ttl must be more than 0")
			case addr == "":
				return server.ServeStdio(cmd.Context(), os.Stdin, os.Stdout)
			}
			handler, err := server.Handler(ttl)
			if err != nil {
				return err
			}
			defer handler.Close()
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return serveHTTP(ctx, a, addr, "/mcp", handler)
		},
	}
	cmd.Flags().StringVar(&addr, "listen", "", "serve Streamable HTTP at /mcp and HTTP+SSE at /sse on this `address`, instead of stdio")
	cmd.Flags().StringSliceVar(&bugs, "bug", nil, "plant the bug with this `name` (repeats)")
	cmd.Flags().Var(durationFlag(&ttl, proxy.DefaultIdleTimeout), "ttl", "how long an idle HTTP session is kept")
	return cmd
}

func demoServer(bugs []string, transport wire.Transport) (*demo.Server, error) {
	server := new(demo.Server)
	for _, bug := range bugs {
		if err := server.Plant(bug, transport); err != nil {
			return nil, flagerr.Wrap("bug", bug, err)
		}
	}
	if !slices.Contains(bugs, "shared-state") {
		return server, nil
	}
	dir, err := stateDir()
	if err != nil {
		return nil, err
	}
	server.StateFile = filepath.Join(dir, "demo-shared-state")
	return server, os.MkdirAll(dir, 0o700)
}
