package diagram

import (
	"maps"
	"slices"
)

// nearby is how many rows on each side of an important one an excerpt keeps.
const nearby = 4

// Passage is rows that follow each other, after some that were left out.
type Passage struct {
	Skipped int
	Rows    []Row
}

// Excerpt returns at most limit rows of the diagram. If they do not all fit, those near findings come first, then those
// near faults, and then the earliest.
func (d *Diagram) Excerpt(limit int) []Passage {
	all := d.choose(Filter{})
	kept := map[int]bool{}
	keep := func(entries []*entry, around int) {
		for _, e := range entries {
			at, _ := position(all, e.seq)
			for i := max(0, at-around); i <= min(len(all)-1, at+around) && len(kept) < limit; i++ {
				kept[i] = true
			}
		}
	}
	flagged := d.choose(Filter{Findings: true})
	keep(flagged, 0)
	keep(flagged, nearby)
	keep(d.choose(Filter{Faults: true}), nearby)
	keep(all[:min(len(all), limit)], 0)

	var passages []Passage
	next := 0
	for _, i := range slices.Sorted(maps.Keys(kept)) {
		if i > next || passages == nil {
			passages = append(passages, Passage{Skipped: i - next})
		}
		last := &passages[len(passages)-1]
		last.Rows, next = append(last.Rows, d.row(all[i], d.brief(all[i]), d.holds)), i+1
	}
	if next < len(all) {
		passages = append(passages, Passage{Skipped: len(all) - next})
	}
	return passages
}
