package jsonschema

import (
	"encoding/json"
	"math"
	"slices"
)

// quickShape returns a shape that accepts only values which a valid schema accepts, or nil if the schema uses more than
// types, properties, bounds and enumerations of strings. Most tool schemas do not, and so skip the full validator.
func quickShape(doc any) *Shape {
	switch doc {
	case true:
		return &Shape{Types: All}
	case false:
		return &Shape{}
	}
	schema, ok := doc.(map[string]any)
	if !ok {
		return nil
	}
	s := &Shape{Types: All, Min: math.Inf(-1), Max: math.Inf(1)}
	for keyword, value := range schema {
		if !s.take(keyword, value) {
			return nil
		}
	}
	// An array's elements and an object's other members share Rest, so it may be meant for only one of the two.
	_, forElements := schema["items"]
	_, forMembers := schema["additionalProperties"]
	if forElements && (forMembers || s.Types&Object != 0) || forMembers && s.Types&Array != 0 {
		return nil
	}
	required, _ := schema["required"].([]any)
	for _, name := range required {
		i := slices.IndexFunc(s.Fields, func(f Field) bool { return f.Name == name })
		if i < 0 {
			return nil
		}
		s.Fields[i].Required = true
	}
	return s
}

// take adds one keyword to the shape, and reports whether it could.
func (s *Shape) take(keyword string, value any) bool {
	switch keyword {
	case "$schema", "title", "description", "default", "examples", "format", "required", "deprecated", "x-mcp-header":
	case "type":
		var types Types
		names, isList := value.([]any)
		if !isList {
			names = []any{value}
		}
		for _, name := range typeNames {
			if slices.Contains(names, any(name.keyword)) {
				types |= name.types
			}
		}
		s.Types &= types
	case "enum":
		values, _ := value.([]any)
		s.Types, s.Values = s.Types&String, []string{}
		for _, v := range values {
			if text, ok := v.(string); ok {
				s.Values = append(s.Values, text)
			}
		}
	case "minimum", "maximum":
		// The bound is moved inwards, so that the full validator decides whatever rounding could get wrong.
		literal, _ := value.(json.Number)
		n, err := literal.Float64()
		s.Bounded = true
		if keyword == "minimum" {
			s.Min = math.Nextafter(n, math.Inf(1))
		} else {
			s.Max = math.Nextafter(n, math.Inf(-1))
		}
		return err == nil
	case "items", "additionalProperties":
		s.Rest = quickShape(value)
		return s.Rest != nil
	case "properties":
		properties, _ := value.(map[string]any)
		for name, property := range properties {
			shape := quickShape(property)
			if shape == nil || len(s.Fields) == 64 {
				return false
			}
			s.Fields = append(s.Fields, Field{Name: name, Shape: shape})
		}
	default:
		return false
	}
	return true
}
