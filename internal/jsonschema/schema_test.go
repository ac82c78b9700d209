package jsonschema

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func verdict(schema, value string, dialect Dialect) string {
	s, err := Compile(schema, dialect)
	prefix := "bad schema: "
	if err == nil {
		prefix, err = "", s.Validate(value)
	}
	switch {
	case err == nil:
		return "valid"
	case errors.Is(err, ErrUndecided):
		return "undecided"
	}
	return prefix + err.Error()
}

// doubling is a short schema that applies its last definition 2^60 times.
func doubling() string {
	var defs []string
	for i := range 60 {
		defs = append(defs, fmt.Sprintf(`"d%d":{"allOf":[{"$ref":"#/definitions/d%d"},{"$ref":"#/definitions/d%[2]d"}]}`, i, i+1))
	}
	return `{"allOf":[{"$ref":"#/definitions/d0"}],"definitions":{` + strings.Join(defs, ",") + `,"d60":{"type":"string"}}}`
}

var cases = []struct {
	name, schema, value string
	dialect             Dialect
	want                string
}{
	{"valid", `{"type":"object","properties":{"a":{"type":"integer","minimum":1}},"required":["a"]}`, ` {"a":1.0} `, Draft2020, "valid"},
	{"first of several", `{"properties":{"b":{"type":"string"},"a":{"type":"string"}}}`, `{"b":1,"a":2}`, Draft2020, "at '/a': got number, want string"},
	{"missing", `{"type":"object","properties":{"a":{}},"required":["a"]}`, `{}`, Draft2020, "missing property 'a'"},
	{"additional", `{"type":"object","additionalProperties":false}`, `{"b":1,"a":1}`, Draft7, "additional properties 'a', 'b' not allowed"},
	{"exact bound", `{"maximum":9007199254740992}`, `9007199254740993`, Draft2020, "maximum"},
	{"enum", `{"enum":["a",1]}`, `1`, Draft2020, "valid"},
	{"items", `{"type":"array","items":{"enum":["a"]}}`, `["a","b"]`, Draft2020, "at '/1'"},
	{"format", `{"format":"email","minLength":1}`, `"no"`, Draft7, "valid"},
	{"tuple in draft-07", `{"items":[{"type":"string"}]}`, `[1]`, Draft7, "at '/0'"},
	{"tuple in 2020-12", `{"items":[{"type":"string"}]}`, `[1]`, Draft2020, "bad schema"},
	{"own dialect", `{"$schema":"http://json-schema.org/draft-07/schema#","items":[true]}`, `[1]`, Draft2020, "valid"},
	{"bad type", `{"type":"strng"}`, `1`, Draft2020, "bad schema: at '/type'"},
	{"dangling", `{"$ref":"#/$defs/none"}`, `1`, Draft2020, "bad schema"},
	{"unknown dialect", `{"$schema":"https://dialect.invalid/1"}`, `1`, Draft2020, "undecided"},
	{"lookahead", `{"pattern":"^(?!a)"}`, `"a"`, Draft2020, "'a' does not match"},
	{"letters", `{"pattern":"^\\p{L}+$"}`, `"né"`, Draft2020, "valid"},
	{"broken pattern", `{"not":{"pattern":"("}}`, `"a"`, Draft2020, "undecided"},
	{"backtracking", `{"pattern":"^(?=(a|aa)+\\1$)"}`, `"` + strings.Repeat("a", 80) + `!"`, Draft2020, "undecided"},
	{"doubling", doubling(), `1`, Draft2020, "undecided"},
	{"doubling in draft-07", doubling(), `"a"`, Draft7, "undecided"},
	{"cycle", `{"$ref":"#"}`, `1`, Draft2020, "undecided"},
	{"huge number", `{"maximum":1}`, `1e9999999`, Draft2020, "undecided"},
	{"huge bound", `{"multipleOf":1e-9999999}`, `1`, Draft2020, "undecided"},
	{"deep", strings.Repeat(`{"not":`, 5000) + "{}" + strings.Repeat("}", 5000), `1`, Draft2020, "undecided"},
	{"not JSON", `{}`, `{`, Draft2020, "not one UTF-8 JSON value"},
}

func TestVerdicts(t *testing.T) {
	for _, c := range cases {
		if got := verdict(c.schema, c.value, c.dialect); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestNothingIsLoaded(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a reference was fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "false.json")
	if err := os.WriteFile(file, []byte("false"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, url := range []string{server.URL, "file://" + filepath.ToSlash(file), "other.json"} {
		if got := verdict(fmt.Sprintf(`{"$ref":%q}`, url), "1", Draft2020); got != "undecided" {
			t.Errorf("%s: %s", url, got)
		}
	}
}

// The quick path may only accept what the full validator accepts.
func FuzzQuickPath(f *testing.F) {
	for _, c := range cases[:12] {
		for _, other := range cases[:12] {
			f.Add(c.schema, other.value)
		}
	}
	f.Fuzz(func(t *testing.T, schema, value string) {
		s, err := Compile(schema, Draft2020)
		if err != nil || s.quick == nil || s.Validate(value) != nil {
			return
		}
		s.quick = nil
		if err := s.Validate(value); err != nil && !errors.Is(err, ErrUndecided) {
			t.Errorf("%s passed %s, but: %v", value, schema, err)
		}
	})
}
