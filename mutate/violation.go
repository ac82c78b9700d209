package mutate

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// A schema comes from the server, so the work that it can cause is bounded.
const (
	maxSchemaSteps = 2000
	maxItemsTried  = 3
	maxLengthMade  = 1 << 16
)

// violation is one edit that makes a value break its schema. An empty value removes it.
type violation struct{ form, path, value string }

// violationFinder walks a schema beside a value. A seed picks by position, so the order of what it finds must not change.
type violationFinder struct {
	root     gjson.Result
	protocol bool // the schema is the protocol's own, not a tool's
	steps    int
	found    []violation
	followed map[reference]bool
}

// reference is a $ref, with the path of the value for which it was followed.
type reference struct{ pointer, path string }

// toolViolations lists ways to make the value at a path of a message break a tool's schema. It follows only the keywords
// that must all hold, since breaking one branch of an anyOf proves nothing.
func toolViolations(schema, raw, path string) []violation {
	f := violationFinder{root: gjson.Parse(schema)}
	return f.find(raw, path)
}

// protocolViolations does the same for a schema of the protocol. The type of the value itself is left to the envelope.
func protocolViolations(schema, raw, path string) []violation {
	f := violationFinder{root: gjson.Parse(schema), protocol: true}
	return slices.DeleteFunc(f.find(raw, path), func(v violation) bool { return v.path == path })
}

func (f *violationFinder) find(raw, path string) []violation {
	value := gjson.Parse(raw)
	if path != "" {
		value = value.Get(path)
	}
	f.followed = map[reference]bool{}
	f.walk(f.root, value, path)
	return f.found
}

func (f *violationFinder) walk(schema, value gjson.Result, path string) {
	f.steps++
	if f.steps > maxSchemaSteps || !schema.IsObject() || !value.Exists() {
		return
	}
	pointer, local := strings.CutPrefix(schema.Get("$ref").Str, "#/")
	if ref := (reference{pointer, path}); local && !f.followed[ref] {
		f.followed[ref] = true
		f.walk(f.root.Get(strings.ReplaceAll(pointer, "/", ".")), value, path)
	}
	for _, part := range schema.Get("allOf").Array() {
		f.walk(part, value, path)
	}
	if wrong := wrongType(schema.Get("type"), value); wrong != "" {
		f.found = append(f.found, violation{"type", path, wrong})
	}
	for _, outside := range outOfBounds(schema, value) {
		f.found = append(f.found, violation{"boundary", path, outside})
	}
	if value.IsArray() && !schema.Get("prefixItems").Exists() {
		for i := range maxItemsTried {
			f.walk(schema.Get("items"), value.Get(strconv.Itoa(i)), path+"."+strconv.Itoa(i))
		}
	}
	if !value.IsObject() {
		return
	}
	members := value.Map()
	for _, name := range schema.Get("required").Array() {
		if members[name.Str].Exists() && name.Str != "" {
			f.found = append(f.found, violation{"missing", memberPath(path, name.Str), ""})
		}
	}
	for _, p := range f.properties(schema, value) {
		if p.name != "" {
			f.walk(p.schema, members[p.name], memberPath(path, p.name))
		}
	}
}

// property is the schema of one member of an object.
type property struct {
	name   string
	schema gjson.Result
}

// properties lists those that an object must fit. A tool's come in the order written. Of the protocol's, the required ones
// come first, and those that only this type of object has come last.
func (f *violationFinder) properties(schema, object gjson.Result) []property {
	all := propertiesOf(schema)
	if !f.protocol {
		return all
	}
	var required, optional []property
	for _, p := range all {
		if listsText(schema.Get("required"), p.name) {
			required = append(required, p)
		} else {
			optional = append(optional, p)
		}
	}
	particular := slices.DeleteFunc(propertiesOf(branchFor(schema, object)), func(p property) bool {
		return slices.ContainsFunc(all, func(common property) bool { return common.name == p.name })
	})
	return slices.Concat(required, optional, particular)
}

func propertiesOf(schema gjson.Result) []property {
	var list []property
	for name, member := range schema.Get("properties").ForEach {
		list = append(list, property{name.Str, member})
	}
	return list
}

// branchFor returns the branch of an anyOf that an object's "type" selects, if it selects exactly one.
func branchFor(schema, object gjson.Result) gjson.Result {
	branches := slices.DeleteFunc(schema.Get("anyOf").Array(), func(branch gjson.Result) bool {
		tags := branch.Get("properties.type.enum")
		return tags.Exists() && !listsText(tags, object.Get("type").Str)
	})
	if len(branches) != 1 {
		return gjson.Result{}
	}
	return branches[0]
}

// listsText reports whether a value is the given string, or an array that has it.
func listsText(list gjson.Result, text string) bool {
	return slices.ContainsFunc(list.Array(), func(item gjson.Result) bool { return item.Str == text })
}

// memberPath extends an sjson path by an object's key. The colon keeps a key of digits from being read as an index.
func memberPath(path, key string) string {
	return strings.TrimPrefix(path+".:"+gjson.Escape(key), ".")
}

// wrongType returns a value of a type that is not allowed, as like the real one as it can.
func wrongType(allowed, value gjson.Result) string {
	allows := func(name string) bool { return listsText(allowed, name) }
	switch {
	case !allowed.Exists():
		return ""
	case !allows("string"):
		return wire.Quote(human.Clip(value.Raw, 40))
	case !allows("number") && !allows("integer"):
		return "42"
	case !allows("array"):
		return "[]"
	}
	return ""
}

func outOfBounds(schema, value gjson.Result) []string {
	var outside []string
	bound := func(keyword string, step, most float64, render func(n float64) string) {
		if limit := schema.Get(keyword); limit.Type == gjson.Number && math.Abs(limit.Num) <= most {
			if text := render(limit.Num + step); text != "" {
				outside = append(outside, text)
			}
		}
	}
	switch {
	case value.Type == gjson.Number:
		number := func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
		bound("minimum", -1, 1<<53-1, number)
		bound("maximum", +1, 1<<53-1, number)
		bound("exclusiveMinimum", 0, 1<<53, number)
		bound("exclusiveMaximum", 0, 1<<53, number)
	case value.Type == gjson.String:
		text := func(n float64) string { return repeated(`"`, "x", "", `"`, n) }
		bound("minLength", -1, maxLengthMade, text)
		bound("maxLength", +1, maxLengthMade, text)
	case value.IsArray() && value.Get("0").Exists():
		item := value.Get("0").Raw
		list := func(n float64) string { return repeated("[", item, ",", "]", n) }
		bound("minItems", -1, float64(maxLengthMade/len(item)), list)
		bound("maxItems", +1, float64(maxLengthMade/len(item)), list)
	}
	const unlisted = `"none-of-these"`
	if choices := schema.Get("enum").Raw + schema.Get("const").Raw; choices != "" && !strings.Contains(choices, unlisted) {
		outside = append(outside, unlisted)
	}
	return outside
}

func repeated(open, item, separator, end string, n float64) string {
	if n < 0 {
		return ""
	}
	return open + strings.Join(slices.Repeat([]string{item}, int(n)), separator) + end
}
