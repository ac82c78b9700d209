package fuzz

import (
	"iter"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	round   = 100 // how many inputs a subject gets before it is the next one's turn
	opening = 3   // how many each tool gets first, so that what one returns can be offered to all the others

	quickTime = 8 * time.Second
)

// turn is some inputs of one subject.
type turn struct {
	subject *subject
	inputs  int
	sharers int // the subjects, this one included, that have yet to get their turn in the round
}

// turns gives the turns of a run in order. Without Runs it does not end.
func (f *Fuzzer) turns() iter.Seq[turn] {
	return func(yield func(turn) bool) {
		asked := map[*subject]int{}
		for goal := opening; len(f.subjects) > 0; goal += round - goal%round {
			if f.Runs > 0 {
				goal = min(goal, f.Runs)
			}
			for i, s := range f.subjects {
				if s.Method && goal == opening && goal != f.Runs {
					continue
				}
				if !yield(turn{s, goal - asked[s], len(f.subjects) - i}) {
					return
				}
				asked[s] = goal
			}
			if goal == f.Runs {
				return
			}
		}
	}
}

// leaveOutSlowInputs keeps a quick run from the inputs that take seconds each, even on a sound server.
func (f *Fuzzer) leaveOutSlowInputs() {
	const enable = "fuzz without --quick"
	for _, s := range f.subjects {
		s.breakages = slices.DeleteFunc(s.breakages, func(b breakage) bool { return b.name == beforeHandshake })
		if s.takesTime && f.Aggressive {
			s.realisticOnly = true
			f.noteUntested(wire.NotTested{
				What: "awkward arguments of " + s.Name, Why: s.Name + " takes a time to wait, which a quick run cannot spare", Enable: enable,
			})
		}
	}
	if f.Protocol && f.Aggressive {
		f.noteUntested(wire.NotTested{What: "messages " + beforeHandshake, Why: "each needs a new start of the server", Enable: enable})
	}
}

// hasWait reports whether a schema has a property that seems to say how long the call takes. A timeout only limits that.
func hasWait(schema string) bool {
	found := false
	generate.Walk(generate.Decode(schema), func(path generate.Path, _ any) {
		isProperty := len(path) > 1 && path[len(path)-2] == "properties"
		found = found || isProperty && generate.IsWait(path.Name()) && !slices.Contains(generate.Words(path.Name()), "timeout")
	})
	return found
}
