package clientconfig

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

const tomlSection = "mcp_servers"

// parseTOML reads Codex's file, in which a server may be a table, an inline table or a run of dotted keys.
func (f *File) parseTOML() error {
	// The parser below checks only the syntax, and gives no line numbers.
	var whole map[string]any
	if err := toml.Unmarshal([]byte(f.Text), &whole); err != nil {
		where := ""
		if e, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := e.Position()
			where = fmt.Sprintf("line %d, column %d: ", line, column)
		}
		problem, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "toml: "), ": strconv.") // the rest names a function of Go's
		return fmt.Errorf("%s is not valid TOML: %s%s", f.Path, where, problem)
	}
	var p unstable.Parser
	var table []string
	p.Reset([]byte(f.Text))
	for p.NextExpression() {
		switch node := p.Expression(); node.Kind {
		case unstable.Table:
			table, _ = tomlKey(nil, node)
			f.addTOMLSetting(table, nil)
		case unstable.ArrayTable:
			table = []string{""} // no server is in one
		case unstable.KeyValue:
			f.addTOMLPair(table, node, &Member{OwnLine: true})
		}
	}
	servers, _ := whole[tomlSection].(map[string]any)
	for _, e := range f.Entries {
		e.settings, _ = servers[e.Name].(map[string]any) // an entry that is no table has no settings
		e.recognise(tomlSection)
	}
	return p.Error()
}

func (f *File) addTOMLPair(table []string, node *unstable.Node, m *Member) {
	path, key := tomlKey(table, node)
	whole := tomlSpan(node)
	m.Key = path[len(path)-1]
	m.KeySpan = key
	m.Begin = whole.Start
	m.Value = tomlValue(node.Value())
	m.Span = Span{f.SkipSpace(f.SkipSpace(key.End) + len("=")), whole.End}
	f.addTOMLSetting(path, m)
	if node.Value().Kind != unstable.InlineTable {
		return
	}
	after := 0
	for pairs := node.Value().Children(); pairs.Next(); {
		if pair := pairs.Node(); pair.Kind == unstable.KeyValue {
			field := &Member{After: after}
			f.addTOMLPair(path, pair, field)
			m.Fields = append(m.Fields, field)
			after = tomlSpan(pair).End
		}
	}
}

// addTOMLSetting adds the setting at a path to its server's entry. For a nested table that is not inline, it keeps only
// the name.
func (f *File) addTOMLSetting(path []string, m *Member) {
	if len(path) < 2 || path[0] != tomlSection {
		return
	}
	i := slices.IndexFunc(f.Entries, func(e *Entry) bool { return e.Name == path[1] })
	if i < 0 {
		i = len(f.Entries)
		f.Entries = append(f.Entries, &Entry{Name: path[1]})
	}
	if len(path) == 2 || len(path) > 3 && f.Entries[i].Get(path[2]) != nil {
		return
	}
	if len(path) > 3 || m == nil {
		m = &Member{Key: path[2]}
	}
	f.Entries[i].Members = append(f.Entries[i].Members, m)
}

func tomlKey(table []string, node *unstable.Node) (path []string, last Span) {
	path = slices.Clone(table)
	for parts := node.Key(); parts.Next(); {
		path = append(path, string(parts.Node().Data))
		last = tomlSpan(parts.Node())
	}
	return path, last
}

func tomlValue(node *unstable.Node) Value {
	v := Value{Span: tomlSpan(node), IsString: node.Kind == unstable.String, Text: string(node.Data)}
	v.IsList, v.IsObject = node.Kind == unstable.Array, node.Kind == unstable.InlineTable
	for items := node.Children(); node.Kind == unstable.Array && items.Next(); {
		v.Items = append(v.Items, tomlValue(items.Node()))
	}
	return v
}

func tomlSpan(node *unstable.Node) Span {
	return Span{int(node.Raw.Offset), int(node.Raw.Offset + node.Raw.Length)}
}
