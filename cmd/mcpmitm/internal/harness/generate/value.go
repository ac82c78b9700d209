package generate

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Path leads to a place in a value. Each step is a property's name or an array's index.
type Path []any

// Child returns the path to a property or an element of what p leads to.
func (p Path) Child(step any) Path { return append(slices.Clip(p), step) }

// Name returns the name of the innermost property.
func (p Path) Name() string {
	for _, step := range slices.Backward(p) {
		if name, ok := step.(string); ok {
			return name
		}
	}
	return ""
}

func (p Path) String() string {
	var b strings.Builder
	for _, step := range p {
		if i, ok := step.(int); ok {
			fmt.Fprintf(&b, "[%d]", i)
		} else {
			fmt.Fprintf(&b, ".%s", step)
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}

// Removed stands for no value at all.
type Removed struct{}

// Get returns the value at the path, or Removed.
func (p Path) Get(value any) any {
	for _, step := range p {
		var found bool
		switch step := step.(type) {
		case string:
			value, found = fields(value)[step]
		case int:
			found = step < len(list(value))
			if found {
				value = list(value)[step]
			}
		}
		if !found {
			return Removed{}
		}
	}
	return value
}

// Set returns root with another value at the path. Root is not changed, and shares the rest of its memory.
func (p Path) Set(root, value any) any {
	if len(p) == 0 {
		return value
	}
	_, remove := value.(Removed)
	remove = remove && len(p) == 1
	switch parent := root.(type) {
	case map[string]any:
		if name, ok := p[0].(string); ok {
			parent = maps.Clone(parent)
			parent[name] = p[1:].Set(parent[name], value)
			if remove {
				delete(parent, name)
			}
		}
		return parent
	case []any:
		if i, ok := p[0].(int); ok && i < len(parent) {
			parent = slices.Clone(parent)
			parent[i] = p[1:].Set(parent[i], value)
			if remove {
				parent = slices.Delete(parent, i, i+1)
			}
		}
		return parent
	}
	return root
}

// Walk calls visit for a value and every part of it, parents first and in a fixed order.
func Walk(value any, visit func(Path, any)) { walk(nil, value, visit) }

func walk(path Path, value any, visit func(Path, any)) {
	visit(path, value)
	switch v := value.(type) {
	case map[string]any:
		for _, name := range sortedKeys(v) {
			walk(path.Child(name), v[name], visit)
		}
	case []any:
		for i, item := range v {
			walk(path.Child(i), item, visit)
		}
	}
}

func kindOf(value any) string {
	switch v := value.(type) {
	case map[string]any:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case bool:
		return "boolean"
	case json.Number:
		if strings.ContainsAny(string(v), ".eE") {
			return "number"
		}
		return "integer"
	}
	return "null"
}

func fields(value any) map[string]any {
	object, _ := value.(map[string]any)
	return object
}

func list(value any) []any {
	array, _ := value.([]any)
	return array
}

// texts returns a string, or the strings of an array.
func texts(value any) []string {
	if one, ok := value.(string); ok {
		return []string{one}
	}
	var all []string
	for _, item := range list(value) {
		if text, ok := item.(string); ok {
			all = append(all, text)
		}
	}
	return all
}

func sortedKeys(object map[string]any) []string { return slices.Sorted(maps.Keys(object)) }

// Decode reads JSON into maps, slices, strings, booleans and exact numbers. It gives nil for anything else.
func Decode(text string) any {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return nil
	}
	return value
}

// Encode writes a value of the kinds that Decode gives, with keys in order. A json.RawMessage is written as it is.
func Encode(value any) string { return string(appendValue(nil, value)) }

func appendValue(b []byte, value any) []byte {
	switch v := value.(type) {
	case string:
		return wire.AppendQuote(b, v)
	case json.Number:
		return append(b, v...)
	case json.RawMessage:
		return append(b, v...)
	case bool:
		return strconv.AppendBool(b, v)
	case []any:
		b = append(b, '[')
		for i, item := range v {
			if i > 0 {
				b = append(b, ',')
			}
			b = appendValue(b, item)
		}
		return append(b, ']')
	case map[string]any:
		b = append(b, '{')
		for i, name := range sortedKeys(v) {
			if i > 0 {
				b = append(b, ',')
			}
			b = appendValue(append(wire.AppendQuote(b, name), ':'), v[name])
		}
		return append(b, '}')
	}
	return append(b, "null"...)
}
