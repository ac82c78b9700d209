package call

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/content"
	"github.com/mcpmitm/mcpmitm/internal/human"
)

// Printer shows an answer. What it writes to Out is the user's data, so no secret is masked there.
type Printer struct {
	Out      io.Writer
	Terminal bool   // Out is one
	JSON     bool   // write the answer as it came
	Folder   string // in which to save images, audio and blobs; empty to save none
	Log      zerolog.Logger
	// CannotSave is for a command without --save, which is then not advised.
	CannotSave bool

	unsaved int
	err     error // the first failure to save
}

// Print writes the answer, and saves its files.
func (p *Printer) Print(a Answer) error {
	text := p.render(a.Result)
	if p.JSON {
		text = cmp.Or(a.Result, a.Error) + "\n"
	}
	if p.Terminal {
		text = harmless(text)
	}
	_, err := io.WriteString(p.Out, text)
	switch {
	case a.Error != "":
		p.Log.Error().Msgf("the server answered with %s", a.Problem())
	case a.Failed():
		p.Log.Error().Msg("the tool reported an error")
	case text == "":
		p.Log.Info().Msg("the result is empty")
	}
	if p.unsaved > 0 && !p.JSON && !p.CannotSave {
		p.Log.Info().Msgf("add --save FOLDER to keep %s", human.Count(p.unsaved, "file"))
	}
	return cmp.Or(p.err, err)
}

// Problem returns the words of an answer that has failed.
func (a Answer) Problem() string {
	if a.Error == "" {
		return strings.Join(texts(gjson.Get(a.Result, "content.#.text").Array()), "\n")
	}
	failure := gjson.Parse(a.Error)
	return strings.TrimSpace(fmt.Sprintf("error %s: %s %s", failure.Get("code"), failure.Get("message"), failure.Get("data").Raw))
}

// render returns a result as a person reads it: a tool's content, a resource's contents, a prompt's messages, or else its JSON.
func (p *Printer) render(result string) string {
	blocks, known := content.Of(result)
	if !known && result != "" {
		return indented(result)
	}
	hasText := gjson.Get(result, `content.#(type=="text")`).Exists()
	var out strings.Builder
	for _, block := range blocks {
		if block.Role != "" {
			out.WriteString(block.Role + ": ")
		}
		if block.Kind != content.Structured || !hasText {
			out.WriteString(p.block(block))
		}
	}
	return out.String()
}

func (p *Printer) block(block content.Block) string {
	switch block.Kind {
	case content.Text:
		return asLines(block.Value)
	case content.Image, content.Audio, content.Blob:
		return p.file(block)
	case content.Link:
		return label("link", block.URI, block.Name, block.MIMEType)
	}
	return indented(block.Value)
}

// label is the line that stands for what is not text.
func label(kind string, facts ...string) string {
	var known []string
	for _, fact := range facts {
		if fact != "" {
			known = append(known, human.Printable(human.Clip(fact, 2000)))
		}
	}
	return "[" + kind + ": " + strings.Join(known, ", ") + "]\n"
}

func asLines(text string) string { return strings.TrimSuffix(text, "\n") + "\n" }

func indented(value string) string {
	var out bytes.Buffer
	if err := json.Indent(&out, []byte(value), "", "  "); err != nil {
		return asLines(value)
	}
	return asLines(out.String())
}

// harmless is human.Printable for a text of many lines, which keeps its line breaks and tabs.
func harmless(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	for i, line := range lines {
		cells := strings.Split(line, "\t")
		for j, cell := range cells {
			cells[j] = human.Printable(cell)
		}
		lines[i] = strings.Join(cells, "\t")
	}
	return strings.Join(lines, "\n")
}
