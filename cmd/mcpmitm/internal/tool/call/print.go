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
	text := p.render(gjson.Parse(a.Result))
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
func (p *Printer) render(result gjson.Result) string {
	var out strings.Builder
	content, structured := result.Get("content"), result.Get("structuredContent")
	switch {
	case !result.Exists():
	case content.IsArray() || structured.Exists():
		for _, block := range content.Array() {
			out.WriteString(p.block(block))
		}
		if structured.Exists() && !content.Get(`#(type=="text")`).Exists() {
			out.WriteString(indented(structured))
		}
	case result.Get("contents").IsArray():
		for _, resource := range result.Get("contents").Array() {
			out.WriteString(p.resource(resource))
		}
	case result.Get("messages").IsArray():
		for _, message := range result.Get("messages").Array() {
			out.WriteString(message.Get("role").String() + ": " + p.block(message.Get("content")))
		}
	default:
		return indented(result)
	}
	return out.String()
}

func (p *Printer) block(block gjson.Result) string {
	switch kind := block.Get("type").Str; {
	case kind == "text" && block.Get("text").Type == gjson.String:
		return asLines(block.Get("text").Str)
	case kind == "image", kind == "audio":
		return p.file(kind, block, block.Get("data").Str)
	case kind == "resource":
		return p.resource(block.Get("resource"))
	case kind == "resource_link":
		return label("link", block.Get("uri").Str, block.Get("name").Str, block.Get("mimeType").Str)
	}
	return indented(block)
}

func (p *Printer) resource(resource gjson.Result) string {
	if blob := resource.Get("blob"); blob.Exists() {
		return p.file("blob", resource, blob.Str)
	}
	if text := resource.Get("text"); text.Type == gjson.String {
		return asLines(text.Str)
	}
	return indented(resource)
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

func indented(value gjson.Result) string {
	var out bytes.Buffer
	if err := json.Indent(&out, []byte(value.Raw), "", "  "); err != nil {
		return asLines(value.Raw)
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
