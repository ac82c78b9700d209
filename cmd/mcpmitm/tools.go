package main

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/toollist"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/portability"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/record"
)

type toolsFlags struct {
	toolFlags
	toollist.Options
	hosts []string
}

func toolsCommand(a *app) *cobra.Command {
	f := &toolsFlags{}
	cmd := &cobra.Command{
		Use:   "tools [flags] (FILE | -- COMMAND… | --url URL | --from-config FILE --entry NAME)",
		Short: "List a server's tools, with their size and what hosts will refuse",
		Long: `List the tools of a server, or the latest list in a recording, with their hints and sizes. Say what model APIs and
hosts will refuse or silently change in them, and how to mend it. No tool is called.

What hosts refuse is advice, so it makes the exit status 1 only under --fail-on advice. The status is 2 if there is no list.`,
		Example: `  mcpmitm tools -- node server.js
  mcpmitm tools run.jsonl --host codex --host claude-code
  mcpmitm tools --url http://localhost:3000/mcp --tool search
  mcpmitm tools --fail-on advice --output tools.xml -- ./server`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.list(a, cmd, args) },
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&f.hosts, "host", nil, "say only what this `host` does (repeats): "+strings.Join(portability.HostIDs(), ", "))
	addScopeFlags(flags, &f.Scope)
	flags.StringVar(&f.Tool, "tool", "", "show only the tool with this `name`, whole, with the source of each rule")
	flags.Var(durationFlag(&f.Timeout, 30*time.Second), "timeout", "how long the server may take to answer")
	f.target.add(flags)
	f.judge.add(flags)
	f.run.add(flags)
	return cmd
}

func addScopeFlags(flags *pflag.FlagSet, scope *portability.Scope) {
	flags.BoolVar(&scope.Strict, "strict", false, "also apply the rules of OpenAI's and Anthropic's strict modes")
	flags.StringVar(&scope.Server, "server-name", "", "the `name` that hosts will put before each tool's (default: that of --entry)")
}

func (f *toolsFlags) list(a *app, cmd *cobra.Command, args []string) error {
	for _, id := range f.hosts {
		host := portability.HostNamed(id)
		if host == nil {
			ids := portability.HostIDs()
			remedy := cmp.Or(human.DidYouMean(id, ids), "; use one of "+strings.Join(ids, ", "))
			return flagerr.ValueErrorf("host", id, "unknown --host %q%s", id, remedy)
		}
		f.Scope.Hosts = append(f.Scope.Hosts, host)
	}
	if f.Timeout <= 0 {
		return flagerr.Errorf("timeout", "--timeout must be above zero")
	}
	f.Scope.Server = cmp.Or(f.Scope.Server, f.target.entry.name)
	f.Secrets = a.secrets
	files := args[:len(args)-len(afterDash(cmd))]
	if len(files) == 0 {
		return f.listServer(a, cmd)
	}
	flags := cmd.Flags()
	named := flags.Changed("url") && !settingsOf(cmd).Gave("url") || flags.Changed("from-config") ||
		flags.Changed("target") && !settingsOf(cmd).Gave("target")
	if len(args) > 1 || named || strings.Contains(files[0], "://") {
		return errors.New("tools takes one recording or one server: mcpmitm tools FILE, tools -- COMMAND, or tools --url URL")
	}
	return f.listRecording(a, files[0])
}

func (f *toolsFlags) listServer(a *app, cmd *cobra.Command) error {
	target, err := f.server(a, cmd)
	if err != nil {
		return err
	}
	if err := f.judge.validateRun(f.run.noRecord); err != nil {
		return err
	}
	lister := toollist.New(f.Options)
	var listErr error
	out, err := f.runTool(a, cmd, target, tool{
		configure: lister.Configure,
		run:       lister.Run,
		complete:  func(r *report.Report) { listErr = lister.Complete(r) },
	})
	switch {
	case out == nil:
		return err
	case errors.Is(listErr, toollist.ErrNoList):
		err = exitFailed
	case listErr != nil:
		return listErr
	}
	return worstOf(f.judge.emit(out), err)
}

func (f *toolsFlags) listRecording(a *app, path string) error {
	checking := checkFlags{app: a, judgeFlags: f.judge, allow: f.run.allow, isolated: f.run.isolated}
	lister := toollist.New(f.Options)
	checking.watch = lister.Observe
	var listErr error
	err := checking.run([]string{path}, func(path string) (*report.Report, error) {
		in, err := record.Open(path)
		if err != nil {
			return nil, err
		}
		defer in.Close()
		out, err := checking.check(in, path)
		if err != nil {
			return nil, err
		}
		out.Command, out.Accounts = "tools", nil
		lister.Allow(in.Header.Allow)
		listErr = lister.Complete(out)
		if listErr != nil && !errors.Is(listErr, toollist.ErrNoList) {
			return nil, listErr
		}
		return secret.Masked(a.secrets, out), nil
	})
	if listErr != nil {
		return worstOf(err, exitFailed)
	}
	return err
}

// worstOf returns what emitting a report came to, unless that is only its findings and the run itself failed.
func worstOf(emitted, run error) error {
	if run != nil && errors.Is(emitted, exitFindings) {
		return run
	}
	return cmp.Or(emitted, run)
}
