package report

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// AddNotTested says that something was not tested. Its reason also becomes a note, for the programs that read those.
func (r *Report) AddNotTested(n wire.NotTested) {
	r.NotTested = append(r.NotTested, n)
	r.Notes = append(r.Notes, n.Why)
}

// ListSkipped adds to NotTested what the commands' own fields show as skipped.
func (r *Report) ListSkipped() {
	for _, n := range r.skipped() {
		if !slices.Contains(r.NotTested, n) {
			r.NotTested = append(r.NotTested, n)
		}
	}
}

func (r *Report) skipped() []wire.NotTested {
	var all []wire.NotTested
	for _, s := range r.Servers {
		if s.Status == Skipped {
			all = append(all, wire.NotTested{What: "server " + s.Name, Why: s.Message, Enable: s.Hint})
		}
	}
	for _, p := range r.Probes {
		if p.Status == Skipped && len(p.Notes) > 0 {
			all = append(all, splitRemedy("probe "+p.Name, p.Notes[0]))
		}
	}
	if r.Safety != nil {
		for _, tool := range r.Safety.Skipped {
			all = append(all, wire.NotTested{What: "tool " + tool, Why: "it is not marked read-only", Enable: "--tool or --all-tools"})
		}
		for _, b := range r.Safety.Blocked {
			all = append(all, wire.NotTested{What: human.Count(b.Count, "call") + " of " + b.Tool, Why: "blocked for " + b.Reason})
		}
	}
	for _, run := range r.Runs {
		if run.Verdict == "skipped" {
			all = append(all, wire.NotTested{What: "fault " + run.Fault, Why: run.Evidence})
		}
	}
	if r.Verification != nil {
		for _, c := range r.requestsSection().Cases {
			if c.Status == Skipped {
				all = append(all, wire.NotTested{What: "request " + c.Name, Why: c.Message})
			}
		}
	}
	return all
}

// splitRemedy reads a reason in the form that errors have here: the cause, a semicolon, and what to do.
func splitRemedy(what, reason string) wire.NotTested {
	i := strings.LastIndex(reason, "; ")
	if i < 0 || !strings.Contains(reason[i:], "--") {
		return wire.NotTested{What: what, Why: reason}
	}
	return wire.NotTested{What: what, Why: reason[:i], Enable: reason[i+2:]}
}

// remark is a line that stands beside the findings.
type remark struct{ Label, Text string }

func (m remark) String() string { return m.Label + ": " + m.Text }

// Sentence is String with a capital.
func (m remark) Sentence() string { return strings.ToUpper(m.Label[:1]) + m.String()[1:] }

// remarks returns what was not tested and the notes, without what is said twice or shown by a section.
func (r *Report) remarks() []remark {
	var all []remark
	inSections := r.skipped()
	for _, n := range r.NotTested {
		if slices.Contains(inSections, n) {
			continue
		}
		text := n.What + ": " + n.Why
		if n.Enable != "" {
			text += " (to test it: " + n.Enable + ")"
		}
		all = append(all, remark{"not tested", text})
	}
	for _, note := range r.otherNotes() {
		all = append(all, remark{"note", note})
	}
	return all
}

func (r *Report) otherNotes() []string {
	return slices.DeleteFunc(slices.Clone(r.Notes), func(note string) bool {
		return slices.ContainsFunc(r.NotTested, func(n wire.NotTested) bool { return n.Why == note })
	})
}
