package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	validator "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

type jsonObject = map[string]any

// oracle is the official schema of one revision.
type oracle struct {
	revision wire.Revision
	defs     jsonObject
	prefix   string
	compiler *validator.Compiler
	varied   map[string]bool
}

func readJSON(t *testing.T, path string) any {
	t.Helper()
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	doc, err := validator.UnmarshalJSON(f)
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func newOracle(t *testing.T, dir string, revision wire.Revision) *oracle {
	doc := readJSON(t, filepath.Join(dir, string(revision), "schema.json")).(jsonObject)
	o := &oracle{revision: revision, prefix: "urn:mcp#/$defs/", compiler: validator.NewCompiler(), varied: map[string]bool{}}
	o.defs, _ = doc["$defs"].(jsonObject)
	if o.defs == nil {
		o.defs, o.prefix = doc["definitions"].(jsonObject), "urn:mcp#/definitions/"
	}
	for _, format := range []string{"uri", "uri-template"} {
		o.compiler.RegisterFormat(&validator.Format{Name: format, Validate: func(any) error { return nil }})
	}
	// The generated schemas are stricter than their TypeScript source, which has no integers.
	o.defs["JSONValue"] = jsonObject{}
	for name, def := range o.defs {
		if name != "RequestId" && name != "ProgressToken" && !strings.HasSuffix(name, "Error") {
			allowFractions(def)
		}
	}
	if err := o.compiler.AddResource("urn:mcp", doc); err != nil {
		t.Fatal(err)
	}
	return o
}

func allowFractions(schema any) {
	switch s := schema.(type) {
	case jsonObject:
		if s["type"] == "integer" {
			s["type"] = "number"
		}
		if kinds, ok := s["type"].([]any); ok && slices.Contains(kinds, "integer") {
			kinds[slices.Index(kinds, "integer")] = "number"
		}
		for _, child := range s {
			allowFractions(child)
		}
	case []any:
		for _, child := range s {
			allowFractions(child)
		}
	}
}

// fits disregards formats, which the official schemas do not assert.
func fits(s *shape, text []byte) bool {
	wrong := s.Check(string(text))
	return wrong == nil || wrong.Format != nil
}

// sample builds a value with every optional field. Choice picks among alternatives, and a list has one of each.
func (o *oracle) sample(schema any, choice int) any {
	s, _ := schema.(jsonObject)
	if ref, ok := s["$ref"].(string); ok {
		return o.sample(o.defs[ref[strings.LastIndex(ref, "/")+1:]], choice)
	}
	if options, ok := s["anyOf"].([]any); ok {
		return o.sample(options[choice%len(options)], choice+1)
	}
	if parts, ok := s["allOf"].([]any); ok {
		merged := jsonObject{}
		for _, part := range parts {
			maps.Copy(merged, o.sample(part, choice).(jsonObject))
		}
		return merged
	}
	if values, ok := s["enum"].([]any); ok {
		return values[choice%len(values)]
	}
	kind := s["type"]
	if kinds, ok := kind.([]any); ok {
		kind = kinds[choice%len(kinds)]
	}
	switch kind {
	case "object":
		value := jsonObject{}
		properties, _ := s["properties"].(jsonObject)
		for name, property := range properties {
			value[name] = o.sample(property, choice)
		}
		if rest, ok := s["additionalProperties"].(jsonObject); ok {
			value["other"] = o.sample(rest, choice)
		}
		return value
	case "array":
		return []any{o.sample(s["items"], choice)}
	case "integer", "number":
		return json.Number("1")
	case "boolean":
		return true
	case "null":
		return nil
	}
	if constant, ok := s["const"]; ok {
		return constant
	}
	return "text"
}

// mutations calls try after each single change to a value, with the path that was changed, and then undoes it.
func mutations(value any, path string, set func(any), try func(path string)) {
	for _, other := range []any{nil, "other", json.Number("-7"), json.Number("0.5"), false, []any{}, jsonObject{}} {
		set(other)
		try(path)
	}
	set(value)
	switch v := value.(type) {
	case jsonObject:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			child := v[key]
			delete(v, key)
			try(path + "." + key)
			mutations(child, path+"."+key, func(x any) { v[key] = x }, try)
		}
	case []any:
		for i, child := range v {
			mutations(child, path+"[]", func(x any) { v[i] = x }, try)
		}
	}
}

func compileRendered(t *testing.T, s *shape) *validator.Schema {
	t.Helper()
	doc, err := validator.UnmarshalJSON(strings.NewReader(s.JSONSchema()))
	if err != nil {
		t.Fatal(err)
	}
	compiler := validator.NewCompiler()
	if err := compiler.AddResource("urn:ours", doc); err != nil {
		t.Fatal(err)
	}
	return compiler.MustCompile("urn:ours")
}

// compare checks that a shape, its rendering and an official type agree on the type's samples and examples, and on their
// mutations. The shape that is assumed of an unknown revision must accept all that the official type does.
func (o *oracle) compare(t *testing.T, ours, assumed *shape, pointer string, schema any, examples []any) (compared int) {
	official, rendered := o.compiler.MustCompile(o.prefix+pointer), compileRendered(t, ours)
	for choice := range 8 {
		examples = append(examples, o.sample(schema, choice))
	}
	reported := map[string]bool{}
	for _, root := range examples {
		try := func(path string) {
			if reported[path] || path == ".resultType" || path == ".ttlMs" || path == ".cacheScope" {
				return // those three have checks of their own
			}
			text, _ := json.Marshal(root)
			want := official.Validate(root)
			switch {
			case fits(ours, text) != (want == nil):
				t.Errorf("%s%s: ours says %v, the schema %v", pointer, path, ours.Check(string(text)), want)
			case (rendered.Validate(root) == nil) != (want == nil):
				t.Errorf("%s%s: rendered, ours says %v, the schema %v", pointer, path, rendered.Validate(root), want)
			case want == nil && !fits(assumed, text):
				t.Errorf("%s%s: the assumed shape refuses a valid value: %v", pointer, path, assumed.Check(string(text)))
			default:
				compared++
				return
			}
			reported[path] = true
		}
		// Samples differ only where there are alternatives, so each member is varied once for each form that it has.
		try("")
		for key, child := range root.(jsonObject) {
			id := fmt.Sprint(key, child, root.(jsonObject)["mode"])
			if len(id) < 200 || key != "_meta" && key != "inputResponses" { // these large ones are the same in every method
				id += pointer
			}
			if !o.varied[id] {
				o.varied[id] = true
				delete(root.(jsonObject), key)
				try("." + key)
				mutations(child, "."+key, func(x any) { root.(jsonObject)[key] = x }, try)
			}
		}
	}
	return compared
}

// compareError compares the shape of an error, which the older schemas do not name.
func (o *oracle) compareError(t *testing.T) int {
	if named := o.defs["Error"]; named != nil {
		return o.compare(t, Error(), Error(), "Error", named, nil)
	}
	inline := o.defs["JSONRPCError"].(jsonObject)["properties"].(jsonObject)["error"]
	return o.compare(t, Error(), Error(), "JSONRPCError/properties/error", inline, nil)
}

// compareOutcomes compares the results that are not a method's own.
func (o *oracle) compareOutcomes(t *testing.T, examples func(name string) []any) (compared int) {
	outcomes := OutcomesOf(o.revision)
	for name, ours := range map[string]*shape{"CreateTaskResult": outcomes.Task, "InputRequiredResult": outcomes.InputRequired} {
		if o.defs[name] != nil {
			compared += o.compare(t, ours, ours, name, o.defs[name], examples(name))
		}
	}
	return compared
}

func TestShapesAgreeWithTheOfficialSchemas(t *testing.T) {
	dir := filepath.Join(testkit.Root(), "..", "shared", "spec")
	if testing.Short() {
		t.Skip("-short leaves out the comparison with the official schemas")
	}
	if _, err := os.Stat(dir); err != nil {
		testkit.Missing(t, "this needs the official schemas, as ../shared/spec/REVISION/schema.json")
	}
	for _, revision := range wire.Revisions() {
		t.Run(string(revision), func(t *testing.T) {
			t.Parallel()
			o := newOracle(t, dir, revision)
			compared := o.compareError(t)
			examples := func(name string) (values []any) {
				files, _ := filepath.Glob(filepath.Join(dir, string(revision), "examples", name, "*.json"))
				for _, file := range files {
					values = append(values, readJSON(t, file))
				}
				return values
			}
			compared += o.compareOutcomes(t, examples)
			for name, def := range o.defs {
				properties, _ := def.(jsonObject)["properties"].(jsonObject)
				method, _ := properties["method"].(jsonObject)
				called, _ := method["const"].(string)
				if known, _ := wire.LookupMethod(called); !known.In(revision) {
					continue
				}
				params := examples(name + "Params")
				for _, message := range examples(name) {
					if p, ok := message.(jsonObject)["params"]; ok {
						params = append(params, p)
					}
				}
				ours, assumed := Of(revision, called), Assumed("", called)
				compared += o.compare(t, ours.Params, assumed.Params, name+"/properties/params", properties["params"], params)
				if result := strings.TrimSuffix(name, "Request") + "Result"; o.defs[result] != nil {
					compared += o.compare(t, ours.Result, assumed.Result, result, o.defs[result], examples(result))
				}
			}
			t.Log(compared, "values compared")
			if compared < 1000 {
				t.Errorf("only %d values were compared", compared)
			}
		})
	}
}
