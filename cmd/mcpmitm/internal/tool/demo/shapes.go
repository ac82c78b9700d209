package demo

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	blueSquare = "iVBORw0KGgoAAAANSUhEUgAAAAgAAAAICAIAAABLbSncAAAAEUlEQVR42mNQKDiAFTEMLQkAqqhUARGcFuEAAAAASUVORK5CYII=" // a PNG
	silence    = "UklGRjQAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YRAAAACAgICAgICAgICAgICAgICA"                     // a WAV
	image      = `{"type":"image","mimeType":"image/png","data":"` + blueSquare + `"}`
	largeLines = 6000
)

// shapes has a tool for each legal shape of result. No two say the same, so that it is plain which of them a model was told.
var shapes = []tool{
	shape("json_array", "a JSON array as text", 0, content(`["apricot","banana"]`)),
	shape("json_object", "a JSON object as text", 0, content(`{"fruit":"cherry"}`)),
	shape("json_number", "a JSON number as text", 0, content("271828")),
	shape("json_boolean", "a JSON boolean as text", 0, content("true")),
	shape("error", "an ordinary sentence, marked with isError", 0, toolError("The basket holds three dates.")),
	shape("structured", "structuredContent alone", wire.StructuredContent, `"content":[],"structuredContent":{"fruit":"elderberry"}`),
	shape("text_and_structured", "a text and structuredContent that differ", wire.StructuredContent,
		content("The figs are ripe.")+`,"structuredContent":{"fruit":"grapefruit"}`),
	shape("structured_array", "structuredContent that is an array", wire.Stateless,
		content(`["mango"]`)+`,"structuredContent":["mango"]`),
	{
		name: "shape_output_schema", description: "Returns structuredContent that fits its outputSchema, and the same as text.",
		hints: pure, needs: wire.StructuredContent, output: []param{{"nectarines", "number", 0}},
		run: always(content(`{"nectarines":12}`) + `,"structuredContent":{"nectarines":12}`),
	},
	shape("texts", "three texts", 0,
		`"content":[{"type":"text","text":"honeydew"},{"type":"text","text":"jackfruit"},{"type":"text","text":"kumquat"}]`),
	shape("empty", "no content", 0, `"content":[]`),
	shape("empty_text", "a text of no length", 0, content("")),
	shape("for_user", "a text for the model, and one for the user alone", 0, `"content":[{"type":"text","text":"The olives are green."},`+
		`{"type":"text","text":"The plums are yours.","annotations":{"audience":["user"]}}]`),
	shape("image", "an image", 0, `"content":[`+image+`]`),
	shape("text_and_image", "a text and an image", 0, `"content":[{"type":"text","text":"The quince is blue."},`+image+`]`),
	shape("audio", "a sound", wire.AudioContent, `"content":[{"type":"audio","mimeType":"audio/wav","data":"`+silence+`"}]`),
	shape("link", "a link to a resource", wire.ResourceLinks,
		`"content":[{"type":"resource_link","uri":"`+resourceURI+`","name":"about","mimeType":"text/plain"}]`),
	shape("embedded_text", "an embedded text resource", 0,
		`"content":[{"type":"resource","resource":{"uri":"demo://note","mimeType":"text/plain","text":"The lemons are sour."}}]`),
	shape("embedded_blob", "an embedded binary resource", 0,
		`"content":[{"type":"resource","resource":{"uri":"demo://square","mimeType":"image/png","blob":"`+blueSquare+`"}}]`),
	{name: "shape_large", description: "Returns a text of 6,000 numbered lines.", hints: pure, run: largeText},
}

func shape(name, returns string, needs wire.Feature, result string) tool {
	return tool{name: "shape_" + name, description: "Returns " + returns + ".", hints: pure, needs: needs, run: always(result)}
}

func always(result string) func(context.Context, *call, map[string]string) string {
	return func(context.Context, *call, map[string]string) string { return result }
}

func largeText(context.Context, *call, map[string]string) string {
	var text strings.Builder
	for line := 1; line <= largeLines; line++ {
		fmt.Fprintf(&text, "This is line %04d of the text.\n", line)
	}
	return content(text.String())
}

// tools returns those that the server has in the call's revision.
func (c *call) tools() []tool {
	if !c.session.server.Shapes {
		return tools
	}
	return slices.DeleteFunc(slices.Concat(tools, shapes), func(t tool) bool { return c.revision != "" && !c.revision.Has(t.needs) })
}
