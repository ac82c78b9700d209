package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v4"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// filled is a description with the values of one run in place.
type filled struct {
	arguments   []string
	environment []string
	files       map[string][]byte // by their path from the home
}

func valuesOf(s Setting, home string) map[string]any {
	return map[string]any{
		"{server}":     s.Server,
		"{url}":        s.URL,
		"{model}":      s.Model,
		"{name}":       ServerName,
		"{home}":       home,
		"{timeout_s}":  s.callTimeout().Seconds(),
		"{timeout_ms}": s.callTimeout().Milliseconds(),
	}
}

func isPlaceholder(word string) bool { return valuesOf(Setting{}, "")[word] != nil }

func (d description) fill(s Setting, home string) (filled, error) {
	p := placeholders{values: valuesOf(s, home)}
	f := filled{files: map[string][]byte{}}
	for _, argument := range d.Arguments {
		f.arguments = append(f.arguments, p.inText(argument))
	}
	for _, name := range slices.Sorted(maps.Keys(d.Environment)) {
		f.environment = append(f.environment, name+"="+p.inText(d.Environment[name]))
	}
	ofTransport := d.HTTP
	if s.Server != "" {
		ofTransport = d.Stdio
	}
	for name, content := range merge(d.Files, ofTransport) {
		if !filepath.IsLocal(name) || strings.HasPrefix(name, "~") {
			return f, fmt.Errorf("the file %q is outside the host's home; give a path from the home", name)
		}
		text, err := encode(name, p.inValue(content))
		if err != nil {
			return f, fmt.Errorf("the file %q: %w", name, err)
		}
		f.files[name] = text
	}
	return f, p.err
}

// merge returns the keys of both tables. Where both have a table under one key, those are merged too.
func merge(base, added map[string]any) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, base)
	for key, value := range added {
		old, wasTable := base[key].(map[string]any)
		table, isTable := value.(map[string]any)
		if wasTable && isTable {
			value = merge(old, table)
		}
		merged[key] = value
	}
	return merged
}

// encode writes data in the format that a file's name says, so no value can break out of its place. Text is written as it is.
func encode(name string, content any) ([]byte, error) {
	if text, ok := content.(string); ok {
		return []byte(text), nil
	}
	switch path.Ext(name) {
	case ".json":
		text, err := json.MarshalIndent(content, "", "  ")
		if err != nil {
			return nil, errors.New("it has a value that JSON cannot hold, such as .nan or .inf; put that in quotes")
		}
		return text, nil
	case ".toml":
		text, err := toml.Marshal(content)
		if _, isTable := content.(map[string]any); err != nil || !isTable {
			return nil, errors.New(`TOML takes lines like "KEY: VALUE", and has no null`)
		}
		return text, nil
	case ".yaml", ".yml":
		return yaml.Dump(content)
	}
	return nil, errors.New("only a .json, .toml or .yaml file can be given as data; give this one as text")
}

var placeholder = lazy.Regexp(`\{[a-z_]+\}`)

// placeholders replaces words such as {url}, and remembers one that it did not know.
type placeholders struct {
	values map[string]any
	err    error
}

func (p *placeholders) inText(text string) string {
	return placeholder().ReplaceAllStringFunc(text, func(word string) string {
		value, known := p.values[word]
		if !known {
			p.err = fmt.Errorf("unknown placeholder %s%s", word, suggest(word, slices.Sorted(maps.Keys(p.values))))
		}
		return fmt.Sprint(value)
	})
}

// inValue fills in the keys and strings of some data. A placeholder that stands alone keeps its type, so it can be a number.
func (p *placeholders) inValue(value any) any {
	switch value := value.(type) {
	case string:
		if whole, ok := p.values[value]; ok {
			return whole
		}
		return p.inText(value)
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = p.inValue(item)
		}
		return list
	case map[string]any:
		table := map[string]any{}
		for key, item := range value {
			table[p.inText(key)] = p.inValue(item)
		}
		return table
	}
	return value
}
