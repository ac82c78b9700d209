package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/wrap"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// editFlags belong to wrap and unwrap.
type editFlags struct {
	wrap.Options
	dryRun bool
	unwrap bool
	self   string // where this program is; Program differs if that will not last
}

type editor func(path, text string, o wrap.Options) (*wrap.Change, error)

func wrapCommand(a *app) *cobra.Command {
	f := &editFlags{Options: wrap.Options{Secrets: a.secrets, SignedIn: a.isSignedIn, AsksForSignIn: a.asksForSignIn}}
	cmd := f.command(&cobra.Command{
		Use:   "wrap [FILE]",
		Short: "Put the proxy into a client's configuration",
		Long: `Put the proxy in front of the servers in a client's configuration file, and change nothing else in it. With no FILE, list
the files of the clients that it knows, and what is wrapped. They are:

  ` + strings.Join(clientconfig.ClientIDs(), " "),
		Example: `  mcpmitm wrap
  mcpmitm wrap ~/.cursor/mcp.json
  mcpmitm wrap .mcp.json --server github --fault 'timeout tool=search_issues'`,
	})
	cmd.Flags().StringArrayVar(&f.Faults, "fault", nil, "have the proxy inject the fault in this `spec`, such as 'delay by=2s' (repeats; replaces earlier ones)")
	return cmd
}

func unwrapCommand(a *app) *cobra.Command {
	f := &editFlags{Options: wrap.Options{Secrets: a.secrets}, unwrap: true}
	return f.command(&cobra.Command{
		Use:   "unwrap FILE",
		Short: "Take the proxy out of a client's configuration",
		Long:  "Take the proxy out of a client's configuration file. The file is then as it was before wrap, apart from edits made since.",
		Example: `  mcpmitm unwrap ~/.cursor/mcp.json
  mcpmitm unwrap .mcp.json --server github`,
	})
}

func (f *editFlags) command(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringArrayVar(&f.Servers, "server", nil, "change only the server with this `name` (repeats)")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show the change, and do not make it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.findPaths(); err != nil {
			return err
		}
		switch {
		case len(args) == 1:
			return f.edit(args[0])
		case len(args) == 0 && !f.unwrap && f.Servers == nil && f.Faults == nil:
			listConfigurations(f.Options)
			return nil
		}
		return fmt.Errorf("%s takes one client's configuration file; mcpmitm wrap, alone, lists them", cmd.Name())
	}
	return cmd
}

// findPaths sets the paths that are written into an entry.
func (f *editFlags) findPaths() (err error) {
	f.self, err = ownPath()
	f.Program = f.self
	if err != nil || f.unwrap {
		return err
	}
	f.StateDir, err = stateDir()
	if err != nil && wrap.IsInCache(f.self) { // any other program can do without
		return err
	}
	if os.Getenv("MCPMITM_DIR") != "" {
		f.UnseenDir, _ = bareStateDir() // without a home folder there is none
	}
	if wrap.IsInCache(f.self) {
		f.Program = wrap.CopyPath(f.StateDir)
	}
	return nil
}

func (f *editFlags) edit(path string) error {
	edit := wrap.Wrap
	if f.unwrap {
		edit = wrap.Unwrap
	}
	for _, text := range f.Faults {
		if _, err := mutate.ParseFor(text, wire.Stdio, wire.Stdio); err != nil {
			return flagerr.Wrap("fault", text, err)
		}
	}
	change, err := plan(path, edit, f.Options)
	if err != nil {
		return err
	}
	if len(change.Servers) == 0 {
		return clientconfig.NoServers(path)
	}
	needsCopy := f.Program != f.self && change.Starts(f.Program)
	if needsCopy && !f.dryRun {
		if err := wrap.CopyProgram(f.self, f.Program); err != nil {
			return err
		}
	}
	if change.New != change.Old && !f.dryRun {
		if err := change.Save(); err != nil {
			return err
		}
	}
	f.printChange(change, needsCopy)
	if f.Servers != nil && slices.ContainsFunc(change.Servers, func(s wrap.Server) bool { return s.Obstacle != "" }) {
		return exitFailed
	}
	return nil
}

func plan(path string, edit editor, o wrap.Options) (*wrap.Change, error) {
	text, err := readClientFile(path)
	if err != nil {
		return nil, err
	}
	return edit(path, text, o)
}

// ownPath returns the absolute path of this program. It prefers the link by which it was started, which outlives an upgrade.
func ownPath() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot tell where mcpmitm is: %w", err)
	}
	if link, err := exec.LookPath(os.Args[0]); err == nil {
		a, _ := os.Stat(link)
		b, _ := os.Stat(path)
		if os.SameFile(a, b) {
			return filepath.Abs(link)
		}
	}
	return path, nil
}
