package main

import (
	"errors"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/sandbox"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/proxy"
)

// confineCommand is how fuzz --sandbox starts a server. Landlock binds the process that asks for it, so it takes one of its own.
func confineCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:                "confine FOLDER FILE [PORT…] -- COMMAND…",
		Short:              "Run a program that can write only in a folder and to a file, and use only the given TCP ports",
		Example:            "  mcpmitm confine ./scratch /dev/null 5432 -- node server.js",
		Hidden:             true,
		DisableFlagParsing: true,
		PersistentPreRun:   func(*cobra.Command, []string) {}, // no variable or file may widen it
		RunE: func(cmd *cobra.Command, args []string) error {
			if slices.Equal(args, []string{"--help"}) {
				return cmd.Help()
			}
			dash := slices.Index(args, "--")
			if dash < 2 || dash == len(args)-1 {
				return errors.New("write it as mcpmitm " + cmd.Use)
			}
			ports, err := parsePorts(args[2:dash])
			if err != nil {
				return err
			}
			return sandbox.Exec(args[dash+1:], os.Environ(), args[0], args[1:2], ports)
		},
	}
}

func parsePorts(given []string) ([]uint16, error) {
	var ports []uint16
	for _, text := range given {
		port, err := strconv.ParseUint(text, 10, 16)
		if err != nil {
			return nil, flagerr.ValueErrorf("allow-port", text, "--allow-port %q is not a port; give a number up to 65535", text)
		}
		ports = append(ports, uint16(port))
	}
	return ports, nil
}

// confine makes a target start under Landlock.
func confine(t *proxy.Target, root, log string, ports []string) error {
	self, err := os.Executable()
	t.Command = slices.Concat([]string{self, "confine", root, log}, ports, []string{"--"}, t.Command)
	t.Env = append(t.Env, "TMPDIR="+root)
	return err
}
