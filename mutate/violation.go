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

type violationFinder struct {
	root     gjson.Result
	steps    int
	found    []violation
	followed map[reference]bool
}

// reference is a $ref, with the path of the value for which it was followed.
type reference struct{ pointer, path string }

// violations lists ways to make the value at a path of a message break a JSON Schema. It follows only the keywords that
// must all hold, since breaking one branch of an anyOf proves nothing.
func violations(schema, raw, path string) []violation {
	value := gjson.Parse(raw)
	if path != "" {
		value = value.Get(path)
	}
	f := violationFinder{root: gjson.Parse(schema), followed: map[reference]bool{}}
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
	for name, property := range schema.Get("properties").ForEach {
		if name.Str != "" {
			f.walk(property, members[name.Str], memberPath(path, name.Str))
		}
	}
}

// memberPath extends an sjson path by an object's key. The colon keeps a key of digits from being read as an index.
func memberPath(path, key string) string {
	return strings.TrimPrefix(path+".:"+gjson.Escape(key), ".")
}

// wrongType returns a value of a type that is not allowed, as like the real one as it can.
func wrongType(allowed, value gjson.Result) string {
	allows := func(name string) bool {
		return slices.ContainsFunc(allowed.Array(), func(t gjson.Result) bool { return t.Str == name })
	}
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
