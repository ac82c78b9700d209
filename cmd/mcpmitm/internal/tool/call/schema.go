package call

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
)

// A schema is the server's, so these bound what its references and unions can multiply to.
const (
	maxOptions = 64
	maxVisits  = 1000
)

// shape is what a JSON Schema says of one value, as far as typing it needs. It has no references or unions left.
type shape struct {
	root    string
	options []option // the value fits one of them
}

// option is schemas that all apply.
type option []gjson.Result

func shapeOf(schema string) shape {
	s := shape{root: schema}
	s.options = s.expand(gjson.Parse(schema), new(int))
	return s
}

func (s shape) expand(node gjson.Result, visits *int) []option {
	options := []option{{node}}
	*visits++
	if *visits > maxVisits {
		return options
	}
	if ref := node.Get("$ref").Str; ref != "" {
		options = combine(options, s.expand(s.resolve(ref), visits))
	}
	for _, part := range node.Get("allOf").Array() {
		options = combine(options, s.expand(part, visits))
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		var either []option
		for _, part := range node.Get(keyword).Array() {
			either = append(either, s.expand(part, visits)...)
		}
		if len(either) > 0 {
			options = combine(options, either)
		}
	}
	return options
}

// combine returns the options of a value that fits one of a and one of b.
func combine(a, b []option) []option {
	var both []option
	for _, first := range a {
		for _, second := range b[:min(len(b), maxOptions-len(both))] {
			both = append(both, slices.Concat(first, second))
		}
	}
	return both
}

// resolve follows a JSON pointer within the schema. Any other reference allows anything.
func (s shape) resolve(ref string) gjson.Result {
	pointer, err := url.PathUnescape(ref)
	steps := strings.Split(pointer, "/")
	if err != nil || steps[0] != "#" {
		return gjson.Result{}
	}
	node := gjson.Parse(s.root)
	for _, step := range steps[1:] {
		node = node.Get(gjson.Escape(strings.NewReplacer("~1", "/", "~0", "~").Replace(step)))
	}
	return node
}

var typesByName = map[string]jsonschema.Types{
	"null": jsonschema.Null, "boolean": jsonschema.Boolean, "integer": jsonschema.Integer, "number": jsonschema.Number,
	"string": jsonschema.String, "array": jsonschema.Array, "object": jsonschema.Object,
}

func (o option) types() jsonschema.Types {
	types := jsonschema.All
	for _, node := range o {
		var named jsonschema.Types
		for _, name := range node.Get("type").Array() {
			named |= typesByName[name.Str]
		}
		if named != 0 && node.Get("nullable").Bool() { // OpenAPI's spelling
			named |= jsonschema.Null
		}
		if named != 0 {
			types &= named
		}
	}
	return types
}

// values returns the only values that are allowed, or nil.
func (o option) values() []gjson.Result {
	for _, node := range o {
		if only := node.Get("const"); only.Exists() {
			return []gjson.Result{only}
		}
		if listed := node.Get("enum"); listed.IsArray() {
			return listed.Array()
		}
	}
	return nil
}

// allowed returns the types of which any value is allowed, and the single values that are allowed beside them.
func (s shape) allowed() (types jsonschema.Types, values []gjson.Result) {
	for _, o := range s.options {
		if listed := o.values(); listed != nil {
			values = append(values, listed...)
		} else {
			types |= o.types()
		}
	}
	return types, values
}

// may reports whether the value may be of a type.
func (s shape) may(t jsonschema.Types) bool { return len(s.only(t)) > 0 }

func (s shape) only(t jsonschema.Types) []option {
	return slices.DeleteFunc(slices.Clone(s.options), func(o option) bool { return o.types()&t == 0 || o.values() != nil })
}

// says returns the first value that is given to a keyword.
func (s shape) says(keyword string) gjson.Result {
	for _, node := range slices.Concat(s.options...) {
		if value := node.Get(keyword); value.Exists() {
			return value
		}
	}
	return gjson.Result{}
}

// inner returns the shape of a part of the value. It has no options if pick finds no schema for that part.
func (s shape) inner(t jsonschema.Types, pick func(node gjson.Result) gjson.Result) shape {
	part, visits := shape{root: s.root}, 0
	for _, o := range s.only(t) {
		options, found := []option{nil}, false
		for _, node := range o {
			if schema := pick(node); schema.Exists() && schema.Type != gjson.False {
				options, found = combine(options, s.expand(schema, &visits)), true
			}
		}
		if found {
			part.options = append(part.options, options...)
		}
	}
	return part
}

// anything is the shape of a value of which the schema says nothing.
var anything = shape{options: []option{nil}}

// declared returns the shape of a property that the schema names.
func (s shape) declared(name string) (part shape, found bool) {
	part = s.inner(jsonschema.Object, func(node gjson.Result) gjson.Result { return node.Get("properties." + gjson.Escape(name)) })
	return part, len(part.options) > 0
}

// undeclared returns the shape of another property. A schema that lists properties and is silent about others allows them,
// but a name that it does not list is far more likely to be mistyped.
func (s shape) undeclared(name string) (part shape, expected bool) {
	part = s.inner(jsonschema.Object, func(node gjson.Result) gjson.Result {
		for pattern, schema := range node.Get("patternProperties").ForEach {
			if matches, _ := regexp.MatchString(pattern.Str, name); matches { // one that Go cannot read matches nothing
				return schema
			}
		}
		return node.Get("additionalProperties")
	})
	if len(part.options) > 0 {
		return part, true
	}
	return anything, !s.says("properties").Exists()
}

// element returns the shape of an array's element.
func (s shape) element(index int) shape {
	part := s.inner(jsonschema.Array, func(node gjson.Result) gjson.Result {
		items, leading := node.Get("items"), node.Get("prefixItems").Array()
		if items.IsArray() { // as drafts before 2020-12 write a tuple
			items, leading = node.Get("additionalItems"), items.Array()
		}
		if index < len(leading) {
			return leading[index]
		}
		return items
	})
	if len(part.options) == 0 {
		return anything
	}
	return part
}

// properties returns the names of an object's properties, in the schema's order.
func (s shape) properties() []string {
	var names []string
	for _, node := range slices.Concat(s.only(jsonschema.Object)...) {
		for name := range node.Get("properties").ForEach {
			if !slices.Contains(names, name.Str) {
				names = append(names, name.Str)
			}
		}
	}
	return names
}

// missing returns the required properties that an object lacks, by the option to which it comes closest.
func (s shape) missing(object string) []string {
	var fewest []string
	for i, o := range s.only(jsonschema.Object) {
		var names []string
		for _, node := range o {
			for _, name := range node.Get("required").Array() {
				if !gjson.Get(object, gjson.Escape(name.Str)).Exists() && !slices.Contains(names, name.Str) {
					names = append(names, name.Str)
				}
			}
		}
		if i == 0 || len(names) < len(fewest) {
			fewest = names
		}
	}
	return fewest
}
