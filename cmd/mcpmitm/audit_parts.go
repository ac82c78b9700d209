package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/again"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/progress"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/audit"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/fuzz"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/toollist"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/torture"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/proxy"
)

// auditPart is one part of an audit. Its run returns no report if it could not begin.
type auditPart struct {
	name string
	lane int // where the server allows it, the lanes run side by side, so that one works while the other waits
	run  func(*auditRun, context.Context) (*report.Report, error)
}

// auditParts lists the parts in their order. Those after the first build on what it learns.
var auditParts = []auditPart{
	{"basics", 0, (*auditRun).runBasics},
	{"auth", 0, (*auditRun).runAuth},
	{hostPart, 0, nil}, // stands for one part for each --host
	{"torture", 0, (*auditRun).runTorture},
	{"fuzz", 1, (*auditRun).runFuzz},
	{"gauntlet", 0, (*auditRun).runGauntlet},
}

func auditPartNames() []string {
	var names []string
	for _, p := range auditParts {
		names = append(names, p.name)
	}
	return names
}

// auditRun is an audit under way.
type auditRun struct {
	*auditFlags
	a        *app
	cmd      *cobra.Command
	given    proxy.Target // as reports name it
	launched proxy.Target // with its stand-ins and its sandbox
	basics   *audit.Basics
	seed     uint64
	steps    *progress.Steps
}

// runParts returns an outcome for each part. It fails if not even the first could begin.
func (r *auditRun) runParts(ctx context.Context) ([]audit.Outcome, error) {
	meter := r.a.startProgress()
	defer meter.Stop()
	r.steps = &progress.Steps{Show: meter.Update}
	first := r.runPart(ctx, auditParts[0])
	if first.Report == nil {
		return nil, first.Err
	}
	parts := r.partsThatApply()
	outcomes := make([]audit.Outcome, len(parts))
	outcomes[0] = first
	lanes := map[int][]int{}
	for i := 1; i < len(parts); i++ {
		part := parts[i]
		outcomes[i] = audit.Outcome{Name: part.name, LeftOut: len(r.only) > 0 && !slices.Contains(r.only, audit.Kind(part.name))}
		if !r.basics.Overlaps {
			part.lane = 0
		}
		mayRun := !first.CutShort() || part.name == "auth" && ctx.Err() == nil // it needs no credentials
		if !outcomes[i].LeftOut && mayRun {
			lanes[part.lane] = append(lanes[part.lane], i)
		}
	}
	var all sync.WaitGroup
	for _, lane := range lanes {
		all.Go(func() {
			for _, i := range lane {
				outcomes[i] = r.runPart(ctx, parts[i])
				if outcomes[i].CutShort() {
					return
				}
			}
		})
	}
	all.Wait()
	return outcomes, nil
}

// partsThatApply may be called once the basics have run.
func (r *auditRun) partsThatApply() []auditPart {
	signedIn := r.launched.SignIn != nil && r.a.isSignedIn(r.given.URL)
	isProtected := r.given.URL != "" && (r.basics.MetProtection(signedIn) || slices.Contains(r.only, "auth"))
	var parts []auditPart
	for _, part := range auditParts {
		switch {
		case part.name == hostPart:
			for _, h := range r.hosts {
				parts = append(parts, auditPart{hostPart + " " + h.host.Name, part.lane, h.run})
			}
		case part.name != "auth" || isProtected:
			parts = append(parts, part)
		}
	}
	return parts
}

func (r *auditRun) runPart(ctx context.Context, part auditPart) audit.Outcome {
	began := time.Now()
	r.steps.Update(part.name, "")
	defer r.steps.End(part.name)
	o := audit.Outcome{Name: part.name}
	o.Report, o.Err = part.run(r, ctx)
	o.Duration = time.Since(began)
	if ctx.Err() != nil {
		o.Err = audit.ErrInterrupted
	}
	if o.Report != nil {
		r.a.log.Info().Str("part", part.name).Msgf("%s: %s", part.name, r.basics.Describe(o))
	}
	return o
}

// onOwnRig runs a tool as its own command would, so that the checks and its recording know it by that name. Whatever ends the
// tool, there is a report of what was seen until then.
func (r *auditRun) onOwnRig(command again.Command, t tool) (*report.Report, error) {
	var failure error
	out, err := r.runTool(r.a, r.cmd, r.given, tool{
		configure: func(o *proxy.Options) {
			o.Target, o.Command = r.launched, command.Name
			o.Log = r.logFrom(zerolog.ErrorLevel) // a part's illegal messages cause many notices
			t.configure(o)
		},
		run: func(ctx context.Context, on *rig.Rig) error {
			on.Invocation.Command = command
			failure = t.run(ctx, on)
			return nil
		},
		complete: t.complete,
	})
	if out == nil {
		return nil, err
	}
	out.Command = command.Name
	return out, failure
}

func (r *auditRun) runBasics(context.Context) (*report.Report, error) {
	z := &r.fuzz
	r.basics = &audit.Basics{Options: audit.Options{
		Revision: z.Revision, Timeout: z.Timeout, Serial: r.serial,
		Only: z.Only, Skip: z.Skip, AllTools: z.AllTools, Args: r.torture.Args, Arguments: z.Arguments, Scratch: z.Scratch,
		BelongsToProbe: r.torture.BelongsToProbe,
	}}
	run := func(ctx context.Context, on *rig.Rig) error {
		r.seed = on.Invocation.Seed
		on.Invocation.Command = r.commandForPart("basics")
		seedErr := r.cmd.Flags().Set("seed", fmt.Sprint(r.seed)) // so that all parts have the same
		return cmp.Or(seedErr, r.basics.Run(ctx, on))
	}
	lister := toollist.New(toollist.Options{Scope: r.scope})
	return r.onOwnRig(again.Command{Name: "audit"}, tool{
		configure: func(o *proxy.Options) {
			lister.Configure(o)
			r.basics.Configure(o)
		},
		run: run,
		complete: func(out *report.Report) {
			_ = lister.Complete(out) // it notes that there was no list
			r.basics.Complete(out)
		},
	})
}

func (r *auditRun) runAuth(context.Context) (*report.Report, error) {
	probes := &audit.Auth{Basics: r.basics}
	return r.onOwnRig(r.commandForPart("auth"), tool{configure: probes.Configure, run: probes.Run, complete: probes.Complete})
}

// commandForPart returns the command that repeats a whole part.
func (r *auditRun) commandForPart(name string) again.Command {
	return commandAgain(r.cmd, afterDash(r.cmd)).With("seed", fmt.Sprint(r.seed)).With("only", name).Without("host")
}

// repeatWholePart is for findings whose own command would not do.
func (r *auditRun) repeatWholePart(name string, out *report.Report) {
	for i := range out.Findings {
		out.Findings[i].Command = r.commandForPart(name).String()
	}
}

func (r *auditRun) runTorture(context.Context) (*report.Report, error) {
	options := r.torture.Options
	options.Log = r.logFrom(zerolog.WarnLevel)
	command := commandFor("torture", r.cmd).Without("tool")
	if len(r.fuzz.Only) > 0 || r.fuzz.AllTools { // torture takes names, not globs
		options.Tools = r.basics.Chosen()
		if len(options.Tools) == 0 {
			return nil, rig.EndedEarly{Cause: errors.New("the flags leave no tool to call"), RanToEnd: true}
		}
		command = command.With("tool", strings.Join(options.Tools, ","))
	}
	runner := torture.New(options)
	out, err := r.onOwnRig(command, tool{configure: runner.Configure, run: runner.Run, complete: runner.Complete})
	if out != nil && r.fuzz.Sandbox { // which torture alone does not have
		r.repeatWholePart("torture", out)
	}
	return out, err
}

func (r *auditRun) runFuzz(context.Context) (*report.Report, error) {
	options := r.fuzz.Options
	options.Revision = r.basics.Newest
	options.Log = r.logFrom(zerolog.WarnLevel)
	options.Progress = func(s progress.Status) { r.steps.Update("fuzz", s.Text) }
	fuzzer := fuzz.New(options)
	command := commandFor("fuzz", r.cmd).Without("concurrency")
	return r.onOwnRig(command, tool{configure: fuzzer.Configure, run: fuzzer.Run, complete: fuzzer.Complete})
}

// logFrom returns a log without what is below a level, unless the user asked to see everything.
func (r *auditRun) logFrom(level zerolog.Level) zerolog.Logger {
	if r.a.log.GetLevel() == zerolog.DebugLevel {
		return r.a.log
	}
	return r.a.log.Level(max(level, r.a.log.GetLevel()))
}
