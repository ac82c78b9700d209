package report

import (
	"bufio"
	_ "embed"
	"fmt"
	"html/template"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/display"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/diagram"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// A page draws every run that has a bad cell in a grid, and at most maxDrawings other recordings. They share maxDrawnRows,
// but each may have leastDrawnRows.
const (
	maxDrawings    = 30
	maxDrawnRows   = 3000
	leastDrawnRows = 40
)

var (
	//go:embed page.css
	pageCSS string
	//go:embed page.html
	pageHTML string
)

// page is a report as its template sees it.
type page struct {
	*Report
	Title, Firings string
	Tone           string
	AccountLines   []display.AccountLine
	Remarks        []remark
	CSS            template.CSS
	Figures        []figure
	Undrawn        []string // the further recordings
}

type figure struct {
	diagram.Drawing
	ID, Name, Problem string
	Run               *runHeading // if it is of a run
	path              string
}

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"line":   func(text any) string { return human.Printable(fmt.Sprint(text)) },
		"lines":  func(text string) string { return strings.Join(printableLines(text), "\n") },
		"advice": func(f wire.Finding) string { return adviceLine(&f) },
		"place":  func(f wire.Finding) string { return place(&f) },
	}).Parse(pageHTML))
})

func writeHTML(w *bufio.Writer, r *Report, _ Options) error {
	p := &page{Report: r, Title: r.title(), Firings: r.firings(), Tone: string(r.tone()), Remarks: r.remarks()}
	p.AccountLines = display.Accounts(r.Accounts)
	p.CSS = template.CSS(diagram.Theme + pageCSS + diagram.CSS)
	p.draw()
	return pageTemplate().Execute(w, p)
}

// draw draws the recordings in which something went wrong, and then the report's own.
func (p *page) draw() {
	p.addBadRuns()
	most := len(p.Figures) + maxDrawings
	seen := map[string]bool{"": true}
	for _, f := range p.Figures {
		seen[f.path] = true
	}
	add := func(path, name string) {
		switch {
		case seen[path]:
		case len(p.Figures) < most:
			p.addFigure(figure{Name: name, path: path})
		default:
			p.Undrawn = append(p.Undrawn, path)
		}
		seen[path] = true
	}
	for _, s := range p.Sections() {
		for _, c := range s.Cases {
			if c.failed() && !slices.Contains(p.Recordings[:min(1, len(p.Recordings))], c.Recording) {
				add(c.Recording, c.Name)
			}
		}
	}
	findings := map[string][]wire.Finding{}
	for _, f := range p.Findings {
		path := p.recording(f.Recording)
		findings[path] = append(findings[path], f)
		add(path, filepath.Base(path))
	}
	for _, path := range p.Recordings {
		add(path, filepath.Base(path))
	}
	rows := max(leastDrawnRows, maxDrawnRows/max(1, len(p.Figures)))
	for i := range p.Figures {
		p.Figures[i].draw(findings[p.Figures[i].path], rows)
	}
}

func (p *page) addFigure(f figure) {
	f.ID = fmt.Sprint("r", len(p.Figures)+1)
	p.Figures = append(p.Figures, f)
}

func (f *figure) draw(findings []wire.Finding, rows int) {
	if f.path == "" {
		f.Problem = "its recording was not kept"
		return
	}
	var err error
	f.Drawing, err = diagram.Draw(f.path, findings, f.ID+"-", rows)
	if err != nil {
		f.Problem = err.Error()
	}
}

// Anchor returns the id of the row that shows an event, or else of its diagram, or "".
func (p *page) Anchor(recording string, seq int64) string {
	for _, f := range p.Figures {
		switch {
		case f.path != p.recording(recording) || f.Problem != "":
		case f.Drawn[seq]:
			return fmt.Sprint(f.ID, "-", seq)
		default:
			return f.ID
		}
	}
	return ""
}

// Details returns the labelled lines that follow a finding's message.
func (p *page) Details(f wire.Finding) [][2]string { return p.details(&f) }

// Listed returns the cases that a section shows.
func (p *page) Listed(s Section) []Case { return s.listed() }
