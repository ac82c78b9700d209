package scenario

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	asYAML = `# A comment.
seed: 18446744073709551615
faults:
  - {fault: Delay, tool: search, by: 2, chance: 0.3}
  - fault: WRONG-ID
    on: response
    as: null
  - set path=a value=😀/
`
	asJSONText = `{
	"Seed": 18446744073709551615, // a comment
	"faults": [
		{"fault": "delay", "tool": "search", "by": 2, "chance": 0.3},
		{"fault":"wrong_id","on":"response","as":null},
		{"fault": "set", "path": "a", "value": "\ud83d\ude00\/"},
	]
}`
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := []string{"delay tool=search by=2 chance=0.3", "wrong-id on=response as=null", "set path=a value=😀/"}
	for _, text := range []string{asYAML, asJSONText} {
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), utf16} {
			path := filepath.Join(t.TempDir(), "faults")
			if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
				t.Fatal(err)
			}
			s, err := Load(path)
			if err != nil || *s.Seed != 1<<64-1 || !slices.Equal(s.Faults, want) {
				t.Errorf("%q\ngave %q, %v", saved, s.Faults, err)
			}
		}
	}
}

func TestValuesKeepTheirType(t *testing.T) {
	for written, want := range map[string]string{
		`7`: `7`, `"7"`: `"7"`, `True`: `true`, `"true"`: `"true"`, `~`: `null`, `it's so`: `it's so`, `'{"a":1}'`: `{"a":1}`,
		`{z: [1.0, x, "2"], a: 123456789012345678901234567890}`: `{"z":[1.0,"x","2"],"a":123456789012345678901234567890}`,
	} {
		s, err := Parse("f", []byte("faults:\n- fault: set\n  path: a\n  value: "+written))
		if err != nil {
			t.Fatal(err)
		}
		if spec, _ := mutate.Parse(s.Faults[0]); spec.Value("value") != want {
			t.Errorf("%s became %s, want %s", written, spec.Value("value"), want)
		}
	}
}

func TestAnchorsAndLists(t *testing.T) {
	s, err := Parse("f", []byte("- &slow {fault: delay, by: 1s}\n- {<<: *slow, by: 2s, where: [a==1, b==2]}\n- {fault: header, name: a, value: '1'}"))
	if want := []string{"delay by=1s", "delay by=2s where=a==1 where=b==2", "header name=a value=1"}; err != nil || !slices.Equal(s.Faults, want) {
		t.Errorf("got %q, %v", s.Faults, err)
	}
}

func TestMistakesNameTheLineAndTheRemedy(t *testing.T) {
	for text, want := range map[string]string{
		"faults:\n- by: 1s\n  fault: dealy":                `f.yaml:3: unknown fault "dealy"; did you mean "delay"?`,
		"faults:\n- fault: delay\n  by: 1s\n  tol: search": `f.yaml:4: delay: unknown key "tol"; did you mean "tool"?`,
		"faults:\n- fault: delay\n  by: soon":              `f.yaml:3: delay: by: "soon" is not a duration`,
		"faults:\n- fault: timeout\n  on: request":         `f.yaml:3: timeout: it cannot act on a request`,
		"faults:\n- drop\n- delay":                         `f.yaml:3: delay: by=DURATION is missing`,
		"faults:\n- falt: drop":                            `f.yaml:2: unknown key "falt"; did you mean "fault"?`,
		"faults:\n- {fault: drop, nth=1}":                  `f.yaml:2: "nth=1" is not a key`,
		"faults:\n- {fault: drop, tool: [a, b]}":           `f.yaml:2: tool takes one value`,
		"faults:\n- fault: drop\n  tool: *":                `f.yaml:3: `,
		"faults:\n- {fault: set, value: &a [*a]}":          `f.yaml:2: `,
		"faults:\n- {fault: drop, tool: null}":             `f.yaml:2: tool has no value`,
		"faults:\n\t- drop":                                `f.yaml:2: found character that cannot start any token; indent with spaces`,
		"faults: []\nsed: 1":                               `f.yaml:2: unknown key "sed"; did you mean "seed"?`,
		"faults: []\nseed: -1":                             `f.yaml:2: seed "-1" is not a whole number`,
		"faults: []\nFaults: []":                           `f.yaml:2: faults is given twice`,
		"faults: []\n---\nfaults: []":                      `f.yaml:3: a second document`,
		"faults:\n  fault: drop":                           `f.yaml:2: faults must be a list`,
		"{\n\"faults\": [\n{\"fault\": \"dorp\"}]}":        `f.yaml:3: unknown fault "dorp"`,
		"seed: 1":   `f.yaml:1: there are no faults`,
		"# nothing": `f.yaml: the scenario is empty`,
	} {
		if _, err := Parse("f.yaml", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q\n got %v\nwant %s", text, err, want)
		}
	}
	if _, err := Load("flakey-network"); err == nil || !strings.Contains(err.Error(), `did you mean "flaky-network"?`) {
		t.Errorf("got %v", err)
	}
}

func TestShippedScenariosApplyEverywhere(t *testing.T) {
	if want := []string{"flaky-network", "id-confusion", "legal-but-odd", "slow-server"}; !slices.Equal(Names(), want) {
		t.Errorf("shipped: %v", Names())
	}
	t.Chdir(t.TempDir())
	for _, name := range Names() {
		if err := os.WriteFile(name, []byte("a program of the same name"), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load("./" + name); err == nil {
			t.Errorf("./%s is not the file", name)
		}
		s, err := Load(name)
		if err != nil || len(s.Faults) == 0 {
			t.Fatal(name, err)
		}
		for _, text := range s.Faults {
			spec, _ := mutate.Parse(text)
			if spec.Check(wire.Stdio, wire.Stdio) != nil || spec.Check(wire.HTTP, wire.HTTP) != nil || name == "legal-but-odd" && !spec.Fault().Legal {
				t.Errorf("%s should not have %s", name, text)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(asYAML)
	f.Add(asJSONText)
	f.Add("- &a {<<: *a, fault: set, path: a, value: {b: [~]}}")
	f.Fuzz(func(t *testing.T, text string) {
		s, _ := Parse("f", []byte(text))
		for _, spec := range s.Faults {
			if _, err := mutate.Parse(spec); err != nil {
				t.Error(err)
			}
		}
	})
}
