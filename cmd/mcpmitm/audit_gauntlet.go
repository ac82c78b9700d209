package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/again"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/audit"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/gauntlet"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/procgroup"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func (r *auditRun) runGauntlet(ctx context.Context) (*report.Report, error) {
	talk := r.basics.Conversation()
	config, err := r.gauntletConfig(talk)
	if err != nil {
		return nil, err
	}
	if r.run.noRecord {
		defer os.RemoveAll(config.Dir)
	}
	g, err := gauntlet.Plan(ctx, config)
	if clean, ok := errors.AsType[*gauntlet.CleanError](err); ok {
		return nil, fmt.Errorf("the server failed a conversation with no fault: %s", strings.Join(clean.Output, "; "))
	}
	if err != nil {
		return nil, err
	}
	out, err := g.Run(ctx, func(done, problems int) { r.steps.Update("gauntlet", gauntletStatus(g, done, problems).Text) })
	if g.ServerIsDown() {
		err = errors.New("the server did not recover from a fault")
	}
	if r.torture.Quick {
		out.AddNotTested(wire.NotTested{
			What: "ids above 2^53, and faults in the handshake and the list of tools", Why: "this was a quick run", Enable: audit.Deeper,
		})
	}
	if talk.Tool == "" && len(r.basics.Tools) > 0 {
		out.AddNotTested(wire.NotTested{
			What: "faults in a call of a tool", Why: "no quick call succeeded", Enable: "--tool with --args, or --from",
		})
	}
	// The gauntlet alone has no sandbox and no stored token, and needs its saved scenario.
	if r.fuzz.Sandbox || r.run.noRecord || r.a.isSignedIn(r.given.URL) {
		r.repeatWholePart("gauntlet", out)
	}
	if r.run.noRecord {
		forgetFiles(out)
	}
	return out, err
}

// forgetFiles takes the names of its recordings and scenarios out of a gauntlet's report.
func forgetFiles(out *report.Report) {
	out.Recordings = nil
	for _, findings := range [][]wire.Finding{out.Findings, out.Advice} {
		for i := range findings {
			findings[i].Recording = ""
		}
	}
	for i := range out.Runs {
		out.Runs[i].Recording, out.Runs[i].Scenario = "", ""
	}
}

// gauntletConfig puts our own client before the server. Each run starts the server, so a quick audit has faults only in the
// conversation's main request.
func (r *auditRun) gauntletConfig(talk audit.Conversation) (gauntlet.Config, error) {
	self, err := os.Executable()
	if err != nil {
		return gauntlet.Config{}, err
	}
	// On stdio the gauntlet can hold the client's session open for its own last request, whatever the server's transport.
	client := []string{"audit-client", r.fuzz.Timeout.String(), "{server}", string(talk.Revision)}
	if talk.Tool != "" {
		client = append(client, talk.Tool, talk.Arguments)
	}
	var f gauntletFlags
	f.given = gauntlet.Config{
		Client: slices.Concat([]string{self}, client), Env: os.Environ(), Self: self,
		OnlyFaults: true, Judge: wire.Server, Deadline: r.fuzz.Timeout, Grace: r.torture.Grace, Again: r.gauntletAgain(client),
		Proxy: proxy.Options{
			Target: r.launched, Seed: r.seed, Name: "gauntlet", Version: programVersion(), Secrets: r.a.secrets,
			Redact: r.run.redact, Allow: r.run.allow, MaxMessage: int64(r.run.maxMessage), Grace: r.torture.Grace,
		},
	}
	f.given.Filter.Skip = []string{"respell:joined"} // it needs a burst of requests, which torture makes
	if r.torture.Quick {
		f.given.Filter.At = []string{talk.Method()}
		// The servers of some SDKs ignore a large id, which is only advice and costs the whole deadline.
		f.given.Filter.Skip = append(f.given.Filter.Skip, "rename-id:large")
	}
	if !r.basics.Overlaps {
		f.given.Jobs = 1
	}
	err = f.makeDir()
	return f.given, err
}

func (r *auditRun) gauntletAgain(client []string) again.Command {
	c := commandFor("gauntlet", r.cmd).Without("fault", "scenario", "fail-on")
	if len(c.Args) > 0 {
		c = c.With("server", procgroup.ShellLine(c.Args))
	}
	c.Args = slices.Concat([]string{"mcpmitm"}, client)
	return c.With("deadline", r.fuzz.Timeout.String()).With("judge", "server")
}

// auditClientCommand is the client in an audit's gauntlet.
func auditClientCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:                "audit-client TIMEOUT EXECUTABLE REVISION [TOOL JSON]",
		Hidden:             true,
		DisableFlagParsing: true,
		PersistentPreRun:   func(*cobra.Command, []string) {}, // the environment has settings that are meant for the audit
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 3 && len(args) != 5 {
				return errors.New("write it as mcpmitm " + cmd.Use)
			}
			timeout, err := time.ParseDuration(args[0])
			if err != nil {
				return err
			}
			talk := audit.Conversation{Revision: wire.Revision(args[2])}
			if len(args) == 5 {
				talk.Tool, talk.Arguments = args[3], args[4]
			}
			return holdConversation(cmd.Context(), talk, args[1], timeout)
		},
	}
}

func holdConversation(ctx context.Context, talk audit.Conversation, server string, timeout time.Duration) error {
	p, err := proxy.New(proxy.Options{Target: proxy.Target{Command: []string{server}}})
	if err != nil {
		return err
	}
	defer p.Close()
	return talk.Hold(ctx, func() (driver.Conn, error) { return p.Dial(nil) }, timeout)
}
