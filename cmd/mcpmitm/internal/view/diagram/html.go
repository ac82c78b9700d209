package diagram

import (
	_ "embed"
	"fmt"
	"html/template"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/playback"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Theme is the colours and type that the HTML report shares with the viewer.
//
//go:embed theme.css
var Theme string

//go:embed diagram.html
var diagramHTML string

var diagramTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(diagramHTML)) })

// Drawing is the sequence diagram of one recording.
type Drawing struct {
	HTML  template.HTML
	Drawn map[int64]bool // by seq
}

// Draw draws at most limit rows of a recording. Each row's id is prefix followed by its seq.
func Draw(path string, findings []wire.Finding, prefix string, limit int) (Drawing, error) {
	// Standard input and pipes have been read already.
	if info, err := os.Stat(path); path == "-" || err != nil || !info.Mode().IsRegular() {
		return Drawing{}, fmt.Errorf("%s is not a file here", filepath.Base(path))
	}
	in, err := record.Open(path)
	if err != nil {
		return Drawing{}, err
	}
	defer in.Close()
	d := New(in)
	if err := playback.Skim(in, d.Add); err != nil {
		return Drawing{}, err
	}
	d.End()
	d.Mark(findings)
	passages := d.Excerpt(limit)
	drawing := Drawing{Drawn: map[int64]bool{}}
	for _, passage := range passages {
		for _, row := range passage.Rows {
			drawing.Drawn[row.Seq] = true
		}
	}
	var out strings.Builder
	err = diagramTemplate().Execute(&out, map[string]any{"Prefix": prefix, "Passages": passages, "Model": d.summary.Model})
	drawing.HTML = template.HTML(out.String())
	return drawing, err
}
