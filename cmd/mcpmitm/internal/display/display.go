// Package display prepares text for a terminal: colours, tables and targets. Whatever it prints or paints may come from a
// peer, so it is made printable first.
package display

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/fatih/color"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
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
	switch s {
	case wire.Error:
		return color.FgRed
	case wire.Advice:
		return color.FgCyan
	}
	return color.FgYellow
}

// Target returns a target as one line, with its secrets masked.
func Target(t wire.Target) string {
	switch {
	case t.URL != "":
		return secret.MaskURL(t.URL)
	case len(t.Intercept) > 0:
		return strings.Join(t.Intercept, " ")
	}
	return human.ShellJoin(secret.MaskCommand(t.Command)...)
}

// Table is rows of text, under optional headings.
type Table struct {
	Columns []string
	Rows    [][]string
}

// Print writes the table in aligned columns, or nothing if it has no rows.
func (t Table) Print(w io.Writer, indent string) {
	if len(t.Rows) == 0 {
		return
	}
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{t.Columns}, t.Rows...) {
		var cells []string
		for _, cell := range row {
			cells = append(cells, human.Printable(cell))
		}
		if len(cells) > 0 {
			fmt.Fprintln(aligned, indent+strings.Join(cells, "\t"))
		}
	}
	aligned.Flush()
}
