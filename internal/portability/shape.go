package portability

import (
	"slices"
	"strings"
)

func shapeRules() []*Rule {
	return slices.Concat(rootRules(), keywordRules(), geminiRules(), ignoredRules())
}

// rootRules are about the top level of a schema.
func rootRules() []*Rule {
	unions := wordIs("oneOf", "anyOf", "allOf")
	// If an outputSchema is to blame, opencode asks for the list again and ignores those.
	inputOnly := Effect{Host: opencode, Outcome: ListRefused, Source: opencodeRun,
		only: func(s spot) bool { return strings.HasPrefix(s.node.path(), "inputSchema") }}
	return []*Rule{{
		Name: "root-union", What: "a union or a condition at the top of the schema",
		Fix: "keep the top a plain object: move the choice into one property, or say it in the description and check it in the tool",
		inTool: func(d *definition) []spot {
			return d.input.atRoot(func(n *node) []spot { return n.having("oneOf", "anyOf", "allOf", "enum", "not", "if", "then", "else") })
		},
		Effects: []Effect{
			{Host: anthropic, only: unions, Source: claudeCodeManual},
			{Host: openAI, only: wordIs("oneOf", "anyOf", "allOf", "enum", "not"), Source: reported("langchain-ai/langchainjs#9804")},
			{Host: claudeCode, Outcome: Changed, How: "flattens it, or drops the tool if it cannot", only: unions,
				Source: claudeCodeManual},
			{Host: vsCode, Outcome: Changed, How: "deletes the keyword", Source: vsCodeSource,
				only: func(s spot) bool { return s.word != "enum" }},
			{Host: codex, Outcome: Changed, How: "deletes the keyword", only: wordIs("not", "if", "then", "else"), Source: codexRun},
		},
	}, {
		Name: "root-type", What: "a schema whose `type` is not `object`",
		Fix: `give the schema "type": "object", and wrap any other value in a property`, Spared: []*Host{opencode},
		inTool: func(d *definition) []spot {
			if len(d.input.nodes) == 0 {
				return []spot{{node: &node{under: "inputSchema"}}}
			}
			notObject := func(n *node) []spot { return n.at(text(n.get("type")) != "object" && !isRedacted(n.raw)) }
			return append(d.input.atRoot(notObject), d.output.atRoot(notObject)...)
		},
		Effects: []Effect{
			{Host: typeScript, Outcome: ListRefused, Source: typeScriptSource},
			inputOnly,
			{Host: vsCode, Outcome: ContentLost, How: "offers the tool without arguments", Source: vsCodeSource,
				only: func(s spot) bool { return s.node.under == "inputSchema" }},
		},
	}, {
		Name: "boolean-property", What: "a top-level property whose schema is a bare `true` or `false`",
		Fix: "write {} for true, or better a type; in Go, give the field a type other than any", Spared: []*Host{opencode},
		inTool: func(d *definition) []spot {
			bare := func(n *node) []spot { return n.at(n.isRootProperty() && isBoolean(n.raw)) }
			return append(d.input.everywhere(bare), d.output.everywhere(bare)...)
		},
		Effects: []Effect{
			{Host: typeScript, Outcome: ListRefused, Source: typeScriptSource},
			{Host: claudeCode, Outcome: ListRefused, Source: Source{"modelcontextprotocol/inspector#1005", "2026-01", Certain}},
			inputOnly,
		},
	}, {
		Name: "no-properties", What: "an object without `properties` as the schema", Spread: Usual,
		Fix: `add "properties": {}`, Spared: []*Host{codex},
		inInput: func(n *node) []spot { return n.at(n.isRoot() && n.hasType("object") && n.get("properties") == "") },
		Effects: []Effect{{Host: openAI, Source: Source{"openai/openai-agents-python#449", "2025", Certain}}},
	}, {
		Name: "property-name", What: "a top-level property whose name is not 1 to 64 of `A-Z a-z 0-9 _ . -`",
		Fix: "rename the property, as filter_id for filter[id], and map it back in the tool",
		inInput: func(n *node) []spot {
			return n.at(n.isRootProperty() && (n.key == "" || len(n.key) > 64 || !madeOf(n.key, "_.-")))
		},
		Effects: []Effect{{Host: anthropic, Source: reported("beautyfree/appstore-connect-mcp#2")}},
	}, {
		Name: "output-draft-07", What: "an `outputSchema` that declares draft-07", Spread: Usual,
		Fix: "leave $schema out of the outputSchema, or declare 2020-12",
		inTool: func(d *definition) []spot {
			return d.output.atRoot(func(n *node) []spot { return n.at(strings.Contains(n.get("$schema"), "draft-07")) })
		},
		Effects: []Effect{{
			Host: claudeDesktop, Outcome: ToolDropped, How: "was reported to refuse each call of it, which may have been fixed since",
			Source: Source{"anthropics/claude-code#86142, #88882", "2026-08", Reported},
		}},
	}}
}

// keywordRules are about what a schema may have at any depth.
func keywordRules() []*Rule {
	invalid := reported("hyperdxio/hyperdx#2925, Dokploy/mcp#74, kintone/mcp-server#553")
	return []*Rule{{
		Name: "array-items", What: "an array without `items`",
		Fix:     `say what the array holds, as in "items": {"type": "string"}`,
		inInput: func(n *node) []spot { return n.at(n.hasType("array") && n.get("items") == "") },
		Effects: []Effect{
			{Host: openAI, Source: reported("mark3labs/mcphost#35, ruvnet/ruflo#1294")},
			{Host: vsCode, Source: vsCodeSource, only: func(s spot) bool { return seenByVSCode(s) && isString(s.node.get("type")) }},
			{Host: geminiParameters, Source: reported("anomalyco/opencode#5832")},
			{Host: codex, Outcome: Changed, How: "makes it an array of strings", Source: codexRun},
		},
	}, {
		Name: "tuple-items", What: "`items` as a list, the tuple of draft-07",
		Fix:     "use an object with named properties, or one schema for items with minItems and maxItems",
		inInput: func(n *node) []spot { return n.at(isArray(n.get("items"))) },
		Effects: []Effect{{Host: anthropic, Source: invalid}, {Host: codex, Outcome: ToolDropped, Source: codexRun}},
	}, {
		Name: "invalid-keyword", What: "a keyword with a value that neither draft-07 nor 2020-12 allows",
		Fix: "validate the schema against the 2020-12 metaschema: required is a list of names, and exclusiveMinimum a number",
		inInput: func(n *node) []spot {
			return n.where(func(k member) bool { return isInvalid(k) && !isRedacted(k.value) })
		},
		Effects: []Effect{
			{Host: anthropic, Source: invalid},
			{Host: vsCode, Source: vsCodeSource},
			{Host: codex, Outcome: ToolDropped, only: wordIs("required"), Source: codexRun},
		},
	}, {
		Name: "input-reference", What: "a `$ref` that does not resolve",
		Fix:     "put the definition under $defs in this same schema, or write it out in place",
		inTool:  func(d *definition) []spot { return d.input.danglingReferences() },
		Effects: []Effect{{Host: geminiAPI, Source: reported("google-gemini/gemini-cli#13326")}},
	}, {
		Name: "output-reference", What: "a `$ref` in the `outputSchema` that does not resolve",
		Fix: "put the definition under $defs in this same schema, or write it out in place", Spared: []*Host{geminiCLI, opencode},
		inTool:  func(d *definition) []spot { return d.output.danglingReferences() },
		Effects: []Effect{{Host: typeScript, Outcome: ListRefused, Source: reported("anomalyco/opencode, the workaround in catalog.ts")}},
	}}
}

// geminiRules are about the subset of OpenAPI that Gemini's parameters field takes.
func geminiRules() []*Rule {
	allowed := strings.Fields(`anyOf default description enum example format items maxItems maxLength maxProperties maximum minItems
		minLength minProperties minimum nullable pattern properties propertyOrdering required title type`)
	return []*Rule{{
		Name: "openapi-keyword", What: "keywords outside OpenAPI's subset", Spread: Universal,
		Fix: "if your users' host does not strip them, write references out in place, enum for const, and anyOf for oneOf",
		inInput: func(n *node) []spot {
			return n.where(func(k member) bool { return k.key != "$schema" && !slices.Contains(allowed, k.key) })
		},
		Effects: []Effect{{
			Host: geminiParameters, How: "fails the request unless the host strips them",
			Source: reported("google.golang.org/genai 1.84.0; hideya/langchain-mcp-tools-ts#36"),
		}},
	}, {
		Name: "type-list", What: "`type` as a list", Spread: Usual,
		Fix:     "name one type and leave the property out of required, or use anyOf",
		inInput: func(n *node) []spot { return n.at(isArray(n.get("type"))) },
		Effects: []Effect{
			{Host: geminiParameters, Source: reported("zed-industries/zed#44875")},
			{Host: geminiCLI, Outcome: Changed, How: "writes null as OpenAPI's `nullable`", only: isNullablePair, Source: geminiCLIRun},
		},
	}, {
		Name: "enum-not-string", What: "an `enum` with a value that is not a string",
		Fix: "make the values strings, or give bounds and name the values in the description",
		inInput: func(n *node) []spot {
			return n.at(slices.ContainsFunc(membersOf(n.get("enum")), func(m member) bool { return !isString(m.value) }))
		},
		Effects: []Effect{{Host: geminiParameters, Source: reported("chrisdoc/hevy-mcp#1161, microsoft/azure-devops-mcp#139")}},
	}}
}

func isNullablePair(s spot) bool {
	types := s.node.texts("type")
	return len(types) == 2 && slices.Contains(types, "null")
}

// ignoredRules are about what a host changes without a word.
func ignoredRules() []*Rule {
	constraints := strings.Fields(`pattern format default minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength
		maxLength minItems maxItems uniqueItems`)
	closes := []Effect{{Host: opencode, Outcome: Changed, How: "tells the model that no others are allowed", Source: opencodeRun}}
	return []*Rule{{
		Name: "boolean-schema", What: "a bare `true` or `false` as a schema",
		Fix: "write {} for true, or better a type",
		inInput: func(n *node) []spot {
			return n.at(isBoolean(n.raw) && slices.Contains([]string{"properties", "items", "anyOf", "oneOf", "allOf"}, n.under))
		},
		Effects: []Effect{{Host: codex, Outcome: Changed, How: "makes it a string", Source: codexRun}},
	}, {
		Name: "required-undefined", What: "a `required` name that is not among the `properties`",
		Fix: "define the property, or take it out of required", inInput: requiredButUndefined,
		Effects: []Effect{{Host: vsCode, Outcome: Changed, How: "makes it optional", only: seenByVSCode, Source: vsCodeSource}},
	}, {
		Name: "constraints", What: "constraints or defaults", Spread: Universal,
		Fix:     "say in the description what the model must know, and check it in the tool",
		inInput: func(n *node) []spot { return n.having(constraints...) },
		Effects: []Effect{
			{Host: codex, Outcome: Changed, How: "hides them from the model", Source: codexRun,
				only: func(s spot) bool { return s.word != "minItems" }},
			{Host: vsCode, Outcome: Changed, How: "hides them from GPT-4 models", Source: vsCodeSource,
				only: func(s spot) bool { return seenByVSCode(s) && !strings.HasPrefix(s.word, "exclusive") }},
		},
	}, {
		Name: "extra-properties", What: "a schema that allows arguments beyond the named ones",
		Fix: "put free-form arguments inside one named property of type object",
		inInput: func(n *node) []spot {
			// Some libraries write false as {"not":{}}.
			return n.at(n.isRoot() && !slices.Contains([]string{"", "false", `{"not":{}}`}, Compact(n.get("additionalProperties"))))
		},
		Effects: closes,
	}, {
		Name: "open-root", What: "a schema that does not forbid other arguments", Spread: Universal,
		Fix:     "this matters only if the tool takes arguments that it does not name",
		inInput: func(n *node) []spot { return n.at(n.isRoot() && n.get("additionalProperties") == "") },
		Effects: closes,
	}}
}

// seenByVSCode reports whether VS Code's walk comes to a spot. It does not look into $defs.
func seenByVSCode(s spot) bool {
	return s.node.reachedBy("properties", "items", "dependencies", "patternProperties", "additionalProperties",
		"anyOf", "allOf", "oneOf", "not", "if", "then", "else", "contains")
}

func requiredButUndefined(n *node) []spot {
	if text(n.get("type")) != "object" || !isObject(n.get("properties")) {
		return nil
	}
	defined := map[string]bool{}
	for _, m := range membersOf(n.get("properties")) {
		defined[m.key] = true
	}
	var spots []spot
	for _, name := range n.texts("required") {
		if !defined[name] {
			spots = append(spots, spot{node: n, word: name})
		}
	}
	return spots
}

// isRedacted reports whether a recording hides some of a value, whose form then proves nothing.
func isRedacted(raw string) bool { return strings.Contains(raw, "REDACTED") }

// isInvalid knows the keywords that both dialects have, and on whose values they agree.
func isInvalid(k member) bool {
	switch k.key {
	case "type":
		unknown := func(m member) bool {
			return !slices.Contains([]string{"object", "array", "string", "number", "integer", "boolean", "null"}, text(m.value))
		}
		if isArray(k.value) {
			return slices.ContainsFunc(membersOf(k.value), unknown)
		}
		return unknown(k)
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems":
		return !isNumber(k.value)
	case "required", "enum", "examples", "anyOf", "oneOf", "allOf":
		return !isArray(k.value)
	case "description", "title", "pattern", "format", "$ref":
		return !isString(k.value)
	case "properties":
		noSchema := func(m member) bool { return !isObject(m.value) && !isBoolean(m.value) }
		return !isObject(k.value) || slices.ContainsFunc(membersOf(k.value), noSchema)
	}
	return false
}
