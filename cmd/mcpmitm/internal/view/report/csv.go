package report

import (
	"bufio"
	"encoding/csv"
	"strconv"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// csvRow is a finding, advice, an account, a fault, a note, something not tested or part of a section, as its kind says.
type csvRow struct {
	kind, id, severity, side, session string
	seq, count                        int64
	message, hint, recording          string
	basis, said                       string
}

var csvColumns = []string{
	"kind", "id", "severity", "side", "session", "seq", "count", "message", "hint", "recording", "basis", "said",
}

func (r csvRow) cells() []string {
	number := func(n int64) string {
		if n == 0 {
			return ""
		}
		return strconv.FormatInt(n, 10)
	}
	return []string{
		r.kind, r.id, r.severity, r.side, r.session, number(r.seq), number(r.count), r.message, r.hint, r.recording,
		r.basis, r.said,
	}
}

// writeCSV writes the whole report as one table.
func writeCSV(w *bufio.Writer, r *Report, _ Options) error {
	rows := append(r.csvFindings("finding", r.Findings), r.csvFindings("advice", r.Advice)...)
	for _, s := range r.Sections() {
		kind := strings.ToLower(s.Title)
		for _, c := range s.Cases {
			rows = append(rows, csvRow{
				kind: kind, id: c.Name, severity: string(c.Status), seq: c.Seq, message: c.Message, hint: c.Detail,
				recording: r.recording(c.Recording),
			})
		}
		for _, paragraph := range s.Text {
			rows = append(rows, csvRow{kind: kind, message: paragraph})
		}
		if len(s.Cases) == 0 {
			rows = append(rows, s.Table.csvRows(kind)...)
		}
	}
	for _, f := range r.Faults {
		rows = append(rows, csvRow{kind: "fault", id: f.Fault, session: f.Session, seq: f.Seq})
	}
	for _, note := range r.Notes {
		rows = append(rows, csvRow{kind: "note", message: note})
	}
	for _, n := range r.NotTested {
		rows = append(rows, csvRow{kind: "not_tested", id: n.What, message: n.Why, hint: n.Enable})
	}
	for _, a := range r.Accounts {
		rows = append(rows, csvRow{
			kind: "account", id: string(a.Outcome), side: string(a.Side), session: a.Session, seq: a.Seq, count: int64(a.Count),
			message: a.Message, hint: a.Hint, recording: r.recording(a.Recording), said: a.Said,
		})
	}
	records := [][]string{csvColumns}
	for _, row := range rows {
		records = append(records, mapCells(row.cells(), escapeFormula))
	}
	return csv.NewWriter(w).WriteAll(records)
}

func (r *Report) csvFindings(kind string, findings []wire.Finding) []csvRow {
	var rows []csvRow
	for _, f := range findings {
		rows = append(rows, csvRow{
			kind: kind, id: f.ID, severity: string(f.Severity), side: string(f.Side), session: f.Session, seq: f.Seq,
			count: int64(f.Count), message: f.Message, hint: f.Hint, recording: r.recording(f.Recording),
			basis: string(f.Basis), said: f.Said,
		})
	}
	return rows
}

func (t Table) csvRows(kind string) []csvRow {
	var rows []csvRow
	for _, row := range t.Rows {
		var pairs []string
		for i := 1; i < min(len(row), len(t.Columns)); i++ {
			pairs = append(pairs, t.Columns[i]+": "+row[i])
		}
		if len(row) > 0 {
			rows = append(rows, csvRow{kind: kind, id: row[0], message: strings.Join(pairs, ", ")})
		}
	}
	return rows
}

// escapeFormula puts an apostrophe before whatever a spreadsheet could take for a formula. That includes the text after a
// semicolon, where a spreadsheet in many countries starts a new cell.
func escapeFormula(cell string) string {
	pieces := strings.Split(human.Printable(cell), ";")
	for i, piece := range pieces {
		if strings.IndexAny(strings.TrimLeft(piece, " \u00a0\""), "=+-@＝＋－＠") == 0 {
			pieces[i] = "'" + piece
		}
	}
	return strings.Join(pieces, ";")
}
