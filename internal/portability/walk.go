package portability

import (
	"slices"
	"strconv"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The effort that one schema may take.
const (
	maxDepth   = 64
	maxNodes   = 20_000
	maxScanned = 32 << 20
)

// member is a member of an object, or an element of an array under its index. Its value is raw JSON.
type member struct{ key, value string }

type members []member

func membersOf(raw string) members {
	var all members
	if isObject(raw) || isArray(raw) {
		_ = wire.Scan(raw, func(key, value string) { // what is not JSON has the members that come before its flaw
			if isArray(raw) {
				key = strconv.Itoa(len(all))
			}
			all = append(all, member{key, value})
		})
	}
	return all
}

// get returns a raw value, or "". Of duplicates the last counts.
func (ms members) get(key string) string {
	for _, m := range slices.Backward(ms) {
		if m.key == key {
			return m.value
		}
	}
	return ""
}

func isObject(raw string) bool  { return strings.HasPrefix(raw, "{") }
func isArray(raw string) bool   { return strings.HasPrefix(raw, "[") }
func isString(raw string) bool  { return strings.HasPrefix(raw, `"`) }
func isBoolean(raw string) bool { return raw == "true" || raw == "false" }
func isNumber(raw string) bool  { return raw != "" && strings.Contains("-0123456789", raw[:1]) }

// text returns what a JSON string holds, or "" for any other value.
func text(raw string) string {
	if !isString(raw) {
		return ""
	}
	return wire.Unquote(raw)
}

// node is a schema, at the root or within another. The names of properties and the data of default, enum, const and
// examples are no nodes, so nothing in them is taken for a keyword.
type node struct {
	raw      string
	keywords members
	parent   *node
	under    string // the parent's keyword that holds it; at the root, the tool's field
	key      string // its name or index there, if the keyword holds several
	keyed    bool
	children []*node
}

// schema is all the nodes of one schema, the root first. References are not followed, so it is finite.
type schema struct {
	nodes   []*node
	scanned int
	partial bool // it is too large or too deep to be read whole
}

func readSchema(field, raw string) *schema {
	s := &schema{}
	if raw != "" && raw != "null" {
		s.add(&node{raw: raw, under: field}, 0)
	}
	return s
}

func (s *schema) add(n *node, depth int) {
	if depth > maxDepth || len(s.nodes) == maxNodes || s.scanned > maxScanned {
		s.partial = true
		return
	}
	s.scanned += len(n.raw)
	s.nodes = append(s.nodes, n)
	if n.parent != nil {
		n.parent.children = append(n.parent.children, n)
	}
	if isObject(n.raw) {
		n.keywords = membersOf(n.raw)
	}
	for _, k := range n.keywords {
		if holdsOne(k) {
			s.add(&node{raw: k.value, parent: n, under: k.key}, depth+1)
		} else if holdsSeveral(k) {
			for _, m := range membersOf(k.value) {
				s.add(&node{raw: m.value, parent: n, under: k.key, key: m.key, keyed: true}, depth+1)
			}
		}
	}
}

func holdsOne(k member) bool {
	switch k.key {
	case "items":
		return !isArray(k.value)
	case "additionalProperties", "additionalItems", "unevaluatedProperties", "unevaluatedItems", "propertyNames", "contains",
		"not", "if", "then", "else", "contentSchema":
		return true
	}
	return false
}

func holdsSeveral(k member) bool {
	switch k.key {
	case "properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies":
		return isObject(k.value)
	case "anyOf", "oneOf", "allOf", "prefixItems", "items":
		return isArray(k.value)
	}
	return false
}

// atRoot applies find to the root, if there is one.
func (s *schema) atRoot(find func(*node) []spot) []spot {
	if len(s.nodes) == 0 {
		return nil
	}
	return find(s.nodes[0])
}

func (s *schema) everywhere(find func(*node) []spot) []spot {
	var spots []spot
	for _, n := range s.nodes {
		spots = append(spots, find(n)...)
	}
	return spots
}

func (n *node) get(keyword string) string { return n.keywords.get(keyword) }

func (n *node) isRoot() bool { return n.parent == nil }

func (n *node) isRootProperty() bool { return n.under == "properties" && n.parent.isRoot() }

// types returns the names in type, which may be one or a list.
func (n *node) types() []string {
	if isString(n.get("type")) {
		return []string{text(n.get("type"))}
	}
	return n.texts("type")
}

func (n *node) hasType(name string) bool { return slices.Contains(n.types(), name) }

// texts returns the elements of a keyword that is a list of strings.
func (n *node) texts(keyword string) []string {
	var all []string
	for _, m := range membersOf(n.get(keyword)) {
		all = append(all, text(m.value))
	}
	return all
}

// having returns a spot for each of these keywords that the node has.
func (n *node) having(keywords ...string) []spot {
	return n.where(func(k member) bool { return slices.Contains(keywords, k.key) })
}

func (n *node) where(condition func(member) bool) []spot {
	var spots []spot
	for _, k := range n.keywords {
		if condition(k) {
			spots = append(spots, spot{node: n, word: k.key})
		}
	}
	return spots
}

// reachedBy reports whether only these keywords lead from the root to the node.
func (n *node) reachedBy(keywords ...string) bool {
	return n.isRoot() || slices.Contains(keywords, n.under) && n.parent.reachedBy(keywords...)
}

// path reads like inputSchema.properties.rows.anyOf[1].
func (n *node) path() string {
	if n.isRoot() {
		return n.under
	}
	path := n.parent.path() + "." + n.under
	switch {
	case !n.keyed:
		return path
	case isArray(n.parent.get(n.under)):
		return path + "[" + n.key + "]"
	case n.key != "" && madeOf(n.key, "_-$"):
		return path + "." + human.Clip(n.key, maxWord)
	}
	return path + "[" + strconv.Quote(human.Clip(n.key, maxWord)) + "]"
}

// madeOf reports whether s has only ASCII letters, digits and some other characters.
func madeOf(s, others string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune(others, r) })
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}
