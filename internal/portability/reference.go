package portability

import (
	"net/url"
	"slices"
	"strings"
)

// resolver follows the references within one schema. It reads each value once, however many references pass through it.
type resolver struct {
	value  string
	inside map[string]*resolver
}

// resolve returns what a reference such as #/$defs/row points at, or nil.
func (r *resolver) resolve(ref string) *resolver {
	if plain, err := url.PathUnescape(ref); err == nil {
		ref = plain
	}
	steps := strings.Split(ref, "/")
	if steps[0] != "#" || len(steps) > 2*maxDepth {
		return nil
	}
	for _, step := range steps[1:] {
		r = r.member(strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
		if r == nil {
			return nil
		}
	}
	return r
}

func (r *resolver) member(key string) *resolver {
	if r.inside == nil {
		r.inside = map[string]*resolver{}
		for _, m := range membersOf(r.value) {
			r.inside[m.key] = &resolver{value: m.value}
		}
	}
	return r.inside[key]
}

func (n *node) reference() string { return text(n.get("$ref")) }

// danglingReferences finds the references that lead nowhere. No host fetches one that leads outside the schema.
func (s *schema) danglingReferences() []spot {
	namesItsParts := func(n *node) bool { return n.get("$anchor") != "" || !n.isRoot() && n.get("$id") != "" }
	if len(s.nodes) == 0 || s.partial || slices.ContainsFunc(s.nodes, namesItsParts) {
		return nil // a reference may then mean something other than a path from the root
	}
	root := &resolver{value: s.nodes[0].raw}
	id := strings.TrimSuffix(text(s.nodes[0].get("$id")), "#")
	return s.everywhere(func(n *node) []spot {
		ref := n.reference()
		local := "#" + strings.TrimPrefix(strings.TrimPrefix(ref, id), "#")
		if ref == "" || root.resolve(local) != nil {
			return nil
		}
		return []spot{{node: n, word: ref}}
	})
}

// recursion finds a reference by which a schema comes to contain itself.
func (s *schema) recursion() []spot {
	if len(s.nodes) == 0 {
		return nil
	}
	root := &resolver{value: s.nodes[0].raw}
	values := map[*node]*resolver{s.nodes[0]: root}
	nodes := map[*resolver]*node{root: s.nodes[0]}
	for _, n := range s.nodes[1:] {
		value := values[n.parent].member(n.under)
		if value != nil && n.keyed {
			value = value.member(n.key)
		}
		if value == nil { // its keyword is there twice
			value = &resolver{}
		}
		values[n], nodes[value] = value, n
	}
	entered, left := map[*node]bool{}, map[*node]bool{}
	var spots []spot
	var visit func(n *node)
	visit = func(n *node) {
		if n == nil || entered[n] {
			return
		}
		entered[n] = true
		target := nodes[root.resolve(n.reference())]
		if entered[target] && !left[target] {
			spots = append(spots, spot{node: n, word: n.reference()})
		}
		visit(target)
		for _, child := range n.children {
			if child.under != "$defs" && child.under != "definitions" {
				visit(child)
			}
		}
		left[n] = true
	}
	visit(s.nodes[0])
	return spots
}
