package invariant

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// This file reads a table that has only spaces between its columns. An empty cell then leaves no trace, and two cells may run
// together, so neither a cell's number nor its place is always enough.

var (
	gap           = lazy.Regexp(`\S  +\S`)
	spacedCell    = lazy.Regexp(`\S+( \S+)*`)
	spacedWord    = lazy.Regexp(`\S+`)
	spacedHeading = lazy.Regexp(`\S+( (message|code|count|type|reason|details)\b)?`)
	resultHeading = lazy.Regexp(`\b(output|result|content|text|value|data)\b`)
)

// downSpaced is downColumns for such a table. In a row that lines up with the headings, a heading's cell is what is under it.
// Otherwise they are paired in order, if there are as many of each.
func downSpaced(line string, rows []string) []headedCell {
	headings, row := spansOf(spacedHeading(), line), rows[0]
	isStatus := strings.Contains(line, "failed") // a line of status is spaced out in the same way
	isTable := gap().MatchString(line) && !isStatus || len(headings) > 1 && resultHeading().MatchString(line)
	if !isTable {
		return nil
	}
	groups, cells := spacedCell().FindAllString(line, -1), spansOf(spacedCell(), row)
	hasGaps := gap().MatchString(line + "\n" + row)
	isAligned, words := hasGaps && linesUp(headings, row), spansOf(spacedWord(), row)
	// A line break in the result may have left the rest of the row for a later line.
	mayGoOn := slices.ContainsFunc(rows[1:], func(later string) bool { return gap().MatchString(later) && !linesUp(headings, later) })
	var pairs []headedCell
	for i, h := range headings {
		if !alarmHeading().MatchString(h.text) {
			continue
		}
		pair := headedCell{heading: h.text, cell: wordsUnder(h, words)}
		number := slices.Index(groups, h.text)
		switch {
		case len(row) <= h.start && mayGoOn:
			pair.unsure = true
		case isAligned:
		case number >= 0 && len(groups) == len(cells):
			pair.cell = cells[number].text
		case pair.cell == "" && hasGaps:
			pair.cell = cellBeside(headings, i, cells)
			pair.unsure = !pair.isQuiet() && len(cells) < len(groups) // wide characters may have shifted a neighbour's
		case pair.cell != "" && pair.isQuiet():
		case hasEmpty().MatchString(row) || len(cells) < len(groups):
			pair.unsure = true
		default:
			continue
		}
		if !isStatus || pair.cell != "" && !pair.unsure {
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

// linesUp reports whether a row's last cell starts or ends where a heading does.
func linesUp(headings []span, row string) bool {
	cells := spansOf(spacedCell(), row)
	last := cells[len(cells)-1]
	return slices.ContainsFunc(headings, func(h span) bool { return h.start == last.start && h.start > 0 || h.end == last.end })
}

// cellBeside returns a cell that is between a heading's neighbours, or "".
func cellBeside(headings []span, i int, cells []span) string {
	for _, cell := range slices.Backward(cells) {
		isAfterPrevious := i == 0 || cell.start >= headings[i-1].end
		isBeforeNext := i == len(headings)-1 || cell.end <= headings[i+1].start
		if isAfterPrevious && isBeforeNext {
			return cell.text
		}
	}
	return ""
}

// span is a piece of a line. Its start and end count characters.
type span struct {
	text       string
	start, end int
}

func spansOf(pattern *regexp.Regexp, line string) []span {
	var spans []span
	for _, at := range pattern.FindAllStringIndex(line, -1) {
		spans = append(spans, span{line[at[0]:at[1]], utf8.RuneCountInString(line[:at[0]]), utf8.RuneCountInString(line[:at[1]])})
	}
	return spans
}

// wordsUnder returns the words of a row that are under a heading, if only in part.
func wordsUnder(heading span, row []span) string {
	var words []string
	for _, word := range row {
		if word.start < heading.end && heading.start < word.end {
			words = append(words, word.text)
		}
	}
	return strings.Join(words, " ")
}
