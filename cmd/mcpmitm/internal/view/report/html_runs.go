package report

import (
	"slices"
	"strings"
)

// runHeading is what stands above the diagram of a run.
type runHeading struct {
	Verdict, Evidence string
	Tone              Status
	Details           [][2]string
	cell              gridCell
}

func headingOf(run *Run) *runHeading {
	verdict, tone := run.cell()
	details := slices.DeleteFunc([][2]string{
		{"cause", run.Cause}, {"findings", strings.Join(run.Findings, ", ")}, {"after", run.After},
		{"reduced to", strings.Join(run.Reduced, "; ")}, {"scenario", run.Scenario}, {"recording", run.Recording},
	}, func(line [2]string) bool { return line[1] == "" })
	return &runHeading{verdict, run.Evidence, tone, details, gridCell{run.Form, run.Place}}
}

// addBadRuns gives a figure to each cell of the grids that failed or has a warning.
func (p *page) addBadRuns() {
	for _, s := range p.Sections() {
		for _, row := range s.Table.Rows {
			for _, column := range s.Table.Columns {
				run := s.Table.runs[gridCell{row[0], column}]
				if run == nil {
					continue
				}
				if heading := headingOf(run); heading.Tone == Failed || heading.Tone == Warned {
					p.addFigure(figure{Name: run.Fault, Run: heading, path: run.Recording})
				}
			}
		}
	}
}

// CellAnchor returns the id of the figure that a cell of a table opens, or "".
func (p *page) CellAnchor(table Table, row []string, column int) string {
	if table.runs == nil {
		return ""
	}
	for _, f := range p.Figures {
		if f.Run != nil && f.Run.cell == (gridCell{row[0], table.Columns[column]}) {
			return f.ID
		}
	}
	return ""
}
