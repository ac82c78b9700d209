// Package generate makes JSON values from a JSON Schema: plausible ones that it accepts, and awkward ones at or just past
// its edges. The same seed gives the same values, and the text in them is harmless even if it is executed or fetched.
package generate

import (
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strconv"
)

// A value has at most maxParts parts. Optional ones are added only while it has fewer than maxOptionalParts.
const (
	maxParts         = 2000
	maxOptionalParts = 150
)

// Options steer a Generator.
type Options struct {
	Seed    uint64
	Name    string // of the tool, so that each has a sequence of its own
	Scratch string // the folder that paths lie in; without one they are bare file names
	// Accepts validates a whole value. It settles what is not made by construction: not, if, overlapping oneOf branches
	// and lookaheads. It may be nil.
	Accepts func(value string) bool
	// FavourRequired gives most awkward changes to the required parts, for a schema whose optional ones far outnumber them.
	FavourRequired bool
}

// Generator makes values for one schema. It is not safe for concurrent use.
type Generator struct {
	Options
	root       any
	rand       *rand.Rand
	numeric    map[string][]variant // by site, since exact arithmetic is slow
	tried      map[string]int       // how many variants each site has had
	triedEdges map[string]int       // the same, in values with many changes
	changes    int                  // how many awkward values have been made

	// Of the value being made.
	fill    float64 // the chance that an optional property is present
	budget  int     // how many more parts it may have, which ends recursion and absurd minimums
	sites   []site
	minimal bool
}

// site is one place in a value, with the rules that hold there.
type site struct {
	path  Path
	key   string // the same for this place in every value that took the same branches
	shape *shape
	value any

	optional bool // it is an optional property, or inside one
}

// New returns a generator for a schema in JSON. What cannot be read of it constrains nothing.
func New(schema string, o Options) *Generator {
	name := fnv.New64a()
	name.Write([]byte(o.Name))
	return &Generator{
		Options: o, root: Decode(schema), rand: rand.New(rand.NewPCG(o.Seed, name.Sum64())),
		numeric: map[string][]variant{}, tried: map[string]int{}, triedEdges: map[string]int{},
	}
}

// Realistic returns, as JSON, a plausible value that the schema accepts. Where it finds none that is also harmless it
// returns its last attempt, so pass the result to Harm before sending it.
func (g *Generator) Realistic() string { return Encode(g.valid()) }

// Minimal is Realistic with no optional property but the waits, and one item in each array. It returns a decoded value.
func (g *Generator) Minimal() any {
	g.minimal = true
	defer func() { g.minimal = false }()
	return g.valid()
}

func (g *Generator) beginValue() {
	g.budget = maxParts
	g.sites = g.sites[:0]
}

func (g *Generator) valid() any {
	var value any
	for range 24 {
		g.fill = pick(g, []float64{1, 1, 0.7, 0.5, 0.2, 0})
		if g.minimal {
			g.fill = 0
		}
		g.beginValue()
		value = g.value([]any{g.root}, nil, "")
		if Harm(value, g.Scratch) == "" && g.accepts(value) {
			break
		}
	}
	return value
}

func (g *Generator) accepts(value any) bool { return g.Accepts == nil || g.Accepts(Encode(value)) }

// value makes a value that satisfies all of the schemas, and notes its site.
func (g *Generator) value(schemas []any, path Path, key string) any {
	g.budget--
	if g.budget < 0 || len(path) > 24 {
		return nil
	}
	s := g.resolve(schemas, path)
	key += s.branches
	var value any
	hints := slices.DeleteFunc(slices.Clone(s.hints), func(h any) bool { return harm(path.Name(), h, g.Scratch) != "" })
	switch {
	case s.enum != nil:
		value = g.member(s, path.Name())
	case len(hints) > 0 && s.kind != "object" && !IsWait(path.Name()) && g.rand.IntN(3) == 0:
		value = pick(g, hints)
	case s.kind == "object":
		value = g.object(s, path, key)
	case s.kind == "array":
		value = g.array(s, path, key, g.count(s, path))
	case s.kind == "string":
		value = g.text(s, path.Name())
	case s.kind == "integer", s.kind == "number":
		value = g.number(s, path.Name())
	case s.kind == "boolean":
		value = g.rand.IntN(2) == 0
	}
	g.sites = append(g.sites, site{path: path, key: key + s.kind, shape: s, value: value})
	return value
}

// member picks from an enum, leaving out harmful members if there are others.
func (g *Generator) member(s *shape, name string) any {
	if len(s.enum) == 0 {
		return nil
	}
	first := g.rand.IntN(len(s.enum))
	for i := range s.enum {
		if m := s.enum[(first+i)%len(s.enum)]; harm(name, m, g.Scratch) == "" {
			return m
		}
	}
	return s.enum[first]
}

// chooseNames returns the properties that an object is to have.
func (g *Generator) chooseNames(s *shape, path Path) []string {
	names := slices.Clone(s.required)
	var optional []string
	for _, name := range s.names() {
		if slices.Contains(names, name) || !s.allows(name) {
			continue
		}
		// A wait that is left out has its default, which may be long.
		if len(names) < s.properties.max && (IsWait(name) || g.rand.Float64() < g.fill && g.hasRoom(path)) {
			names = append(names, name)
		} else {
			optional = append(optional, name)
		}
	}
	for len(names) < s.properties.min && len(optional) > 0 {
		names = append(names, optional[0])
		optional = optional[1:]
	}
	want := s.properties.min
	if s.isMap() && g.hasRoom(path) {
		want = min(max(want, len(names)+g.rand.IntN(3)), s.properties.max)
	}
	for try := 0; len(names) < want && try < min(want*4+8, 1000); try++ {
		name := g.freeName(s, try)
		if !slices.Contains(names, name) && s.allows(name) {
			names = append(names, name)
		}
	}
	return names
}

func (g *Generator) object(s *shape, path Path, key string) map[string]any {
	names, declared := g.chooseNames(s, path), s.names()
	object := map[string]any{}
	// The list grows as properties bring in those that depend on them.
	for i := 0; i < len(names); i++ {
		name, step := names[i], "*"
		if _, done := object[name]; done {
			continue
		}
		if slices.Contains(declared, name) {
			step = name
		}
		noted := len(g.sites)
		object[name] = g.value(s.property(name), path.Child(name), key+"/"+step)
		if !slices.Contains(s.required, name) {
			for j := noted; j < len(g.sites); j++ {
				g.sites[j].optional = true
			}
		}
		names = append(names, s.dependents[name]...)
	}
	return object
}

// freeName makes up the name of a property that the schema does not list.
func (g *Generator) freeName(s *shape, try int) string {
	if len(s.namePatterns) > 0 {
		if name, ok := g.matching(pick(g, s.namePatterns), 3); ok {
			return name
		}
	}
	if s.nameSchema != nil {
		named := g.resolve([]any{s.nameSchema}, Path{""})
		if name, ok := g.member(named, "").(string); ok {
			return name
		}
		return g.text(named, "key")
	}
	return pick(g, words) + strconv.Itoa(try)
}

// hasRoom reports whether optional parts may still be added at this depth.
func (g *Generator) hasRoom(path Path) bool {
	return g.budget > maxParts-maxOptionalParts && (len(path) < 4 || len(path) < 7 && g.rand.IntN(2) == 0)
}

func (g *Generator) count(s *shape, path Path) int {
	n := max(s.items.min, s.containsMin)
	if g.minimal && len(path) < 4 {
		n = max(n, 1)
	} else if !g.minimal && g.hasRoom(path) {
		n = max(n, len(s.prefix), g.rand.IntN(4))
	}
	return min(n, s.items.max)
}

func (g *Generator) array(s *shape, path Path, key string, n int) []any {
	array, seen := []any{}, map[string]bool{}
	for misses := 0; len(array) < n && misses < 40 && g.budget > 0; {
		i, noted := len(array), len(g.sites)
		schemas := s.item(i)
		if slices.Contains(schemas, any(false)) {
			break
		}
		item := g.value(schemas, path.Child(i), key+"/"+strconv.Itoa(min(i, len(s.prefix))))
		if s.unique {
			text := Encode(item)
			if seen[text] {
				g.sites = g.sites[:noted]
				misses++
				continue
			}
			seen[text] = true
			misses = 0
		}
		array = append(array, item)
	}
	return array
}

func pick[T any](g *Generator, from []T) T { return from[g.rand.IntN(len(from))] }
