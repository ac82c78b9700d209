package gauntlet

import (
	"fmt"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Trial is one planned run.
type Trial struct {
	Fault string // the spec, or several joined by "; "
	Form  string // the fault without its selectors
	Place string

	faults []*fault
	place  place // the zero value for a scenario
}

// plannedFaults lists the faults that a side is tested with, in the order of the catalogue. A server's come with those last
// that are likeliest to bring it down, because one that all runs share may not recover.
func plannedFaults(judged wire.Side) []mutate.Fault {
	var first, last []mutate.Fault
	for _, f := range mutate.Catalogue() {
		switch {
		case len(f.Trials(judged)) == 0:
		case judged == wire.Server && f.Effects.HasAny(mutate.EndsConnection|mutate.Cancels):
			last = append(last, f)
		default:
			first = append(first, f)
		}
	}
	return append(first, last...)
}

// plan lists a run for each of a fault's own trials, at every place where it can apply.
func (ref *reference) plan(judged wire.Side) []Trial {
	var trials []Trial
	for _, f := range plannedFaults(judged) {
		for _, way := range f.Trials(judged) {
			for _, p := range ref.places {
				if spec, ok := ref.aim(way, p); ok {
					trial := Trial{Fault: spec.String(), Form: way.Spec, Place: p.String(), faults: newFaults(spec), place: p}
					trials = append(trials, trial)
				}
			}
		}
	}
	return trials
}

// aim returns the spec that fires once at a place, with no selector that the others imply.
func (ref *reference) aim(way mutate.Trial, p place) (mutate.Spec, bool) {
	text, fits := way.Fit(p.method, p.first.Message)
	if !fits || way.OnRequest && p.on != wire.Response {
		return mutate.Spec{}, false
	}
	on, from := p.on, p.first.From
	if way.OnRequest {
		on, from = wire.Request, from.Other()
	}
	bare, err := mutate.Parse(text)
	if err != nil {
		return mutate.Spec{}, false
	}
	where := p.selectors(bare.Effects())
	for _, direction := range []string{"", " on=" + on.String(), " on=" + on.String() + " from=" + string(from)} {
		spec, err := ref.parse(text + direction + " " + where)
		if err == nil && spec.Value("on") == on.String() && spec.Value("from") == string(from) {
			return spec, true
		}
	}
	return mutate.Spec{}, false
}

// selectors chooses the first message of a place.
func (p place) selectors(effects mutate.Effects) string {
	// A fault whose second message must match too is not tied to the tool, since that may be a call of another.
	matchesPair := effects.Has(mutate.NeedsPair) && !effects.Has(mutate.Legal)
	switch {
	case p.tool == "":
		return human.ShellJoin("method="+p.method, "nth=1")
	case p.overlapped && matchesPair:
		return human.ShellJoin("method="+p.method, fmt.Sprint("nth=", p.nth))
	}
	return human.ShellJoin("method="+p.method, "tool="+p.tool, "nth=1")
}

// parse reads a spec for the transports of the clean runs.
func (ref *reference) parse(text string) (mutate.Spec, error) {
	return mutate.ParseFor(text, ref.clean[0].client, ref.clean[0].server)
}

// scenarioTrial is the one trial of a scenario's faults together.
func (ref *reference) scenarioTrial(texts []string) (Trial, error) {
	var specs []mutate.Spec
	for _, text := range texts {
		spec, err := ref.parse(text)
		if err != nil {
			return Trial{}, flagerr.Wrap("fault", text, err)
		}
		specs = append(specs, spec)
	}
	faults := newFaults(specs...)
	var titles, names []string
	for _, f := range faults {
		titles = append(titles, f.title())
		names = append(names, f.name)
	}
	return Trial{Fault: strings.Join(titles, "; "), Form: strings.Join(names, " + "), Place: "scenario", faults: faults}, nil
}
