package generate

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// Case is a value made to be awkward.
type Case struct {
	Value any
	Path  Path   // of the place that was changed; empty also if there are several
	Was   any    // what was there before, or Removed
	Note  string // what is there now
	Rule  string // the keyword that the change is meant to break, if any. Only a validator can say that it does.
}

// variant is something awkward to put at a site.
type variant struct {
	value any // or a func() any, for one that is costly to make
	step  any // if not nil, the value goes into this member of the site
	note  string
	rule  string
	once  bool // too costly to repeat
	edge  bool // likely to be valid and to matter, so worth trying at many sites at once
}

// Aggressive returns a valid value with awkward changes. Successive calls work through every variant at every site, the
// most fruitful first, and every third changes many sites at once so that a large schema is covered early.
func (g *Generator) Aggressive() Case {
	value := g.valid()
	return g.change(value, slices.Clone(g.sites))
}

// Mutate is Aggressive for a given value, such as the arguments of a real call.
func (g *Generator) Mutate(value any) Case {
	g.beginValue()
	g.noteSites([]any{g.root}, value, nil, "recorded")
	return g.change(value, slices.Clone(g.sites))
}

// noteSites notes the sites of a value that was not made here.
func (g *Generator) noteSites(schemas []any, value any, path Path, key string) {
	g.budget--
	if g.budget < 0 {
		return
	}
	s := g.resolve(schemas, path)
	if kind := kindOf(value); kind != "integer" || s.kind != "number" {
		s.kind = kind
	}
	for _, name := range sortedKeys(fields(value)) {
		g.noteSites(s.property(name), fields(value)[name], path.Child(name), key+"/"+name)
	}
	for i, item := range list(value) {
		g.noteSites(s.item(i), item, path.Child(i), key+"/0")
	}
	g.sites = append(g.sites, site{path: path, key: key + s.branches + s.kind, shape: s, value: value})
}

func (g *Generator) change(value any, sites []site) Case {
	if len(sites) == 0 {
		return Case{Value: value}
	}
	g.changes++
	if g.changes%3 == 0 {
		if c, ok := g.changeMany(value, sites); ok {
			return c
		}
	}
	g.rand.Shuffle(len(sites), func(i, j int) { sites[i], sites[j] = sites[j], sites[i] })
	at := slices.MinFunc(sites, func(a, b site) int { return cmp.Compare(g.turns(a), g.turns(b)) })
	variants := g.variants(at)
	for range variants {
		v := variants[g.tried[at.key]%len(variants)]
		g.tried[at.key]++
		if v.once && g.tried[at.key] > len(variants) {
			continue
		}
		path := at.path
		if v.step != nil {
			path = path.Child(v.step)
		}
		if made, ok := v.value.(func() any); ok {
			v.value = made()
		}
		if g.isHarmless(path, at.value, v.value) {
			return Case{path.Set(value, v.value), path, path.Get(value), v.note, v.rule}
		}
	}
	return Case{Value: value}
}

// turns weighs the changes that a site has had. The site with the least gets the next.
func (g *Generator) turns(at site) int {
	tried := g.tried[at.key]
	if g.FavourRequired && at.optional {
		tried = (tried + 1) * 8
	}
	// A string has far more variants than other values, so it gets more turns.
	if at.shape.kind == "string" && at.shape.enum == nil {
		return tried
	}
	return tried * 3 / 2
}

func (g *Generator) isHarmless(path Path, old, value any) bool {
	return !CouldBeReal(old, value, g.Scratch) && harm(path.Name(), value, g.Scratch) == ""
}

// changeMany puts an edge at every scalar site that stays valid with it.
func (g *Generator) changeMany(value any, sites []site) (Case, bool) {
	changed := 0
	for _, at := range sites[:min(len(sites), 64)] {
		if at.shape.kind == "object" || at.shape.kind == "array" || IsWait(at.path.Name()) {
			continue
		}
		edges := slices.DeleteFunc(g.variants(at), func(v variant) bool {
			text, isText := v.value.(string)
			return !v.edge || isText && !at.shape.fits(text)
		})
		if len(edges) == 0 {
			continue
		}
		v := edges[g.triedEdges[at.key]%len(edges)]
		if g.isHarmless(at.path, at.value, v.value) {
			value = at.path.Set(value, v.value)
			changed++
		}
		g.triedEdges[at.key]++
	}
	return Case{Value: value, Note: "awkward in several places"}, changed > 1
}

func (g *Generator) variants(at site) []variant {
	s := at.shape
	var own []variant
	switch {
	case s.enum != nil:
		own = g.enumVariants(at)
	case s.kind == "string":
		own = g.textVariants(at)
	case s.kind == "integer", s.kind == "number":
		own = g.numeric[at.key]
		if own == nil {
			own = s.numberVariants()
			g.numeric[at.key] = own
		}
	case s.kind == "array":
		own = g.arrayVariants(at)
	case s.kind == "object":
		own = g.objectVariants(at)
	case s.kind == "boolean":
		own = []variant{{value: at.value != true, note: "the other truth value"}}
	}
	if len(at.path) == 0 && len(own) > 0 {
		return own // arguments that are no object break the protocol, not the tool's schema
	}
	var wrong []variant
	for _, value := range []any{nil, "7", json.Number("7"), []any{}, map[string]any{}, true} {
		if kind := kindOf(value); kind != s.kind && !slices.Contains(s.types, kind) && !s.lists(value) {
			wrong = append(wrong, variant{value: value, note: "of type " + kind, rule: "type"})
		}
	}
	// Two wrong types come early, and the rest last.
	early, few := min(len(own), 4), min(len(wrong), 2)
	return slices.Concat(own[:early], wrong[:few], own[early:], wrong[few:], []variant{{value: at.value, note: "unchanged"}})
}

func (g *Generator) enumVariants(at site) []variant {
	var variants []variant
	for _, member := range at.shape.enum[:min(len(at.shape.enum), 32)] {
		variants = append(variants, variant{value: member, note: "a listed value"})
	}
	outsiders := []any{json.Number("987654")}
	if text, ok := at.value.(string); ok {
		outsiders = []any{"unlisted", g.injection("unlisted", 0), strings.ToUpper(text), ""}
	}
	for i, value := range outsiders {
		if !at.shape.lists(value) {
			variants = slices.Insert(variants, min(i*2, len(variants)), variant{value: value, note: "not a listed value", rule: "enum"})
		}
	}
	return variants
}

func (g *Generator) arrayVariants(at site) []variant {
	s, items := at.shape, list(at.value)
	sized := func(n int, note, rule string) variant {
		return variant{note: note, rule: rule, once: n > 100, value: func() any {
			g.budget = 1500 + min(n, 1000)
			return g.array(s, at.path, "", n)
		}}
	}
	variants := []variant{sized(s.items.min, "as short as allowed", "")}
	if s.items.max <= 1000 {
		variants = append(variants, sized(s.items.max, "as long as allowed", ""), sized(s.items.max+1, "too long", "maxItems"))
	} else {
		variants = append(variants, sized(300, "long", ""))
	}
	if s.items.min > 0 {
		variants = append(variants, sized(s.items.min-1, "too short", "minItems"))
	}
	if len(items) > 0 && s.items.max > 1 {
		repeated := variant{value: append(slices.Clone(items[:min(len(items), s.items.max-1)]), items[0]), note: "repeating an item"}
		if s.unique {
			repeated.rule = "uniqueItems"
		}
		variants = append(variants, repeated)
	}
	return variants
}

func (g *Generator) objectVariants(at site) []variant {
	s, object := at.shape, fields(at.value)
	var variants []variant
	least := map[string]any{}
	for _, name := range sortedKeys(object) {
		if slices.Contains(s.required, name) {
			variants = append(variants, variant{value: Removed{}, step: name, note: "missing", rule: "required"})
		}
		if slices.Contains(s.required, name) || IsWait(name) {
			least[name] = object[name]
		}
	}
	variants = slices.Insert(variants, 0, variant{value: least, note: "without optional properties"})
	for _, name := range []string{"unlisted", "__proto__", "", "ключ😀"} {
		extra := variant{value: pick(g, words), step: name, note: "an extra property"}
		if !s.allows(name) {
			extra.rule = "additionalProperties"
		}
		variants = append(variants, extra)
	}
	if s.properties.min > len(least) {
		variants[0].rule = "minProperties"
	}
	if s.properties.max < 100 {
		crowded := *s
		crowded.properties = span{s.properties.max + 1, s.properties.max + 1}
		value := func() any { return g.object(&crowded, at.path, "") }
		variants = append(variants, variant{value: value, note: "too many properties", rule: "maxProperties"})
	}
	return variants
}
