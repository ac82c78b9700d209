package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/call"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

type callFlags struct {
	toolFlags
	call.Options
	method, from, save string
	seq                int64
}

func callCommand(a *app) *cobra.Command {
	f := &callFlags{}
	cmd := &cobra.Command{
		Use:   "call [flags] TOOL [JSON | KEY=VALUE…] (-- COMMAND… | --url URL | --from-config FILE --entry NAME)",
		Short: "Call one tool of a server, and print the result",
		Long: `Call one tool, or make any other request, and print the result. The call is recorded and checked, and faults apply.

  KEY=VALUE     typed by the tool's schema; repeat a key for a list, and write a.b for a nested one
  KEY=@FILE     the value is in a file, or with @- on standard input; @@ stands for a leading @
  KEY:=JSON     sent as it is, whatever the schema says; KEY:= removes a recorded key
  JSON, @FILE   all the arguments, sent as they are

The exit status is 1 for an error result, and 2 if the server could not be asked or did not answer.`,
		Example: `  mcpmitm call add_numbers a=2 b=3 -- mcpmitm demo server
  mcpmitm call search '{"query":"mcp"}' --format json --url http://localhost:3000/mcp
  mcpmitm call list_issues --from-config .vscode/mcp.json --entry github
  mcpmitm call --method resources/read uri=file:///logo.png --save out -- ./server
  mcpmitm call --from run.jsonl --seq 12 limit=1 -- ./server`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.call(a, cmd, args) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.method, "method", "", "make a request with this `method`; there is then no TOOL, and the arguments are its params")
	flags.StringVar(&f.from, "from", "", "start from a request in this `recording`")
	flags.Int64Var(&f.seq, "seq", 0, "the `number` of that request, as mcpmitm show gives it")
	flags.StringVar(&f.save, "save", "", "save the result's images, audio and blobs in this `folder`")
	flags.Var(durationFlag(&f.Timeout, time.Minute), "timeout", "give up after this long without an answer or progress")
	flags.StringVar((*string)(&f.Revision), "revision", "", "speak this `revision` (default: the newest that the server has)")
	flags.BoolVar(&f.AsTask, "task", false, "ask for the call to be run as a task, even if the tool does not need that")
	f.target.add(flags)
	f.judge.add(flags)
	f.run.add(flags)
	flags.Lookup("format").Usage = "text, or json for the result as it came; another `format` prints the report in its place"
	// The exit status is about the result, unless the user asks for more.
	f.judge.failOn, flags.Lookup("fail-on").DefValue = "never", "never"
	return cmd
}

// request reads what is to be asked. It does all that can fail before the server is touched.
func (f *callFlags) request(a *app, words []string) (*call.Request, error) {
	switch {
	case f.Timeout <= 0:
		return nil, flagerr.Errorf("timeout", "--timeout must be above zero")
	case f.Revision != "" && !f.Revision.Known():
		return nil, flagerr.Errorf("revision", "unknown --revision %q; use one of %v", f.Revision, wire.Revisions())
	case f.seq != 0 && f.from == "":
		return nil, flagerr.Errorf("seq", "--seq needs --from FILE, the recording that has the request")
	}
	err := f.judge.validateRun(f.run.noRecord)
	var recorded *call.Recorded
	if err == nil && f.from != "" {
		recorded, err = loadRequest(a, f.from, f.seq)
	}
	if err != nil {
		return nil, err
	}
	request, err := call.NewRequest(f.method, words, recorded, os.Stdin)
	if err != nil || f.save == "" {
		return request, err
	}
	if err := os.MkdirAll(f.save, 0o777); err != nil {
		return nil, flagerr.Errorf("save", "--save needs a folder: %w", err)
	}
	return request, nil
}

func loadRequest(a *app, path string, seq int64) (*call.Recorded, error) {
	return loadRecordings(a, []string{path}, func(r *transcript.Recordings) (*call.Recorded, error) { return call.LoadRecorded(r, seq) })
}

// printer returns what shows the answer, and where the report goes beside its files. Only one of them gets stdout.
func (f *callFlags) printer(a *app) (p *call.Printer, reportOut io.Writer) {
	format, _ := f.judge.formatOf("-") // it has been validated
	p = &call.Printer{Out: os.Stdout, Terminal: isTerminal(os.Stdout), JSON: format.Name == "json", Folder: f.save, Log: a.log}
	onlyForReports := !p.JSON && format.Name != "text"
	if slices.Contains(f.judge.outputs, "-") || onlyForReports && len(f.judge.outputs) == 0 {
		p.Out = io.Discard
		return p, os.Stdout
	}
	return p, io.Discard
}

// configure says what stderr shows of the traffic.
func (f *callFlags) configure(o *proxy.Options) {
	o.OnEvent = call.ShowStderr(f.Log)
	if least, _ := parseFailOn(f.judge.failOn); least != wire.Advice { // it has been validated
		o.Unlogged = call.IsAdviceOnTools
	}
}

func (f *callFlags) call(a *app, cmd *cobra.Command, args []string) error {
	if f.seq == 0 && settingsOf(cmd).Gave("from") {
		f.from = "" // the file has it for the commands that take arguments from a whole recording
	}
	request, err := f.request(a, args[:len(args)-len(afterDash(cmd))])
	if err != nil {
		return err
	}
	target, err := f.server(a, cmd)
	if err != nil {
		return err
	}
	f.Log, f.Secrets = a.log, a.secrets
	if isTerminal(os.Stdin) && isTerminal(os.Stderr) {
		f.User = &call.Terminal{In: os.Stdin, Out: a.secrets.Writer(a.stderr)}
	}
	printer, reportOut := f.printer(a)
	outcome := report.Call{Request: request.String(), Outcome: report.CallSucceeded}
	var accounts []wire.Account
	var unprinted, unanswered error
	show := func(answer call.Answer) {
		a.stderr.Flush() // the last progress comes before the result
		unprinted = printer.Print(answer)
		if answer.Failed() {
			outcome.Outcome, outcome.Message = report.CallFailed, a.secrets.Clip(answer.Problem(), 500)
		}
	}
	out, status := f.runTool(a, cmd, target, tool{
		configure: f.configure,
		run: func(ctx context.Context, on *rig.Rig) error {
			err := call.Run(ctx, func() (driver.Conn, error) { return on.Dial(nil) }, request, f.Options, show)
			if _, mistake := errors.AsType[call.Mistake](err); err == nil || mistake {
				return err
			}
			unanswered = err
			outcome.Outcome, outcome.Message = report.CallUnanswered, err.Error()
			return rig.EndedEarly{Cause: err}
		},
		closed:   func(summary proxy.Summary) { accounts = summary.Accounts },
		complete: func(r *report.Report) { r.Calls = report.Calls{outcome} },
	})
	if out == nil {
		return status
	}
	if unanswered != nil {
		out.Accounts = secret.Masked(a.secrets, accounts)
		explainNoAnswer(a, unanswered, out)
	}
	summariseCall(a, out)
	judged := f.judge.emitTo(reportOut, out)
	if judged == nil && outcome.Outcome == report.CallFailed {
		judged = exitFindings
	}
	return cmp.Or(unprinted, status, judged)
}

// explainNoAnswer gives the accounts of the sessions that broke. If none did, or if it was we who gave up, it gives the error.
func explainNoAnswer(a *app, err error, r *report.Report) {
	broken := slices.DeleteFunc(slices.Clone(r.Accounts), func(account wire.Account) bool {
		return account.Outcome != wire.OutcomeFailed && account.Outcome != wire.OutcomeFaulted
	})
	if len(broken) == 0 || errors.Is(err, driver.ErrTimeout) {
		a.log.Error().Msg(err.Error())
	}
	addsMore := func(account wire.Account) bool {
		return account.Hint != broken[0].Hint || !wasLogged(account, r.Findings)
	}
	if len(broken) > 0 && broken[0].Hint != "" && !slices.ContainsFunc(broken, addsMore) {
		a.log.Error().Str("outcome", string(broken[0].Outcome)).Msg("what to try: " + broken[0].Hint)
		return
	}
	for _, line := range display.Accounts(broken) {
		a.log.Error().Str("outcome", string(line.Outcome)).Msg(line.Text)
	}
}

// wasLogged reports whether the log has told of an account's cause already, in the line of a finding.
func wasLogged(account wire.Account, findings []wire.Finding) bool {
	return account.Check != "server.not-started" && slices.ContainsFunc(findings, func(f wire.Finding) bool {
		return f.ID == account.Check && f.Severity == wire.Error
	})
}

// summariseCall says where to see more. The findings have been logged as they were made.
func summariseCall(a *app, r *report.Report) {
	var parts []string
	if len(r.Faults) > 0 {
		parts = append(parts, human.Count(len(r.Faults), "fault")+" fired")
	}
	for _, recording := range r.Recordings {
		parts = append(parts, "see mcpmitm show "+human.ShellPaste(recording))
	}
	if len(parts) > 0 {
		a.log.Info().Strs("recordings", r.Recordings).Msg(strings.Join(parts, "; "))
	}
}
