package portability

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// tool returns a sound definition with more members, of which the later count.
func tool(members string) string {
	return `{"name":"t","description":"d","inputSchema":{"type":"object","properties":{},"additionalProperties":false},` + members + `}`
}

func root(keywords string) string {
	return tool(`"inputSchema":{"type":"object","properties":{},"additionalProperties":false,` + keywords + `}`)
}

func property(schema string) string {
	return root(`"properties":{"p":` + schema + `},"required":["p"]`)
}

func named(name string) string { return tool(`"name":"` + name + `"`) }

func letters(n int) string { return strings.Repeat("a", n) }

// repeated joins n copies of a format, each given its number.
func repeated(n int, format string) string {
	var all []string
	for i := range n {
		all = append(all, fmt.Sprintf(format, i))
	}
	return strings.Join(all, ",")
}

func nested(levels int) string {
	return strings.Repeat(`{"type":"object","properties":{"p":`, levels) + `{}` + strings.Repeat(`}}`, levels)
}

func textResult(sizes ...int) string {
	var blocks []string
	for _, size := range sizes {
		blocks = append(blocks, `{"type":"text","text":"`+letters(size)+`"}`)
	}
	return `{"content":[` + strings.Join(blocks, ",") + `]}`
}

// samples has, for each rule, what meets it and then its look-alikes. A list is its tools with commas between them.
func samples() map[string][]string {
	return map[string][]string{
		"root-union": {root(`"oneOf":[{}]`), property(`{"oneOf":[{}]}`), root(`"properties":{"oneOf":{}}`)},
		"root-type":  {tool(`"outputSchema":{"type":"array"}`), tool(`"outputSchema":null`), property(`{"type":"string"}`)},
		"boolean-property": {
			tool(`"outputSchema":{"type":"object","properties":{"p":true}}`), property(`{"properties":{"q":true}}`), property(`{}`),
		},
		"no-properties":    {tool(`"inputSchema":{"type":"object"}`), property(`{"type":"object"}`)},
		"property-name":    {root(`"properties":{"f[id]":{}}`), root(`"properties":{"a.b-c":{}}`), property(`{"properties":{"f[id]":{}}}`)},
		"output-draft-07":  {tool(`"outputSchema":{"type":"object",` + draft7 + `}`), root(draft7)},
		"array-items":      {property(`{"type":"array"}`), property(`{"type":"array","items":{}}`), property(`{"default":{"type":"array"}}`)},
		"tuple-items":      {property(`{"items":[{}]}`), property(`{"prefixItems":[{}]}`), property(`{"examples":[{"items":[1]}]}`)},
		"invalid-keyword":  {property(`{"exclusiveMinimum":true}`), property(`{"exclusiveMinimum":-1}`), root(`"properties":{"type":{}}`)},
		"output-reference": {tool(`"outputSchema":{"$ref":"#/$defs/a"}`), tool(`"outputSchema":{"$ref":"#/$defs/a","$defs":{"a":{}}}`)},
		"input-reference": {
			property(`{"$ref":"#/$defs/a"}`), property(`{"$ref":"#"}`), property(`{"const":{"$ref":"#/x"}}`),
			root(`"$defs":{"a/b c":{"anyOf":[{}]}},"properties":{"p":{"$ref":"#/$defs/a~1b%20c/anyOf/0"}}`),
			root(`"$defs":{"a":{"$anchor":"a"}},"properties":{"p":{"$ref":"#a"}}`),
			root(`"$id":"urn:x","$defs":{"a":{}},"properties":{"p":{"$ref":"urn:x#/$defs/a"}}`),
		},
		"openapi-keyword":    {property(`{"const":1}`), tool(`"inputSchema":{"type":"object","properties":{"const":{}},` + draft7 + `}`)},
		"type-list":          {property(`{"type":["string","null"]}`), property(`{"enum":[{"type":["a"]}]}`)},
		"enum-not-string":    {property(`{"enum":["a",1]}`), property(`{"enum":["1"]}`)},
		"boolean-schema":     {property(`{"items":true}`), property(`{"additionalProperties":true,"default":true}`)},
		"required-undefined": {root(`"required":["p"]`), property(`{"anyOf":[{"required":["q"]}]}`)},
		"constraints":        {property(`{"pattern":"a"}`), root(`"properties":{"pattern":{},"default":{}}`)},
		"extra-properties": {
			root(`"additionalProperties":{}`), property(`{"additionalProperties":{}}`),
			root(`"additionalProperties":{"not": {}}`),
		},
		"open-root": {tool(`"inputSchema":{"type":"object"}`), property(`{"type":"object"}`)},

		"name-characters":   {named("a.b"), named("A-b_9")},
		"name-hyphen":       {named("a-b"), named("a_b")},
		"name-start":        {named("3d"), named("_3d")},
		"name-length":       {named(letters(60)), named(letters(59))},
		"name-clash":        {named("a-b") + "," + named("a_b"), named("a_b") + "," + named("a_B")},
		"name-repeated":     {named("a") + "," + named("a"), named("a") + "," + named("A")},
		"empty-description": {tool(`"description":""`), `{"name":"t"}`},
		"no-description":    {`{"name":"t"}`, named("t")},

		"schema-size": {
			property(`{"description":"` + letters(5000) + `"}`), property(`{"description":"` + letters(4800) + `"}`),
			property(`{"title":"` + letters(6000) + `"` + strings.Repeat(" ", 6000) + `}`),
		},
		"description-length": {tool(`"description":"` + letters(2049) + `"`), tool(`"description":"` + letters(2048) + `"`)},
		"inner-description-length": {
			property(`{"description":"` + letters(1025) + `"}`), property(`{"description":"` + strings.Repeat("é", 1024) + `"}`),
		},
		"instructions-length": {letters(2049), letters(2048)},
		"tool-count":          {repeated(129, named("t%d")), repeated(128, named("t%d"))},
		"result-length": {
			textResult(39_960), textResult(39_959), textResult(23_000, 23_000), `{"content":[{"data":"` + letters(200_000) + `"}]}`,
		},
		"message-size": {`"` + letters(10<<20) + `"`, `"` + letters(9<<20) + `"`},

		"strict-open-object": {property(`{"type":"object"}`), property(`{"type":"object","additionalProperties":false}`)},
		"strict-optional":    {root(`"properties":{"p":{}}`), property(`{}`)},
		"strict-condition":   {property(`{"allOf":[{}]}`), property(`{"anyOf":[{}]}`)},
		"strict-bounds":      {property(`{"minItems":2}`), property(`{"minItems":1}`)},
		"strict-format":      {property(`{"format":"uri"}`), property(`{"format":"uuid"}`)},
		"strict-enum":        {property(`{"enum":[[1]]}`), property(`{"enum":[1,null]}`)},
		"strict-recursion": {
			root(`"properties":{"p":{"$ref":"#/$defs/a"}},"$defs":{"a":{"items":{"$ref":"#/$defs/b"}},"b":{"$ref":"#/$defs/a"}}`),
			root(`"properties":{"p":{"$ref":"#/$defs/a"},"q":{"$ref":"#/$defs/a"}},"$defs":{"a":{}}`),
		},
		"strict-external-reference": {property(`{"$ref":"other.json"}`), property(`{"$ref":"#"}`)},
		"strict-depth":              {property(nested(10)), property(nested(9))},
		"strict-properties":         {root(`"properties":{` + repeated(5001, `"p%d":{}`) + `}`), property(`{}`)},
		"strict-enum-values":        {property(`{"enum":[` + repeated(1001, "%d") + `]}`), property(`{"enum":[` + repeated(1000, "%d") + `]}`)},
		"strict-characters":         {property(`{"const":"` + letters(120_000) + `"}`), property(`{"title":"` + letters(120_000) + `"}`)},
		"strict-tools":              {repeated(21, named("t%d")), repeated(20, named("t%d"))},
		"strict-optionals":          {repeated(25, root(`"properties":{"p%d":{}}`)), repeated(24, root(`"properties":{"p%d":{}}`))},
		"strict-unions":             {repeated(17, root(`"properties":{"p%d":{"anyOf":[{}]}}`)), repeated(17, root(`"properties":{"p%d":{}}`))},
	}
}

const draft7 = `"$schema":"http://json-schema.org/draft-07/schema#"`

func meets(s Scope, rule *Rule, sample string) bool {
	var problems []Problem
	switch {
	case rule.inInstructions != nil:
		problems = s.Instructions(sample)
	case rule.inResult != nil:
		problems = s.Result(&Tool{}, sample, true)
	case rule.inList != nil:
		var tools []*Tool
		for _, m := range membersOf("[" + sample + "]") {
			tools = append(tools, s.Tool(m.value))
		}
		problems = s.List(tools)
	default:
		problems = s.Tool(sample).Problems
	}
	return slices.ContainsFunc(problems, func(p Problem) bool { return p.Rule == rule })
}

func TestEachRuleFiresAndSparesItsLookAlikes(t *testing.T) {
	all := samples()
	for _, rule := range Rules() {
		if len(all[rule.Name]) < 2 {
			t.Errorf("%s lacks a sample or a look-alike", rule.Name)
			continue
		}
		for i, sample := range all[rule.Name] {
			if got := meets(Scope{Strict: true}, rule, sample); got != (i == 0) {
				t.Errorf("%s: sample %d meets it: %v", rule.Name, i, got)
			}
		}
		if meets(Scope{}, rule, all[rule.Name][0]) == rule.Strict {
			t.Errorf("%s: without the strict modes, it should apply only if it is not of them", rule.Name)
		}
		if !rule.IsLive() && meets(Scope{Live: true}, rule, all[rule.Name][0]) {
			t.Errorf("%s is told live", rule.Name)
		}
	}
}

func TestEachEffectIsGrounded(t *testing.T) {
	for _, rule := range Rules() {
		for _, e := range rule.Effects {
			needsWords := e.Outcome >= ContentLost && e.How == ""
			if rule.Fix == "" || needsWords || e.Source.Text == "" || e.Source.Date == "" || e.Source.Sure == "" {
				t.Errorf("%s is incomplete for %s", rule.Name, e.Host.ID)
			}
		}
	}
}

func TestWhoSuffers(t *testing.T) {
	for _, c := range []struct{ host, server, tool, want string }{
		{"gemini", "", property(`{"type":["array","string"],"const":1,"enum":[1]}`), ""},
		{"gemini", "", property(`{"type":["string","null"]}`), "type-list:gemini"},
		{"opencode", "", property(`true`), "boolean-property:opencode"},
		{"opencode", "", tool(`"outputSchema":{"type":"object","properties":{"p":true}}`), ""},
		{"gemini-parameters", "", property(`{"type":"array"}`), "array-items:gemini-parameters openapi-keyword:gemini-parameters"},
		{"codex", "", property(`{"type":"array"}`), "array-items:codex"},
		{"codex", "", root(`"anyOf":[{}]`), "root-union:openai"},
		{"codex", "", property(`{"minItems":1}`), ""},
		{"codex", "demo", named(letters(117)), ""},
		{"codex", "demo", named(letters(118)), "name-length:codex"},
		{"gemini", "demo", named(letters(54)), ""},
		{"gemini", "demo", named(letters(55)), "name-length:gemini"},
		{"gemini", "", named("a.b"), ""},
		{"claude-code", "", root(`"anyOf":[{}]`), "root-union:claude-code"},
		{"claude-code", "", root(`"properties":{"a b":{}}`), "property-name:anthropic"},
		{"anthropic", "", root(`"not":{}`), ""},
		{"vscode", "", root(`"$defs":{"a":{"type":"array"}}`), ""},
		{"typescript-sdk", "", `{"name":"t"}`, "root-type:typescript-sdk"},
	} {
		var got []string
		for _, p := range (Scope{Hosts: []*Host{HostNamed(c.host)}, Server: c.server}).Tool(c.tool).Problems {
			for _, e := range p.Effects {
				got = append(got, p.Rule.Name+":"+e.Host.ID)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s on %s: got %q, want %q", c.host, c.tool, got, c.want)
		}
	}
}

func TestAToolMayRaiseClaudeCodesLimit(t *testing.T) {
	s := Scope{Hosts: []*Host{claudeCode}}
	raised := s.Tool(tool(`"_meta":{"anthropic/maxResultSizeChars":200000}`))
	if got := s.Result(raised, textResult(150_000), false); got != nil {
		t.Errorf("within its limit: %v", got)
	}
	if got := s.Result(raised, textResult(200_001), false); len(got) != 1 {
		t.Errorf("over its limit: %v", got)
	}
}

func TestWhatARecordingHidesIsNoProblem(t *testing.T) {
	for _, hidden := range []string{property(`"REDACTED"`), property(`{"enum":"REDACTED"}`), tool(`"inputSchema":"REDACTED"`)} {
		if got := (Scope{Live: true}).Tool(hidden).Problems; got != nil {
			t.Errorf("%s: %v", hidden, got)
		}
	}
}

func TestPaths(t *testing.T) {
	got := Scope{Live: true}.Tool(property(`{"anyOf":[{},{"properties":{"a b":{"type":"array"},"items":{"type":"array"}}}]}`)).Problems
	if len(got) != 1 || got[0].Path != `inputSchema.properties.p.anyOf[1].properties["a b"]` || got[0].Places != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestWhatIsTooLargeIsSaidToBePartial(t *testing.T) {
	for name, schema := range map[string]string{"deep": nested(200), "wide": `{"anyOf":[` + repeated(maxNodes, `{"title":"%d"}`) + `]}`} {
		if !(Scope{Strict: true}).Tool(property(schema)).Partial {
			t.Errorf("a %s schema counts as examined", name)
		}
	}
}

func TestManyToolsWithOneProblemTakeOneLine(t *testing.T) {
	s := Scope{Live: true}
	cases := s.Tool(tool(`"description":"` + letters(3000) + `"`)).Cases(0)
	for i := 1; i <= 6; i++ {
		cases = append(cases, s.Tool(tool(fmt.Sprintf(`"name":"t%d","description":""`, i))).Cases(i)...)
	}
	lines := Lines(cases)
	const want = `6 tools have an empty description: every request fails with Bedrock Converse; VS Code tells the model that ` +
		`there is none; they are "t1" (index 1), "t2" (index 2), "t3" (index 3), "t4" (index 4) and 2 more`
	if len(lines) != 2 || lines[0].Message != want {
		t.Errorf("got %+v", lines)
	}
}

func TestWhatNearlyAllToolsHaveTakesOneLineWhoeverItConcerns(t *testing.T) {
	s := Scope{Hosts: []*Host{codex, vsCode}}
	lines := Lines(append(s.Tool(property(`{"minItems":1}`)).Cases(0), s.Tool(property(`{"exclusiveMinimum":1}`)).Cases(1)...))
	if len(lines) != 1 || !strings.Contains(lines[0].Message, "Codex") || !strings.Contains(lines[0].Message, "VS Code") {
		t.Errorf("got %+v", lines)
	}
}

func FuzzTool(f *testing.F) {
	for _, seed := range []string{"", "7", `{"inputSchema":true}`, `{"inputSchema":{"properties":[],"properties":{"a":{"$ref":"#"}}}}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		for _, line := range Lines(Scope{Strict: true}.Tool(raw).Cases(0)) {
			if !strings.Contains(line.Message, "(index 0) has ") {
				t.Errorf("the line does not name the tool: %s", line.Message)
			}
		}
	})
}
