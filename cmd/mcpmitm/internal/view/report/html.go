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

// A page draws at most maxDrawings recordings, which share maxDrawnRows.
const (
	maxDrawings  = 30
	maxDrawnRows = 3000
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
	Undrawn        int
}

type figure struct {
	diagram.Drawing
	ID, Name, Problem string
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
	var paths []string
	findings, names := map[string][]wire.Finding{}, map[string]string{}
	add := func(path, name string) {
		if _, seen := names[path]; !seen && path != "" {
			paths = append(paths, path)
			names[path] = name
		}
	}
	for _, s := range p.Sections() {
		for _, c := range s.Cases {
			if c.failed() && c.Recording != "" && !slices.Contains(p.Recordings[:min(1, len(p.Recordings))], c.Recording) {
				add(c.Recording, c.Name)
			}
		}
	}
	for _, f := range p.Findings {
		path := p.recording(f.Recording)
		findings[path] = append(findings[path], f)
		add(path, filepath.Base(path))
	}
	for _, path := range p.Recordings {
		add(path, filepath.Base(path))
	}
	p.Undrawn = max(0, len(paths)-maxDrawings)
	paths = paths[:len(paths)-p.Undrawn]
	for i, path := range paths {
		f := figure{ID: fmt.Sprint("r", i+1), Name: names[path], path: path}
		var err error
		f.Drawing, err = diagram.Draw(path, findings[path], f.ID+"-", maxDrawnRows/len(paths))
		if err != nil {
			f.Problem = err.Error()
		}
		p.Figures = append(p.Figures, f)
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
