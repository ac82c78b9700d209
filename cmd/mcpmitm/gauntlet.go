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

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/progress"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/gauntlet"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
)

func gauntletCommand(a *app) *cobra.Command {
	var f gauntletFlags
	cmd := &cobra.Command{
		Use:   "gauntlet (--server 'CMD' | --url URL | --replay FILE…) (-- CLIENT… | --host NAME)",
		Short: "Run a client under every fault at every place, and say how it fails",
		Long: `Run a client twice with no fault, and then once for each fault at each step of its conversation. In the client's command,
{server} becomes an executable to start as its stdio server, and {url} becomes the server's HTTP address. They are also in
GAUNTLET_SERVER and GAUNTLET_URL. Every run repeats the client's tool calls.

Each run gets the first verdict that fits:

  deceived  used a response that was not the answer to its request
  repeated  sent a tool call again that had run, though the tool is not read-only or idempotent
  hung      took over --deadline longer than usual
  stalled   went on waiting after its connection had visibly ended
  crashed   died by a signal or a panic
  failed    ended in time, but not as usual; a problem only if the traffic was legal
  survived  ended as usual

The exit status is 1 if a verdict is a problem, or if a check finds an error even with no fault. It is 2 if the gauntlet
could not run or finish.

With --call or --host, a scripted model drives an agent, as in run. The agent is judged by what it tells that model.

With --oauth the client must sign in at {url}, and the faults are aimed at the sign-in. That adds four verdicts:

  leaked    sent its token to another origin
  looped    kept trying when signing in did not help
  raced     refreshed more than once for one expiry
  lapsed    did not refresh a refused token, or did not ask for the scope that was demanded`,
		Example: `  mcpmitm gauntlet --server 'node server.js' -- python agent_test.py {server}
  mcpmitm gauntlet --url http://localhost:3000/mcp -- node client.js {url}
  mcpmitm gauntlet --replay session.jsonl --only timeout,cut --deadline 10s -- ./client {server}
  mcpmitm gauntlet --host gemini
  mcpmitm gauntlet --oauth --server 'node server.js' -- node client.js {url}
  mcpmitm gauntlet --judge server --server './server' -- ./client {server}
  mcpmitm gauntlet --server 'mcpmitm demo server' --deadline 5s -- mcpmitm demo client naive {server}`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := f.config(a, cmd)
			if err != nil {
				return err
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return f.run(ctx, a, config)
		},
	}
	f.add(cmd.Flags())
	return cmd
}

func (f *gauntletFlags) run(ctx context.Context, a *app, config gauntlet.Config) error {
	g, err := gauntlet.Plan(ctx, config)
	if clean, ok := errors.AsType[*gauntlet.CleanError](err); ok {
		for _, line := range clean.Output {
			a.log.Error().Msg(line)
		}
		for _, found := range secret.Masked(a.secrets, clean.Findings) {
			a.log.Error().Msg(found.ID + ": " + found.Message)
		}
		a.explainEntryAfter(strings.Join(clean.Output, "\n"))
		return fmt.Errorf("%w (recording: %s)", err, clean.Recording)
	}
	if err != nil || f.list {
		os.RemoveAll(config.Dir)
	}
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted before any fault was tried")
	case err != nil:
		return err
	case f.list:
		return f.printPlan(secret.Masked(a.secrets, g.Trials))
	}
	a.log.Info().Int("runs", len(g.Trials)).Msg(g.Describe())
	started := time.Now()
	meter := a.startProgress()
	meter.Update(gauntletStatus(g, 0, 0))
	r, failure := g.Run(ctx, func(done, problems int) { meter.Update(gauntletStatus(g, done, problems)) })
	meter.Stop()
	a.log.Info().Str("dir", config.Dir).Msgf("made %s in %v; recordings, output and scenarios are in %s",
		human.Count(len(r.Runs), "run"), time.Since(started).Round(100*time.Millisecond), config.Dir)
	err = f.judge.emit(secret.Masked(a.secrets, r))
	switch {
	case failure != nil:
		return failure
	case err == nil && len(r.Runs) < len(g.Trials):
		return exitFailed // what was not run is not clean
	case err == nil && allSkipped(r.Runs):
		return errors.New("every run was skipped, so nothing was tested; choose faults that this client meets")
	}
	return err
}

func allSkipped(runs report.Runs) bool {
	return len(runs) > 0 && !slices.ContainsFunc(runs, func(r report.Run) bool { return r.Verdict != string(gauntlet.Skipped) })
}

func gauntletStatus(g *gauntlet.Gauntlet, done, problems int) progress.Status {
	total := len(g.Trials)
	return progress.Status{
		Done: done, Total: total,
		Text:    fmt.Sprintf("%d of %d runs, %s", done, total, human.Count(problems, "problem")),
		Waiting: fmt.Sprintf("waiting on runs that have up to %v each", g.Deadline),
		Counts:  map[string]int{"done": done, "runs": total, "problems": problems},
	}
}

func (f *gauntletFlags) printPlan(trials []gauntlet.Trial) error {
	if f.judge.format == "" && len(f.judge.outputs) == 0 {
		for _, t := range trials {
			fmt.Println(display.Paint(false, t.Fault))
		}
		return nil
	}
	r := &report.Report{Command: "gauntlet", Runs: report.Runs{}, Host: f.hostVersion}
	for _, t := range trials {
		r.Runs = append(r.Runs, report.Run{
			Fault: t.Fault, Form: t.Form, Place: t.Place, Verdict: string(gauntlet.Skipped), OK: true, Evidence: "only listed",
		})
	}
	return f.judge.emit(r)
}
