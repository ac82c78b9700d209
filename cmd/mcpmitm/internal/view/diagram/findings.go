package diagram

import (
	"slices"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Finding is a finding with the events that a reader will want to see.
type Finding struct {
	wire.Finding
	Ends []End `json:"ends"`
}

// End is a link to an event.
type End struct {
	Seq  int64  `json:"seq"`
	Text string `json:"text"`
}

// Mark replaces the findings that are shown at their events.
func (d *Diagram) Mark(findings []wire.Finding) {
	d.findings = findings
	d.marks = map[int64][]wire.Finding{}
	d.flagged = map[*thread]bool{}
	for _, f := range findings {
		d.marks[f.Seq] = append(d.marks[f.Seq], f)
		for _, end := range d.ends(f) {
			if t := d.find(end.Seq).owner(); t != nil {
				d.flagged[t] = true
			}
		}
	}
}

// Findings returns the marked findings.
func (d *Diagram) Findings() []Finding {
	linked := []Finding{}
	for _, f := range d.findings {
		linked = append(linked, Finding{f, d.ends(f)})
	}
	return linked
}

// ends returns where a finding happened, both ends of that call, and the origin of a leak.
func (d *Diagram) ends(f wire.Finding) []End {
	var ends []End
	add := func(e *entry, prefix string) {
		if e != nil && !slices.ContainsFunc(ends, func(end End) bool { return end.Seq == e.seq }) {
			ends = append(ends, End{e.seq, prefix + e.role() + " at " + e.clock()})
		}
	}
	at := d.find(f.Seq)
	if f.Origin != nil {
		add(d.find(f.Origin.Seq), "Origin: ")
	}
	if at != nil && at.owner() != nil {
		add(at.owner().request(), "")
		add(at.owner().response, "")
	}
	add(at, "")
	return ends
}
