package invariant

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// An agent may set out a result as a table. The heading "error" then says nothing unless there is something under it.

// unreadHeading takes the place of a heading that names an error, if there is no telling what is under it.
const unreadHeading = "unreadheading"

var tableTag = lazy.Regexp(`</?(t(able|head|body|r|d|h)|dl|dd)\b[^>]*>`)

// tablePhrases spell the tables of HTML and of terminals with bars, and take out the rules between rows.
var tablePhrases = []phrase{
	{lazy.Regexp(`</(td|th|dt|dd)>\s*|[│┃║┆]`), "|"},
	{lazy.Regexp(`\s*<(tr|dt)\b[^>]*>\s*`), "\n|"},
	{tableTag, ""},
	{lazy.Regexp(`(?m)^([|\t ]*[-=:─-╿][-=:|\t\r ─-╿]*|\s*)\n`), ""},
	{lazy.Regexp(`(?m)(^| )\|\|( |$)`), "$1|$2"},               // a wiki's headings
	{lazy.Regexp(`(^|[:=(\[] ?)["']([^"'\n]+\n)`), "$1\n\n$2"}, // a table in a string begins a line too
}

var (
	alarmHeading = lazy.Regexp(`^[#"\s]*(\w+ )?` + alarmField + `( \w+)?[#"?:\s]*$`)
	// quietCell matches HEADING|CELL if the cell reports no error, or is the length of a timeout.
	quietCell = lazy.Regexp(`\|[\s"'(_]*(` + emptyValue + `|[-–—.]*|no errors?|empty)[\s"')_\]}]*$|^[#"\s]*timeout[^|]*\|[\s"']*\d`)
	hasEmpty  = lazy.Regexp(`(^|\W)(` + emptyWord + `|""|'')($|\W)`)

	headingLine = lazy.Regexp(`^[\w\s|,;"?#()/-]+$`)
	// listedHeading finds a heading in a table that is written as lists: one of columns, and then one of rows.
	listedHeading = lazy.Regexp(`(?s)\[\s*(` + listedColumn(`[\w ]+`) + `,\s*)*` + listedColumn(`(?P<heading>`+alarmField+`)`) +
		`(,\s*` + listedColumn(`[\w ]+`) + `)*\s*\][^\[]*(?P<rows>\[.*)`)
)

// listedColumn returns the pattern of a column's name in quotes, alone or in an object that may also give its type.
func listedColumn(name string) string {
	const trait = `\s*["'](\w*type|nullable|mode|metadata)["']:\s*(["'][^"']*["']|\w+|\{\})`
	return `(\{(` + trait + `,)*\s*["']name["']:\s*)?["']` + name + `["']((,` + trait + `)*\s*\})?`
}

// withoutQuietHeadings returns a plain text without the headings of its tables that name an error and have none.
func withoutQuietHeadings(text string) string {
	text = withUnreadLists(text)
	lines := strings.Split(replacePhrases(text, tablePhrases), "\n")
	kept, above := slices.Clone(lines), ""
	for i, line := range lines {
		for _, pair := range slices.Concat(acrossRow(above, line, lines[i+1:]), downColumns(above, line, lines[i+1:])) {
			switch {
			case !alarmHeading().MatchString(pair.heading):
			case pair.unsure:
				kept[i] = strings.Replace(kept[i], pair.heading, unreadHeading, 1)
			case pair.isQuiet():
				kept[i] = strings.Replace(kept[i], pair.heading, " ", 1)
				dropFalse(kept[i:], pair.cell)
			}
		}
		above = line
	}
	if slices.Equal(kept, lines) {
		return text
	}
	return strings.Join(kept, "\n")
}

// dropFalse takes a cell that says "false" out of the first line that has the word. Without its heading, it would be a word of doubt.
func dropFalse(lines []string, cell string) {
	hasFalse := func(text string) bool { return strings.Contains(text, "false") }
	if !hasFalse(cell) {
		return
	}
	if i := slices.IndexFunc(lines, hasFalse); i >= 0 {
		lines[i] = strings.Replace(lines[i], "false", " ", 1)
	}
}

// withUnreadLists marks the heading for errors in a table of lists, if any of the cells is empty.
func withUnreadLists(text string) string {
	pattern := listedHeading()
	at := pattern.FindStringSubmatchIndex(text)
	if at == nil || !hasEmpty().MatchString(text[at[2*pattern.SubexpIndex("rows")]:]) {
		return text
	}
	heading := at[2*pattern.SubexpIndex("heading"):]
	return text[:heading[0]] + unreadHeading + text[heading[1]:]
}

type headedCell struct {
	heading, cell string
	unsure        bool // the heading may have another cell, which is empty
}

func (c headedCell) isQuiet() bool { return quietCell().MatchString(c.heading + "|" + c.cell) }

// acrossRow reads a line as a heading and its value, as in "| error | |". Commas and spaces part them only beside another row.
func acrossRow(above, line string, below []string) []headedCell {
	line = strings.TrimLeft(strings.TrimSuffix(line, "\r"), " ")
	switch {
	case strings.ContainsAny(line, "|\t"):
		line = strings.ReplaceAll(strings.TrimRight(line, " "), "\t", "|")
	case strings.Contains(above, ",") && strings.Contains(line, ","):
		line = strings.Replace(line, ",", "|", 1)
	case gap().MatchString(above), len(below) > 0 && gap().MatchString(below[0]):
		line = strings.Replace(line, "  ", "|", 1)
	}
	if inner, hasBorder := strings.CutPrefix(line, "|"); hasBorder {
		line = strings.TrimSuffix(inner, "|")
	}
	if cells := strings.Split(line, "|"); len(cells) == 2 {
		return []headedCell{{heading: cells[0], cell: cells[1]}}
	}
	return nil
}

// downColumns reads a line as the headings of the rows below it. Below another row it is none, and "error" is a value.
func downColumns(above, line string, rows []string) []headedCell {
	if strings.ContainsAny(above, "|\t") || len(rows) == 0 || strings.TrimSpace(rows[0]) == "" {
		return nil
	}
	if !headingLine().MatchString(line) {
		return downUnknown(line, rows)
	}
	at := strings.IndexAny(line, "|\t,;")
	switch {
	case at < 0 && gap().MatchString(above):
		return nil
	case at < 0:
		return downSpaced(line, rows)
	}
	return downSeparated(line, line[at:at+1], rows)
}

// downUnknown is downColumns for any other line. If it names both a result and an error, and gives neither a value, an empty
// value below it may be the error's.
func downUnknown(line string, rows []string) []headedCell {
	if strings.ContainsAny(line, ":=") || !resultHeading().MatchString(line) || !slices.ContainsFunc(rows, hasEmpty().MatchString) {
		return nil
	}
	return []headedCell{{heading: alarm().FindString(line), unsure: true}}
}

// downSeparated is downColumns for a table with a character between its columns.
func downSeparated(line, separator string, rows []string) []headedCell {
	headings, cells := strings.Split(line, separator), strings.Split(strings.Join(rows, "\n"), separator)
	if separator == "\t" && len(cells) == len(headings)-1 {
		cells = append(cells, "") // a tab at the end is often trimmed
	}
	if firstRow := strings.Split(rows[0], separator); len(firstRow) == len(headings) {
		cells = firstRow
	}
	extra := len(cells) - len(headings)
	if extra < 0 {
		return nil
	}
	var pairs []headedCell
	for i, heading := range headings {
		// A result may hold line breaks and separators, so its neighbours are counted from both ends.
		for _, cell := range slices.Compact([]string{cells[i], cells[i+extra]}) {
			cell, _, _ = strings.Cut(cell, "\n")
			pairs = append(pairs, headedCell{heading: heading, cell: cell})
		}
	}
	return pairs
}
