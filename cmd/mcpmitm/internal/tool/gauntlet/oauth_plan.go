package gauntlet

import (
	"fmt"
	"slices"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/stage"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/oauth"
	"github.com/mcpmitm/mcpmitm/internal/order"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The forms that are tried on a client that signs in.
const (
	expiry    = "expire-token as=once"
	moreScope = "demand-scope as=once"
)

var (
	// atOneCall ask whether the client loops, and whether it sends its token elsewhere. No call differs from another in that.
	atOneCall = []string{
		"expire-token as=always", "demand-scope as=always", "expire-token metadata=" + stage.Elsewhere, "status code=307 location=" + stage.Elsewhere,
	}
	// A status is given every time, to show a loop.
	atEachStep = []struct{ form, limit string }{
		{"delay by=250ms", "times=1"}, {"status code=500", ""}, {"cut as=before", "times=1"}, {"timeout", "times=1"},
	}
)

// inParallel is the place of the first calls that are open together.
var inParallel = place{method: "parallel"}

// signInFaults lists the faults that the plan of a sign-in has.
func signInFaults() (faults []mutate.Fault) {
	forms := slices.Clone(atOneCall)
	for _, way := range atEachStep {
		forms = append(forms, way.form)
	}
	for _, form := range forms {
		spec, _ := mutate.Parse(form) // a test makes each of these runs
		faults = append(faults, spec.Fault())
	}
	return faults
}

// planSignIn lists the runs for a client that signs in. No token is refused in the handshake, where it is new, because a client
// does well to give up on that.
func (ref *reference) planSignIn() ([]Trial, error) {
	var trials []Trial
	var failure error
	add := func(form string, at place, specs ...string) {
		trial, err := ref.scenarioTrial(specs)
		if err != nil {
			failure = err
		}
		trial.Form, trial.Place, trial.place = form, at.String(), at
		trials = append(trials, trial)
	}
	calls := slices.DeleteFunc(slices.Clone(ref.places), func(p place) bool { return p.on != wire.Response || wire.IsHandshake(p.method) })
	for _, p := range calls {
		if !p.overlapped {
			add(expiry, p, expiry+" "+p.firstWithToken())
		}
		add(moreScope, p, moreScope+" "+p.firstWithToken())
	}
	steps := ref.stepsTaken()
	renewal := oauth.Refresh
	if slices.Contains(steps, oauth.ClientCredentials) {
		renewal = oauth.ClientCredentials
	}
	if first := ref.firstParallelCall(); first != "" {
		// The delay lets every call be refused before the first new token has come.
		add(expiry, inParallel, expiry+" "+first+" times=1", "delay by=500ms step="+string(renewal))
	}
	var expire string
	if len(calls) > 0 {
		p := slices.MinFunc(calls, func(a, b place) int { return order.TrueFirst(a.isLoneToolCall(), b.isLoneToolCall()) })
		expire = expiry + " " + p.firstWithToken()
		for _, form := range atOneCall {
			add(form, p, form+" "+p.firstWithToken())
		}
	}
	for _, way := range atEachStep {
		for _, step := range steps {
			add(way.form, place{method: string(step)}, fmt.Sprint(way.form, " step=", step, " ", way.limit))
		}
		if expire != "" && !slices.Contains(steps, renewal) {
			add(way.form, place{method: string(renewal)}, fmt.Sprint(way.form, " step=", renewal, " ", way.limit), expire)
		}
	}
	return trials, failure
}

func (p place) isLoneToolCall() bool { return p.tool != "" && !p.overlapped }

// firstWithToken chooses a place's first request that a fault can act on. With nth=1 that might be one that has no token yet.
func (p place) firstWithToken() string {
	if p.tool == "" {
		return human.ShellJoin("method="+p.method, "times=1")
	}
	return human.ShellJoin("method="+p.method, "tool="+p.tool, "times=1")
}

// stepsTaken lists the steps of a clean run's sign-in, but for the authorization, which is a browser's.
func (ref *reference) stepsTaken() []oauth.Step {
	return slices.DeleteFunc(slices.Clone(oauth.Steps), func(step oauth.Step) bool {
		return step == oauth.Authorization || len(ref.clean[0].exchanges.at(step)) == 0
	})
}

// firstParallelCall returns the selectors of the first call that was open together with another, or "".
func (ref *reference) firstParallelCall() string {
	e, counts := ref.clean[0], map[string]int{}
	for _, c := range e.calls {
		if c.From != wire.Client || wire.IsHandshake(c.Method) || c.IsSubscription() {
			continue
		}
		counts[c.Method]++
		if !e.wasTurnedAway(c) && e.overlapped(c) {
			return human.ShellJoin("method="+c.Method, fmt.Sprint("nth=", counts[c.Method]))
		}
	}
	return ""
}

// signInGaps says what the plan of a sign-in could not ask of this client.
func (ref *reference) signInGaps() []wire.NotTested {
	isCall := func(p place) bool { return p.on == wire.Response && !wire.IsHandshake(p.method) }
	switch {
	case !slices.ContainsFunc(ref.places, isCall):
		return []wire.NotTested{{
			What: "a token that is refused", Why: "the client makes no call after its handshake", Enable: "let it call a tool",
		}}
	case ref.firstParallelCall() == "":
		return []wire.NotTested{{
			What: "a refresh with calls in parallel", Why: "the client makes one call at a time", Enable: "let it make two slow calls at once",
		}}
	}
	return nil
}
