package report

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/fatih/color"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Paint makes untrusted text printable, and gives it a style if colour is on.
func Paint(colour bool, text string, style ...color.Attribute) string {
	text = human.Printable(text)
	if !colour || text == "" || len(style) == 0 {
		return text
	}
	c := color.New(style...)
	c.EnableColor()
	return c.Sprint(text)
}

// SeverityColour returns the colour in which a severity is shown.
func SeverityColour(s wire.Severity) color.Attribute {
	if s == wire.Error {
		return color.FgRed
	}
	return color.FgYellow
}

func writeText(w *bufio.Writer, r *Report, o Options) error {
	for _, s := range r.Sections() {
		s.writeText(w, o.Colour)
	}
	for _, f := range r.Findings {
		fmt.Fprintf(w, "%s %s %s\n  %s\n", Paint(o.Colour, string(f.Severity), SeverityColour(f.Severity), color.Bold),
			Paint(o.Colour, f.ID, color.Bold), Paint(o.Colour, "("+place(&f)+")", color.Faint), human.Printable(f.Message))
		for _, line := range r.details(&f) {
			fmt.Fprintf(w, "  %s %s\n", Paint(o.Colour, line[0]+":", color.Faint), human.Printable(line[1]))
		}
		fmt.Fprintln(w)
	}
	for _, note := range r.Notes {
		fmt.Fprintln(w, Paint(o.Colour, "note:", color.FgYellow), human.Printable(note))
	}
	if len(r.Faults) > 0 && r.Runs == nil {
		fmt.Fprintln(w, "faults fired:", human.Printable(r.firings()))
	}
	verdict := color.FgGreen
	if r.Fails(wire.Error) {
		verdict = color.FgRed
	} else if r.Fails(wire.Warning) {
		verdict = color.FgYellow
	}
	fmt.Fprintln(w, Paint(o.Colour, r.Summary(), verdict, color.Bold))
	return nil
}

func (s *Section) writeText(w io.Writer, colour bool) {
	fmt.Fprintln(w, Paint(colour, s.Title, color.Bold))
	for _, paragraph := range s.Text {
		for _, line := range printableLines(paragraph) {
			fmt.Fprintln(w, "  "+line)
		}
	}
	styles := map[Status]color.Attribute{Passed: color.FgGreen, Failed: color.FgRed, Warned: color.FgYellow, Skipped: color.Faint}
	// Colour goes on after the columns are aligned, since its escapes have no width.
	var table strings.Builder
	s.Table.Print(&table, "  ")
	var painted []string
	for _, text := range slices.Backward(slices.Sorted(maps.Keys(s.Table.Tones))) {
		painted = append(painted, "  "+text, "  "+Paint(colour, text, styles[s.Table.Tones[text]]))
	}
	fmt.Fprint(w, strings.NewReplacer(painted...).Replace(table.String()))
	cases := s.listed()
	if len(cases) > 0 && len(s.Table.Rows)+len(s.Text) > 0 {
		fmt.Fprintln(w)
	}
	for _, c := range cases {
		fmt.Fprintf(w, "  %s  %s\n", Paint(colour, string(c.Status), styles[c.Status]), human.Printable(c.headline()))
		for _, line := range printableLines(c.Detail) {
			fmt.Fprintln(w, "        "+line)
		}
	}
	fmt.Fprintln(w)
}

// listed returns the cases that a person is shown one by one.
func (s *Section) listed() []Case {
	var cases []Case
	for _, c := range s.Cases {
		if !s.Unlisted && (!s.Brief || c.failed()) {
			cases = append(cases, c)
		}
	}
	return cases
}

func (c *Case) headline() string { return strings.TrimSuffix(c.Name+": "+c.Message, ": ") }

// Print writes a table that has rows in aligned columns, for a terminal.
func (t Table) Print(w io.Writer, indent string) {
	if len(t.Rows) == 0 {
		return
	}
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{t.Columns}, t.Rows...) {
		if len(row) > 0 {
			fmt.Fprintln(aligned, indent+strings.Join(mapCells(row, human.Printable), "\t"))
		}
	}
	aligned.Flush()
}

func mapCells(row []string, f func(string) string) []string {
	cells := make([]string, len(row))
	for i, cell := range row {
		cells[i] = f(cell)
	}
	return cells
}

// prose returns a section's text and table, for the formats that have no tables.
func (s *Section) prose() string {
	var b strings.Builder
	for _, paragraph := range s.Text {
		fmt.Fprintln(&b, strings.Join(printableLines(paragraph), "\n"))
	}
	s.Table.Print(&b, "")
	return b.String()
}
