package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/corpus"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// toolFlags belong to the commands that put mcpmitm's own client in front of a server, and end in a report.
type toolFlags struct {
	target targetFlags
	run    runFlags
	judge  judgeFlags
}

// tool is such a command's own part of a run.
type tool struct {
	configure func(*proxy.Options) // may be nil
	run       func(context.Context, *rig.Rig) error
	closed    func(proxy.Summary)  // may be nil
	complete  func(*report.Report) // adds to what the rig saw
}

// serverOnly returns the target of a command that takes no other argument.
func (f *toolFlags) serverOnly(a *app, cmd *cobra.Command, args []string) (proxy.Target, error) {
	if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
		word := secret.MaskURL(args[0])
		return proxy.Target{}, fmt.Errorf("unexpected %q; put -- before the server's command, or --url before its address", word)
	}
	return f.server(a, cmd)
}

// server returns the command's target. One that cannot be started leaves a recording.
func (f *toolFlags) server(a *app, cmd *cobra.Command) (proxy.Target, error) {
	target, err := f.target.target(cmd)
	if err != nil {
		f.run.recordFailedStart(a, cmd, target)
	}
	return target, err
}

// runAndReport runs a tool and emits its report, even if the run was cut short.
func (f *toolFlags) runAndReport(a *app, cmd *cobra.Command, target proxy.Target, t tool) error {
	out, err := f.runTool(a, cmd, target, t)
	if out == nil {
		return err
	}
	return cmp.Or(f.judge.emit(out), err)
}

// runTool returns no report if the tool failed. With the report of a run that was cut short, it returns exitFailed.
func (f *toolFlags) runTool(a *app, cmd *cobra.Command, target proxy.Target, t tool) (*report.Report, error) {
	var on *rig.Rig
	r, err := f.run.start(a, cmd, target, func(o proxy.Options) (_ *proxy.Proxy, err error) {
		if t.configure != nil {
			t.configure(&o)
		}
		on, err = rig.Start(o)
		if err != nil {
			return nil, err
		}
		return on.Proxy, nil
	})
	if err != nil {
		return nil, err
	}
	on.Invocation = rig.Invocation{
		Command: commandAgain(cmd, afterDash(cmd)), Seed: r.Seed, Recording: r.Recording, Secrets: a.secrets,
		Target: maskedTarget(target), Transport: target.Transport(),
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	err = t.run(ctx, on)
	summary := r.finish()
	if t.closed != nil {
		t.closed(summary)
	}
	_, endedEarly := errors.AsType[rig.EndedEarly](err)
	if err != nil && !endedEarly {
		return nil, err
	}
	out := r.report(cmd, target, summary)
	t.complete(out)
	if endedEarly {
		out.AddNotTested(wire.NotTested{What: "the rest of the run", Why: err.Error()})
	}
	out = secret.Masked(a.secrets, out)
	if endedEarly || ctx.Err() != nil {
		return out, exitFailed
	}
	return out, nil
}

// report returns what the proxy saw, for a command to add to.
func (r *proxyRun) report(cmd *cobra.Command, target proxy.Target, summary proxy.Summary) *report.Report {
	out := &report.Report{
		Command: cmd.Name(), Target: display.Target(maskedTarget(target)), Messages: summary.Messages, Silenced: summary.Silenced,
		Findings: summary.Findings, Advice: summary.Advice, NotTested: summary.NotTested, Faults: summary.Faults,
	}
	for _, sentence := range summary.Unseen {
		out.AddNotTested(wire.NotTested{What: "some of the traffic", Why: sentence})
	}
	if r.Recording != "" {
		out.Recordings = []string{r.Recording}
	}
	if unlisted := summary.Fired - int64(len(summary.Faults)); unlisted > 0 {
		out.Notes = append(out.Notes, "the run had "+human.Count(unlisted, "firing")+" more than the list of faults holds")
	}
	return out
}

func maskedTarget(target proxy.Target) wire.Target {
	return secret.MaskTarget(wire.Target{Command: target.Command, URL: target.URL})
}

// corpusDir returns the folder in which findings are saved. One that the user named must be writable from the start.
func corpusDir(named string) (string, error) {
	if named != "" {
		return named, corpus.Prepare(named)
	}
	dir, err := stateDir()
	return filepath.Join(dir, "corpus"), err
}
