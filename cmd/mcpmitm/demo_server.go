package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/authserver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/demo"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func demoServerCommand(a *app) *cobra.Command {
	var addr string
	var bugs []string
	var ttl time.Duration
	var oauth, shapes bool
	var signIn authserver.Options
	long := "Run a correct MCP server that speaks every revision. It has the tools add_numbers, sleep_ms, echo, counter_inc, counter_get,\n" +
		"session_set and session_get, a resource and a prompt. With --shapes it also has a tool for each legal shape of result,\n" +
		"which shows what an agent tells its model of each.\n\nThe bugs that --bug can plant, each with the probe of mcpmitm torture that catches it:\n"
	for _, bug := range demo.Bugs {
		long += fmt.Sprintf("  %-15s %-10s %-6s %s\n", bug.Name, bug.Probe, bug.Only, bug.Effect)
	}
	long += "\nWith --oauth, an authorization server that approves at once stands in front. Clients register themselves, or use the id\n" +
		authserver.ClientID + " with the secret " + authserver.ClientSecret + ". Its bugs:\n"
	for _, bug := range authserver.Bugs {
		long += fmt.Sprintf("  %-15s %s\n", bug.Name, bug.Effect)
	}
	cmd := &cobra.Command{
		Use:   "server",
		Short: "Run the practice server",
		Long:  strings.TrimSpace(long),
		Example: `  mcpmitm -- mcpmitm demo server
  mcpmitm demo server --listen 3000
  mcpmitm demo server --listen 3000 --oauth --token-life 10s
  mcpmitm torture -- mcpmitm demo server --bug lost-update`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			transport := wire.Stdio
			if addr != "" {
				transport = wire.HTTP
			}
			bugs, signIn.Bugs = splitBugs(bugs)
			server, err := demoServer(bugs, transport)
			if err != nil {
				return err
			}
			server.Shapes = shapes
			switch {
			case ttl <= 0:
				return flagerr.Errorf("ttl", "--ttl must be more than 0")
			case signIn.TokenLife < time.Second:
				return flagerr.Errorf("token-life", "--token-life must be at least 1s")
			case len(signIn.Bugs) > 0 && !oauth:
				return flagerr.Errorf("bug", "the bug %s is the authorization server's; add --oauth", signIn.Bugs[0])
			case oauth && addr == "":
				return flagerr.Errorf("oauth", "--oauth is for HTTP; add --listen")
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
			if oauth {
				return serveHTTP(ctx, a, addr, "/mcp", authserver.New(handler, signIn))
			}
			return serveHTTP(ctx, a, addr, "/mcp", handler)
		},
	}
	cmd.Flags().StringVar(&addr, "listen", "", "serve Streamable HTTP at /mcp and HTTP+SSE at /sse on this `address`, instead of stdio")
	cmd.Flags().StringSliceVar(&bugs, "bug", nil, "plant the bug with this `name` (repeats)")
	cmd.Flags().Var(durationFlag(&ttl, proxy.DefaultIdleTimeout), "ttl", "how long an idle HTTP session is kept")
	cmd.Flags().BoolVar(&shapes, "shapes", false, "add a tool for each legal shape of result: JSON as text, images, resources and so on")
	cmd.Flags().BoolVar(&oauth, "oauth", false, "make clients sign in at the practice authorization server")
	cmd.Flags().Var(durationFlag(&signIn.TokenLife, authserver.DefaultTokenLife), "token-life", "how long an access token of --oauth lasts")
	return cmd
}

// splitBugs tells the MCP server's bugs from the authorization server's.
func splitBugs(names []string) (mcp, oauth []string) {
	for _, name := range names {
		if slices.ContainsFunc(authserver.Bugs, func(bug authserver.Bug) bool { return bug.Name == name }) {
			oauth = append(oauth, name)
		} else {
			mcp = append(mcp, name)
		}
	}
	return mcp, oauth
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
