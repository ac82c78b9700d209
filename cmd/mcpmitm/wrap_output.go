package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/fatih/color"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/wrap"
	"github.com/mcpmitm/mcpmitm/internal/human"
)

// printLine prints text that may come from a file.
func printLine(format string, args ...any) {
	fmt.Println(human.Printable(fmt.Sprintf(format, args...)))
}

func (f *editFlags) printChange(change *wrap.Change, copied bool) {
	styles := map[byte]color.Attribute{'@': color.FgCyan, '-': color.FgRed, '+': color.FgGreen}
	for _, line := range change.Diff() {
		fmt.Println(display.Paint(colourful(os.Stdout), line, styles[line[0]]))
	}
	var bridged []string
	for _, s := range change.Servers {
		f.printServer(s)
		if s.Bridged {
			bridged = append(bridged, s.Name)
		}
	}
	if len(bridged) > 0 {
		printLine("A bridge changes what is tested (%s): the client speaks stdio and the proxy speaks HTTP, so the client's own "+
			"HTTP, sessions and sign-in are not used. To test those, leave the server unwrapped, %s.", strings.Join(bridged, ", "), wrap.UseReverseProxy)
	}
	program := "mcpmitm"
	if copied {
		program = f.Program // the user may have no other
		printLine("This mcpmitm is in a cache, which may be emptied, so wrapped entries start a copy of it: %s", f.Program)
	}
	absolute, _ := filepath.Abs(change.Path) // without it, no file is found to be hidden
	for _, l := range clientconfig.Find(clientFolders()) {
		if l.Path == absolute && l.HiddenBy != "" {
			printLine("%s does not read this file, but %s", l.Client, l.HiddenBy)
		}
	}
	switch {
	case change.New == change.Old || f.dryRun:
		printLine("%s is unchanged.", change.Path)
	case !f.unwrap:
		printLine("Restart the client, then watch it with: %s", human.ShellPaste(program, "ui"))
		printLine("To undo: %s", human.ShellPaste(program, "unwrap", change.Path))
	default:
		fmt.Println("Restart the client for this to take effect.")
	}
}

func (f *editFlags) printServer(s wrap.Server) {
	done := "wrapped"
	if f.unwrap {
		done = "unwrapped"
	}
	state := s.State()
	switch {
	case s.Obstacle != "":
		state = "left alone: " + s.Obstacle
	case s.Changed && f.dryRun:
		state = "would be " + done
	case s.Changed:
		state = done
	}
	if s.Bridged {
		state += ", as a bridge"
	}
	printLine("%s: %s", s.Title(), state)
	for _, note := range s.Notes {
		printLine("  %s", note)
	}
}

func listConfigurations(o wrap.Options) {
	o.AsksForSignIn = nil // the list does not say what wrap would do
	found := clientconfig.Find(clientFolders())
	for _, l := range found {
		fmt.Printf("%s: %s\n", display.Paint(colourful(os.Stdout), l.Client, color.Bold), human.Printable(l.Path))
		if l.HiddenBy != "" {
			printLine("  the client reads %s instead", l.HiddenBy)
		}
		change, err := plan(l.Path, wrap.Wrap, o)
		switch {
		case err != nil:
			printLine("  %v", err)
		case len(change.Servers) == 0:
			fmt.Println("  no servers")
		default:
			var table display.Table
			for _, s := range change.Servers {
				state := s.State()
				if s.Outdated != "" {
					state += "; " + s.Outdated + ", so wrap it again"
				}
				table.Rows = append(table.Rows, []string{s.Title(), state})
			}
			table.Print(os.Stdout, "  ")
		}
	}
	if len(found) == 0 {
		fmt.Println("No client's configuration was found in your home folder or in this one.")
	}
	fmt.Println("\nTo put the proxy in front of a file's servers: mcpmitm wrap FILE [--server NAME]")
	fmt.Println("To see whether they start: mcpmitm doctor")
}
