package portability

import (
	"slices"
	"strings"
)

// strictRules hold only if a host sets strict on a tool. Each breach then fails the request.
func strictRules() []*Rule {
	byOpenAI := Effect{Host: openAI, Source: reported("developers.openai.com, Structured outputs, as quoted")}
	byAnthropic := Effect{Host: anthropic, Source: reported("platform.claude.com, Structured outputs, as quoted")}
	above := func(limit int, e Effect) []Effect {
		e.Over = limit
		return []Effect{e}
	}
	formats := strings.Fields("date-time time date duration email hostname ipv4 ipv6 uuid")
	beyondURI := byAnthropic
	beyondURI.only = func(s spot) bool { return s.word != "uri" }
	const describe = "take them out, say them in the description, and check them in the tool"
	const split = "split the tool, or let the model look values up with another"
	const fewer = "have the host mark only some of the tools as strict"
	rules := []*Rule{{
		Name: "strict-open-object", What: "an object that allows other properties",
		Fix: `give each object "additionalProperties": false`, Effects: []Effect{byOpenAI, byAnthropic},
		inInput: func(n *node) []spot { return n.at(n.hasType("object") && n.get("additionalProperties") != "false") },
	}, {
		Name: "strict-optional", What: "an optional property",
		Fix: "require each property, and let an optional one be null", Effects: []Effect{byOpenAI}, inInput: optionalProperties,
	}, {
		Name: "strict-condition", What: "a combination or a condition", Fix: describe, Effects: []Effect{byOpenAI},
		inInput: func(n *node) []spot {
			return n.having("allOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas")
		},
	}, {
		Name: "strict-bounds", What: "bounds or lengths", Fix: describe, Effects: []Effect{byAnthropic}, inInput: bounds,
	}, {
		Name: "strict-format", What: "a `format` that is not supported", Fix: "name the format in the description instead",
		Effects: []Effect{byOpenAI, beyondURI},
		inInput: func(n *node) []spot {
			format := text(n.get("format"))
			if format == "" || slices.Contains(formats, format) {
				return nil
			}
			return []spot{{node: n, word: format}}
		},
	}, {
		Name: "strict-enum", What: "an object or an array in an `enum`", Fix: "give each choice a name, and list the names",
		Effects: []Effect{byAnthropic},
		inInput: func(n *node) []spot {
			return n.at(slices.ContainsFunc(membersOf(n.get("enum")), func(m member) bool { return isObject(m.value) || isArray(m.value) }))
		},
	}, {
		Name: "strict-recursion", What: "a schema that contains itself", Fix: "write out a fixed number of levels",
		Effects: []Effect{byAnthropic}, inTool: func(d *definition) []spot { return d.input.recursion() },
	}, {
		Name: "strict-external-reference", What: "a `$ref` to another document", Fix: "copy the definition into $defs",
		Effects: []Effect{byAnthropic},
		inInput: func(n *node) []spot { return n.at(n.reference() != "" && !strings.HasPrefix(n.reference(), "#")) },
	}, {
		Name: "strict-depth", What: "deeply nested objects", Fix: "flatten the schema", Effects: above(10, byOpenAI),
		inInput: func(n *node) []spot { return sized(n, n.objectDepth(), "level") },
	}, {
		Name: "strict-properties", What: "many properties", Fix: split, Effects: above(5000, byOpenAI),
		inTool: total("name", func(n *node) int { return len(membersOf(n.get("properties"))) }),
	}, {
		Name: "strict-enum-values", What: "many `enum` values", Fix: split, Effects: above(1000, byOpenAI),
		inTool: total("value", func(n *node) int { return len(membersOf(n.get("enum"))) }),
	}, {
		Name: "strict-characters", What: "much text in names and values", Fix: split, Effects: above(120_000, byOpenAI),
		inTool: total("character", namesAndValues),
	}, {
		Name: "strict-tools", What: "more tools than may be strict in one request", Fix: fewer, Effects: above(20, byAnthropic),
		inList: sum("tool", func(*Tool) int { return 1 }),
	}, {
		Name: "strict-optionals", What: "many optional parameters", Fix: fewer, Effects: above(24, byAnthropic),
		inList: sum("parameter", func(t *Tool) int { return t.optional }),
	}, {
		Name: "strict-unions", What: "many parameters with unions", Fix: fewer, Effects: above(16, byAnthropic),
		inList: sum("parameter", func(t *Tool) int { return t.unions }),
	}}
	for _, rule := range rules {
		rule.Strict = true
	}
	return rules
}

func optionalProperties(n *node) []spot {
	required := map[string]bool{}
	for _, name := range n.texts("required") {
		required[name] = true
	}
	var spots []spot
	for _, child := range n.children {
		if child.under == "properties" && !required[child.key] {
			spots = append(spots, spot{node: child})
		}
	}
	return spots
}

func unionProperty(n *node) []spot {
	return n.at(n.under == "properties" && (n.get("anyOf") != "" || len(n.types()) > 1))
}

func bounds(n *node) []spot {
	return n.where(func(k member) bool {
		switch k.key {
		case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "maxItems":
			return true
		}
		return k.key == "minItems" && k.value != "0" && k.value != "1"
	})
}

// objectDepth counts the objects from the root down to a node that is one itself.
func (n *node) objectDepth() int {
	if !n.hasType("object") {
		return 0
	}
	depth := 1
	for ; !n.isRoot(); n = n.parent {
		if n.under == "properties" {
			depth++
		}
	}
	return depth
}

func namesAndValues(n *node) int {
	size := length(text(n.get("const")))
	if slices.Contains([]string{"properties", "$defs", "definitions"}, n.under) {
		size += length(n.key)
	}
	for _, value := range n.texts("enum") {
		size += length(value)
	}
	return size
}

// total adds something up over a tool's input schema.
func total(unit string, count func(*node) int) func(*definition) []spot {
	return func(d *definition) []spot {
		size := 0
		for _, n := range d.input.nodes {
			size += count(n)
		}
		return sized(nil, size, unit)
	}
}

// sum adds something up over a list.
func sum(unit string, count func(*Tool) int) func([]*Tool) []spot {
	return func(tools []*Tool) []spot {
		size := 0
		for _, t := range tools {
			size += count(t)
		}
		return sized(nil, size, unit)
	}
}
