package invariant

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var schemaChanged = &Check{
	ID: "host.schema-changed", Severity: wire.Warning, Basis: wire.Practice, Side: wire.Client,
	Rule: "An agent keeps a tool's parameters: their names, types, choices and which are required. Dropping only descriptions, " +
		"bounds, other keywords or nested properties is advice.",
	Except: "Added keywords and optional properties; `$schema` and `title`; inlined references; the nullable types of strict modes.",
	Hint:   "have the agent pass inputSchema on as it is; a server can repeat in the description what a host leaves out",
}

// hintKeywords tell a model which values to give, but a call can be made without them.
var hintKeywords = strings.Fields("description default format pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf " +
	"minLength maxLength minItems maxItems uniqueItems minProperties maxProperties patternProperties propertyNames prefixItems " +
	"contains dependentRequired not if allOf items")

// schemaDifference is what a model is not shown of a tool's definition.
type schemaDifference struct {
	harm    string   // the first change that makes the model's calls wrong
	dropped []string // the keywords that are left out or changed, each named once

	listedRoot, offeredRoot string
	followed                map[string]bool // the server's references, each of which is compared once
}

func (a *agent) judgeDefinition(t *tool, offered wire.OfferedTool) {
	offered.Schema = cmp.Or(offered.Schema, "{}")
	if wire.Scan(offered.Schema, nil) != nil || strings.Contains(t.raw+offered.Schema+offered.Description, redacted) {
		a.checker.noteNotTested(wire.NotTested{What: "how the model is offered " + short(t.name), Why: "part of its definition is masked or unreadable"})
		return
	}
	d := schemaDifference{listedRoot: t.input.raw, offeredRoot: strings.TrimSpace(offered.Schema), followed: map[string]bool{}}
	if !strings.Contains(offered.Description, strings.TrimSpace(text(dig(t.raw, "description")))) {
		d.drop("the tool's description")
	}
	d.compare(d.listedRoot, d.offeredRoot, "", 0)
	switch st := a.storyOf(nil); {
	case d.harm != "":
		a.report(st, violation{check: schemaChanged, cause: t.name}, "the agent offered %s to the model with %s", short(t.name), d.harm)
	case len(d.dropped) > 0:
		dropped := strings.Join(d.dropped, ", ")
		a.report(st, violation{check: schemaChanged, severity: wire.Advice, cause: dropped},
			"the agent offered %s to the model with these left out or changed: %s", short(t.name), dropped)
	}
}

func (d *schemaDifference) drop(keyword string) {
	if !slices.Contains(d.dropped, keyword) {
		d.dropped = append(d.dropped, keyword)
	}
}

// compare takes the server's schema and the agent's for the value at a path.
func (d *schemaDifference) compare(listedRaw, offeredRaw, path string, depth int) {
	listed, offered := unwrap(listedRaw, d.listedRoot), unwrap(offeredRaw, d.offeredRoot)
	if !isObject(listedRaw) || depth > maxJSONDepth || listed.unknown != "" || d.followed[listed.reference] {
		return
	}
	if listed.reference != "" {
		d.followed[listed.reference] = true
	}
	switch {
	case strings.HasPrefix(offered.unknown, "#/"):
		d.harm = cmp.Or(d.harm, "a reference to "+short(offered.unknown)+", but without that definition")
	case offered.unknown == "":
		d.compareKeywords(listed.keywords, offered.keywords, path, depth)
	}
}

func (d *schemaDifference) compareKeywords(listed, offered members, path string, depth int) {
	listedUnion := cmp.Or(listed.get("anyOf"), listed.get("oneOf"))
	offeredUnion := cmp.Or(offered.get("anyOf"), offered.get("oneOf"))
	switch {
	case listedUnion == "" && offeredUnion != "":
		return // a list of types, or a nullable one, has been spelt as a union
	case listedUnion != "" && offeredUnion == "" && !strings.Contains(typesOf(offered), " or "):
		d.drop("a union")
	}
	for _, keyword := range hintKeywords {
		if value := listed.get(keyword); value != "" && !keepsKeyword(value, offered.get(keyword)) {
			d.drop(keyword)
		}
	}
	if extra := listed.get("additionalProperties"); extra != "" && extra != "false" && offered.get("additionalProperties") == "false" {
		d.drop("additionalProperties")
	}
	d.compareValues(listed, offered, cmp.Or(path, "the arguments"), depth)
	d.compareProperties(listed, offered, path, depth)
	if items := offered.get("items"); items != "" {
		d.compare(listed.get("items"), items, path+"[]", depth+1)
	}
}

func keepsKeyword(listed, offered string) bool {
	if isString(listed) {
		return strings.Contains(text(offered), strings.TrimSpace(text(listed)))
	}
	before, isNumber := number(listed)
	after, _ := number(offered)
	return offered != "" && (!isNumber || before == after) || listed == "null"
}

// compareValues compares the types and the choices of two schemas.
func (d *schemaDifference) compareValues(listed, offered members, name string, depth int) {
	before, after := typesOf(listed), typesOf(offered)
	switch {
	case before == "" || before == after:
	case after == "" && depth == 0: // the arguments are an object in any case
	case after == "", before == "integer" && after == "number", strings.Contains(before, after):
		d.drop("type")
	default:
		d.harm = cmp.Or(d.harm, short(name)+" as "+short(after)+", where the server has "+short(before))
	}
	choices, offeredChoices := choicesOf(listed), choicesOf(offered)
	switch {
	case choices == "" || choices == offeredChoices:
	case offeredChoices == "" && depth == 1 && listed.get("enum") != "" && !namesAll(offered.text("description"), listed.get("enum")):
		d.harm = cmp.Or(d.harm, "no choices for "+short(name)+", where the server has "+quote(choices))
	case offeredChoices == "":
		d.drop("enum")
	default:
		d.harm = cmp.Or(d.harm, "the choices "+quote(offeredChoices)+" for "+short(name)+", where the server has "+quote(choices))
	}
}

// namesAll reports whether a description has each of the choices.
func namesAll(description, choices string) bool {
	return !slices.ContainsFunc(scalarsOf(choices), func(choice string) bool { return !strings.Contains(description, choice) })
}

func (d *schemaDifference) compareProperties(listed, offered members, path string, depth int) {
	offeredProperties := members(nil).read(offered.get("properties"))
	required, offeredRequired := scalarsOf(listed.get("required")), scalarsOf(offered.get("required"))
	properties := members(nil).read(listed.get("properties"))
	if slices.ContainsFunc(offeredRequired, func(name string) bool { return properties.get(name) == "" && !slices.Contains(required, name) }) {
		d.drop("required")
	}
	isStrict := offered.get("additionalProperties") == "false" && len(offeredRequired) == len(offeredProperties)
	for _, property := range properties[:min(len(properties), maxAgentTools)] {
		name := strings.TrimPrefix(path+"."+property.key, ".")
		offeredProperty := offeredProperties.get(property.key)
		isRequired, staysRequired := slices.Contains(required, property.key), slices.Contains(offeredRequired, property.key)
		switch {
		case offeredProperty == "" && depth == 0:
			d.harm = cmp.Or(d.harm, "no parameter "+short(name)+", which the server has")
		case offeredProperty == "":
			d.drop("nested properties")
		case isRequired && !staysRequired && depth == 0:
			d.harm = cmp.Or(d.harm, short(name)+" as optional, where the server requires it")
		case isRequired == staysRequired, strings.Contains(offeredProperty, `"null`): // also "nullable"
		case staysRequired && depth == 0 && !isStrict:
			d.harm = cmp.Or(d.harm, short(name)+" as required, where the server has it as optional")
		default:
			d.drop("required")
		}
		if offeredProperty != "" {
			d.compare(property.value, offeredProperty, name, depth+1)
		}
	}
}

// typesOf spells a schema's types. Gemini's API has them in upper case.
func typesOf(schema members) string {
	return strings.Join(scalarsOf(strings.ToLower(strings.ReplaceAll(schema.get("type"), `"null"`, "null"))), " or ")
}

func choicesOf(schema members) string {
	return strings.Join(scalarsOf(cmp.Or(schema.get("enum"), schema.get("const"))), ", ")
}

// scalarsOf returns a plain value, or those of a list, as sorted text. It leaves out null, which strict modes add.
func scalarsOf(raw string) []string {
	elements := members{{value: raw}}
	if isArray(raw) {
		elements = members(nil).read(raw)
	}
	var values []string
	for _, element := range elements {
		if isSet(element.value) && !isObject(element.value) && !isArray(element.value) {
			values = append(values, cmp.Or(text(element.value), element.value))
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}
