package wrap

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// parseTOML reads Codex's file, in which a server may be a table, an inline table or a run of dotted keys.
func (c *config) parseTOML() error {
	// The parser below checks only the syntax, and gives no line numbers.
	if err := toml.Unmarshal([]byte(c.text), &map[string]any{}); err != nil {
		where := ""
		if e, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := e.Position()
			where = fmt.Sprintf("line %d, column %d: ", line, column)
		}
		return fmt.Errorf("%s is not valid TOML: %s%s", c.path, where, strings.TrimPrefix(err.Error(), "toml: "))
	}
	var p unstable.Parser
	var table []string
	p.Reset([]byte(c.text))
	for p.NextExpression() {
		switch node := p.Expression(); node.Kind {
		case unstable.Table:
			table, _ = tomlKey(nil, node)
			c.addTOMLSetting(table, nil)
		case unstable.ArrayTable:
			table = []string{""} // no server is in one
		case unstable.KeyValue:
			c.addTOMLPair(table, node, &member{ownLine: true})
		}
	}
	return p.Error()
}

func (c *config) addTOMLPair(table []string, node *unstable.Node, m *member) {
	path, key := tomlKey(table, node)
	whole := tomlSpan(node)
	m.key = path[len(path)-1]
	m.keySpan = key
	m.begin = whole.start
	m.value = tomlValue(node.Value())
	m.span = span{c.skipSpace(c.skipSpace(key.end) + len("=")), whole.end}
	c.addTOMLSetting(path, m)
	if node.Value().Kind != unstable.InlineTable {
		return
	}
	after := 0
	for pairs := node.Value().Children(); pairs.Next(); {
		if pair := pairs.Node(); pair.Kind == unstable.KeyValue {
			field := &member{after: after}
			c.addTOMLPair(path, pair, field)
			m.fields = append(m.fields, field)
			after = tomlSpan(pair).end
		}
	}
}

// addTOMLSetting adds the setting at a path to its server's entry. For a nested table that is not inline, it keeps only
// the name.
func (c *config) addTOMLSetting(path []string, m *member) {
	if len(path) < 2 || path[0] != "mcp_servers" {
		return
	}
	i := slices.IndexFunc(c.entries, func(e *entry) bool { return e.name == path[1] })
	if i < 0 {
		i = len(c.entries)
		c.entries = append(c.entries, &entry{name: path[1]})
	}
	if len(path) == 2 || len(path) > 3 && c.entries[i].get(path[2]) != nil {
		return
	}
	if len(path) > 3 || m == nil {
		m = &member{key: path[2]}
	}
	c.entries[i].members = append(c.entries[i].members, m)
}

func tomlKey(table []string, node *unstable.Node) (path []string, last span) {
	path = slices.Clone(table)
	for parts := node.Key(); parts.Next(); {
		path = append(path, string(parts.Node().Data))
		last = tomlSpan(parts.Node())
	}
	return path, last
}

func tomlValue(node *unstable.Node) value {
	v := value{span: tomlSpan(node), isString: node.Kind == unstable.String, text: string(node.Data)}
	for items := node.Children(); node.Kind == unstable.Array && items.Next(); {
		v.items = append(v.items, tomlValue(items.Node()))
	}
	return v
}

func tomlSpan(node *unstable.Node) span {
	return span{int(node.Raw.Offset), int(node.Raw.Offset + node.Raw.Length)}
}
