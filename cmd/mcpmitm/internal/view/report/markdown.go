package report

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func writeMarkdown(w *bufio.Writer, r *Report, _ Options) error {
	fmt.Fprintf(w, "# %s\n\n**%s**\n\n", escape(r.title()), escape(r.Summary()))
	for _, line := range display.Accounts(r.Accounts) {
		fmt.Fprintf(w, "%s\n\n", escape(line.Text))
	}
	if r.Target != "" {
		fmt.Fprintf(w, "Target: %s\n\n", escape(r.Target))
	}
	if len(r.Faults) > 0 {
		fmt.Fprintf(w, "Faults fired: %s\n\n", escape(r.firings()))
	}
	for _, remark := range r.remarks() {
		fmt.Fprintf(w, "> %s\n\n", escape(remark.Sentence()))
	}
	for _, s := range r.Sections() {
		s.writeMarkdown(w)
	}
	if len(r.Findings) > 0 {
		fmt.Fprint(w, "## Findings\n\n")
	}
	for _, f := range r.Findings {
		fmt.Fprintf(w, "### %s: %s\n\n(%s) %s\n\n", escape(string(f.Severity)), escape(f.ID), escape(place(&f)), escape(f.Message))
		writeBlock(w, r.detailText(&f))
	}
	if len(r.Advice) > 0 {
		fmt.Fprint(w, "## Advice\n\n")
	}
	for _, f := range r.Advice {
		fmt.Fprintf(w, "- %s %s\n", escape(f.ID), escape(adviceLine(&f)))
	}
	return nil
}

func (r *Report) title() string { return strings.TrimSpace("mcpmitm " + r.Command) }

func (r *Report) detailText(f *wire.Finding) string {
	var b strings.Builder
	for _, line := range r.details(f) {
		fmt.Fprintf(&b, "%s: %s\n", line[0], human.Printable(line[1]))
	}
	return b.String()
}

func (s *Section) writeMarkdown(w *bufio.Writer) {
	fmt.Fprintf(w, "## %s\n\n", escape(s.Title))
	for _, paragraph := range s.Text {
		fmt.Fprintf(w, "%s\n\n", escape(strings.Join(strings.Fields(paragraph), " ")))
	}
	if len(s.Table.Rows) > 0 {
		columns := append(mapCells(s.Table.Columns, escape), make([]string, max(0, len(s.Table.Rows[0])-len(s.Table.Columns)))...)
		fmt.Fprintf(w, "| %s |\n|%s\n", strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
		for _, row := range s.Table.Rows {
			fmt.Fprintf(w, "| %s |\n", strings.Join(mapCells(row, escape), " | "))
		}
		fmt.Fprintln(w)
	}
	for _, c := range s.listed() {
		fmt.Fprintf(w, "**%s** %s\n\n", escape(string(c.Status)), escape(c.headline()))
		writeBlock(w, c.Detail)
	}
}

// writeBlock writes text in a fence that is longer than any in it.
func writeBlock(w *bufio.Writer, text string) {
	if text == "" {
		return
	}
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	fmt.Fprintf(w, "%s\n%s\n%[1]s\n\n", fence, strings.Join(printableLines(text), "\n"))
}

// escape keeps text from becoming markup, a link, an image or a table's border.
func escape(text string) string {
	var b strings.Builder
	text = human.Printable(text)
	for i, r := range text {
		beginsList := i == 0 && strings.ContainsRune("-+=", r)
		switch {
		case r == '<':
			b.WriteString("&lt;")
		case strings.ContainsRune("\\`*_[]>|&~#@$", r), strings.HasPrefix(text[i:], "://"), beginsList:
			b.WriteString(`\` + string(r))
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}
