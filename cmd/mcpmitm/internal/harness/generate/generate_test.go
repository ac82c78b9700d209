package generate

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const scratch = "/scratch dir/a.com"

func schemas(t testing.TB) map[string]json.RawMessage {
	t.Helper()
	text, err := os.ReadFile("testdata/schemas.json")
	var all map[string]json.RawMessage
	if err != nil || json.Unmarshal(text, &all) != nil {
		t.Fatal("cannot read the schemas: ", err)
	}
	return all
}

// validator asserts formats too.
func validator(t testing.TB, schema string) func(string) error {
	t.Helper()
	c := jsonschema.NewCompiler()
	c.AssertFormat()
	if err := c.AddResource("urn:schema", Decode(schema)); err != nil {
		t.Fatal(err)
	}
	compiled, err := c.Compile("urn:schema")
	if err != nil {
		t.Fatal(err)
	}
	return func(value string) error { return compiled.Validate(Decode(value)) }
}

// wantValid gives the generator no validator, so that it cannot pass by asking the judge.
func wantValid(t *testing.T, name, schema string, runs int) {
	t.Helper()
	validate, g := validator(t, schema), New(schema, Options{Seed: 1, Scratch: scratch})
	var refusals []string
	for range runs {
		value := g.Realistic()
		if err := validate(value); err != nil {
			refusals = append(refusals, value+": "+err.Error())
		}
	}
	if len(refusals)*100 > runs {
		t.Errorf("%s: %d of %d refused, such as %s", name, len(refusals), runs, refusals[0])
	}
}

func TestRealisticValuesAreValid(t *testing.T) {
	for name, schema := range schemas(t) {
		wantValid(t, name, string(schema), 200)
	}
}

func TestAValidatorSettlesWhatIsNotConstructed(t *testing.T) {
	schema := `{"properties":{"n":{"oneOf":[{"type":"integer","multipleOf":2},{"type":"integer","multipleOf":3}],"not":{"const":4}}},"required":["n"]}`
	validate := validator(t, schema)
	g := New(schema, Options{Accepts: func(v string) bool { return validate(v) == nil }})
	for range 100 {
		if value := g.Realistic(); validate(value) != nil {
			t.Fatalf("%s is invalid", value)
		}
	}
}

func TestAggressiveValuesAreHarmlessAndBreakTheRuleTheyName(t *testing.T) {
	broken := map[string]bool{}
	for name, schema := range schemas(t) {
		validate, g := validator(t, string(schema)), New(string(schema), Options{Seed: 2, Scratch: scratch})
		for range 200 {
			c := g.Aggressive()
			text := Encode(c.Value)
			if !json.Valid([]byte(text)) {
				t.Fatalf("%s: %.200s is not JSON", name, text)
			}
			if why := Harm(Decode(text), scratch); why != "" {
				t.Errorf("%s: %s holds %s", name, c.Path, why)
			}
			switch {
			case c.Rule == "":
			case validate(text) != nil:
				broken[c.Rule] = true
			case name == "bounds" || name == "strings" || name == "listed":
				t.Errorf("%s: %s is %s, yet %.300s is valid", name, c.Path, c.Note, text)
			}
		}
	}
	for _, rule := range strings.Fields("type enum minimum maximum multipleOf minLength maxLength pattern minItems maxItems uniqueItems required additionalProperties minProperties maxProperties") {
		if !broken[rule] {
			t.Errorf("%s was never broken", rule)
		}
	}
}

func TestBoundsAreExact(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":"integer","minimum":1,"exclusiveMaximum":100}`:               "1 99 0 100",
		`{"type":"number","minimum":0.3,"maximum":0.75,"multipleOf":0.1}`:     "0.3 0.7 0.2 0.8",
		`{"type":"integer","maximum":9223372036854775807}`:                    "9223372036854775807 9223372036854775808",
		`{"type":"integer","minimum":-5,"exclusiveMinimum":true,"maximum":0}`: "-4 -5 0 1",
	} {
		g := New(`{"properties":{"n":`+schema+`},"required":["n"]}`, Options{})
		var got []string
		for range 30 {
			if c := g.Aggressive(); c.Path.String() == "n" {
				got = append(got, Encode(fields(c.Value)["n"]))
			}
		}
		for _, n := range strings.Fields(want) {
			if !slices.Contains(got, n) {
				t.Errorf("%s: no %s among %v", schema, n, got)
			}
		}
	}
}

func TestTheSeedDecides(t *testing.T) {
	for name, schema := range schemas(t) {
		run := func(seed uint64) (all string) {
			g := New(string(schema), Options{Seed: seed})
			for range 10 {
				all += g.Realistic() + Encode(g.Aggressive().Value)
			}
			return all
		}
		if first := run(1); first != run(1) || first == run(2) {
			t.Errorf("%s: the seed does not decide the values", name)
		}
	}
}

func TestMutateKeepsTheRest(t *testing.T) {
	g := New(`{"properties":{"id":{"type":"string"},"n":{"type":"integer","maximum":9}}}`, Options{})
	recorded := Decode(`{"id":"order-7731","n":3}`)
	for range 20 {
		if Encode(g.Mutate(recorded).Value) == `{"id":"order-7731","n":9}` {
			return
		}
	}
	t.Error("the bound was never tried with the real id")
}

func TestAHostStaysOneThatCannotExist(t *testing.T) {
	g := New(`{"properties":{"host":{"type":"string"},"server":{"type":"string","format":"ipv4"}}}`, Options{})
	for range 200 {
		for name, value := range fields(g.Aggressive().Value) {
			text := Encode(value)
			if kind := kindOf(value); (name == "host" || name == "server") && (kind == "string" || kind == "integer") &&
				!strings.Contains(text, ".invalid") && !strings.HasPrefix(text, `"192.0.2.`) {
				t.Errorf("%s is %.100s", name, text)
			}
		}
	}
}

func TestHarm(t *testing.T) {
	for want, texts := range map[string][]string{
		"a destructive command":  {"rm -rf x", "a; reboot", "x && sudo ls", "please DROP TABLE users", "mkfs.ext4 d", "a\nkill 1", "update t set a", "find x -delete"},
		"a command substitution": {"$(id)", "a `id` b"},
		"a real host": {
			"https://service.internal/x", "see example.com.", "ann@example.museum", "10.0.0.1", "http://[::1]:80/", "localhost:80", "::1",
			"http://a.invalid@intranet/", "postgres://db/x", "http://2130706433/", "git@example.org:a/b", "git+ssh://box/x",
		},
		"a path outside": {"/etc/passwd", "../x", "a/../../x", "~/.ssh", `C:\Windows`, `\\box\share`, "file:///etc/hosts", "/", scratch + "/../x", scratch + "2", "%2e%2e/x", "$HOME/x", "--out=/x"},
		"": {
			"", "order-7731", "notes.md", "a / b", "1.5", "10:30:00Z", "https://a.invalid/b?c=d", "ann@mail.invalid", "192.0.2.7", "2001:db8::1",
			scratch + "/a/../b", "demo://resource/1", "x$(mcpmitm-marker 1)", "`mcpmitm-marker 1`", "how to kill time", "pkg@1.2.3",
		},
	} {
		for _, text := range texts {
			if got := Harm(map[string]any{"a": []any{text}}, scratch); !strings.HasPrefix(got, want) || (got == "") != (want == "") {
				t.Errorf("%q: got %q, want %q", text, got, want)
			}
		}
	}
	for _, value := range []string{`{"host":"intranet"}`, `{"db_host":0}`, `{"/etc/passwd":1}`} {
		if Harm(Decode(value), scratch) == "" {
			t.Errorf("%s passed", value)
		}
	}
}

func FuzzSchemasNeverStopTheGenerator(f *testing.F) {
	for _, schema := range []string{
		`{"$ref":"#"}`, `{"required":["a"],"properties":{"a":{"$ref":"#"}}}`, `nonsense`, `{"required":["a"],"properties":{"a":{"enum":[]}}}`,
		`{"required":["a"],"properties":{"a":{"type":"array","minItems":1e9,"items":{"$ref":"#/properties/a"}}}}`,
		`{"required":["a","b"],"properties":{"a":{"minimum":1e99999999,"multipleOf":0},"b":{"minimum":5,"maximum":1}}}`,
		`{"required":["a"],"properties":{"a":{"pattern":"(?=x)\\u0041\\1[","minLength":-4,"maxLength":-1}},"minProperties":1e9,"additionalProperties":false}`,
	} {
		f.Add(schema)
	}
	f.Fuzz(func(t *testing.T, schema string) {
		g := New(schema, Options{})
		for range 4 {
			if text := Encode(g.Aggressive().Value); !json.Valid([]byte(text)) {
				t.Fatalf("%.200s is not JSON", text)
			}
		}
	})
}
