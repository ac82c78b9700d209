package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Summary returns the report's last line, such as "1 error, 2 warnings in 40 messages".
func (r *Report) Summary() string {
	if r.Servers != nil && r.Messages == 0 && len(r.Findings) == 0 {
		return r.Servers.summary()
	}
	counts := map[wire.Severity]int{}
	for _, f := range r.Findings {
		counts[f.Severity]++
	}
	var found []string
	for _, severity := range []wire.Severity{wire.Error, wire.Warning} {
		if counts[severity] > 0 {
			found = append(found, human.Count(counts[severity], string(severity)))
		}
	}
	if found == nil {
		found = []string{display.WithoutFindings(r.Accounts)}
	}
	summary := strings.Join(found, ", ")
	if r.Messages > 0 {
		summary += " in " + human.Count(r.Messages, "message")
	}
	if r.Verification != nil {
		summary = r.classified().withVerdict(summary, r.Messages > 0 || len(r.Findings) > 0)
	}
	if len(r.Advice) > 0 {
		summary += "; advice on " + human.Count(len(r.Advice), "point")
	}
	if r.Silenced > 0 {
		summary += fmt.Sprintf("; %d silenced", r.Silenced)
	}
	if r.Servers != nil {
		summary += "; " + r.Servers.summary()
	}
	if r.Audit != nil {
		return r.Audit.summary(summary, len(r.NotTested))
	}
	for _, s := range r.Sections() {
		if counts := s.counts(); counts != "" && !s.inVerdict {
			summary += "; " + strings.ToLower(s.Title) + ": " + counts
		}
	}
	return summary
}

// counts says how many cases failed, had a warning or were skipped, or nothing if all passed.
func (s *Section) counts() string {
	byStatus := map[Status]int{}
	for _, c := range s.Cases {
		byStatus[c.Status]++
	}
	words := map[Status]string{Failed: "failed", Warned: "warned", Skipped: "skipped"}
	var parts []string
	for _, status := range []Status{Failed, Warned, Skipped} {
		switch n := byStatus[status]; {
		case n > 0 && parts == nil:
			parts = append(parts, fmt.Sprintf("%d of %d %s", n, len(s.Cases), words[status]))
		case n > 0:
			parts = append(parts, fmt.Sprintf("%d %s", n, words[status]))
		}
	}
	return strings.Join(parts, ", ")
}

// firings returns each fault's name with the number of times it fired, such as "delay ×3, drop ×1".
func (r *Report) firings() string {
	var names []string
	counts := map[string]int{}
	for _, f := range r.Faults {
		counts[f.Fault]++
		if counts[f.Fault] == 1 {
			names = append(names, f.Fault)
		}
	}
	for i, name := range names {
		names[i] = fmt.Sprintf("%s ×%d", name, counts[name])
	}
	return strings.Join(names, ", ")
}

// place says who did it, where and how often.
func place(f *wire.Finding) string {
	words := []string{string(f.Side)}
	if f.Session != "" {
		words = append(words, "session "+f.Session)
	}
	if f.Seq > 0 {
		words = append(words, fmt.Sprintf("seq %d", f.Seq))
	}
	if f.Count > 1 {
		words = append(words, human.Count(f.Count, "time"))
	}
	return strings.TrimPrefix(strings.Join(words, ", "), ", ")
}

// details returns the labelled lines that follow a finding's message.
func (r *Report) details(f *wire.Finding) [][2]string {
	origin, see, spec := "", "", f.Link
	if f.Basis == wire.Practice {
		spec = "" // the manual says no more than the rule beside it
	}
	if f.Origin != nil {
		origin = fmt.Sprintf("session %s, seq %d", f.Origin.Session, f.Origin.Seq)
	}
	if path := r.recording(f.Recording); path != "" && path != "-" && f.Seq > 0 {
		see = human.ShellPaste("mcpmitm", "show", path, "--seq", fmt.Sprint(f.Seq))
	}
	return slices.DeleteFunc([][2]string{
		{"said", f.Said}, {"sent", f.Excerpt}, {"origin", origin}, {"rule", f.Rule}, {"basis", string(f.Basis)},
		{"spec", spec}, {"hint", f.Hint}, {"see", see}, {"again", f.Command},
	}, func(line [2]string) bool { return line[1] == "" })
}

// adviceLine returns what follows the id of a piece of advice, which gets one line.
func adviceLine(f *wire.Finding) string {
	return strings.TrimSuffix("("+place(f)+"): "+f.Message+"; "+f.Hint, "; ")
}

// overview returns the summary, the accounts and the remarks, for the formats that are made for machines.
func (r *Report) overview() []string {
	lines := []string{r.Summary()}
	for _, line := range display.Accounts(r.Accounts) {
		lines = append(lines, line.Text)
	}
	for _, remark := range r.remarks() {
		lines = append(lines, remark.String())
	}
	if len(r.Faults) > 0 {
		lines = append(lines, "faults fired: "+r.firings())
	}
	return lines
}

// tone is the colour of the report as a whole.
func (r *Report) tone() Status {
	switch {
	case r.Fails(wire.Error):
		return Failed
	case r.Fails(wire.Warning), r.Servers.allSkipped(), display.WithoutFindings(r.Accounts) != display.NoFindings:
		return Warned
	}
	return Passed
}

// printableLines is human.Printable for text whose line breaks are meant.
func printableLines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, human.Printable(strings.TrimSuffix(line, "\n")))
	}
	return lines
}
