package gauntlet

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// settleTime is how long a server is given to fail, between a fault and the request that follows it.
const settleTime = 150 * time.Millisecond

// awaitAllFired gives the later faults of a run their turn, until the client wants to end its session or the server is gone.
func (s *tracedStage) awaitAllFired(ctx context.Context, faults []*fault, limit time.Duration) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := s.WhenClientLeaves(cancel)
	defer stop()
	s.await(ctx, limit, func(t *trace) bool {
		fired := t.firingsOf(faults)
		return len(fired.faults()) == len(faults) || len(t.serverExits(fired)) > 0
	})
}

// examine follows the faults that have fired: it waits for the server to deal with them, and then asks it something more.
func (s *tracedStage) examine(ctx context.Context, ref *reference, faults []*fault, deadline time.Duration) followUp {
	var fired firings
	var processEnds, sessionGone bool
	s.read(func(t *trace) {
		fired = t.firingsOf(faults)
		processEnds = t.endsProcess(fired)
		sessionGone = t.client == wire.Stdio && slices.ContainsFunc(fired, firing.breaksStream)
	})
	exited := func(t *trace) bool { return len(t.serverExits(fired)) > 0 }
	decided := func(t *trace) bool {
		return exited(t) || len(ref.broken(t, wire.Server)) > 0 || t.largeIDFailure[wire.Server] != ""
	}
	if processEnds {
		s.await(ctx, deadline, decided)
		return followUp{}
	}
	latency := ref.usualLatency(fired)
	s.await(ctx, latency+deadline, func(t *trace) bool {
		all := t.firingsOf(faults)
		return decided(t) || !slices.ContainsFunc(all, func(f firing) bool { return ref.owesAnswer(t, all, f.hit) })
	})
	if fired.anyHas(mutate.Adds) {
		s.await(ctx, latency, exited) // a copy or a cancelled call may still be running, though no answer is owed
	}
	died := s.await(ctx, settleTime, exited)
	if died || ctx.Err() != nil {
		return followUp{}
	}
	return s.followUp(ctx, ref, deadline, sessionGone, exited)
}

// usualLatency returns the longest that a clean run's server took over any of the calls that were hit.
func (ref *reference) usualLatency(fired firings) time.Duration {
	var longest time.Duration
	for _, f := range fired {
		if usual := ref.at(f.hit).first; usual != nil && usual.call != nil && usual.call.Response != nil {
			longest = max(longest, usual.call.Response.Time.Sub(usual.call.Time))
		}
	}
	return longest
}

// followUp asks the server one more thing, and waits for its answer or its exit.
func (s *tracedStage) followUp(ctx context.Context, ref *reference, deadline time.Duration, sessionGone bool, exited func(*trace) bool) followUp {
	var request wire.Message
	var bridged bool
	s.read(func(t *trace) {
		request = ref.question(t)
		bridged = t.server == wire.Stdio
	})
	made := followUp{method: request.Method}
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	injected := !sessionGone && s.Inject(request.Raw)
	if !injected {
		made.status, made.session = s.Post(ctx, &request)
	}
	gone := func(t *trace) bool { return made.status == 0 && t.unreachable || t.clientLeft }
	if made.status < http.StatusBadRequest {
		s.await(ctx, deadline, func(t *trace) bool { return t.followUpAnswered() || exited(t) || gone(t) })
	} else if bridged && made.session {
		s.await(ctx, deadline, exited) // the bridge refuses only once the server has gone, and its exit says how
	}
	return made
}
