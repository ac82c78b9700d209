package jsonschema

import (
	"encoding/json"
	"slices"
)

// JSONSchema writes the shape as a JSON Schema that means the same in both dialects, or "" for a nil shape. A choice
// becomes an anyOf, with what all of its options ask for stated beside it.
func (s *Shape) JSONSchema() string {
	if s == nil {
		return ""
	}
	text, _ := json.Marshal(s.keywords()) // only an infinite bound fails, and the protocol has none
	return string(text)
}

func (s *Shape) keywords() map[string]any {
	if s.OneOf != nil {
		return s.choiceKeywords()
	}
	schema := map[string]any{}
	switch names := s.Types.keywords(); {
	case len(names) == 1:
		schema["type"] = names[0]
	case s.Types != All:
		schema["type"] = names
	}
	if s.Values != nil {
		schema["enum"] = s.Values
	}
	if s.Bounded {
		schema["minimum"], schema["maximum"] = s.Min, s.Max
	}
	if s.MaxItems > 0 {
		schema["maxItems"] = s.MaxItems
	}
	if s.Rest != nil && s.Types&Array != 0 {
		schema["items"] = s.Rest.keywords()
	}
	if s.Rest != nil && s.Types&Object != 0 {
		schema["additionalProperties"] = s.Rest.keywords()
	}
	properties := map[string]any{}
	var required []string
	for _, field := range s.Fields {
		properties[field.Name] = field.Shape.keywords()
		if field.Required {
			required = append(required, field.Name)
		}
	}
	if len(properties) > 0 {
		schema["properties"] = properties
	}
	if len(required) > 0 {
		schema["required"] = required
	}
	return schema
}

func (s *Shape) choiceKeywords() map[string]any {
	if len(s.OneOf) == 1 {
		return s.OneOf[0].keywords()
	}
	var options []any
	for _, option := range s.OneOf {
		options = append(options, option.keywords())
	}
	schema := Common(s.OneOf...).keywords()
	schema["anyOf"] = options
	return schema
}

// Without returns a copy of an object's shape that says nothing of the named fields. For a nil shape it returns nil.
func (s *Shape) Without(names ...string) *Shape {
	if s == nil {
		return nil
	}
	rest := *s
	rest.Fields = slices.DeleteFunc(slices.Clone(s.Fields), func(f Field) bool { return slices.Contains(names, f.Name) })
	rest.OneOf = nil
	for _, option := range s.OneOf {
		rest.OneOf = append(rest.OneOf, option.Without(names...))
	}
	return &rest
}

// Common returns what all of the shapes ask for: it accepts whatever one of them accepts, and is not itself a choice.
// It is nil if there are no shapes, or one of them is nil.
func Common(shapes ...*Shape) *Shape {
	var common *Shape
	for _, s := range shapes {
		if s == nil {
			return nil
		}
		if s.OneOf != nil {
			s = Common(s.OneOf...)
		}
		if common == nil {
			common = s
		} else {
			common = commonOfTwo(common, s)
		}
	}
	return common
}

func commonOfTwo(a, b *Shape) *Shape {
	s := &Shape{Types: a.Types | b.Types, Fields: commonFields(a, b)}
	if a.Values != nil && b.Values != nil {
		s.Values = slices.Clone(a.Values)
		for _, value := range b.Values {
			if !slices.Contains(s.Values, value) {
				s.Values = append(s.Values, value)
			}
		}
	}
	if a.Bounded && b.Bounded {
		s.Bounded = true
		s.Min, s.Max = min(a.Min, b.Min), max(a.Max, b.Max)
	}
	if a.Format == b.Format {
		s.Format = a.Format
	}
	if a.MaxItems > 0 && b.MaxItems > 0 {
		s.MaxItems = max(a.MaxItems, b.MaxItems)
	}
	// Beside fields, Rest would come to cover those that only one of the two has.
	if a.Fields == nil && b.Fields == nil {
		s.Rest = commonMember(a.Rest, b.Rest)
	}
	return s
}

func commonFields(a, b *Shape) []Field {
	switch {
	case a.Types&Object == 0:
		return b.Fields
	case b.Types&Object == 0:
		return a.Fields
	}
	var both []Field
	for _, field := range a.Fields {
		for _, other := range b.Fields {
			if field.Name == other.Name {
				both = append(both, Field{field.Name, field.Required && other.Required, commonMember(field.Shape, other.Shape)})
			}
		}
	}
	return both
}

// commonMember is like Common, but two choices with the same tag remain a choice, so each option keeps its own fields.
func commonMember(a, b *Shape) *Shape {
	if a == nil || b == nil || a.Tag == "" || a.Tag != b.Tag {
		return Common(a, b)
	}
	options := slices.Clone(a.OneOf)
	for _, option := range b.OneOf {
		i := slices.IndexFunc(options, func(known *Shape) bool {
			return slices.Equal(known.valuesOf(a.Tag), option.valuesOf(a.Tag))
		})
		if i < 0 {
			options = append(options, option)
		} else {
			options[i] = Common(options[i], option)
		}
	}
	return &Shape{Tag: a.Tag, OneOf: options}
}

// valuesOf returns the only values that a field allows, or nil if it is not limited to some.
func (s *Shape) valuesOf(name string) []string {
	for _, field := range s.Fields {
		if field.Name == name && field.Shape != nil {
			return field.Shape.Values
		}
	}
	return nil
}
