package change

import (
	"maps"
	"math/big"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// form is one alternative of a schema, with its references followed and its allOf merged: its keywords, as canonical JSON.
type form map[string]string

// unread is the keyword under which a form holds what could not be followed or merged.
const unread = "unread"

// Limits on the work for one schema, which comes from an untrusted peer.
const (
	maxForms = 256
	maxSteps = 50_000
)

var (
	lowerBounds = []string{"minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"}
	upperBounds = []string{"maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"}
	// opaqueKeywords limit values in ways that are not compared: they must stay as they are, or go.
	opaqueKeywords = []string{
		"not", "if", "then", "else", "dependencies", "dependentRequired", "dependentSchemas", "patternProperties", "propertyNames",
		"prefixItems", "additionalItems", "contains", "minContains", "maxContains", "unevaluatedProperties", "unevaluatedItems",
		"$dynamicRef", "$recursiveRef", unread,
	}
	keywords = slices.Concat(lowerBounds, upperBounds, opaqueKeywords, []string{
		"type", "enum", "properties", "required", "additionalProperties", "items", "uniqueItems", "multipleOf", "pattern", "format",
	})
	allTypes = []string{"string", "number", "boolean", "object", "array", "null"}
)

// document is a whole schema, in which references are looked up.
type document struct {
	root  string
	steps *int
}

// forms returns the alternatives of a schema, each with one type.
func (d document) forms(schema string) []form {
	var typed []form
	for _, f := range d.expand(schema, nil) {
		for _, name := range f.types() {
			one := maps.Clone(f)
			one["type"] = name
			if f["enum"] == "" || len(one.values()) > 0 {
				typed = append(typed, one)
			}
		}
	}
	return typed
}

func (d document) expand(schema string, following []string) []form {
	*d.steps++
	if schema == "false" {
		return nil
	}
	if *d.steps > maxSteps || strings.HasPrefix(schema, "[") {
		return []form{{unread: schema}}
	}
	own, members := form{}, jsondiff.Members(schema)
	for _, m := range members {
		if slices.Contains(keywords, m.Key) {
			own[m.Key] = m.Value
		}
	}
	all := []form{own}
	for _, m := range members {
		switch m.Key {
		case "const":
			all = combine(all, []form{{"enum": "[" + m.Value + "]"}})
		case "$ref":
			target := d.lookUp(textOf(m.Value))
			if target == "" || slices.Contains(following, m.Value) {
				all = combine(all, []form{{unread: `{"$ref":` + m.Value + `}`}})
			} else {
				all = combine(all, d.expand(target, append(slices.Clip(following), m.Value)))
			}
		case "allOf":
			for _, part := range jsondiff.Members(m.Value) {
				all = combine(all, d.expand(part.Value, following))
			}
		case "anyOf", "oneOf":
			var options []form
			for _, option := range jsondiff.Members(m.Value) {
				options = append(options, d.expand(option.Value, following)...)
			}
			if m.Key == "oneOf" {
				options = combine(options, []form{{"oneOf": m.Value}})
			}
			all = combine(all, options)
		}
		if len(all) > maxForms {
			return []form{{unread: schema}}
		}
	}
	return all
}

// lookUp follows a reference within the document, or returns "".
func (d document) lookUp(ref string) string {
	pointer, local := strings.CutPrefix(ref, "#")
	pointer, err := url.PathUnescape(pointer)
	if !local || err != nil || pointer != "" && pointer[0] != '/' {
		return ""
	}
	at := d.root
	for _, key := range strings.Split(pointer, "/")[1:] {
		at = gjson.Get(at, gjson.Escape(strings.NewReplacer("~1", "/", "~0", "~").Replace(key))).Raw
	}
	return at
}

// combine returns the forms of the values that fit one of each list. It stops once there are too many.
func combine(as, bs []form) []form {
	var all []form
	for _, a := range as {
		for _, b := range bs {
			if len(all) <= maxForms {
				all = append(all, merge(a, b))
			}
		}
	}
	return all
}

func merge(a, b form) form {
	both := maps.Clone(a)
	for _, key := range slices.Sorted(maps.Keys(b)) {
		x, y := a[key], b[key]
		switch {
		case x == "" || x == y:
			both[key] = y
		case key == "type":
			both[key] = array(sharedTypes(a.types(), b.types()))
		case key == "enum":
			both[key] = array(slices.DeleteFunc(elements(x), func(v string) bool { return !slices.Contains(elements(y), v) }))
		case key == "required", key == "oneOf":
			both[key] = array(slices.Concat(elements(x), elements(y)))
		case key == "properties":
			both[key] = mergeProperties(x, y)
		case key == "items", key == "additionalProperties":
			both[key] = allOf(x, y)
		case slices.Contains(lowerBounds, key) && exceeds(y, x), slices.Contains(upperBounds, key) && exceeds(x, y):
			both[key] = y
		case !slices.Contains(lowerBounds, key) && !slices.Contains(upperBounds, key):
			both[unread] = "[" + strings.TrimPrefix(both[unread]+",", ",") + "{" + wire.Quote(key) + ":" + y + "}]"
		}
	}
	return both
}

func mergeProperties(a, b string) string {
	schemas := byKey(a)
	for key, schema := range byKey(b) {
		if earlier := schemas[key]; earlier != "" {
			schema = allOf(earlier, schema)
		}
		schemas[key] = schema
	}
	var members []string
	for _, key := range slices.Sorted(maps.Keys(schemas)) {
		members = append(members, wire.Quote(key)+":"+schemas[key])
	}
	return "{" + strings.Join(members, ",") + "}"
}

func sharedTypes(a, b []string) []string {
	var shared []string
	for _, name := range slices.Concat(a, b) {
		isIn := func(names []string) bool {
			return slices.ContainsFunc(names, func(other string) bool { return includes(other, name) })
		}
		if isIn(a) && isIn(b) && !slices.Contains(shared, wire.Quote(name)) {
			shared = append(shared, wire.Quote(name))
		}
	}
	return shared
}

// includes reports whether every value of the narrow type has the wide one.
func includes(wide, narrow string) bool {
	return wide == narrow || wide == "number" && narrow == "integer"
}

func (f form) types() []string {
	if f["type"] == "" {
		return allTypes
	}
	var names []string
	for _, name := range gjson.Parse(f["type"]).Array() {
		names = append(names, name.Str)
	}
	return names
}

// values returns those of a typed form's enum that have its type.
func (f form) values() []string {
	return slices.DeleteFunc(elements(f["enum"]), func(value string) bool { return !includes(f["type"], typeOfValue(value)) })
}

func typeOfValue(raw string) string {
	if wire.ID(raw).IsInteger() {
		return "integer"
	}
	return jsondiff.TypeOf(raw)
}

func allOf(a, b string) string { return `{"allOf":[` + a + "," + b + "]}" }

func array(values []string) string { return "[" + strings.Join(values, ",") + "]" }

func elements(raw string) []string {
	var values []string
	for _, m := range jsondiff.Members(raw) {
		values = append(values, m.Value)
	}
	return values
}

func byKey(object string) map[string]string {
	values := map[string]string{}
	for _, m := range jsondiff.Members(object) {
		values[m.Key] = m.Value
	}
	return values
}

// rational returns a JSON number exactly, or nil if it is none or its exponent is absurd.
func rational(raw string) *big.Rat {
	if _, exponent, _ := strings.Cut(raw, "e"); len(exponent) > 4 || jsondiff.TypeOf(raw) != "number" {
		return nil
	}
	number, _ := new(big.Rat).SetString(raw)
	return number
}

func exceeds(a, b string) bool {
	x, y := rational(a), rational(b)
	return x != nil && y != nil && x.Cmp(y) > 0
}
