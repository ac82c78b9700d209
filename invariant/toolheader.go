package invariant

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var badHeader = &Check{
	ID: "tool.bad-header", Severity: wire.Error, Side: wire.Server,
	page: pageTools, needs: wire.MirroredHeaders,
	Rule: "An `x-mcp-header` is an HTTP token, unique in any letter case, on a string, integer or boolean that is reached " +
		"through `properties` alone.",
	Except: "Nested `properties`; a nullable type; that key inside a default or an example.",
	Hint:   "correct or remove the annotation: HTTP clients drop the whole tool",
}

const (
	maxSchemaDepth  = 64 // levels of a schema that are searched for x-mcp-header
	maxParamHeaders = 64 // of one tool
)

// headerProblemOf returns what is wrong with the first bad x-mcp-header in an input schema, or "".
func headerProblemOf(schema string) string {
	var w headerWalk
	w.visit(schema, 0, true)
	return w.problem
}

// headerWalk searches all of a schema, also the places where wire.ParamSources would ignore an x-mcp-header.
type headerWalk struct {
	names   []string
	problem string
}

// visit searches a subschema. Direct says that only the keyword properties has led to it.
func (w *headerWalk) visit(schema string, depth int, direct bool) {
	if depth > maxSchemaDepth || w.problem != "" || !strings.Contains(schema, `"x-mcp-header"`) {
		return
	}
	keywords := members(nil).read(schema)
	for _, k := range keywords {
		switch k.key {
		case "x-mcp-header":
			w.judge(k.value, keywords.get("type"), direct && depth > 0)
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			for _, child := range members(nil).read(k.value) {
				w.visit(child.value, depth+1, direct && k.key == "properties")
			}
		case "", "items", "prefixItems", "contains", "additionalProperties", "unevaluatedItems", "unevaluatedProperties",
			"propertyNames", "allOf", "anyOf", "oneOf", "not", "if", "then", "else": // "" is an element of one of these
			w.visit(k.value, depth+1, false)
		}
	}
}

func (w *headerWalk) judge(value, types string, onProperty bool) {
	name, problem := text(value), ""
	switch {
	case name == "" || strings.Trim(name, alphanumerics+"!#$%&'*+-.^_`|~") != "":
		problem = "is not an HTTP token"
	case !onProperty:
		problem = "is not reached through properties alone"
	case strings.Contains(types, `"number"`) || strings.Contains(types, `"object"`) || strings.Contains(types, `"array"`):
		problem = "is on the type " + short(types)
	case slices.ContainsFunc(w.names, func(other string) bool { return strings.EqualFold(other, name) }):
		problem = "is used twice"
	}
	if problem != "" {
		w.problem = "x-mcp-header " + short(value) + " " + problem
	} else if len(w.names) < maxParamHeaders {
		w.names = append(w.names, name)
	}
}
