package gauntlet

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/stage"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	// leastCleanLimit keeps a short --deadline, which is meant for waiting clients, from failing one that is slow to start.
	leastCleanLimit = 15 * time.Second
	leastHostLimit  = time.Minute
	// idleAfter is how long after its usual end a run is taken to be only waiting.
	idleAfter = 200 * time.Millisecond
)

// once runs the client under some faults, or clean under none, and leaves base.jsonl and the client's output in base.log.
// It calls waiting when the run has outlasted the clean ones.
func (g *Gauntlet) once(ctx context.Context, base string, faults []*fault, waiting func()) (_ *evidence, err error) {
	recording, err := os.OpenFile(base+".jsonl", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, recording.Close()) }()
	options := g.Proxy
	options.Record = recording
	options.Command = "gauntlet"
	options.NoResume = true // a stream that is lost for good is the harder case
	options.Faults = nil
	for _, f := range faults {
		options.Faults = append(options.Faults, f.spec)
	}
	s, err := g.openStage(options, g.Judge == wire.Server && len(faults) > 0)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	c, err := s.Start(stage.Client{Command: g.Client, Env: g.Env})
	if err != nil {
		return nil, err
	}

	e := &evidence{faults: faults, started: c.Started, signsIn: g.OAuth}
	e.overdue, e.followUp = g.watch(ctx, s, c, faults, waiting)
	if len(faults) == 0 && !e.overdue && ctx.Err() == nil && c.Exit.Code != 0 {
		// The server's last words may say why, and come after the client's end.
		s.await(ctx, leastCleanLimit/3, func(t *trace) bool { return t.server != wire.Stdio || len(t.exits) > 0 })
	}
	// Some checks can decide only once the sessions are over. That wait is spent where their findings are reported.
	endCounts := len(faults) == 0 && !g.OnlyFaults || g.Agent.Script != nil && g.Judge == wire.Client
	e.trace = s.take(endCounts && !e.overdue)
	e.leak = s.Leaked()
	for i, status := range s.Faults() {
		if status.Fired == 0 {
			e.unfired = append(e.unfired, faults[i])
		}
	}
	if e.takesLastFindings {
		s.AwaitServers(ctx)
	}
	stdout, stderr := c.Finish()
	summary := s.Close()
	e.whyNoServer = s.WhyNoServer(summary.Accounts)
	e.stdout, e.stderr = g.Proxy.Secrets.Mask(stdout), g.Proxy.Secrets.Mask(stderr)
	e.ended, e.exit = c.Ended, c.Exit
	e.untested, e.hint = c.Untested(), c.ModelHint()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if e.stdout+e.stderr == "" {
		return e, nil
	}
	return e, os.WriteFile(base+".log", []byte(e.stdout+e.stderr), 0o600)
}

// watch returns when there is no more to learn from a run. The deadline counts from when the client would have ended, had
// the faults done nothing, so that neither a long client nor a slow start uses it up.
func (g *Gauntlet) watch(ctx context.Context, s *tracedStage, c *stage.Process, faults []*fault, waiting func()) (overdue bool, made followUp) {
	alive, cancel := c.While(ctx)
	defer cancel()
	limit := max(g.Deadline, leastCleanLimit)
	if g.Agent.Host != nil {
		limit = max(limit, leastHostLimit)
	}
	if len(faults) == 0 {
		s.awaitAcrossTurns(alive, limit, func(*trace) bool { return false })
		return alive.Err() == nil, made
	}
	fired := s.awaitAcrossTurns(alive, g.ref.usual+limit, (*trace).anyFired)
	if !fired {
		return alive.Err() == nil, made
	}
	var rest time.Duration
	s.read(func(t *trace) { rest = g.ref.at(t.fired[0].hit).rest + g.ref.lag(t, c.Started) })
	if g.Judge == wire.Server {
		idle := time.AfterFunc(rest+settleTime+idleAfter, waiting)
		defer idle.Stop()
		s.awaitAllFired(alive, faults, rest+g.Deadline)
		return false, s.examine(ctx, g.ref, faults, g.Deadline)
	}
	idle := time.AfterFunc(rest+idleAfter, waiting)
	defer idle.Stop()
	// A client may wait out its timeout under each fault in turn, so each one's first firing starts the deadline again.
	for {
		var before int
		s.read(func(t *trace) { before = t.faultsBegun(faults) })
		looping := false
		another := s.awaitAcrossTurns(alive, rest+g.Deadline, func(t *trace) bool {
			looping = g.OAuth && g.ref.isLooping(t)
			return looping || t.faultsBegun(faults) > before
		})
		if !another || looping {
			return alive.Err() == nil, made
		}
	}
}
