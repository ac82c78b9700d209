package report

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/fatih/color"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/internal/human"
)

var styles = map[Status]color.Attribute{Passed: color.FgGreen, Failed: color.FgRed, Warned: color.FgYellow, Skipped: color.Faint}

func writeText(w *bufio.Writer, r *Report, o Options) error {
	for _, line := range display.Accounts(r.Accounts) {
		fmt.Fprintln(w, line.Paint(o.Colour))
	}
	if len(r.Accounts) > 0 {
		fmt.Fprintln(w)
	}
	for _, s := range r.Sections() {
		s.writeText(w, o.Colour)
	}
	for _, f := range r.Findings {
		severity := display.Paint(o.Colour, string(f.Severity), display.SeverityColour(f.Severity), color.Bold)
		fmt.Fprintln(w, severity, display.Paint(o.Colour, f.ID, color.Bold), display.Paint(o.Colour, "("+place(&f)+")", color.Faint))
		fmt.Fprintln(w, "  "+human.Printable(f.Message))
		for _, line := range r.details(&f) {
			fmt.Fprintf(w, "  %s %s\n", display.Paint(o.Colour, line[0]+":", color.Faint), human.Printable(line[1]))
		}
		fmt.Fprintln(w)
	}
	for _, f := range r.Advice {
		fmt.Fprintln(w, display.Paint(o.Colour, "advice "+f.ID, display.SeverityColour(f.Severity)), human.Printable(adviceLine(&f)))
	}
	for _, remark := range r.remarks() {
		fmt.Fprintln(w, display.Paint(o.Colour, remark.Label+":", color.FgYellow), human.Printable(remark.Text))
	}
	if len(r.Faults) > 0 && r.Runs == nil { // a grid of runs already shows them
		fmt.Fprintln(w, "faults fired:", human.Printable(r.firings()))
	}
	fmt.Fprintln(w, display.Paint(o.Colour, r.Summary(), styles[r.tone()], color.Bold))
	return nil
}

func (s *Section) writeText(w io.Writer, colour bool) {
	fmt.Fprintln(w, display.Paint(colour, s.Title, color.Bold))
	for _, paragraph := range s.Text {
		for _, line := range printableLines(paragraph) {
			fmt.Fprintln(w, "  "+line)
		}
	}
	// Colour goes on after the columns are aligned, since its escapes have no width.
	var table strings.Builder
	s.Table.print(&table, "  ")
	var painted []string
	for _, text := range slices.Backward(slices.Sorted(maps.Keys(s.Table.Tones))) {
		painted = append(painted, "  "+text, "  "+display.Paint(colour, text, styles[s.Table.Tones[text]]))
	}
	fmt.Fprint(w, strings.NewReplacer(painted...).Replace(table.String()))
	cases := s.listed()
	if len(cases) > 0 && len(s.Table.Rows)+len(s.Text) > 0 {
		fmt.Fprintln(w)
	}
	for _, c := range cases {
		fmt.Fprintf(w, "  %s  %s\n", display.Paint(colour, string(c.Status), styles[c.Status]), human.Printable(c.headline()))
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

func (t Table) print(w io.Writer, indent string) {
	display.Table{Columns: t.Columns, Rows: t.Rows}.Print(w, indent)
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
	s.Table.print(&b, "")
	return b.String()
}
