package gauntlet

import (
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// fault is one of a run's faults.
type fault struct {
	name      string
	spec      string // with its mark
	mark      string // what its strays carry, if it makes any
	effects   mutate.Effects
	rejection mutate.Rejection
	second    mutate.Second
	parsed    mutate.Spec // as it was given
}

// markFor returns the text that is appended to the strays of a run's nth fault that makes any, counted from 0. It has only
// letters, so that no client escapes it or splits it, and no mark contains another.
func markFor(n int) string { return "GAUNTLET" + strings.Repeat("X", n) + "STRAY" }

// ownMark matches the words of a spec that markFor gave.
var ownMark = lazy.Regexp(" mark=GAUNTLETX*STRAY")

// newFaults gives each fault that makes strays a mark of its own, so that a stray in the client's output shows whose it was.
func newFaults(specs ...mutate.Spec) []*fault {
	var faults []*fault
	for _, spec := range specs {
		faults = append(faults, &fault{
			name: spec.Fault().Name, spec: spec.String(), mark: spec.Value("mark"), effects: spec.Effects(), rejection: spec.Rejection(),
			second: spec.Second(), parsed: spec,
		})
	}
	isTaken := func(mark string) bool {
		return slices.ContainsFunc(faults, func(f *fault) bool { return f.mark == mark })
	}
	for _, f := range sortedBySpec(faults) {
		if f.mark != "" || !f.effects.Has(mutate.Stray) {
			continue
		}
		n := 0
		for isTaken(markFor(n)) {
			n++
		}
		f.mark = markFor(n)
		f.spec += " mark=" + f.mark
	}
	return faults
}

// title is the spec as reports give it.
func (f *fault) title() string { return ownMark().ReplaceAllString(f.spec, "") }

// sortedBySpec puts faults in an order that does not depend on how they were listed.
func sortedBySpec(faults []*fault) []*fault {
	return slices.SortedStableFunc(slices.Values(faults), func(a, b *fault) int { return strings.Compare(a.spec, b.spec) })
}

// firing is a fault acting on a message.
type firing struct {
	*fault
	hit *message
	at  time.Time
}

// firings are those of one run, oldest first.
type firings []firing

// firingsOf lists what some faults did. Events give only a fault's name, so a firing counts for each fault of that name.
func (t *trace) firingsOf(faults []*fault) firings {
	var list firings
	faults = sortedBySpec(faults)
	for _, recorded := range t.fired {
		for _, f := range faults {
			if f.name == recorded.name {
				list = append(list, firing{f, recorded.hit, recorded.at})
			}
		}
	}
	return list
}

// faultsBegun counts the faults that have fired. Where several have one name, each firing is taken for that of another.
func (t *trace) faultsBegun(faults []*fault) int {
	firingsByName := map[string]int{}
	for _, recorded := range t.fired {
		firingsByName[recorded.name]++
	}
	begun := 0
	for _, f := range faults {
		if firingsByName[f.name] > 0 {
			firingsByName[f.name]--
			begun++
		}
	}
	return begun
}

func (list firings) where(keep func(firing) bool) firings {
	return slices.DeleteFunc(slices.Clone(list), func(f firing) bool { return !keep(f) })
}

func (list firings) of(one *fault) firings {
	return list.where(func(f firing) bool { return f.fault == one })
}

func (list firings) on(m *message) firings {
	return list.where(func(f firing) bool { return f.hit == m })
}

// faults lists each fault once, in the order of their first firings.
func (list firings) faults() []*fault {
	var faults []*fault
	for _, f := range list {
		if !slices.Contains(faults, f.fault) {
			faults = append(faults, f.fault)
		}
	}
	return faults
}

// anyHas reports whether some firing has one of the effects.
func (list firings) anyHas(effects mutate.Effects) bool {
	return slices.ContainsFunc(list, func(f firing) bool { return f.effects.HasAny(effects) })
}

// allLegal reports whether the protocol allows all that the faults did.
func (list firings) allLegal() bool {
	return !slices.ContainsFunc(list, func(f firing) bool { return !f.effects.Has(mutate.Legal) })
}

// culprit returns the firing that best explains what a peer did afterwards: the latest of those that did the most harm.
func (list firings) culprit() firing {
	worst := list[0]
	for _, f := range list {
		if f.harm() >= worst.harm() {
			worst = f
		}
	}
	return worst
}

// harm ranks a firing by how likely it is to leave a caller without its answer.
func (f firing) harm() int {
	switch {
	case f.effects.Has(mutate.Legal):
		return 0
	case f.effects.HasAny(mutate.Loses | mutate.Alters):
		return 2
	}
	return 1
}

// breaksStream reports whether the fault ends a connection with no HTTP status to say why.
func (f *fault) breaksStream() bool {
	return f.effects.Has(mutate.EndsConnection) && !f.effects.Has(mutate.Refuses)
}

func (f firing) recorded() wire.Firing {
	return wire.Firing{Fault: f.name, Session: f.hit.Session, Seq: f.hit.Seq}
}
