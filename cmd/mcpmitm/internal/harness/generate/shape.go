package generate

import (
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// shape is all that several schemas ask of one value, once references are followed and branches chosen.
type shape struct {
	kind     string   // the type chosen
	types    []string // those allowed; nil for any
	branches string   // which were chosen
	parts    []map[string]any
	enum     []any // nil for any
	hints    []any // defaults and examples

	numbers

	length   span
	patterns []string
	format   string

	items       span
	prefix      []any
	unique      bool
	contains    any
	containsMin int

	properties   span
	required     []string
	dependents   map[string][]string
	namePatterns []string
	nameSchema   any
}

// span is a range of sizes.
type span struct{ min, max int }

const unbounded = math.MaxInt32

func (s *span) narrow(schema map[string]any, least, most string) {
	if n := rational(schema[least]); n != nil {
		f, _ := n.Float64()
		s.min = max(s.min, int(min(f, unbounded)))
	}
	if n := rational(schema[most]); n != nil {
		f, _ := n.Float64()
		s.max = min(s.max, int(max(0, min(f, unbounded))))
	}
}

func (g *Generator) resolve(schemas []any, path Path) *shape {
	s := &shape{length: span{0, unbounded}, items: span{0, unbounded}, properties: span{0, unbounded}}
	// The limit ends references that lead back to themselves.
	for queue := slices.Clone(schemas); len(queue) > 0 && len(s.parts) < 64; queue = queue[1:] {
		part, ok := queue[0].(map[string]any)
		if !ok {
			continue
		}
		s.add(part)
		if ref, ok := part["$ref"].(string); ok {
			queue = append(queue, g.follow(ref))
		}
		queue = append(queue, list(part["allOf"])...)
		for _, keyword := range []string{"oneOf", "anyOf"} {
			if branches := list(part[keyword]); len(branches) > 0 {
				i := g.rand.IntN(len(branches))
				s.branches += "|" + strconv.Itoa(i)
				queue = append(queue, branches[i])
			}
		}
		if condition, ok := part["if"]; ok {
			queue = append(queue, pick(g, [][]any{{condition, part["then"]}, {part["else"]}})...)
		}
	}
	s.kind = g.chooseKind(s, path)
	return s
}

// follow finds the target of a local reference. Nothing is ever fetched.
func (g *Generator) follow(ref string) any {
	fragment, local := strings.CutPrefix(ref, "#")
	fragment, err := url.PathUnescape(fragment)
	if !local || err != nil {
		return nil
	}
	var target any
	if fragment != "" && fragment[0] != '/' {
		Walk(g.root, func(_ Path, part any) {
			if fields(part)["$anchor"] == fragment {
				target = part
			}
		})
		return target
	}
	target = g.root
	for _, step := range strings.Split(fragment, "/")[1:] {
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(list(target)) {
			target = list(target)[i]
		} else {
			target = fields(target)[strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")]
		}
	}
	return target
}

func (s *shape) add(part map[string]any) {
	s.parts = append(s.parts, part)
	s.narrowTypes(texts(part["type"]))
	if members, ok := part["enum"].([]any); ok {
		s.narrowEnum(members)
	}
	if only, ok := part["const"]; ok {
		s.narrowEnum([]any{only})
	}
	if value, ok := part["default"]; ok && value != nil {
		s.hints = append(s.hints, value)
	}
	s.hints = append(s.hints, list(part["examples"])...)
	s.narrowNumbers(part)

	s.length.narrow(part, "minLength", "maxLength")
	s.patterns = append(s.patterns, texts(part["pattern"])...)
	if format, ok := part["format"].(string); ok {
		s.format = format
	} else if part["contentEncoding"] == "base64" {
		s.format = "byte"
	}

	s.items.narrow(part, "minItems", "maxItems")
	s.unique = s.unique || part["uniqueItems"] == true
	if prefix, _ := tuple(part); len(prefix) > len(s.prefix) {
		s.prefix = prefix
	}
	if contains, ok := part["contains"]; ok {
		times := span{1, unbounded}
		times.narrow(part, "minContains", "maxContains")
		s.contains, s.containsMin = contains, times.min
	}

	s.properties.narrow(part, "minProperties", "maxProperties")
	for _, name := range texts(part["required"]) {
		if !slices.Contains(s.required, name) {
			s.required = append(s.required, name)
		}
	}
	for _, keyword := range []string{"dependentRequired", "dependencies"} {
		for name, others := range fields(part[keyword]) {
			if s.dependents == nil {
				s.dependents = map[string][]string{}
			}
			s.dependents[name] = append(s.dependents[name], texts(others)...)
		}
	}
	s.namePatterns = append(s.namePatterns, sortedKeys(fields(part["patternProperties"]))...)
	if names, ok := part["propertyNames"]; ok {
		s.nameSchema = names
	}
}

func (s *shape) narrowTypes(types []string) {
	if len(types) == 0 {
		return
	}
	if slices.Contains(types, "number") && !slices.Contains(types, "integer") {
		types = append(types, "integer")
	}
	if s.types != nil {
		types = slices.DeleteFunc(types, func(t string) bool { return !slices.Contains(s.types, t) })
	}
	s.types = types
}

func (s *shape) narrowEnum(members []any) {
	if s.enum != nil {
		members = slices.DeleteFunc(slices.Clone(members), func(m any) bool { return !s.lists(m) })
	}
	s.enum = members
}

func (s *shape) lists(value any) bool {
	text := Encode(value)
	return slices.ContainsFunc(s.enum, func(m any) bool { return Encode(m) == text })
}

func (g *Generator) chooseKind(s *shape, path Path) string {
	switch {
	case len(path) == 0 && (s.types == nil && s.enum == nil || slices.Contains(s.types, "object")):
		return "object" // as a tool's arguments always are
	case len(s.types) > 0:
		kind := pick(g, s.types)
		if kind == "integer" && slices.Contains(s.types, "number") {
			return "number"
		}
		return kind
	case len(s.enum) > 0:
		return kindOf(s.enum[0])
	case len(s.required) > 0 || len(s.names()) > 0 || s.isMap():
		return "object"
	case s.items != span{0, unbounded} || s.contains != nil || s.unique || s.has("items") || s.has("prefixItems"):
		return "array"
	case s.low != nil || s.high != nil || s.step != nil:
		return "number"
	case s.length != span{0, unbounded} || len(s.patterns) > 0 || s.format != "":
		return "string"
	}
	return pick(g, []string{"string", "string", "string", "integer", "boolean"})
}

func (s *shape) has(keyword string) bool {
	return slices.ContainsFunc(s.parts, func(part map[string]any) bool { return part[keyword] != nil })
}

// names returns the properties that are declared, in order.
func (s *shape) names() []string {
	var names []string
	for _, part := range s.parts {
		for name := range fields(part["properties"]) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// isMap reports whether the object's properties are meant to be made up.
func (s *shape) isMap() bool {
	return len(s.namePatterns) > 0 || s.nameSchema != nil ||
		slices.ContainsFunc(s.parts, func(part map[string]any) bool { return len(fields(part["additionalProperties"])) > 0 })
}

// property returns the schemas that apply to a property.
func (s *shape) property(name string) []any {
	var schemas []any
	var unevaluated any
	for _, part := range s.parts {
		before := len(schemas)
		if schema, ok := fields(part["properties"])[name]; ok {
			schemas = append(schemas, schema)
		}
		patterns := fields(part["patternProperties"])
		for _, pattern := range sortedKeys(patterns) {
			if matches(pattern, name) {
				schemas = append(schemas, patterns[pattern])
			}
		}
		if other, ok := part["additionalProperties"]; ok && len(schemas) == before {
			schemas = append(schemas, other)
		}
		if other, ok := part["unevaluatedProperties"]; ok {
			unevaluated = other
		}
	}
	if len(schemas) == 0 && unevaluated != nil {
		return []any{unevaluated}
	}
	return schemas
}

func (s *shape) allows(name string) bool { return !slices.Contains(s.property(name), any(false)) }

// item returns the schemas that apply to an array's element.
func (s *shape) item(i int) []any {
	var schemas []any
	for _, part := range s.parts {
		if prefix, rest := tuple(part); i < len(prefix) {
			schemas = append(schemas, prefix[i])
		} else if rest != nil {
			schemas = append(schemas, rest)
		}
	}
	if i < s.containsMin {
		schemas = append(schemas, s.contains)
	}
	return schemas
}

// tuple returns the schemas of an array's first elements and of the rest, as either dialect spells them.
func tuple(part map[string]any) (prefix []any, rest any) {
	if prefix, ok := part["items"].([]any); ok {
		return prefix, part["additionalItems"]
	}
	return list(part["prefixItems"]), part["items"]
}
