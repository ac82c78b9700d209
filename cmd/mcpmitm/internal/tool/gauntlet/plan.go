package gauntlet

import (
	"fmt"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// scenarioPlace is the place of faults that the user gave.
const scenarioPlace = "scenario"

// Trial is one planned run.
type Trial struct {
	Fault string // the spec, or several joined by "; "
	Form  string // the fault without its selectors
	Place string
	After string // at depth 2, the Fault of the run that led to the place

	faults []*fault
	stem   string // of the names of its files
	place  place  // the zero value for a scenario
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

// planAt lists a run for each of a fault's own trials, at each of some places where it can apply.
func (ref *reference) planAt(places []place, judged wire.Side) []Trial {
	var trials []Trial
	for _, f := range plannedFaults(judged) {
		for _, way := range f.Trials(judged) {
			for _, p := range places {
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
	if !fits || way.OnRequest && (p.on != wire.Response || p.resumed) || way.InSession && !p.inSession() {
		return mutate.Spec{}, false
	}
	on, from := p.on, p.first.From
	if way.OnRequest {
		on, from = wire.Request, from.Other()
	}
	for _, direction := range []string{"", " on=" + on.String(), " on=" + on.String() + " from=" + string(from)} {
		spec, err := ref.parse(text + direction + " " + p.selectors(on))
		if err != nil || spec.Value("on") != on.String() || spec.Value("from") != string(from) {
			continue
		}
		patience, possible := p.waitFor(spec)
		spec, err = ref.parse(spec.String() + " " + patience)
		return spec, possible && err == nil
	}
	return mutate.Spec{}, false
}

// selectors chooses the message of a place, or with a kind that is not the place's, the request that it answers.
func (p place) selectors(on wire.Kind) string {
	nth := p.nth
	if on != p.on {
		nth = p.nthRequest
	}
	if p.resumed {
		return fmt.Sprint("nth=", nth)
	}
	if p.tool == "" {
		return human.ShellJoin("method="+p.method, fmt.Sprint("nth=", nth))
	}
	return human.ShellJoin("method="+p.method, "tool="+p.tool, fmt.Sprint("nth=", nth))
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
	var names []string
	for _, f := range faults {
		names = append(names, f.name)
	}
	return Trial{Fault: strings.Join(titlesOf(faults), "; "), Form: strings.Join(names, " + "), Place: scenarioPlace, faults: faults}, nil
}
