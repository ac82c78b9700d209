package rig

import (
	"maps"
	"slices"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Mark is a moment in a run. The zero value is its start.
type Mark struct {
	seq      int64
	acts     map[string]int
	largeIDs int
	findings []wire.Finding
}

// Mark returns the present moment, by which every event so far has been seen.
func (r *Rig) Mark() Mark {
	var m Mark
	r.Read(func() { m = Mark{seq: r.latest.Seq, acts: maps.Clone(r.acts), largeIDs: r.largeIDs} })
	m.findings = r.Findings()
	return m
}

// Latest returns the place of the latest event.
func (r *Rig) Latest() (at wire.Place) {
	r.Read(func() { at = r.latest })
	return at
}

// Period is what happened between two marks.
type Period struct {
	Faults   []string       // the names of those that acted, sorted
	LargeIDs bool           // one of them gave a request an id above 2^53, which a peer need not take
	Found    []wire.Finding // the findings that were first seen
	Recurred []wire.Finding // older findings that were seen again
}

// Since returns what has happened since a mark.
func (r *Rig) Since(earlier Mark) Period { return r.Mark().Since(earlier) }

// Since returns what happened between an earlier mark and this one.
func (m Mark) Since(earlier Mark) Period {
	p := Period{LargeIDs: m.largeIDs > earlier.largeIDs}
	for _, name := range slices.Sorted(maps.Keys(m.acts)) {
		if m.acts[name] > earlier.acts[name] {
			p.Faults = append(p.Faults, name)
		}
	}
	// The list of findings only grows at its end, so each keeps its position.
	for i, f := range m.findings {
		switch {
		case i >= len(earlier.findings):
			p.Found = append(p.Found, f)
		case f.Count > earlier.findings[i].Count:
			p.Recurred = append(p.Recurred, f)
		}
	}
	return p
}

// Saw reports whether a check had a finding in the period, for the first time or again.
func (p Period) Saw(id string) bool {
	return slices.ContainsFunc(slices.Concat(p.Found, p.Recurred), func(f wire.Finding) bool { return f.ID == id })
}
