package gauntlet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/oauth"
	"github.com/mcpmitm/mcpmitm/internal/order"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// reaction is a place that a run had only because of its faults, such as a retry, a second handshake or a refresh.
type reaction struct {
	place
	again  bool // the clean runs have one like it
	isStep bool // of a sign-in
}

func (r reaction) String() string {
	switch {
	case r.resumed:
		return r.place.String() + " resumed"
	case r.again:
		return r.place.String() + " again"
	}
	return r.place.String()
}

// identity is the same for a request and its repetition.
func identity(c *sessions.Call) string {
	return c.Method + gjson.Get(c.Request.Message.Params, `[name,uri,cursor,arguments]|@pretty:{"sortKeys":true}|@ugly`).Raw
}

// newCalls returns the client's requests that the clean runs did not make, or not so often.
func (ref *reference) newCalls(e *evidence) map[*sessions.Call]bool {
	usual := map[string]int{}
	for _, clean := range ref.clean {
		counts := map[string]int{}
		for _, c := range clean.calls {
			counts[identity(c)]++
			usual[identity(c)] = max(usual[identity(c)], counts[identity(c)])
		}
	}
	fresh, soFar := map[*sessions.Call]bool{}, map[string]int{}
	for _, c := range e.calls {
		soFar[identity(c)]++
		allowed := usual[identity(c)]
		if ref.hasCallLike(c) {
			allowed = max(allowed, 1) // its arguments may change from run to run
		}
		fresh[c] = c.From == wire.Client && soFar[identity(c)] > allowed && c.Time.After(e.fired[0].at)
	}
	return fresh
}

func (ref *reference) hasCallLike(c *sessions.Call) bool {
	return slices.ContainsFunc(ref.clean[0].calls, func(usual *sessions.Call) bool { return usual.Method == c.Method && usual.Tool == c.Tool })
}

// reactions lists the new places of a run.
func (ref *reference) reactions(e *evidence) []reaction {
	if !e.anyFired() {
		return nil
	}
	var found []reaction
	fresh, counts, answers := ref.newCalls(e), map[string]int{}, 0
	for _, m := range e.messages {
		p := placeOf(m)
		if m.From != wire.Server || p.on != wire.Response || m.call == nil {
			continue
		}
		p.run, p.resumed = e, m.step != m.call.Response && m.Stream != m.call.Stream
		if p.resumed || !wire.IsHandshake(p.method) {
			answers++
		}
		if p.resumed {
			p.nth = answers
		} else {
			counts[p.String()]++
			p.nth, p.nthRequest = counts[p.String()], e.ordinal(m.call)
		}
		if p.resumed || fresh[m.call] {
			found = append(found, reaction{place: p, again: ref.hasCallLike(m.call)})
		}
	}
	if e.signsIn {
		found = append(found, ref.newSteps(e)...)
	}
	return found
}

// ordinal counts the client's requests of a call's method and tool, up to that call.
func (t *trace) ordinal(call *sessions.Call) int {
	n := 0
	for _, c := range t.calls {
		if c.From == call.From && c.Method == call.Method && c.Tool == call.Tool && c.Seq <= call.Seq {
			n++
		}
	}
	return n
}

// newSteps lists the steps of a sign-in that a run took more often than a clean one.
func (ref *reference) newSteps(e *evidence) []reaction {
	var found []reaction
	for _, step := range oauth.Steps {
		usual := len(ref.clean[0].exchanges.at(step))
		if step == oauth.Authorization || len(e.exchanges.at(step)) <= usual {
			continue
		}
		found = append(found, reaction{place: place{method: string(step), nth: usual + 1}, again: usual > 0, isStep: true})
	}
	return found
}

// noticeable is what tells faults apart for a client, and so may lead it to a new place by another way.
const noticeable = mutate.ReportsFailure | mutate.EndsConnection | mutate.Refuses | mutate.EndsSession | mutate.RefusesToken

// deeper plans the runs that add a fault at each new place of some results. Many runs lead to the same place, so for each kind
// of failure it takes one: the first at a tool call, or else the first.
func (g *Gauntlet) deeper(results []*result) []Trial {
	results = slices.DeleteFunc(slices.Clone(results), func(r *result) bool { return r.bad() || r.verdict == Skipped })
	slices.SortStableFunc(results, func(a, b *result) int {
		return cmp.Or(order.TrueFirst(a.verdict == Survived, b.verdict == Survived), order.TrueFirst(a.place.tool != "", b.place.tool != ""))
	})
	var trials []Trial
	seen := map[string]bool{}
	for _, first := range results {
		var effects mutate.Effects
		for _, f := range first.faults {
			effects |= f.effects & noticeable
		}
		for _, r := range first.reactions {
			key := fmt.Sprint(effects, r)
			if !seen[key] {
				trials = append(trials, g.after(first.Trial, r)...)
			}
			seen[key] = true
		}
	}
	return slices.DeleteFunc(trials, func(t Trial) bool { return !g.Filter.keepsFault(t) })
}

// after lists the runs that add one fault to a trial, at one of its new places.
func (g *Gauntlet) after(first Trial, r reaction) []Trial {
	var added []Trial
	if g.OAuth {
		added = g.signInTrialsAt(r)
	} else {
		added = g.ref.planAt([]place{r.place}, wire.Client)
	}
	var trials []Trial
	for _, t := range added {
		second := t.faults[0]
		if second.second != mutate.NoSecond || g.Short && !isShort(t) {
			continue
		}
		// The added fault comes first in the chain, so that it counts every message that is sent.
		specs := []mutate.Spec{second.parsed}
		for _, f := range first.faults {
			specs = append(specs, f.parsed)
		}
		t.faults = newFaults(specs...)
		t.After, t.Fault, t.Place = first.Fault, first.Fault+"; "+t.Fault, r.String()+" after "+first.Form
		trials = append(trials, t)
	}
	return trials
}

// signInTrialsAt lists the faults of a sign-in for one new place, less those that the plan already has there.
func (g *Gauntlet) signInTrialsAt(r reaction) []Trial {
	var trials []Trial
	add := func(form, selectors string) {
		t, err := g.ref.scenarioTrial([]string{form + " " + selectors})
		planned := slices.ContainsFunc(g.Trials, func(old Trial) bool { return old.Form == form && old.Place == r.String() })
		if err == nil && !planned {
			t.Form, t.place = form, r.place
			trials = append(trials, t)
		}
	}
	switch {
	case r.isStep:
		for _, way := range atEachStep {
			add(way.form, fmt.Sprint("step=", r.method, " nth=", r.nth))
		}
	case !r.resumed:
		add(expiry, r.selectors(wire.Request))
		add(moreScope, r.selectors(wire.Request))
	}
	return trials
}
