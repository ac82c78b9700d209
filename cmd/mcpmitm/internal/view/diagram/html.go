package diagram

import (
	_ "embed"
	"fmt"
	"html/template"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

//go:embed diagram.html
var diagramHTML string

var diagramTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(diagramHTML)) })

// Artist draws recordings for the HTML report.
type Artist struct{}

// CSS returns the styles that drawings need.
func (Artist) CSS() template.CSS { return template.CSS(CSS) }

// Draw draws at most limit rows of a recording. Each row's id is prefix followed by its seq.
func (Artist) Draw(path string, findings []wire.Finding, prefix string, limit int) (report.Drawing, error) {
	// Standard input and pipes have been read already.
	if info, err := os.Stat(path); path == "-" || err != nil || !info.Mode().IsRegular() {
		return report.Drawing{}, fmt.Errorf("%s is not a file here", filepath.Base(path))
	}
	in, err := record.Open(path)
	if err != nil {
		return report.Drawing{}, err
	}
	defer in.Close()
	var d Diagram
	for e, err := range in.Events() {
		if err != nil {
			return report.Drawing{}, err
		}
		d.Add(e)
	}
	d.Mark(findings)
	passages := d.Excerpt(limit)
	drawing := report.Drawing{Drawn: map[int64]bool{}}
	for _, passage := range passages {
		for _, row := range passage.Rows {
			drawing.Drawn[row.Seq] = true
		}
	}
	var out strings.Builder
	err = diagramTemplate().Execute(&out, map[string]any{"Prefix": prefix, "Passages": passages})
	drawing.HTML = template.HTML(out.String())
	return drawing, err
}
