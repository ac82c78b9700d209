package report

import (
	"bufio"
	"encoding/csv"
	"strconv"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

// writeCSV writes one table, whose first column says what each row is: a finding, a fault, a note or part of a section.
func writeCSV(w *bufio.Writer, r *Report, _ Options) error {
	rows := [][]string{{"kind", "id", "severity", "side", "session", "seq", "count", "message", "hint", "recording"}}
	number := func(n int64) string { return strings.TrimPrefix(strconv.FormatInt(n, 10), "0") }
	for _, f := range r.Findings {
		rows = append(rows, []string{
			"finding", f.ID, string(f.Severity), string(f.Side), f.Session, number(f.Seq), number(int64(f.Count)), f.Message, f.Hint,
			r.recording(f.Recording),
		})
	}
	for _, s := range r.Sections() {
		kind := strings.ToLower(s.Title)
		for _, c := range s.Cases {
			rows = append(rows, []string{kind, c.Name, string(c.Status), "", "", number(c.Seq), "", c.Message, c.Detail, r.recording(c.Recording)})
		}
		for _, paragraph := range s.Text {
			rows = append(rows, []string{0: kind, 7: paragraph, 9: ""})
		}
		if len(s.Cases) == 0 {
			rows = append(rows, s.Table.csvRows(kind)...)
		}
	}
	for _, f := range r.Faults {
		rows = append(rows, []string{0: "fault", 1: f.Fault, 4: f.Session, 5: number(f.Seq), 9: ""})
	}
	for _, note := range r.Notes {
		rows = append(rows, []string{0: "note", 7: note, 9: ""})
	}
	for i, row := range rows {
		rows[i] = mapCells(row, inert)
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func (t Table) csvRows(kind string) [][]string {
	var rows [][]string
	for _, row := range t.Rows {
		var pairs []string
		for i := 1; i < min(len(row), len(t.Columns)); i++ {
			pairs = append(pairs, t.Columns[i]+": "+row[i])
		}
		if len(row) > 0 {
			rows = append(rows, []string{0: kind, 1: row[0], 7: strings.Join(pairs, ", "), 9: ""})
		}
	}
	return rows
}

// inert puts an apostrophe before whatever a spreadsheet could take for a formula. That includes the text after a
// semicolon, where a spreadsheet in many countries starts a new cell.
func inert(cell string) string {
	pieces := strings.Split(human.Printable(cell), ";")
	for i, piece := range pieces {
		if strings.IndexAny(strings.TrimLeft(piece, " \u00a0\""), "=+-@＝＋－＠") == 0 {
			pieces[i] = "'" + piece
		}
	}
	return strings.Join(pieces, ";")
}
