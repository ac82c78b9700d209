package invariant

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// An agent may set out a result as a table. The heading "error" then says nothing unless there is something under it.

// unreadHeading takes the place of a heading that names an error, if there is no telling what is under it.
const unreadHeading = "unreadheading"

// tablePhrases spell the tables of HTML and of terminals with bars, and take out the rules between rows.
var tablePhrases = []phrase{
	{lazy.Regexp(`</(td|th|dt|dd)>\s*|[│┃║┆]`), "|"},
	{lazy.Regexp(`\s*<(tr|dt)\b[^>]*>\s*`), "\n|"},
	{lazy.Regexp(`</?(t(able|head|body|r|d|h)|dl|dd)\b[^>]*>`), ""},
	{lazy.Regexp(`(?m)^[-=:|\s─-╿]*\n`), ""},
	{lazy.Regexp(`(^|[:=(\[] ?)["']([^"'\n]+\n)`), "$1\n\n$2"}, // a table in a string begins a line too
}

var (
	alarmHeading = lazy.Regexp(`^[#"\s]*(\w+ )?` + alarmField + `( \w+)?[#"?:\s]*$`)
	// quietCell matches HEADING|CELL if the cell reports no error, or is the length of a timeout.
	quietCell = lazy.Regexp(`\|[\s"'(_]*(` + emptyValue + `|[-–—]*|no errors?|empty)[\s"')_\]}]*$|^[#"\s]*timeout[^|]*\|[\s"']*\d`)
	hasEmpty  = lazy.Regexp(`(^|\W)(` + emptyWord + `|""|'')($|\W)`)

	headingLine   = lazy.Regexp(`^[\w\s|,;"?#()/-]+$`)
	resultHeading = lazy.Regexp(`\b(output|result|content|text|value|data)\b`)
	spacedCell    = lazy.Regexp(`\S+( \S+)*`)
	spacedHeading = lazy.Regexp(`\S+( (message|code|count|type|reason|details)\b)?`)
	spacedWord    = lazy.Regexp(`\S+`)
	gap           = lazy.Regexp(`\S  +\S`)
	// listedHeading finds a heading in a table that is written as lists: one of names, and then one of rows.
	listedHeading = lazy.Regexp(`(?s)\[\s*(["']\w+["'],\s*)*["'](?P<heading>` + alarmField + `)["'](,\s*["']\w+["'])*\s*\][^\[]*(?P<rows>\[.*)`)
)

// withoutQuietHeadings returns a plain text without the headings of its tables that name an error and have none.
func withoutQuietHeadings(text string) string {
	text = withUnreadLists(text)
	lines := strings.Split(replacePhrases(text, tablePhrases), "\n")
	kept, above := slices.Clone(lines), ""
	for i, line := range lines {
		for _, pair := range slices.Concat(acrossRow(above, line), downColumns(above, line, lines[i+1:])) {
			switch {
			case !alarmHeading().MatchString(pair.heading):
			case pair.unsure:
				kept[i] = strings.Replace(kept[i], pair.heading, unreadHeading, 1)
			case pair.isQuiet():
				kept[i] = strings.Replace(kept[i], pair.heading, " ", 1)
			}
		}
		above = line
	}
	if slices.Equal(kept, lines) {
		return text
	}
	return strings.Join(kept, "\n")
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

// acrossRow reads a line as a heading and its value, as in "| error | |". Commas and spaces part them only below another row.
func acrossRow(above, line string) []headedCell {
	line = strings.TrimLeft(strings.TrimSuffix(line, "\r"), " ")
	switch {
	case strings.ContainsAny(line, "|\t"):
		line = strings.ReplaceAll(strings.TrimRight(line, " "), "\t", "|")
	case strings.Contains(above, ","):
		line = strings.Replace(line, ",", "|", 1)
	case gap().MatchString(above):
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
	if strings.ContainsAny(above, "|\t") || len(rows) == 0 || strings.TrimSpace(rows[0]) == "" || !headingLine().MatchString(line) {
		return nil
	}
	at := strings.IndexAny(line, "|\t,;")
	switch {
	case at < 0 && gap().MatchString(above):
		return nil
	case at < 0:
		return downSpaced(line, rows)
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
			pairs = append(pairs, headedCell{heading: heading, cell: cell})
		}
	}
	return pairs
}

// downSpaced is downColumns for a table that has only spaces between its columns. If the row has a cell for each heading, they
// are paired in order, however they are aligned. Otherwise a cell is empty or two have run together, and the place decides.
func downSpaced(line string, rows []string) []headedCell {
	isTable := gap().MatchString(line) || resultHeading().MatchString(line) && len(strings.Fields(line)) > 1
	if !isTable || strings.Contains(line, "failed") { // a line of status is spaced out in the same way
		return nil
	}
	groups, cells := spacedCell().FindAllString(line, -1), spacedCell().FindAllString(rows[0], -1)
	headings := spansOf(spacedHeading(), line)
	var pairs []headedCell
	for i, h := range headings {
		if at := slices.Index(groups, h.text); at >= 0 && len(groups) == len(cells) {
			pairs = append(pairs, headedCell{heading: h.text, cell: cells[at]})
			continue
		}
		cell := cellAt(headings, i, rows[0])
		pair := headedCell{heading: h.text, cell: cell.text}
		switch {
		case cell.text == "": // the result may have a line break, after which the row goes on
			pair.unsure = len(rows[0]) < h.start && slices.ContainsFunc(rows[1:], gap().MatchString)
			if !gap().MatchString(line + rows[0]) {
				continue
			}
		case pair.isQuiet():
		case !gap().MatchString(rows[0]) || cell.start != h.start && cell.end != h.end:
			pair.unsure = hasEmpty().MatchString(rows[0]) || gap().MatchString(line) && len(cells) < len(groups)
		}
		pairs = append(pairs, pair)
	}
	return pairs
}

// span is a piece of a line. It starts and ends at a number of characters.
type span struct {
	text       string
	start, end int
}

func (s span) overlaps(other span) bool { return s.start < other.end && other.start < s.end }

func spansOf(pattern *regexp.Regexp, line string) []span {
	var spans []span
	for _, at := range pattern.FindAllStringIndex(line, -1) {
		spans = append(spans, span{line[at[0]:at[1]], utf8.RuneCountInString(line[:at[0]]), utf8.RuneCountInString(line[:at[1]])})
	}
	return spans
}

// cellAt returns the words of a row that are under a heading. Failing that, it returns a cell beside them that is under none.
func cellAt(headings []span, i int, row string) span {
	var under span
	for _, word := range spansOf(spacedWord(), row) {
		switch {
		case !word.overlaps(headings[i]):
		case under.text == "":
			under = word
		default:
			under.text, under.end = under.text+" "+word.text, word.end
		}
	}
	if under.text != "" {
		return under
	}
	for _, cell := range slices.Backward(spansOf(spacedCell(), row)) {
		isAfterPrevious := i == 0 || cell.start >= headings[i-1].end
		isBeforeNext := i == len(headings)-1 || cell.end <= headings[i+1].start
		if isAfterPrevious && isBeforeNext {
			return cell
		}
	}
	return span{}
}
