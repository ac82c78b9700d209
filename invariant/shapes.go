package invariant

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var schemaMessage = &Check{
	ID: "schema.message", Severity: wire.Error, page: pageSchema,
	Rule:   "The params and the result of a known method have the fields, types and values that the revision's schema requires.",
	Except: "Unknown fields and methods; task and `input_required` results; fractions and null that only the generated JSON Schema refuses.",
	Hint:   "compare the field with the revision's schema; leave an optional field out instead of writing null, and write an empty list as []",
}

func (p *peer) judgeParams(m *message) {
	if m.blamed || p.own {
		return
	}
	if shape := shapesOf(m.revision)[m.Method].params; shape != nil {
		if m.Params == "" {
			m.judgeShape(shape, m.Method, "params", "{}")
		} else {
			m.judgeShape(shape, m.Method, "params", m.Params)
		}
	}
}

func (p *peer) judgeResult(m *message, r *request) {
	if m.blamed || p.own {
		return
	}
	revision := m.revision
	if r.Note.method == "initialize" && revision == "" {
		revision = r.Note.revision // the result does not even say
	}
	if shape := shapesOf(revision)[r.Note.method].result; shape != nil {
		m.judgeShape(shape, r.Note.method, "result", m.Result)
	}
}

func (m *message) judgeShape(shape *shape, method, part, raw string) {
	if wrong := shape.Check(raw); wrong != nil {
		m.blameFor(schemaMessage, method+wrong.Path, "in %s, %s%s %s", method, part, wrong.Path, wrong.Problem)
	}
}

type shape = jsonschema.Shape

// signature is the shapes of a method's params and result.
type signature struct{ params, result *shape }

var allShapes = sync.OnceValue(func() (all [5]map[string]signature) {
	for i, revision := range wire.Revisions() {
		all[i] = newVocabulary(revision).signatures()
	}
	return all
})

func shapesOf(revision wire.Revision) map[string]signature {
	if i := slices.Index(wire.Revisions(), revision); i >= 0 {
		return allShapes()[i]
	}
	return nil
}

// fields describes an object. A name that ends in a question mark is optional, and a nil shape leaves the field out.
type fields map[string]*shape

var (
	anything = &shape{Types: jsonschema.All}
	str      = &shape{Types: jsonschema.String}
	boolean  = &shape{Types: jsonschema.Boolean}
	integer  = &shape{Types: jsonschema.Integer}
	num      = &shape{Types: jsonschema.Number}
	fraction = &shape{Types: jsonschema.Number, Bounded: true, Max: 1}
	idShape  = &shape{Types: jsonschema.String | jsonschema.Integer}
	anyMap   = &shape{Types: jsonschema.Object}
)

func object(parts ...fields) *shape {
	all, s := fields{}, &shape{Types: jsonschema.Object}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if name, optional := strings.CutSuffix(key, "?"); all[key] != nil {
			s.Fields = append(s.Fields, jsonschema.Field{Name: name, Required: !optional, Shape: all[key]})
		}
	}
	return s
}

func listOf(element *shape) *shape { return &shape{Types: jsonschema.Array, Rest: element} }
func mapOf(value *shape) *shape    { return &shape{Types: jsonschema.Object, Rest: value} }
func enum(values ...string) *shape { return &shape{Types: jsonschema.String, Values: values} }

// oneOf allows any of the options that are not nil. The field called tag, if there is one, tells them apart.
func oneOf(tag string, options ...*shape) *shape {
	return &shape{Tag: tag, OneOf: slices.DeleteFunc(options, func(s *shape) bool { return s == nil })}
}

func tagged(name string, parts ...fields) *shape {
	return object(append(parts, fields{"type": enum(name)})...)
}
