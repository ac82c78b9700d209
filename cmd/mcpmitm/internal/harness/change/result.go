package change

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// inText is the type of a string that holds a JSON object or array.
const inText = "JSON in text"

// embedded returns the object or array that a raw JSON string holds as its text, or "".
func embedded(raw string) string {
	if !strings.HasPrefix(raw, `"`) || !strings.ContainsAny(raw, "{[") {
		return ""
	}
	text := strings.TrimSpace(wire.Unquote(raw))
	if text == "" || text[0] != '{' && text[0] != '[' || wire.Scan(text, nil) != nil {
		return ""
	}
	return text
}

func typeOf(raw string) string {
	if embedded(raw) != "" {
		return inText
	}
	return jsondiff.TypeOf(raw)
}

// outline is the fields and types of the new answer, with all elements of an array taken together. It tells a field that is
// gone from one that only some rows have.
type outline struct {
	types   map[string]bool
	members map[string]*outline // under "" for the elements of an array, and for what a text holds
	told    bool                // a breaking change here has been listed, and the other rows need not repeat it
}

func (o *outline) member(key string) *outline {
	if o.members == nil {
		o.members = map[string]*outline{}
	}
	if o.members[key] == nil {
		o.members[key] = &outline{types: map[string]bool{}}
	}
	return o.members[key]
}

func (o *outline) add(raw string) {
	kind := typeOf(raw)
	o.types[kind] = true
	if kind == inText {
		o.member("").add(embedded(raw))
	}
	for _, m := range jsondiff.Members(raw) {
		if kind == "array" {
			m.Key = ""
		}
		o.member(m.Key).add(m.Value)
	}
}

// place is where a comparison of two values stands.
type place struct {
	path    string
	field   string // as a person would name it, such as items[].sku
	ignore  jsondiff.Paths
	outline *outline
	inData  bool // it is in the tool's own data, where no key has a meaning in the protocol
	lenient bool
}

// incidental are the members of a result that come and go with the revision, or that mean the same when absent.
var incidental = []string{"_meta", "annotations", "isError", "resultType", "ttlMs", "cacheScope", "nextCursor", "description"}

func (at place) member(key string) (next place, ignored bool) {
	next = at
	next.ignore, ignored = at.ignore.Under(key)
	next.path, next.outline = jsondiff.Join(at.path, key), at.outline.member(key)
	if at.path != "" {
		next.field = strings.TrimPrefix(at.field+"."+key, ".")
	}
	next.lenient = at.lenient || !at.inData && slices.Contains(incidental, key)
	next.inData = at.inData || key == "structuredContent"
	return next, ignored
}

func (at place) element(index string) (next place, ignored bool) {
	next = at
	next.ignore, ignored = at.ignore.Under(index)
	next.path, next.field, next.outline = jsondiff.Join(at.path, index), at.field+"[]", at.outline.member("")
	return next, ignored
}

func (at place) name() string {
	if at.field == "" {
		return "its answer"
	}
	return "the field " + at.field
}

func (p *pass) compareValues(old, now string) {
	if old == now {
		return
	}
	whole := &outline{types: map[string]bool{}}
	whole.add(now)
	p.walk(place{ignore: p.ignore, outline: whole, lenient: p.lenient}, old, now)
}

func (p *pass) walk(at place, old, now string) {
	if old == now {
		return
	}
	d := jsondiff.Difference{Path: at.path, Old: old, New: now}
	switch was, is := typeOf(old), typeOf(now); {
	case was == "object" && is == was:
		p.walkObjects(at, old, now)
	case was == "array" && is == was:
		p.walkArrays(at, old, now)
	case was == inText && is == was:
		at.outline, at.field, at.inData = at.outline.member(""), "", true
		p.walk(at, embedded(old), embedded(now))
	case old == "":
		p.harmless(Added, d, p.subject+" now also returns "+at.name())
	case jsondiff.Canonical(old, nil) == jsondiff.Canonical(now, nil), p.isExcused(d, nil):
	case now == "" && (at.lenient || len(at.outline.types) > 0):
		p.harmless(Value, d, p.subject+" leaves out "+at.name())
	case now == "":
		p.breakOnce(at, Removed, d, p.subject+" no longer returns "+at.name())
	case at.outline.types[was] || at.lenient || was == "null" || was == "string" && is == inText:
		p.harmless(Value, d, p.subject+" returns another value in "+at.name())
		if was == is && varies(lastKey(at.path), old, now) {
			p.found[len(p.found)-1].Ignore = []string{strings.TrimPrefix(p.tool+":"+at.path, ":")}
		}
	default:
		p.breakOnce(at, Retyped, d, p.subject+" returns "+at.name()+" as "+aType(is)+", no longer as "+aType(was))
	}
}

func (p *pass) breakOnce(at place, kind Kind, d jsondiff.Difference, message string) {
	if !at.outline.told || p.options.Exact {
		p.breaking(kind, d, message)
	}
	at.outline.told = true
}

func (p *pass) walkObjects(at place, old, now string) {
	olds, news := jsondiff.Members(old), jsondiff.Members(now)
	sameKey := func(m jsondiff.Member) string { return m.Key }
	// An object may be keyed by ids or times, which are values and no fields.
	generatedKey := func(m jsondiff.Member) string { return when(at.inData && isGeneratedKey(m.Key), "generated") }
	partners, added := Pair(olds, news, sameKey, generatedKey)
	for i, m := range olds {
		next, ignored := at.member(m.Key)
		if ignored {
			continue
		}
		value := ""
		if partners[i] >= 0 {
			other := news[partners[i]]
			value, next.outline = other.Value, at.outline.member(other.Key)
		}
		next.lenient = next.lenient || value == "" && generatedKey(m) != ""
		p.walk(next, m.Value, value)
	}
	for _, m := range added {
		if next, ignored := at.member(m.Key); !ignored {
			p.walk(next, "", m.Value)
		}
	}
}

func (p *pass) walkArrays(at place, old, now string) {
	olds, news := jsondiff.Members(old), jsondiff.Members(now)
	equal := func(m jsondiff.Member) string { return jsondiff.Canonical(m.Value, nil) }
	sameMember := func(key string) func(jsondiff.Member) string {
		return func(m jsondiff.Member) string { return when(m.Value[0] == '{', gjson.Get(m.Value, key).Raw) }
	}
	sameType := func(m jsondiff.Member) string {
		return typeOf(m.Value) + typeOf(gjson.Get(m.Value, "text").Raw) + sameMember("type")(m)
	}
	inTurn := func(jsondiff.Member) string { return "any" }
	partners, added := Pair(olds, news, equal, sameMember("id"), sameMember("uri"), sameMember("name"), sameType, inTurn)
	if isReordered(partners) {
		p.harmless(Reordered, jsondiff.Difference{Path: at.path, Old: old, New: now}, p.subject+" returns "+at.name()+" in another order")
	}
	blocks := map[string]bool{}
	for _, m := range news {
		blocks[sameMember("type")(m)] = true
	}
	for i, m := range olds {
		next, ignored := at.element(m.Key)
		gone := jsondiff.Difference{Path: next.path, Old: m.Value}
		switch block := sameMember("type")(m); {
		case ignored:
		case partners[i] >= 0:
			p.walk(next, m.Value, news[partners[i]].Value)
		case !at.lenient && !blocks[block] && slices.Contains([]string{"result.content", "result.contents", "result.messages"}, at.path):
			p.breakOnce(next, Removed, gone, p.subject+" no longer returns any "+strings.TrimSpace(strings.Trim(block, `"`)+" "+at.field))
		default:
			p.harmless(Value, gone, p.subject+" returns fewer items in "+at.name())
		}
	}
	for _, m := range added {
		if next, ignored := at.element(m.Key); !ignored {
			p.harmless(Added, jsondiff.Difference{Path: next.path, New: m.Value}, p.subject+" returns more items in "+at.name())
		}
	}
}

func isReordered(partners []int) bool {
	return !slices.IsSorted(slices.DeleteFunc(slices.Clone(partners), func(j int) bool { return j < 0 }))
}

// when returns text if the condition holds, or else "".
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// aType returns a type's name as a sentence has it.
func aType(name string) string {
	switch name {
	case "null", inText:
		return name
	case "object", "array", "integer":
		return "an " + name
	}
	return "a " + name
}
