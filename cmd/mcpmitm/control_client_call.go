package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/control"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/call"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

type ctlCallFlags struct {
	method, session string
	seq             int64
	timeout         time.Duration
}

func (c *ctlFlags) call(a *app) *cobra.Command {
	f := &ctlCallFlags{}
	cmd := &cobra.Command{
		Use: "call (TOOL | --seq N | --method M) [JSON]", Args: cobra.MaximumNArgs(2),
		Short: "Make a call in a client's session, which the client does not see",
		Long: `Make a call in the session of a proxy's client, with that client's credentials, and print the result. The call really
runs. JSON is the tool's arguments, or the params of another request; @FILE and @- read it from a file or standard input.

The exit status is 1 for an error result, and 2 if the server could not be asked or did not answer.`,
		Example: `  mcpmitm ctl call search '{"query":"mcp"}'
  mcpmitm ctl call --seq 12
  mcpmitm ctl call --method resources/read '{"uri":"file:///notes.md"}' --session s2`,
	}
	flags := cmd.Flags()
	flags.Int64Var(&f.seq, "seq", 0, "start from the request with this `number` in the proxy's recording")
	flags.StringVar(&f.method, "method", "", "make a request with this `method`")
	flags.StringVar(&f.session, "session", "", "the `name` of the session (default: that of --seq, or the only one)")
	flags.Var(durationFlag(&f.timeout, time.Minute), "timeout", "cancel the call after this long")
	return c.steer(cmd, func(p *control.Client, args []string) error {
		request, err := f.request(a, p, args)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), f.timeout)
		defer cancel()
		called, err := p.Call(ctx, request)
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return fmt.Errorf("there was no answer in %s, so the call is cancelled; --timeout waits longer", human.Seconds(f.timeout))
		}
		if err != nil {
			return err
		}
		return c.printCalled(a, cmd, called)
	})
}

func (f *ctlCallFlags) request(a *app, p *control.Client, args []string) (control.Call, error) {
	request := control.Call{Method: f.method}
	switch {
	case f.timeout <= 0:
		return request, flagerr.Errorf("timeout", "--timeout must be above zero")
	case f.seq != 0 && f.method != "":
		return request, flagerr.Errorf("method", "--seq and --method contradict each other; give one")
	case f.seq != 0 && p.Recording == "":
		return request, flagerr.Errorf("seq", "--seq needs a recording, and proxy %s runs with --no-record", p.Name)
	case f.seq != 0:
		recorded, err := loadRequest(a, p.Recording, f.seq)
		if err != nil {
			return request, err
		}
		request = control.Call{Session: recorded.Session, Method: recorded.Method, Params: []byte(recorded.Params)}
	case f.method != "":
	case len(args) == 0:
		return request, errors.New("there is no tool: write mcpmitm ctl call TOOL [JSON], or give --seq or --method")
	default:
		request, args = control.ToolCall(args[0]), args[1:]
	}
	request.Session = cmp.Or(f.session, request.Session)
	switch len(args) {
	case 0:
		return request.WithInput(request.Input())
	case 1:
		return withArgument(request, args[0])
	}
	return request, errors.New("with --seq or --method there is no TOOL; give only the JSON")
}

func withArgument(request control.Call, word string) (control.Call, error) {
	input, err := word, error(nil)
	if path, isFile := strings.CutPrefix(word, "@"); isFile {
		input, err = readEdit(path)
	}
	if err == nil {
		request, err = request.WithInput(input)
	}
	if err != nil {
		return request, fmt.Errorf("%s: %w; nothing was sent", human.Clip(word, 60), err)
	}
	return request, nil
}

func (c *ctlFlags) printCalled(a *app, cmd *cobra.Command, called control.Called) error {
	response := called.Answer()
	answer := call.Answer{Result: response.Result, Error: response.Error}
	var err error
	switch {
	case c.format == "json":
		err = c.print(cmd.OutOrStdout(), called, "", nil, "")
	case response.Kind != wire.Response:
		err = fmt.Errorf("the server's answer is broken: %s", human.Clip(response.Raw, 200))
	default:
		printer := &call.Printer{Out: cmd.OutOrStdout(), Terminal: isTerminal(os.Stdout), Log: a.log, CannotSave: true}
		err = printer.Print(answer)
	}
	if err == nil && answer.Failed() {
		return exitFindings
	}
	return err
}
