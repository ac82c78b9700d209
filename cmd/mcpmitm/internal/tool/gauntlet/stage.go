package gauntlet

import (
	"context"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/stage"
	"github.com/mcpmitm/mcpmitm/proxy"
)

// mostTurns is how many of the model's events put off a deadline. An agent that starts its conversation over for ever has hung.
const mostTurns = 1000

// tracedStage is the stage of one run, and the trace of what happens on it.
type tracedStage struct {
	*stage.Stage
	trace *trace // to be looked at only through read and await, until take
}

// openStage is told whether the server is examined. Once a fault has fired, the client then cannot end its session.
func (g *Gauntlet) openStage(options proxy.Options, examining bool) (_ *tracedStage, err error) {
	s := &tracedStage{trace: newTrace()}
	options.OnEvent = s.trace.observe
	config := stage.Config{Self: g.Self, OAuth: g.OAuth, Agent: g.Agent}
	if examining {
		config.KeepSession = func() bool { return s.await(context.Background(), 0, (*trace).anyFired) }
	}
	s.Stage, err = stage.Open(config, options)
	if err != nil {
		return nil, err
	}
	g.escaped.Watch(s.Stage)
	return s, nil
}

func (s *tracedStage) read(look func(*trace)) {
	s.Read(func() { look(s.trace) })
}

// await reports whether the trace comes to satisfy a condition within some time.
func (s *tracedStage) await(ctx context.Context, limit time.Duration, condition func(*trace) bool) bool {
	return s.Await(ctx, limit, func() bool { return condition(s.trace) })
}

// awaitAcrossTurns is await with a limit that starts again at each turn of the model, so that a long script is no hang.
func (s *tracedStage) awaitAcrossTurns(ctx context.Context, limit time.Duration, condition func(*trace) bool) (holds bool) {
	for turned := true; turned && !holds; {
		var turns int
		s.read(func(t *trace) { turns = t.model.turns })
		turned = s.await(ctx, limit, func(t *trace) bool {
			holds = condition(t)
			return holds || turns < mostTurns && t.model.turns > turns
		})
	}
	return holds
}

// take ends the trace: what happens while a run is cleared away is no evidence. It may be read once the stage is closed.
func (s *tracedStage) take(withLastFindings bool) *trace {
	s.read(func(t *trace) { t.over, t.takesLastFindings = true, withLastFindings })
	return s.trace
}
