// Package toolheader judges the x-mcp-header annotations of a tool. An HTTP client must drop a tool that has a bad one.
package toolheader

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

// These bound the work that a server's schema can cause, and how much of it is quoted.
const (
	maxDepth = 64
	maxNames = 64
	maxQuote = 200
)

// Problem returns what is wrong with the first bad x-mcp-header in an input schema, or "".
func Problem(schema string) string {
	var w walk
	w.visit(gjson.Parse(schema), 0, true)
	return w.problem
}

// walk searches all of a schema, also the places where wire.ParamSources would ignore an x-mcp-header.
type walk struct {
	names   []string
	problem string
}

// visit searches a subschema. Direct says that only the keyword properties has led to it.
func (w *walk) visit(schema gjson.Result, depth int, direct bool) {
	if depth > maxDepth || w.problem != "" || schema.Type != gjson.JSON || !strings.Contains(schema.Raw, `"x-mcp-header"`) {
		return
	}
	for key, value := range schema.ForEach {
		switch key.Str {
		case "x-mcp-header":
			w.judge(value, schema.Get("type").Raw, direct && depth > 0)
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			for _, child := range value.ForEach {
				w.visit(child, depth+1, direct && key.Str == "properties")
			}
		case "", "items", "prefixItems", "contains", "additionalProperties", "unevaluatedItems", "unevaluatedProperties",
			"propertyNames", "allOf", "anyOf", "oneOf", "not", "if", "then", "else": // "" is an element of one of these
			w.visit(value, depth+1, false)
		}
	}
}

func (w *walk) judge(value gjson.Result, types string, onProperty bool) {
	name, problem := value.Str, ""
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		problem = "is not an HTTP token"
	case !onProperty:
		problem = "is not reached through properties alone"
	case strings.Contains(types, `"number"`) || strings.Contains(types, `"object"`) || strings.Contains(types, `"array"`):
		problem = "is on the type " + human.Clip(types, maxQuote)
	case slices.ContainsFunc(w.names, func(other string) bool { return strings.EqualFold(other, name) }):
		problem = "is used twice"
	}
	if problem != "" {
		w.problem = "x-mcp-header " + human.Clip(value.Raw, maxQuote) + " " + problem
	} else if len(w.names) < maxNames {
		w.names = append(w.names, name)
	}
}
