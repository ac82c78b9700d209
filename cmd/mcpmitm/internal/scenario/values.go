package scenario

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Aliases can make a small file stand for an endless one.
const (
	maxMerges = 4
	maxNodes  = 100_000
)

type member struct{ key, value *yaml.Node }

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// members lists a mapping's keys, then those that it merges in with << and does not set itself.
func members(n *yaml.Node, depth int) []member {
	var own, merged []member
	for i := 0; n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
		m := member{resolve(n.Content[i]), resolve(n.Content[i+1])}
		if m.key.ShortTag() == "!!merge" && m.value.Kind == yaml.MappingNode && depth < maxMerges && merged == nil {
			merged = append([]member{}, members(m.value, depth+1)...)
		} else {
			own = append(own, m)
		}
	}
	return append(own, slices.DeleteFunc(merged, func(m member) bool {
		return slices.ContainsFunc(own, func(o member) bool { return o.key.Value == m.key.Value })
	})...)
}

// specWords writes each member as key=value.
func specWords(keys []member) ([]string, error) {
	var words []string
	for _, m := range keys {
		key := strings.ToLower(m.key.Value)
		values := []*yaml.Node{m.value}
		if key == "where" && m.value.Kind == yaml.SequenceNode {
			values = m.value.Content
		}
		for _, v := range values {
			text := resolve(v).Value
			switch {
			case strings.Contains(key, "="):
				return nil, errorAt(m.key, "%q is not a key; in braces write key: value", human.Clip(m.key.Value, 60))
			case key == "value" && (v.ShortTag() != "!!str" || isLiteral(text)) && !namesHeader(keys):
				budget := maxNodes
				text = asJSON(v, &budget)
				if budget < 0 {
					return nil, errorAt(v, "this value is too large, or contains itself")
				}
			case v.ShortTag() == "!!null" && key != "as":
				return nil, errorAt(m.key, "%s has no value; give it one, or leave it out", m.key.Value)
			case resolve(v).Kind != yaml.ScalarNode:
				return nil, errorAt(v, "%s takes one value, not a list or a mapping; "+
					"for several, write the fault once for each", m.key.Value)
			}
			words = append(words, m.key.Value+"="+text)
		}
	}
	return words, nil
}

// namesHeader reports whether the keys are those of a header edit, whose value is text and never JSON.
func namesHeader(keys []member) bool {
	return slices.ContainsFunc(keys, func(m member) bool { return strings.EqualFold(m.key.Value, "name") })
}

// isLiteral reports whether text would be read as a JSON number, boolean or null.
func isLiteral(text string) bool {
	return wire.Scan(text, nil) == nil && !strings.ContainsAny(text, `"{[`)
}

// asJSON keeps the order of keys and the digits of numbers, which decoding into Go values would not. Each node uses up
// some of the budget, and once that is below zero the result is of no use.
func asJSON(n *yaml.Node, budget *int) string {
	*budget--
	if *budget < 0 {
		return ""
	}
	var parts []string
	n = resolve(n)
	switch {
	case n.Kind == yaml.MappingNode:
		for _, m := range members(n, 0) {
			parts = append(parts, wire.Quote(m.key.Value)+":"+asJSON(m.value, budget))
		}
		return enclose("{", parts, "}", budget)
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			parts = append(parts, asJSON(item, budget))
		}
		return enclose("[", parts, "]", budget)
	case n.ShortTag() == "!!null":
		return "null"
	case n.ShortTag() != "!!str" && isLiteral(strings.ToLower(n.Value)), n.Style == 0 && isLiteral(n.Value):
		return strings.ToLower(n.Value)
	}
	*budget -= len(n.Value) / 256
	return wire.Quote(n.Value)
}

func enclose(open string, parts []string, end string, budget *int) string {
	if *budget < 0 {
		return ""
	}
	return open + strings.Join(parts, ",") + end
}
