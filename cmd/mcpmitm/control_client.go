package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/control"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
)

// ctlFlags are shared by the subcommands of ctl, which is the client of a proxy's control API.
type ctlFlags struct {
	a          *app
	to, format string
}

func ctlCommand(a *app) *cobra.Command {
	c := &ctlFlags{a: a}
	cmd := &cobra.Command{
		Use:   "ctl",
		Short: "Steer a running proxy: add and remove faults, release held messages, make a call",
		Long: `Steer a running proxy without restarting its client. Every proxy opens a private socket in the state directory,
where ctl finds it. Changes are events in the proxy's recording.`,
		Example: `  mcpmitm ctl ls
  mcpmitm ctl add 'timeout tool=search'
  mcpmitm ctl --to files clear`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			var names []string
			for _, sub := range cmd.Commands() {
				names = append(names, sub.Name())
			}
			return fmt.Errorf("ctl has no command %q; use one of %s", args[0], strings.Join(names, ", "))
		},
	}
	cmd.PersistentFlags().StringVar(&c.to, "to", "", "the proxy's `name` or process id, when several run")
	cmd.PersistentFlags().StringVar(&c.format, "format", "text", "`format` of the output: text or json")
	cmd.AddCommand(c.ls(), c.sessions(), c.faults(), c.add(), c.rm(), c.clear(), c.held(), c.release(), c.call(a))
	return cmd
}

// prepare checks the flags, and returns the state directories.
func (c *ctlFlags) prepare() ([]string, error) {
	if c.format != "text" && c.format != "json" {
		return nil, flagerr.Errorf("format", "unknown --format %q; use text or json", c.format)
	}
	return searchedStateDirs()
}

// steer completes a subcommand that acts on one proxy.
func (c *ctlFlags) steer(cmd *cobra.Command, run func(*control.Client, []string) error) *cobra.Command {
	checkArgs := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if checkArgs(cmd, args) != nil {
			return fmt.Errorf("wrong arguments; write mcpmitm ctl %s", cmd.Use)
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dirs, err := c.prepare()
		if err != nil {
			return err
		}
		client, err := control.Choose(cmd.Context(), dirs, c.to)
		if err != nil {
			return err
		}
		return run(client, args)
	}
	return cmd
}

// print writes value if the format is JSON. As text it writes the rows under a heading of tab-separated names, or the line
// none if there are no rows.
func (c *ctlFlags) print(w io.Writer, value any, heading string, rows [][]any, none string) error {
	if c.format == "json" {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	if len(rows) == 0 {
		_, err := fmt.Fprintln(w, human.Printable(none))
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, heading)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = human.Printable(fmt.Sprint(cell))
			if cells[i] == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

func since(t time.Time) time.Duration { return time.Since(t).Round(time.Second) }

func (c *ctlFlags) ls() *cobra.Command {
	return &cobra.Command{
		Use: "ls", Short: "List the running proxies", Example: "  mcpmitm ctl ls --format json", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dirs, err := c.prepare()
			if err != nil {
				return err
			}
			clients, err := control.Find(cmd.Context(), dirs...)
			if err != nil {
				return err
			}
			var rows [][]any
			for _, p := range clients {
				rows = append(rows, []any{p.Name, p.PID, since(p.Started), p.Command, human.Clip(p.Target, 100)})
			}
			return c.print(cmd.OutOrStdout(), clients, "NAME\tPID\tUP\tCOMMAND\tTARGET", rows, "No proxy is running.")
		},
	}
}

func (c *ctlFlags) sessions() *cobra.Command {
	cmd := &cobra.Command{
		Use: "sessions", Short: "List a proxy's open sessions", Example: "  mcpmitm ctl sessions --to files", Args: cobra.NoArgs,
	}
	return c.steer(cmd, func(p *control.Client, _ []string) error {
		list, err := p.Sessions(cmd.Context())
		if err != nil {
			return err
		}
		var rows [][]any
		for _, s := range list {
			rows = append(rows, []any{
				s.Name, s.State, s.Revision, s.ClientName, s.ServerName, s.FromClient + s.FromServer, s.Open, since(s.LastActive),
			})
		}
		const heading = "SESSION\tSTATE\tREVISION\tCLIENT\tSERVER\tMESSAGES\tUNANSWERED\tIDLE"
		return c.print(cmd.OutOrStdout(), list, heading, rows, "No session is open.")
	})
}

func (c *ctlFlags) warnAbout(f control.Fault) {
	if f.Warning != "" {
		c.a.log.Warn().Msgf("fault %d is in force, but %s", f.ID, human.Printable(f.Warning))
	}
}

func (c *ctlFlags) printFaults(cmd *cobra.Command, heading string, faults []control.Fault) error {
	var rows [][]any
	for _, f := range faults {
		c.warnAbout(f)
		rows = append(rows, []any{f.ID, f.Fired, f.Spec})
	}
	return c.print(cmd.OutOrStdout(), faults, "ID\tFIRED\t"+heading, rows, "No fault is in force.")
}

func (c *ctlFlags) faults() *cobra.Command {
	cmd := &cobra.Command{
		Use: "faults", Short: "List the faults in force, and how often each has fired",
		Example: "  mcpmitm ctl faults", Args: cobra.NoArgs,
	}
	return c.steer(cmd, func(p *control.Client, _ []string) error {
		faults, err := p.Faults(cmd.Context())
		if err != nil {
			return err
		}
		return c.printFaults(cmd, "FAULT", faults)
	})
}

func (c *ctlFlags) add() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add 'SPEC'", Short: "Add a fault, and print its id", Args: cobra.MinimumNArgs(1),
		Long:    "Add a fault, written as for --fault, at the end of the chain, and print its id. Its matches are counted from now.",
		Example: "  mcpmitm ctl add 'timeout tool=search'\n  id=$(mcpmitm ctl add delay by=2s)",
	}
	return c.steer(cmd, func(p *control.Client, args []string) error {
		spec := args[0]
		if len(args) > 1 {
			spec += " " + human.ShellJoin(args[1:]...)
		}
		added, err := p.AddFault(cmd.Context(), spec)
		if err != nil {
			return err
		}
		c.warnAbout(added)
		return c.print(cmd.OutOrStdout(), added, "", nil, strconv.Itoa(added.ID))
	})
}

func (c *ctlFlags) rm() *cobra.Command {
	cmd := &cobra.Command{
		Use: "rm ID", Short: "Remove a fault, and release what it holds", Example: "  mcpmitm ctl rm 1", Args: cobra.ExactArgs(1),
	}
	return c.steer(cmd, func(p *control.Client, args []string) error {
		id, err := listedID(args[0], "faults")
		if err != nil {
			return err
		}
		removed, err := p.RemoveFault(cmd.Context(), id)
		if err != nil {
			return err
		}
		return c.print(cmd.OutOrStdout(), removed, "ID\tFIRED\tREMOVED", [][]any{{removed.ID, removed.Fired, removed.Spec}}, "")
	})
}

func (c *ctlFlags) clear() *cobra.Command {
	cmd := &cobra.Command{
		Use: "clear", Short: "Remove every fault, and release what they hold", Example: "  mcpmitm ctl clear", Args: cobra.NoArgs,
	}
	return c.steer(cmd, func(p *control.Client, _ []string) error {
		removed, err := p.ClearFaults(cmd.Context())
		if err != nil {
			return err
		}
		return c.printFaults(cmd, "REMOVED", removed)
	})
}

func listedID(text, listing string) (int, error) {
	id, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not an id; give a number from mcpmitm ctl %s", text, listing)
	}
	return id, nil
}
