package invariant

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// An agent may set out a result as a table. The heading "error" then says nothing unless there is something under it.

// tablePhrases spell the tables of HTML and of terminals with bars, and take out the rules between rows.
var tablePhrases = []phrase{
	{lazy.Regexp(`\s*<tr\b[^>]*>\s*`), "\n|"},
	{lazy.Regexp(`</t[dh]>\s*|[│┃║]`), "|"},
	{lazy.Regexp(`</?t(able|head|body|r|d|h)\b[^>]*>`), ""},
	{lazy.Regexp(`(?m)^[-=+:|\s─-╿]*\n`), ""},
}

var (
	// quietCell matches HEADING|CELL if the cell reports no error, or is the length of a timeout.
	quietCell = lazy.Regexp(`^[#"\s]*((\w+ )?` + alarmField + `( \w+)?[#"?:\s]*\|[\s"'(_]*` +
		`([-–—]*|0|no( errors?)?|n/a|nan|false|nil|null|none|empty|undefined|\[\]|\{\})[\s"')_]*|timeout[^|]*\|[\s"']*\d[^|]*)$`)
	headingLine    = lazy.Regexp(`^[\w\s|,;"?#()/-]+$`)
	alignedHeading = lazy.Regexp(`\S+( \S+)*`)
)

// withoutQuietHeadings returns a plain text without the headings of its tables that name an error and have none.
func withoutQuietHeadings(text string) string {
	lines := strings.Split(replacePhrases(text, tablePhrases), "\n")
	found := false
	for i, line := range lines {
		pairs := acrossRow(line)
		if i == 0 || !strings.ContainsAny(lines[i-1], "|\t") { // or else it is a row, where "error" is a value
			pairs = append(pairs, downColumns(line, lines[i+1:])...)
		}
		for _, pair := range pairs {
			if quietCell().MatchString(pair.heading + "|" + pair.cell) {
				found = true
				lines[i] = strings.Replace(lines[i], pair.heading, " ", 1)
			}
		}
	}
	if !found {
		return text
	}
	return strings.Join(lines, "\n")
}

type headedCell struct{ heading, cell string }

// acrossRow reads a line as a heading and its value, as in "| error | |".
func acrossRow(line string) []headedCell {
	line = strings.ReplaceAll(strings.Trim(line, " \r"), "\t", "|")
	if inner, hasBorder := strings.CutPrefix(line, "|"); hasBorder {
		line = strings.TrimSuffix(inner, "|")
	}
	if cells := strings.Split(line, "|"); len(cells) == 2 {
		return []headedCell{{cells[0], cells[1]}}
	}
	return nil
}

// downColumns reads a line as the headings of the rows below it.
func downColumns(line string, rows []string) []headedCell {
	if len(rows) == 0 || strings.TrimSpace(rows[0]) == "" || !headingLine().MatchString(line) {
		return nil
	}
	at := strings.IndexAny(line, "|\t,;")
	if at < 0 {
		return downAligned(line, []rune(rows[0]))
	}
	separator := line[at : at+1]
	headings, cells := strings.Split(line, separator), strings.Split(strings.Join(rows, "\n"), separator)
	extra := len(cells) - len(headings)
	if extra < 0 {
		return nil
	}
	var pairs []headedCell
	for i, heading := range headings {
		// A result may hold line breaks and separators, so its neighbours are counted from both ends.
		for _, cell := range []string{cells[i], cells[i+extra]} {
			cell, _, _ = strings.Cut(cell, "\n")
			pairs = append(pairs, headedCell{heading, cell})
		}
	}
	return pairs
}

// downAligned is downColumns for a table that has only spaces between its columns.
func downAligned(line string, row []rune) []headedCell {
	spans := alignedHeading().FindAllStringIndex(line, -1)
	if len(spans) < 2 || strings.Contains(line, "failed") { // a line of status is spaced out in the same way
		return nil
	}
	var pairs []headedCell
	for _, span := range spans {
		start, end := min(span[0], len(row)), min(span[1], len(row))
		pairs = append(pairs, headedCell{line[span[0]:span[1]], string(row[start:end])})
	}
	return pairs
}
