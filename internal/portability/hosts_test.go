package portability

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// These tests list tools to the real hosts, and demand that what the scripted model then gets is what the rules foretell.

// fate is as much of an Outcome as a run shows. No run shows what a model's API refuses.
type fate string

const (
	intact  fate = "intact"
	altered fate = "altered"
	missing fate = "missing"
)

var prefixes = map[string]string{"codex": "mcp__server__", "gemini": "mcp_server_", "opencode": "server_"}

// specimens returns tools by their names. Each meets one rule about the hosts, or comes close to one.
func specimens() map[string]string {
	const text = `{"type":"string"}`
	all := map[string]string{
		"sound":              property(text),
		"root_union":         root(`"anyOf":[{"type":"object","properties":{"a":` + text + `}}]`),
		"root_condition":     root(`"not":{"required":["a"]},"if":{"required":["b"]},"then":{"required":["c"]},"else":{}`),
		"root_type":          tool(`"inputSchema":{"properties":{},"additionalProperties":false}`),
		"output_type":        tool(`"outputSchema":{"type":"array"}`),
		"boolean_property":   property(`true`),
		"no_properties":      tool(`"inputSchema":{"type":"object","additionalProperties":false}`),
		"property_name":      root(`"properties":{"f[id]":` + text + `}`),
		"output_draft_07":    tool(`"outputSchema":{"type":"object",` + draft7 + `}`),
		"array_items":        property(`{"type":"array"}`),
		"tuple_items":        property(`{"type":"array","items":[` + text + `]}`),
		"invalid_required":   property(`{"type":"object","properties":{},"required":true}`),
		"invalid_bound":      property(`{"type":"number","exclusiveMinimum":true}`),
		"input_reference":    property(`{"$ref":"#/$defs/a"}`),
		"sound_reference":    root(`"properties":{"p":{"$ref":"#/$defs/a"}},"$defs":{"a":` + text + `}`),
		"output_reference":   tool(`"outputSchema":{"type":"object","properties":{"p":{"$ref":"#/$defs/a"}}}`),
		"type_list":          property(`{"type":["string","null"]}`),
		"enum_not_string":    property(`{"type":"integer","enum":[1,2]}`),
		"boolean_schema":     property(`{"type":"array","items":true}`),
		"required_undefined": root(`"required":["p"]`),
		"constraints":        property(`{"type":"string","pattern":"^a"}`),
		"min_items":          property(`{"type":"array","items":` + text + `,"minItems":1}`),
		"extra_properties":   root(`"additionalProperties":true`),
		"open_root":          tool(`"inputSchema":{"type":"object","properties":{}}`),
		"schema_size":        property(`{"type":"string","description":"` + letters(5000) + `"}`),
		"schema_that_fits":   property(`{"type":"string","description":"` + letters(4800) + `"}`),
	}
	for _, name := range []string{"a.b", "a/c", "a-d", "3d", "b" + letters(51), "c" + letters(52), "d" + letters(114), "e" + letters(115)} {
		all[name] = property(text)
	}
	for name, raw := range all {
		all[name] = with(raw, name)
	}
	return all
}

// with gives a tool a name, and a description by which the scripted model knows it under any other.
func with(raw, name string) string {
	var definition map[string]any
	_ = json.Unmarshal([]byte(raw), &definition) // the samples are valid
	definition["name"], definition["description"] = name, "The specimen called "+name+" in the list."
	text, _ := json.Marshal(definition)
	return string(text)
}

// foretold returns the worst that the host itself does, and whether that costs the whole list.
func foretold(problems []Problem) (_ fate, listRefused bool) {
	worst := intact
	for _, p := range problems {
		for _, e := range p.Effects {
			switch {
			case e.Outcome == ListRefused:
				return missing, true
			case e.Outcome == ToolDropped:
				worst = missing
			case e.Outcome != RequestFails && worst == intact:
				worst = altered
			}
		}
	}
	return worst, false
}

// seen is what the scripted model got in one run.
type seen struct {
	offered map[string]gjson.Result // by description
	told    map[string]string       // by tool
}

// runHost has a host list some tools, and call those that have a result.
func runHost(t *testing.T, host string, tools []string, results map[string]json.RawMessage) seen {
	t.Helper()
	listing, recording := filepath.Join(t.TempDir(), "listing.json"), filepath.Join(t.TempDir(), "run.jsonl")
	text, _ := json.Marshal(map[string]any{"tools": json.RawMessage("[" + strings.Join(tools, ",") + "]"), "results": results})
	if err := os.WriteFile(listing, text, 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{"run", "--host", host, "--call-timeout", testkit.Patience.String(), "--record", recording, "--call", "sound",
		"--server", human.ShellJoin("node", testkit.AgentFile("listing-server.ts"), listing)}
	for tool := range results {
		args = append(args, "--call", tool)
	}
	finished := testkit.RunIsolated(t, host, args...)
	events, _ := os.ReadFile(recording)
	if !strings.Contains(string(events), `"model.end"`) {
		t.Fatalf("the model's script did not end:\n%s%s", finished.Stdout, finished.Stderr)
	}
	s := seen{map[string]gjson.Result{}, map[string]string{}}
	gjson.ForEachLine(string(events), func(e gjson.Result) bool {
		for _, offered := range e.Get("model.tools").Array() {
			s.offered[offered.Get("description").Str] = offered
		}
		if told := e.Get("model.told"); told.Exists() {
			s.told[e.Get("model.tool").Str] = told.Str
		}
		return true
	})
	return s
}

// fateOf also returns what was offered.
func (s seen) fateOf(host, raw string) (fate, string) {
	definition := gjson.Parse(raw)
	offered, found := s.offered[definition.Get("description").Str]
	if !found {
		return missing, "nothing"
	}
	name, schema := offered.Get("name").Str, offered.Get("schema").Str
	sameSchema := reflect.DeepEqual(essence(schema), essence(definition.Get("inputSchema").Raw))
	if sameSchema && name == prefixes[host]+definition.Get("name").Str {
		return intact, name + " " + schema
	}
	return altered, name + " " + schema
}

// essence is a schema without the differences that cost nothing: its type, empty properties, and the one that Gemini CLI adds.
func essence(raw string) map[string]any {
	var schema map[string]any
	_ = json.Unmarshal([]byte(raw), &schema) // one that is no object differs from every sample
	properties, _ := schema["properties"].(map[string]any)
	delete(properties, "wait_for_previous")
	delete(schema, "type")
	if len(properties) == 0 {
		delete(schema, "properties")
	}
	return schema
}

func TestTheRulesForetellWhatRealHostsDo(t *testing.T) {
	for _, host := range testkit.PinnedHosts() {
		t.Run(host, func(t *testing.T) {
			scope := Scope{Hosts: []*Host{HostNamed(host)}, Server: "server"}
			var harmless []string
			all := specimens()
			for name, raw := range all {
				if _, listRefused := foretold(scope.Tool(raw).Problems); !listRefused {
					harmless = append(harmless, raw)
				} else if got, _ := runHost(t, host, []string{all["sound"], raw}, nil).fateOf(host, all["sound"]); got != missing {
					t.Errorf("%s does not cost the list", name)
				}
			}
			slices.Sort(harmless)
			clashes := [][]string{{"b.c", "b_c"}, {"c/d", "c_d"}, {"d-e", "d_e"}}
			results := map[string]json.RawMessage{}
			for _, size := range []int{39_959, 39_960, 47_000, 48_001, 51_200, 51_201} {
				results[fmt.Sprint("text_", size)] = json.RawMessage(textResult(size))
			}
			listed := slices.Clone(harmless)
			for _, name := range slices.AppendSeq(slices.Concat(clashes...), maps.Keys(results)) {
				listed = append(listed, with(tool(`"title":"t"`), name))
			}
			s := runHost(t, host, listed, results)
			for _, raw := range harmless {
				want, _ := foretold(scope.Tool(raw).Problems)
				if got, offered := s.fateOf(host, raw); got != want {
					t.Errorf("%.30s is %s, not %s; the model was offered %.300s", gjson.Get(raw, "name").Str, got, want, offered)
				}
			}
			for _, names := range clashes {
				checkClash(t, s, scope, names)
			}
			for name, result := range results {
				want, _ := foretold(scope.Result(&Tool{}, string(result), true))
				isWhole := strings.Contains(s.told[name], gjson.GetBytes(result, "content.0.text").Str)
				if isWhole != (want == intact) || s.told[name] == "" {
					t.Errorf("%s should be %s; the model was told %d bytes", name, want, len(s.told[name]))
				}
			}
		})
	}
}

func checkClash(t *testing.T, s seen, scope Scope, names []string) {
	t.Helper()
	var examined []*Tool
	var fates []fate
	for _, name := range names {
		raw := with(tool(`"title":"t"`), name)
		got, _ := s.fateOf(scope.Hosts[0].ID, raw)
		examined, fates = append(examined, scope.Tool(raw)), append(fates, got)
	}
	want, _ := foretold(scope.List(examined))
	if !slices.Contains(fates, want) || want != missing && slices.Contains(fates, missing) {
		t.Errorf("%q are %s, and the worse should be %s", names, fates, want)
	}
}
