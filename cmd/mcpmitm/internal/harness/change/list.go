package change

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// pair matches entries by their keys. Those that are left were renamed if all else is the same, or a resource's name is.
func (l List) pair(olds, news []jsondiff.Member) (partners []int, added []jsondiff.Member) {
	equal := func(entry jsondiff.Member) string { return entry.Value }
	sameName := func(entry jsondiff.Member) string { return gjson.Get(entry.Value, "name").Str }
	sameRest := func(entry jsondiff.Member) string {
		return when(gjson.Get(entry.Value, "description").Str != "", jsondiff.Canonical(entry.Value, jsondiff.Paths{{l.Key}}))
	}
	return Pair(olds, news, equal, l.KeyOf, sameName, sameRest)
}

func (p *pass) compareLists(list List, old, now string) []Change {
	path := "result." + list.Member
	rest := *p
	rest.ignore, rest.lenient = slices.Concat(p.ignore, jsondiff.Paths{{"result", list.Member}}), true
	a, b := `{"result":`+old+`}`, `{"result":`+now+`}`
	rest.compareValues(a, b)
	changes := rest.finish(rest.leaves("", a, b, rest.ignore))
	inList, ignored := p.ignore.At(path)
	if ignored {
		return changes
	}
	olds, news := list.Entries(old), list.Entries(now)
	partners, added := list.pair(olds, news)
	for i, entry := range olds {
		value := ""
		if partners[i] >= 0 {
			value = news[partners[i]].Value
		}
		changes = append(changes, p.compareEntries(list, inList, entry, entry.Value, value)...)
	}
	for _, entry := range added {
		changes = append(changes, p.compareEntries(list, inList, entry, "", entry.Value)...)
	}
	if isReordered(partners) && !p.options.Shape {
		d := jsondiff.Difference{Path: path, Old: list.keys(olds), New: list.keys(news)}
		changes = append(changes, Change{Difference: d, Kind: Reordered, Message: "the " + list.Noun + "s are listed in another order"})
	}
	return changes
}

func (l List) keys(entries []jsondiff.Member) string {
	var keys []string
	for _, entry := range entries {
		keys = append(keys, wire.Quote(l.KeyOf(entry)))
	}
	return "[" + strings.Join(keys, ",") + "]"
}

// compareEntries compares two definitions, of which one may be absent. The entry gives their place and their name.
func (p *pass) compareEntries(list List, inList jsondiff.Paths, entry jsondiff.Member, old, now string) []Change {
	name := list.KeyOf(entry)
	byIndex, indexIgnored := inList.Under(entry.Key)
	byName, nameIgnored := inList.Under(name)
	byTool, toolIgnored := p.options.Ignore.within[name].Under("result")
	if old == now || indexIgnored || nameIgnored || toolIgnored || p.options.Ignore.Covers(name) {
		return nil
	}
	path := "result." + list.Member + "." + entry.Key
	e := &pass{Comparer: p.Comparer, subject: list.Noun + " " + name, ignore: slices.Concat(byIndex, byName, byTool)}
	switch d := (jsondiff.Difference{Path: path, Old: old, New: now}); {
	case old == "":
		e.harmless(Added, d, e.subject+" is new")
	case now == "":
		e.breaking(Removed, d, e.subject+" was removed")
	default:
		e.compareDefinitions(list, path, old, now)
	}
	var leaves []jsondiff.Difference
	if old != "" && now != "" || !p.options.Shape {
		leaves = e.leaves(path, old, now, e.ignore)
	}
	changes := e.finish(leaves)
	for i := range changes {
		changes[i].Name = name
	}
	return changes
}

func (p *pass) compareDefinitions(list List, path, old, now string) {
	old, now = jsondiff.Canonical(old, p.ignore), jsondiff.Canonical(now, p.ignore)
	member := func(key string) jsondiff.Difference {
		return jsondiff.Difference{Path: path + "." + key, Old: gjson.Get(old, key).Raw, New: gjson.Get(now, key).Raw}
	}
	p.compareSchemas(member("inputSchema"), input)
	p.compareSchemas(member("outputSchema"), output)
	p.compareArguments(member("arguments"))
	apart := jsondiff.Paths{{"inputSchema"}, {"outputSchema"}, {"arguments"}}
	for _, d := range jsondiff.Diff(old, now, jsondiff.Options{Ignore: apart}) {
		field := d.Path
		d.Path = path + "." + field
		support := field == "execution" || field == "execution.taskSupport"
		switch {
		case p.isExcused(d, nil):
		case field == list.Key:
			p.breaking(Renamed, d, p.subject+" was renamed to "+textOf(d.New))
		case field == "mimeType" && d.Old != "" && d.New != "":
			p.breaking(Retyped, d, p.subject+" is now "+textOf(d.New)+", no longer "+textOf(d.Old))
		case support && strings.Contains(d.New, `"required"`):
			p.breaking(Required, d, p.subject+" can now be called only as a task")
		case support && allowsTasks(d.Old) && !allowsTasks(d.New):
			p.breaking(Removed, d, p.subject+" can no longer be called as a task")
		case field == "description", field == "title", field == "name":
			p.harmless(Description, d, p.subject+" has another "+field)
		case field == "annotations":
			p.harmless(Hint, d, p.subject+" has other hints")
		case strings.HasPrefix(field, "annotations."):
			p.harmless(Hint, d, p.subject+" has another value for the hint "+strings.TrimPrefix(field, "annotations."))
		default:
			p.harmless(Value, d, p.subject+" has another "+field)
		}
	}
}

func allowsTasks(raw string) bool {
	return strings.Contains(raw, `"optional"`) || strings.Contains(raw, `"required"`)
}

// compareArguments compares the arguments of two prompts.
func (p *pass) compareArguments(d jsondiff.Difference) {
	olds, news := jsondiff.Members(d.Old), jsondiff.Members(d.New)
	nameOf := func(m jsondiff.Member) string { return gjson.Get(m.Value, "name").Str }
	isRequired := func(raw string) bool { return gjson.Get(raw, "required").Bool() }
	partners, added := Pair(olds, news, nameOf)
	for i, m := range olds {
		one := jsondiff.Difference{Path: jsondiff.Join(d.Path, m.Key), Old: m.Value}
		if partners[i] >= 0 {
			one.New = news[partners[i]].Value
		}
		switch {
		case one.Old == one.New:
		case one.New == "":
			p.breaking(Removed, one, p.subject+" no longer has the argument "+nameOf(m))
		case isRequired(one.New) && !isRequired(one.Old):
			p.breaking(Required, one, p.subject+" now requires the argument "+nameOf(m))
		case isRequired(one.Old) && !isRequired(one.New):
			p.harmless(Widened, one, p.subject+" no longer requires the argument "+nameOf(m))
		default:
			p.harmless(Description, one, p.subject+" describes the argument "+nameOf(m)+" differently")
		}
	}
	for _, m := range added {
		one := jsondiff.Difference{Path: jsondiff.Join(d.Path, m.Key), New: m.Value}
		if isRequired(m.Value) {
			p.breaking(Required, one, p.subject+" now requires the argument "+nameOf(m))
		} else {
			p.harmless(Added, one, p.subject+" has the new optional argument "+nameOf(m))
		}
	}
}

// compareSchemas lists what breaks, and then the rest of what differs.
func (p *pass) compareSchemas(d jsondiff.Difference, role role) {
	switch {
	case d.Old == d.New:
		return
	case role == output && d.Old == "":
		p.harmless(Added, d, p.subject+" now has an output schema")
		return
	case role == output && d.New == "":
		p.breaking(Removed, d, p.subject+" no longer has an output schema")
		return
	}
	old, now := cmp.Or(d.Old, "{}"), cmp.Or(d.New, "{}")
	problems := breaches(old, now, role)
	for _, c := range problems {
		c.Path, c.Message = strings.TrimSuffix(d.Path+"."+c.Path, "."), p.subject+" "+c.Message
		p.breaking(c.Kind, c.Difference, c.Message)
	}
	for _, leaf := range jsondiff.Diff(old, now, jsondiff.Options{}) {
		field, keyword := readSchemaPath(leaf.Path)
		leaf.Path = d.Path + "." + leaf.Path
		switch {
		case p.isExcused(leaf, nil):
		case slices.Contains([]string{"description", "title", "default", "examples", "deprecated"}, keyword):
			p.harmless(Description, leaf, p.subject+" has another "+keyword+" for "+role.name(field))
		case keyword == "" && leaf.Old == "" && !slices.ContainsFunc(problems, func(c problem) bool { return c.field == field }):
			p.harmless(Added, leaf, p.subject+" now also has "+role.name(field))
		case len(problems) == 0:
			p.harmless(Widened, leaf, p.subject+" has another schema for "+role.name(field)+", which breaks no caller")
		}
	}
}

// readSchemaPath returns the field that a place in a schema is about, and the keyword there. That is "" for the whole field.
func readSchemaPath(path string) (field, keyword string) {
	keys := strings.Split(strings.ReplaceAll(path, `\.`, "\x00"), ".")
	for i := 0; i < len(keys); i++ {
		switch keyword = keys[i]; {
		case i+1 < len(keys) && (keyword == "properties" || keyword == "$defs" || keyword == "definitions"):
			i++
			field = strings.TrimPrefix(field+"."+strings.ReplaceAll(keys[i], "\x00", "."), ".")
			keyword = when(keyword != "properties", keyword)
		case keyword == "items":
			field += "[]"
		case slices.Contains([]string{"default", "examples", "enum", "const"}, keyword):
			return field, keyword
		}
	}
	return field, keyword
}
