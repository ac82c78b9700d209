package schema

import (
	"maps"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

type shape = jsonschema.Shape

// fields describes an object. A name that ends in a question mark is optional, and a nil shape leaves the field out.
type fields map[string]*shape

var (
	anything  = &shape{Types: jsonschema.All}
	str       = &shape{Types: jsonschema.String}
	boolean   = &shape{Types: jsonschema.Boolean}
	integer   = &shape{Types: jsonschema.Integer}
	number    = &shape{Types: jsonschema.Number}
	fraction  = &shape{Types: jsonschema.Number, Bounded: true, Max: 1}
	id        = &shape{Types: jsonschema.String | jsonschema.Integer}
	anyObject = &shape{Types: jsonschema.Object}
)

// object returns the shape of an object that has the fields of all the groups.
func object(groups ...fields) *shape {
	all := fields{}
	for _, group := range groups {
		maps.Copy(all, group)
	}
	s := &shape{Types: jsonschema.Object}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		name, optional := strings.CutSuffix(key, "?")
		if all[key] != nil {
			s.Fields = append(s.Fields, jsonschema.Field{Name: name, Required: !optional, Shape: all[key]})
		}
	}
	return s
}

// tagged returns the shape of an object whose field "type" has the given value.
func tagged(name string, groups ...fields) *shape {
	return object(append(groups, fields{"type": enum(name)})...)
}

func listOf(element *shape) *shape { return &shape{Types: jsonschema.Array, Rest: element} }
func mapOf(value *shape) *shape    { return &shape{Types: jsonschema.Object, Rest: value} }
func enum(values ...string) *shape { return &shape{Types: jsonschema.String, Values: values} }

func formatted(format *jsonschema.Format) *shape {
	return &shape{Types: jsonschema.String, Format: format}
}

// inWords returns s with a further shape to fit, which the specification asks for though its JSON Schema does not.
func inWords(s, further *shape) *shape {
	both := *s
	both.Also = further
	return &both
}

// oneOf allows any of the options that are not nil. The field called tag, if there is one, tells them apart.
func oneOf(tag string, options ...*shape) *shape {
	return &shape{Tag: tag, OneOf: slices.DeleteFunc(options, func(s *shape) bool { return s == nil })}
}

// when returns s if the condition holds, and otherwise nil, which leaves a field or an option out.
func when(condition bool, s *shape) *shape { return either(condition, s, nil) }

func either(condition bool, s, otherwise *shape) *shape {
	if condition {
		return s
	}
	return otherwise
}

// required and optional name a member of _meta among fields.
func required(key wire.MetaKey) string { return string(key) }
func optional(key wire.MetaKey) string { return string(key) + "?" }
