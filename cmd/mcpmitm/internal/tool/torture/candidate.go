package torture

import (
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/arguments"
)

// maxRefusals is how many arguments a tool may refuse before it is offered no new ones.
const maxRefusals = 8

const noHarmlessArguments = "no harmless arguments were found"

// candidate is a tool that may be called, and how its trials went.
type candidate struct {
	properties
	trials            int
	accepted, refused []variant
	unsafeToRepeat    bool   // a call was slow or got no answer, so none of its calls is used
	why               string // the last trial failed
}

// variant is one way to call a tool.
type variant struct {
	arguments.Candidate
	marked bool // its text gives way to each call's own marker
}

func (v variant) equals(other variant) bool {
	return v.marked == other.marked && v.JSON() == other.JSON()
}

// nextVariant returns one that has not been tried, or else one that the tool has accepted. New ones may appear from turn to
// turn, as other tools return values.
func (t *probeRun) nextVariant(a *candidate) (variant, bool) {
	switch {
	case a.unsafeToRepeat:
		return variant{}, false
	case t.Args != "":
		return variant{}, true
	}
	tried := slices.Concat(a.accepted, a.refused)
	for _, v := range t.variantsOf(a) {
		if len(a.refused) < maxRefusals && !slices.ContainsFunc(tried, v.equals) {
			return v, true
		}
	}
	if len(tried) == 0 {
		a.why = noHarmlessArguments
	}
	if len(a.accepted) == 0 {
		return variant{}, false
	}
	return a.accepted[a.trials%len(a.accepted)], true
}

// variantsOf returns real arguments as they are, which reaches the tool's real work, and all with a marker, which shows whose
// an answer is.
func (t *probeRun) variantsOf(a *candidate) []variant {
	var all []variant
	for _, c := range t.Arguments.Candidates(a.tool, t.proxy.Invocation.Seed, t.Scratch) {
		if c.Origin != arguments.MadeUp || a.text == "" {
			all = append(all, variant{Candidate: c})
		}
		if a.text != "" {
			all = append(all, variant{Candidate: c, marked: true})
		}
	}
	return all
}

func (a *candidate) noteTrial(v variant, succeeded bool) {
	a.trials++
	if !succeeded {
		a.accepted = slices.DeleteFunc(a.accepted, v.equals)
		a.refused = append(a.refused, v)
	} else if !slices.ContainsFunc(a.accepted, v.equals) {
		a.accepted = append(a.accepted, v)
	}
}

func (a *candidate) argumentsOf(v variant, marker string, wait time.Duration) string {
	if !v.marked {
		marker = ""
	}
	return a.fill(v.Value, marker, wait)
}

// slowArguments asks a tool that has a wait, and has accepted some arguments, to take a given time.
func (a *candidate) slowArguments(marker string, wait time.Duration) string {
	return a.argumentsOf(a.accepted[0], marker, wait)
}
