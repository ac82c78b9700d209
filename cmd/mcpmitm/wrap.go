package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/fatih/color"
	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/wrap"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// editFlags belong to wrap and unwrap.
type editFlags struct {
	wrap.Options
	dryRun bool
	unwrap bool
}

type editor func(path, text string, o wrap.Options) (*wrap.Change, error)

func wrapCommand(a *app) *cobra.Command {
	f := &editFlags{Options: wrap.Options{Secrets: a.secrets, SignedIn: a.isSignedIn}}
	cmd := f.command(&cobra.Command{
		Use:   "wrap [FILE]",
		Short: "Put the proxy into a client's configuration",
		Long: `Put the proxy in front of the servers in a client's configuration file, and change nothing else in it. With no FILE, list
the files of Claude Desktop, Claude Code, Cursor, VS Code, Windsurf, Gemini CLI and Codex, and what is wrapped.`,
		Example: `  mcpmitm wrap
  mcpmitm wrap ~/.cursor/mcp.json
  mcpmitm wrap .mcp.json --server github --fault 'timeout tool=search_issues'`,
	})
	cmd.Flags().StringArrayVar(&f.Faults, "fault", nil, "a fault for the proxy to inject, such as `'delay by=2s'` (repeats; replaces earlier ones)")
	return cmd
}

func unwrapCommand(a *app) *cobra.Command {
	f := &editFlags{Options: wrap.Options{Secrets: a.secrets}, unwrap: true}
	return f.command(&cobra.Command{
		Use:   "unwrap FILE",
		Short: "Take the proxy out of a client's configuration",
		Long:  "Take the proxy out of a client's configuration file. The file is then as it was before wrap, but for edits made since.",
		Example: `  mcpmitm unwrap ~/.cursor/mcp.json
  mcpmitm unwrap .mcp.json --server github`,
	})
}

func (f *editFlags) command(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringArrayVar(&f.Servers, "server", nil, "change only the server with this `name` (repeats)")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show the change, and do not make it")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		f.Program, err = ownPath()
		if err != nil {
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

func (f *editFlags) edit(path string) error {
	edit, done := wrap.Wrap, "wrapped"
	if f.unwrap {
		edit, done = wrap.Unwrap, "unwrapped"
	}
	for _, text := range f.Faults {
		if _, err := mutate.ParseFor(text, wire.Stdio, wire.Stdio); err != nil {
			return flagerr.Wrap("fault", text, err)
		}
	}
	if !f.unwrap && strings.Contains(filepath.ToSlash(f.Program), "/go-build") {
		return errors.New("this mcpmitm is a temporary file of go run, which a client could not start later; use go install or go build")
	}
	change, err := plan(path, edit, f.Options)
	if err != nil {
		return err
	}
	if len(change.Servers) == 0 {
		return fmt.Errorf(`%s has no MCP servers under "mcpServers", "servers" or [mcp_servers]; mcpmitm wrap, alone, lists the files that do`, path)
	}
	if change.New != change.Old && !f.dryRun {
		if err := change.Save(); err != nil {
			return err
		}
	}
	styles := map[byte]color.Attribute{'@': color.FgCyan, '-': color.FgRed, '+': color.FgGreen}
	for _, line := range change.Diff() {
		fmt.Println(display.Paint(colourful(os.Stdout), line, styles[line[0]]))
	}
	refused := false
	for _, s := range change.Servers {
		state := s.State()
		switch {
		case s.Obstacle != "":
			state, refused = "left alone: "+s.Obstacle, true
		case s.Changed && f.dryRun:
			state = "would be " + done
		case s.Changed:
			state = done
		}
		if s.Login != "" {
			state += "; if it signs in with OAuth, run " + s.Login
		}
		fmt.Println(human.Printable(s.Title() + ": " + state))
	}
	switch {
	case change.New == change.Old || f.dryRun:
		fmt.Println(human.Printable(path), "is unchanged.")
	case !f.unwrap:
		fmt.Println("Restart the client, then watch it with: mcpmitm ui")
		fmt.Println("To undo:", human.Printable(human.ShellPaste("mcpmitm", "unwrap", path)))
	default:
		fmt.Println("Restart the client for this to take effect.")
	}
	if refused && f.Servers != nil {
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

func listConfigurations(o wrap.Options) {
	found := clientconfig.Find(clientFolders())
	for _, l := range found {
		fmt.Printf("%s: %s\n", display.Paint(colourful(os.Stdout), l.Client, color.Bold), human.Printable(l.Path))
		change, err := plan(l.Path, wrap.Wrap, o)
		switch {
		case err != nil:
			fmt.Println(" ", human.Printable(err.Error()))
		case len(change.Servers) == 0:
			fmt.Println("  no servers")
		default:
			var table display.Table
			for _, s := range change.Servers {
				table.Rows = append(table.Rows, []string{s.Title(), s.State()})
			}
			table.Print(os.Stdout, "  ")
		}
	}
	if len(found) == 0 {
		fmt.Println("No client's configuration was found in your home folder or in this one.")
	}
	fmt.Println("\nTo put the proxy in front of a file's servers: mcpmitm wrap FILE [--server NAME]")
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
