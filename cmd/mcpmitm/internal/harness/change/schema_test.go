package change

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
)

// verdict compares the schemas of one property, which may refer to the definitions after a "|".
func verdict(old, now string, r role) string {
	whole := func(text string) string {
		schema, definitions, _ := strings.Cut(text, "|")
		return jsondiff.Canonical(`{"type":"object","properties":{"a":`+schema+`},"$defs":{`+definitions+`}}`, nil)
	}
	var told []string
	for _, p := range breaches(whole(old), whole(now), r) {
		told = append(told, p.Message)
	}
	return strings.Join(told, "; ")
}

func TestInputs(t *testing.T) {
	const (
		text, whole = `{"type":"string"}`, `{"type":"integer"}`
		tree        = `{"$ref":"#/$defs/n"}|"n":{"type":"object","properties":{"next":{"$ref":"#/$defs/n"},"v":%s}}`
		cat         = `{"type":"object","required":["k"],"properties":{"k":{"const":"cat"}}}`
		dog         = `{"type":"object","required":["k"],"properties":{"k":{"const":"dog"}}}`
	)
	// In each row the second schema is narrower than the first, so the opposite change must break nothing.
	for _, c := range [][3]string{
		{`{"type":"number"}`, whole, "no longer takes a number for the argument a, only an integer"},
		{`{"type":["string","null"]}`, text, "no longer takes null for the argument a"},
		{`{}`, text, "no longer takes a number or"},
		{`true`, `false`, "no longer takes"},
		{`{"enum":["x","y",1]}`, `{"enum":["x",1.0]}`, `no longer takes "y" for`},
		{text, `{"type":"string","enum":["x"]}`, `with enum ["x"]`},
		{`{"type":"boolean"}`, `{"const":true}`, "no longer takes false"},
		{`{"type":"integer","maximum":9007199254740993}`, `{"type":"integer","maximum":9007199254740992}`, "maximum 9007199254740992"},
		{`{"type":"number","minimum":0}`, `{"type":"number","exclusiveMinimum":0}`, "exclusiveMinimum 0"},
		{`{"type":"integer","multipleOf":2}`, `{"type":"integer","multipleOf":4}`, "multipleOf 4 (it was 2)"},
		{text, `{"type":"string","minLength":1}`, "minLength 1"},
		{text, `{"type":"string","pattern":"^a"}`, `pattern "^a"`},
		{text, `{"type":"string","format":"uri"}`, `format "uri"`},
		{`{"type":"array"}`, `{"type":"array","maxItems":3}`, "maxItems 3"},
		{`{"type":"array"}`, `{"type":"array","uniqueItems":true}`, "uniqueItems"},
		{`{"type":"array","items":{"type":"number"}}`, `{"type":"array","items":` + whole + `}`, "the argument a[]"},
		{`{"type":"object"}`, `{"type":"object","additionalProperties":false}`, "keys that it does not name"},
		{`{"type":"object"}`, `{"type":"object","additionalProperties":` + text + `}`, "the argument a.*"},
		{`{"type":"object"}`, `{"allOf":[{"type":"object"},{"required":["b"]}]}`, "now requires the argument a.b"},
		{`{"anyOf":[` + text + `,` + whole + `]}`, text, "no longer takes an integer"},
		{`{"oneOf":[` + cat + `,` + dog + `]}`, `{"oneOf":[` + cat + `]}`, `no longer takes "dog" for the argument a.k`},
		{`{"$ref":"#/$defs/n"}|"n":{"enum":[1,2]}`, `{"$ref":"#/$defs/n"}|"n":{"enum":[1]}`, "no longer takes 2"},
		{fmt.Sprintf(tree, `{"type":"number"}`), fmt.Sprintf(tree, whole), "the argument a.v"},
		{text, `{"type":"string","not":{"const":"x"}}`, "cannot be decided"},
	} {
		if got := verdict(c[0], c[1], input); !strings.Contains(got, c[2]) {
			t.Errorf("%s to %s: got %q, want %q", c[0], c[1], got, c[2])
		}
		if got := verdict(c[1], c[0], input); got != "" {
			t.Errorf("%s to %s is wider, but got %q", c[1], c[0], got)
		}
	}
	for _, c := range [][3]string{
		{`{"type":["string","null"]}`, `{"anyOf":[{"type":"null"},` + text + `]}`, ""},
		{text, `{"$ref":"#/$defs/s"}|"s":` + text, ""},
		{`{"type":"integer","exclusiveMinimum":0}`, `{"type":"integer","minimum":1}`, ""},
		{text, `{"type":"string","minLength":0,"description":"d"}`, ""},
		{`{"enum":["ab"]}`, `{"type":"string","pattern":"^a","maxLength":2}`, ""},
		{`{"enum":["abc"]}`, `{"type":"string","maxLength":2}`, `no longer takes "abc"`},
		{`{"type":"object"}`, `{"type":"object","properties":{"b":` + text + `}}`, ""},
		{`{"properties":{"b":{}}}`, `{"properties":{"c":{}}}`, "no longer has the argument a.b"},
		{`{"pattern":"^a"}`, `{"pattern":"^[ab]"}`, "cannot be decided"},
		{`{"$ref":"https://example.com/1"}`, `{"$ref":"https://example.com/2"}`, "cannot be decided"},
		{`{"oneOf":[` + whole + `]}`, `{"oneOf":[` + whole + `,{"type":"number"}]}`, "cannot be decided"},
		{text, `{"$ref":"#/$defs/n"}|"n":{"$ref":"#/$defs/n"}`, "cannot be decided"},
	} {
		if got := verdict(c[0], c[1], input); !strings.Contains(got, c[2]) || c[2] == "" && got != "" {
			t.Errorf("%s to %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestOutputs(t *testing.T) {
	for _, c := range [][3]string{
		{`{"type":"integer"}`, `{"type":"string"}`, "may now return a string as the output field a"},
		{`{"type":"string"}`, `{"type":["string","null"]}`, "may now return null as the output field a"},
		{`{"type":"object","properties":{"b":{}}}`, `{"type":"object"}`, "no longer has the output field a.b"},
		{`{"type":"object","required":["b"]}`, `{"type":"object"}`, "may now leave out the output field a.b"},
		{`{"type":"number"}`, `{"type":"integer"}`, ""},
		{`{"type":"object","additionalProperties":false}`, `{"type":"object","properties":{"b":{}},"required":["b"]}`, ""},
		{`{"enum":["x"]}`, `{"enum":["x","y"]}`, ""},
	} {
		if got := verdict(c[0], c[1], output); got != c[2] {
			t.Errorf("%s to %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestASchemaThatDoublesAtEachStepIsUndecided(t *testing.T) {
	var definitions []string
	for i := range 40 {
		definitions = append(definitions, fmt.Sprintf(`"%d":{"allOf":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[2]d"}]}`, i, i+1))
	}
	now := `{"$ref":"#/$defs/0"}|` + strings.Join(definitions, ",") + `,"40":{}`
	if got := verdict(`{"type":"string"}`, now, input); !strings.Contains(got, "cannot be decided") {
		t.Errorf("got %q", got)
	}
}
